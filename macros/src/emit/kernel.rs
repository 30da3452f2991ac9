//! The body as types, which the back ends instantiate, and the call of a spec's `large` function.

use super::host;
use crate::spec::{Dtype, Extent, Kind, MAX_RANK, Role, Spec};
use proc_macro2::TokenStream;
use quote::format_ident;

/// `__Body` and `__Bodies`, which all dtypes share, and `__special` for a caller's fixed-size types.
pub fn shared(spec: &Spec) -> TokenStream {
    if spec.kind() == Kind::Axis || !spec.options.has_body {
        return TokenStream::new();
    }
    let (set, dims) = (&spec.types[0].set, &spec.dims);
    let family = format_ident!("Of{set}");
    let lane = if set == "Float" { quote!(__I::Real) } else { quote!(__F::Lane<__I::Real>) };
    let (inputs, outputs) = (spec.inputs().count(), spec.outputs.len());
    let sides = spec.values().map(|value| {
        let sides = value.core.iter().map(|extent| match extent {
            Extent::Named(dim) => quote!(#dim::FIXED),
            Extent::Fixed(length) => quote!(Some(#length)),
        });
        quote!(&[#(#sides),*])
    });
    let chosen = dims.iter().map(|dim| match () {
        () if spec.is_each(dim) => quote!(__opsmith::lane::Const<1>),
        () if spec.is_long(dim) => quote!(__opsmith::lane::Dyn),
        () if spec.options.independent.as_ref() == Some(dim) => quote!(__Columns),
        () => quote!(__Order),
    });
    let (traced, last_fixed) = (general_dims(spec, true), spec.options.last_fixed);
    let special = has_fixed_form(spec).then(|| {
        quote! {
            #[inline(always)]
            fn __special<__T: __opsmith::Element, #(#dims: __opsmith::lane::Dim),*>() -> Option<__opsmith::Special> {
                // SAFETY: it is this op's body, for that dtype's family.
                __opsmith::first(__opsmith::members!(#set => __M => unsafe {
                    __opsmith::Special::new::<__Body<<__M as __opsmith::Stored>::Family, 0, #(#dims),*>, __M, __T>()
                }))
            }
        }
    });
    quote! {
        struct __Body<__F, const __R: usize, #(#dims),*>(::core::marker::PhantomData<(__F, #(#dims),*)>);

        impl<__F: __opsmith::family::#family, const __R: usize, #(#dims: __opsmith::lane::Dim),*> __opsmith::Body
            for __Body<__F, __R, #(#dims),*>
        {
            const DIMS: &'static [Option<usize>] = &[#(#dims::FIXED),*];
            const SIDES: &'static [&'static [Option<usize>]] = &[#(#sides),*];
            const INPUTS: usize = #inputs;
            const OUTPUTS: usize = #outputs;

            #[inline(always)]
            fn run<__I: __opsmith::Io>(__io: &mut __I) {
                __body::<#lane, __R, #(#dims),*>(__io);
            }
        }

        struct __Bodies<__F, const __R: usize>(::core::marker::PhantomData<__F>);

        impl<__F: __opsmith::family::#family, const __R: usize> __opsmith::Bodies for __Bodies<__F, __R> {
            type With<__Order: __opsmith::lane::Dim, __Columns: __opsmith::lane::Dim> = __Body<__F, __R, #(#chosen),*>;
            type Traced = __Body<__F, __R, #(#traced),*>;
            const LAST_FIXED: usize = #last_fixed;
        }

        #special
    }
}

/// Whether a caller's fixed-size types can give every named dimension a constant.
pub fn has_fixed_form(spec: &Spec) -> bool {
    let in_signature = |dim: &syn::Ident| spec.values().any(|value| value.core.contains(&Extent::Named(dim.clone())));
    spec.kind() == Kind::Matrix
        && spec.options.has_body
        && spec.rank_param.is_none()
        && !spec.options.is_each
        && !spec.has_totals()
        && spec.values().all(|value| !value.is_table())
        && !spec.options.is_interpreted
        && !spec.dims.is_empty()
        && spec.dims.iter().all(in_signature)
}

/// The dimensions of the copy that serves any call.
fn general_dims(spec: &Spec, is_traced: bool) -> Vec<TokenStream> {
    let dims = spec.dims.iter().enumerate().map(|(index, dim)| match () {
        () if is_traced && spec.is_long(dim) => quote!(__opsmith::Long<#index>),
        () if spec.is_each(dim) => quote!(__opsmith::lane::Const<1>),
        () => quote!(__opsmith::lane::Dyn),
    });
    dims.collect()
}

/// An instance's `bodies`, where the first type parameter is an alias of one dtype.
pub fn bodies(spec: &Spec) -> TokenStream {
    let (main, is_portable) = (&spec.types[0].ident, spec.options.is_portable);
    let stored = quote!(<#main as __opsmith::Stored>);
    let ranks = if spec.rank_param.is_some() { MAX_RANK + 1 } else { usize::from(spec.options.has_body) };
    let bodies = (0..ranks).map(|rank| {
        let of_lanes =
            |kind| quote!(__opsmith::Compiled::#kind::<__Bodies<#stored::Family, #rank>, #main>(#is_portable));
        let of_rows = |lane: TokenStream, is_traced: bool| {
            let lane =
                if spec.types[0].set == "Float" { quote!(__opsmith::#lane<#stored::Word>) } else { quote!(#main) };
            let dims = general_dims(spec, is_traced);
            quote!(__body::<#main, #lane, #is_traced, #rank, #(#dims),*>)
        };
        let interpreted =
            |word| quote!(__opsmith::Compiled::interpreted::<__Bodies<#stored::Family, #rank>, #word>(#is_portable));
        match spec.kind() {
            Kind::Sequence if spec.options.is_interpreted => interpreted(quote!(f64)),
            _ if spec.options.is_interpreted => interpreted(quote!(#stored::Word)),
            Kind::Element => of_lanes(quote!(element)),
            Kind::Sequence => of_lanes(quote!(sequence)),
            Kind::Matrix => of_lanes(quote!(matrix)),
            Kind::Line => of_lanes(quote!(line)),
            Kind::Axis => {
                let (on_cpu, traced) = (of_rows(quote!(ScalarLane), false), of_rows(quote!(Symbolic), true));
                quote!(__opsmith::Compiled::new(
                    |__nest| #on_cpu(__nest).map(|_| ()),
                    |__nest| __opsmith::recording(__nest, #traced),
                    #is_portable,
                ))
            }
        }
    });
    quote!(&[#(#bodies),*])
}

/// An instance's `large`.
pub fn large(spec: &Spec) -> Option<TokenStream> {
    let (run, main) = (&spec.options.large.as_ref()?.run, &spec.types[0].ident);
    let work = quote!(<#main as __opsmith::Stored>::Work);
    let element = |dtype| match dtype {
        Dtype::Param(0) => work.clone(),
        Dtype::Real => quote!(__opsmith::dtype::Real<#work>),
        Dtype::Complex => quote!(__opsmith::dtype::ComplexOf<#work>),
        Dtype::Double => quote!(f64),
        Dtype::Bool => quote!(bool),
        Dtype::Param(_) | Dtype::Int => quote!(i64),
    };
    let args = spec.args.iter().map(|arg| match &arg.role {
        Role::Tensor(tensor) => {
            let (element, slot) = (element(tensor.value.dtype), spec.slot(&arg.name));
            Some(quote!(__item.input::<#element>(#slot)))
        }
        Role::Derived(expr) => Some(host::derived(spec, arg, expr)),
        Role::Host { dtype, .. } => {
            let (element, slot) = (element(*dtype), spec.slot(&arg.name));
            Some(quote!(__arguments.host::<#element>(#slot)))
        }
        _ => host::value(spec, arg),
    });
    let outputs = spec.outputs.iter().enumerate().map(|(index, output)| {
        let (element, slot) = (element(output.value.dtype), spec.inputs().count() + index);
        let always = output.wanted_if.is_none().then(|| quote!(.expect("it is always wanted")));
        quote!(__item.output::<#element>(#slot) #always)
    });
    Some(quote!(|__nest| {
        let (__arguments, __shapes) = (&__nest.launch.arguments, __nest.launch.shapes);
        __opsmith::run_large(__nest, |__large, __item| #run(__large, #(#args,)* #(#outputs),*))
    }))
}
