//! The kernels: which instance of the body a call runs, and on which driver.

use super::{host, table};
use crate::spec::{Dtype, Handover, Kind, Role, Spec, mentions};
use proc_macro2::TokenStream;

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
    let cost = quote! {
        #[inline]
        fn __cost(__walk: &__opsmith::Walk<'_>) -> usize {
            #(#lengths)*
            let __cost: u128 = #cost;
            __cost.try_into().unwrap_or(usize::MAX)
        }
    };
    if !spec.options.has_body {
        return cost;
    }
    let lane = if set == "Float" { quote!(__I::Real) } else { quote!(__F::Lane<__I::Real>) };
    let (inputs, outputs) = (spec.inputs().count(), spec.outputs.len());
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
        #cost

        struct __Body<__F, const __R: usize, #(#dims),*>(::core::marker::PhantomData<(__F, #(#dims),*)>);

        impl<__F: __opsmith::family::#set, const __R: usize, #(#dims: __opsmith::lane::Dim),*> __opsmith::Body
            for __Body<__F, __R, #(#dims),*>
        {
            const DIMS: &'static [Option<usize>] = &[#(#dims::FIXED),*];
            const INPUTS: usize = #inputs;
            const OUTPUTS: usize = #outputs;

            #[inline(always)]
            fn run<__I: __opsmith::Io>(__io: &mut __I) {
                __body::<#lane, __R, #(#dims),*>(__io);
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
        && spec.options.has_body
        && spec.rank_param.is_none()
        && !spec.options.is_each
        && !spec.dims.is_empty()
        && spec.dims.iter().all(in_signature)
}

/// `__Driver`, where the first type parameter is an alias of one dtype.
pub fn driver(spec: &Spec) -> TokenStream {
    let main = &spec.types[0].ident;
    let stored = quote!(<#main as __opsmith::Stored>);
    let dynamic = Vec::from_iter(spec.dims.iter().map(|dim| general(spec, dim)));
    let body = quote!(__Body<#stored::Family, __R, #(#dynamic),*>);
    let on_lanes = |entry| quote!(__opsmith::run_lanes(__walk, __cost(__walk), #entry));
    let run = match spec.kind() {
        Kind::Axis => {
            let lane =
                if spec.types[0].set == "Float" { quote!(__opsmith::ScalarLane<#stored::Word>) } else { quote!(#main) };
            quote!(__body::<#main, #lane, false, __R, #(#dynamic),*>(__walk).map(|_| ()))
        }
        Kind::Element => on_lanes(quote!(__opsmith::Entry::widest::<#body, #stored::Word, #main>(__walk))),
        // A position may need more digits than the dtype has.
        Kind::Sequence => on_lanes(quote!(__opsmith::Entry::widest::<#body, f64, #main>(__walk))),
        Kind::Matrix if !spec.options.has_body => large(spec).unwrap_or_default(),
        Kind::Matrix => {
            let (large, sized, run) = (large(spec).into_iter(), sized(spec), on_lanes(quote!(__entry)));
            let spread = spec.options.independent.iter().map(|dim| match (spec.dim_index(dim), spec.is_each(dim)) {
                (index, true) => quote!(__walk.spread(#index);),
                (index, false) => quote!(__opsmith::spread_columns(__walk, #index);),
            });
            quote! {
                #(if __walk.launch.shapes.large { return #large; })*
                #(#spread)*
                let __entry = if const { __opsmith::has_constant_orders::<#main>() } { None #(.or_else(|| #sized))* .or_else(|| __opsmith::Entry::paired::<#body, #stored::Word, #stored::Work>(__walk)) } else { None };
                let __entry = __entry.unwrap_or_else(|| __opsmith::Entry::best::<#body, #stored::Word, #stored::Work>(__walk));
                #run
            }
        }
    };
    let on_device = on_device(spec);
    // Unless the body takes the rank, all ranks share one instance.
    let rank = if spec.rank_param.is_some() { quote!(__R) } else { quote!(0) };
    quote! {
        struct __Driver;

        impl __opsmith::Driver for __Driver {
            #[inline]
            fn drive<const __R: usize>(__walk: &mut __opsmith::Walk<'_>) -> __opsmith::Result<()> {
                #[inline(never)]
                fn __run<const __R: usize>(__walk: &mut __opsmith::Walk<'_>) -> __opsmith::Result<()> {
                    if __walk.launch.is_on_device() {
                        return if const { __opsmith::gpu::ENABLED } { #on_device } else { __walk.launch.decline() };
                    }
                    #run
                }
                __run::<#rank>(__walk)
            }
        }
    }
}

/// A dimension in the instance that serves any call.
fn general(spec: &Spec, dim: &syn::Ident) -> TokenStream {
    if spec.is_each(dim) { quote!(__opsmith::lane::Const<1>) } else { quote!(__opsmith::lane::Dyn) }
}

/// What a GPU runs: the axis driver, a cooperative kernel, or the body on lanes that record it.
fn on_device(spec: &Spec) -> TokenStream {
    let main = &spec.types[0].ident;
    let stored = quote!(<#main as __opsmith::Stored>);
    let dims = spec.dims.iter().enumerate();
    let traced = dims
        .clone()
        .map(|(index, dim)| if spec.is_long(dim) { quote!(__opsmith::Long<#index>) } else { general(spec, dim) });
    let word = match spec.kind() {
        _ if !spec.options.on_cuda => return quote!(__walk.launch.decline()),
        Kind::Axis => {
            let lane =
                if spec.types[0].set == "Float" { quote!(__opsmith::Symbolic<#stored::Word>) } else { quote!(#main) };
            return quote!(__opsmith::plan_on_device(__walk, __body::<#main, #lane, true, __R, #(#traced),*>));
        }
        Kind::Sequence => quote!(f64),
        Kind::Element | Kind::Matrix => quote!(#stored::Word),
    };
    let cooperative = spec.options.cooperative.iter().map(|Handover { run, .. }| {
        let bindings = host::bindings(spec, run);
        quote! {
            if __walk.launch.shapes.cooperative {
                let (__arguments, __shapes) = (&__walk.launch.arguments, __walk.launch.shapes);
                #bindings
                return __opsmith::Walk::on_device(__walk, #run);
            }
        }
    });
    let long: u32 = dims.filter(|(_, dim)| spec.is_long(dim)).map(|(index, _)| 1 << index).sum();
    let independent = spec.options.independent.as_ref().and_then(|dim| spec.dim_index(dim));
    let (each, independent) = (independent.filter(|_| spec.options.is_each).into_iter(), table::optional(independent));
    quote! {
        #(#cooperative)*
        #(__walk.spread(#each);)*
        let __outline = __opsmith::Outline::new::<__Body<#stored::Family, __R, #(#traced),*>, #word>(#long, #independent);
        __opsmith::run_traced(__walk, &__outline)
    }
}

/// An entry for each constant order: with every named dimension that long, and with one independent column.
fn sized(spec: &Spec) -> Vec<TokenStream> {
    let (main, independent) = (&spec.types[0].ident, spec.options.independent.as_ref());
    let stored = quote!(<#main as __opsmith::Stored>);
    let independent = independent.filter(|dim| !spec.is_each(dim));
    let shapes = CONSTANT_ORDERS
        .into_iter()
        .flat_map(|order| [(order, None)].into_iter().chain(independent.map(|dim| (order, Some(dim)))));
    let has_order = spec.dims.iter().any(|dim| !spec.is_long(dim) && !spec.is_each(dim));
    let entries = shapes.filter(|_| has_order).map(|(order, single)| {
        let dims = spec.dims.iter().map(|dim| match () {
            () if spec.is_long(dim) => quote!(Dyn),
            () if single == Some(dim) || spec.is_each(dim) => quote!(Const<1>),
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
    Some(quote!({
        let (__arguments, __shapes) = (&__walk.launch.arguments, __walk.launch.shapes);
        __opsmith::run_large(__walk, __cost(__walk), |__large, __item| #run(__large, #(#args,)* #(#outputs),*))
    }))
}
