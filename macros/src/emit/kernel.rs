//! The kernels: which instance of the body a call runs, and on which driver.

use super::host;
use crate::spec::{Dtype, Kind, Role, Spec, mentions};
use proc_macro2::TokenStream;
use quote::quote;

/// Orders that get a kernel with constant dimensions. From about 8 up, a run-time order is as fast.
const CONSTANT_ORDERS: [usize; 3] = [2, 3, 4];

/// What all dtypes share: the cost, the body as a type, and the driver for a caller's fixed-size types.
pub fn shared(spec: &Spec) -> TokenStream {
    if spec.kind() == Kind::Axis {
        return TokenStream::new();
    }
    let (set, dims) = (&spec.types[0].set, &spec.dims);
    let cost = spec.options.cost.as_ref().map_or_else(|| quote!(1), |cost| quote!(#cost));
    let lengths = dims.iter().enumerate().filter(|(_, dim)| mentions(&cost, dim));
    let lengths = lengths.map(|(index, dim)| quote!(let #dim = __walk.dims[#index].min(u32::MAX as usize) as u128;));
    let lane = if set == "Float" { quote!(__I::Real) } else { quote!(__F::Lane<__I::Real>) };
    let fixed = has_fixed_form(spec).then(|| {
        quote! {
            struct __Fixed<__T, #(#dims),*>(::core::marker::PhantomData<(__T, #(#dims),*)>);

            impl<__T: __opsmith::dtype::#set, #(#dims: __opsmith::lane::Dim),*> __opsmith::Driver for __Fixed<__T, #(#dims),*> {
                fn drive<const __R: usize>(__walk: &mut __opsmith::Walk<'_>) -> __opsmith::Result<()> {
                    match __opsmith::Entry::fixed::<__Body<__T::Family, 0, #(#dims),*>, __T::Word, __T::Work>(__walk) {
                        Some(__entry) => __opsmith::run_lanes(__walk, __cost(__walk), __entry),
                        None => __walk.launch.run_general(),
                    }
                }
            }
        }
    });
    quote! {
        #[inline]
        fn __cost(__walk: &__opsmith::Walk<'_>) -> usize {
            #(#lengths)*
            let __cost: u128 = #cost;
            __cost.try_into().unwrap_or(usize::MAX)
        }

        struct __Body<__F, const __R: usize, #(#dims),*>(::core::marker::PhantomData<(__F, #(#dims),*)>);

        impl<__F: __opsmith::family::#set, const __R: usize, #(#dims: __opsmith::lane::Dim),*> __opsmith::Body
            for __Body<__F, __R, #(#dims),*>
        {
            const DIMS: &'static [Option<usize>] = &[#(#dims::FIXED),*];

            #[inline(always)]
            fn run<__I: __opsmith::Io>(__io: &mut __I) {
                __body::<#lane, __R, #(#dims),*>(__io)
            }
        }

        #fixed
    }
}

/// Whether a caller's fixed-size types can give every named dimension a constant.
pub fn has_fixed_form(spec: &Spec) -> bool {
    let in_signature =
        |dim: &syn::Ident| spec.values().any(|value| value.core.contains(&crate::spec::Extent::Named(dim.clone())));
    spec.kind() == Kind::Matrix
        && spec.rank_param.is_none()
        && !spec.dims.is_empty()
        && spec.dims.iter().all(in_signature)
}

/// `__Driver`, where the first type parameter is an alias of one dtype.
pub fn driver(spec: &Spec) -> TokenStream {
    let main = &spec.types[0].ident;
    let stored = quote!(<#main as __opsmith::Stored>);
    let dynamic = Vec::from_iter(spec.dims.iter().map(|_| quote!(__opsmith::lane::Dyn)));
    let body = quote!(__Body<#stored::Family, __R, #(#dynamic),*>);
    let on_lanes = |entry| quote!(__opsmith::run_lanes(__walk, __cost(__walk), #entry));
    let run = match spec.kind() {
        Kind::Axis if spec.types[0].set == "Float" => {
            quote!(__body::<#main, __opsmith::ScalarLane<#stored::Word>, __R, #(#dynamic),*>(__walk))
        }
        Kind::Axis => quote!(__body::<#main, #main, __R, #(#dynamic),*>(__walk)),
        Kind::Element => on_lanes(quote!(__opsmith::Entry::best::<#body, #stored::Word, #main>(__walk))),
        // A position may need more digits than the dtype has.
        Kind::Sequence => on_lanes(quote!(__opsmith::Entry::best::<#body, f64, #main>(__walk))),
        Kind::Matrix => {
            let (large, sized, run) = (large(spec), sized(spec), on_lanes(quote!(__entry)));
            let independent = spec.options.independent.iter().map(|dim| spec.dim_index(dim));
            quote! {
                #large
                #(__opsmith::spread_columns(__walk, #independent);)*
                let __entry = if const { __opsmith::has_constant_orders::<#main>() } { None #(.or_else(|| #sized))* .or_else(|| __opsmith::Entry::paired::<#body, #stored::Word, #stored::Work>(__walk)) } else { None };
                let __entry = __entry.unwrap_or_else(|| __opsmith::Entry::best::<#body, #stored::Word, #stored::Work>(__walk));
                #run
            }
        }
    };
    // Unless the body takes the rank, all ranks share one instance.
    let rank = if spec.rank_param.is_some() { quote!(__R) } else { quote!(0) };
    quote! {
        struct __Driver;

        impl __opsmith::Driver for __Driver {
            #[inline]
            fn drive<const __R: usize>(__walk: &mut __opsmith::Walk<'_>) -> __opsmith::Result<()> {
                #[inline(never)]
                fn __run<const __R: usize>(__walk: &mut __opsmith::Walk<'_>) -> __opsmith::Result<()> {
                    #run
                }
                __run::<#rank>(__walk)
            }
        }
    }
}

/// An entry for each constant order: with every named dimension that long, and with one independent column.
fn sized(spec: &Spec) -> Vec<TokenStream> {
    let (main, independent) = (&spec.types[0].ident, spec.options.independent.as_ref());
    let stored = quote!(<#main as __opsmith::Stored>);
    let shapes = CONSTANT_ORDERS
        .into_iter()
        .flat_map(|order| [(order, None)].into_iter().chain(independent.map(|dim| (order, Some(dim)))));
    let is_long = |dim: &syn::Ident| {
        spec.values().any(|value| value.is_in("Rows") && value.core[0] == crate::spec::Extent::Named(dim.clone()))
    };
    let entries = shapes.filter(|_| !spec.dims.iter().all(is_long)).map(|(order, single)| {
        let dims = spec.dims.iter().map(|dim| match () {
            () if is_long(dim) => quote!(Dyn),
            () if single == Some(dim) => quote!(Const<1>),
            () => quote!(Const<#order>),
        });
        let body = quote!(__Body<#stored::Family, __R, #(__opsmith::lane::#dims),*>);
        quote!(__opsmith::Entry::paired::<#body, #stored::Word, #stored::Work>(__walk))
    });
    entries.collect()
}

fn large(spec: &Spec) -> Option<TokenStream> {
    let (run, main) = (&spec.options.large.as_ref()?.run, &spec.types[0].ident);
    let work = quote!(<#main as __opsmith::Stored>::Work);
    let element = |dtype| match dtype {
        Dtype::Param(0) => work.clone(),
        Dtype::Real => quote!(__opsmith::dtype::Real<#work>),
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
    Some(quote! {
        if __walk.launch.shapes.large {
            let (__arguments, __shapes) = (&__walk.launch.arguments, __walk.launch.shapes);
            return __opsmith::run_large(__walk, __cost(__walk), |__large, __item| #run(__large, #(#args,)* #(#outputs),*));
        }
    })
}
