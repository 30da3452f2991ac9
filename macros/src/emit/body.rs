//! The author's body, wrapped in the loads, stores and loops of its kind of op.
//!
//! Nothing of the author's takes part in those. Methods are called by their paths, since a trait in scope could stand in
//! for one, and the types that are loaded and stored are ours, whatever their names mean where the spec is written.

use super::{host, tuple};
use crate::lanewise;
use crate::spec::{Arg, AttrKind, Dtype, Extent, Kind, Role, Spec, Value};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::Ident;

/// `__body`, generic over the lane, the rank and the named dimensions.
pub fn emit(spec: &Spec) -> TokenStream {
    let (main, dims, attrs) = (&spec.types[0].ident, &spec.dims, &spec.body_attrs);
    let (set, rank) = (&spec.types[0].set, spec.rank_param.clone().unwrap_or_else(|| format_ident!("__RANK")));
    let (generics, parameter, nest, result, run) = match spec.kind() {
        Kind::Axis => {
            let bound = if set == "Float" { quote!(lane::#set) } else { quote!(dtype::#set) };
            let generics = quote!(__Stored: __opsmith::dtype::#set, #main: __opsmith::#bound, const __TRACED: bool);
            (
                generics,
                quote!(__nest: &__opsmith::LoopNest<'_>),
                quote!(__nest),
                quote!(__opsmith::Result<__opsmith::Finished>),
                along_axis(spec),
            )
        }
        _ => {
            let bound = lane_bound(spec);
            let parameter = quote!(__io: &mut impl __opsmith::Io<Real = #main::Real>);
            let (generics, nest) = (quote!(#main: __opsmith::lane::#bound), quote!(__opsmith::Io::nest(__io)));
            (generics, parameter, nest, quote!(__opsmith::Finished), on_lanes(spec))
        }
    };
    let constants = spec.args.iter().filter_map(|arg| Some((arg, constant(spec, arg, &nest)?)));
    let (names, (types, values)): (Vec<_>, (Vec<_>, Vec<_>)) = constants.map(|(arg, typed)| (&arg.name, typed)).unzip();
    let indices = 0..dims.len();
    quote! {
        #(#attrs)*
        #[inline(always)]
        #[allow(clippy::unused_unit)]
        fn __body<#generics, const #rank: usize, #(#dims: __opsmith::lane::Dim),*>(#parameter) -> #result {
            #[allow(unused_imports)]
            use __opsmith::lane::{Boolean as _, Dim as _, Field as _, Float as _, Integer as _, Ring as _, Signed as _};

            #[allow(unused_variables)]
            let (#(#names,)* #(#dims,)*): (#(#types,)* #(#dims,)*) = {
                let (__arguments, __shapes) = (&#nest.launch.arguments, #nest.launch.shapes);
                (#(#values,)* #(#dims::with_length(#nest.dims[#indices]),)*)
            };
            #run
        }
    }
}

/// The trait of the lanes that the first type parameter stands for.
pub fn lane_bound(spec: &Spec) -> Ident {
    let set = &spec.types[0].set;
    match set.to_string().as_str() {
        "Index" | "Unsigned" => Ident::new("Integer", set.span()),
        "ComplexFloat" => Ident::new("Field", set.span()),
        _ => set.clone(),
    }
}

/// Whether the body gets a number that is not a lane, or a value derived from who knows what.
pub fn is_plain(spec: &Spec, arg: &Arg) -> bool {
    match &arg.role {
        Role::Derived(_) => true,
        Role::Host { .. } if spec.is_axis(arg) => true,
        Role::Host { dtype, .. } => {
            spec.kind() == Kind::Axis
                && (matches!(dtype, Dtype::Param(1..) | Dtype::Int) || spec.types[0].set != "Float")
        }
        Role::Attr(attr) => matches!(attr.kind, AttrKind::Int { lane: false } | AttrKind::Float { lane: false }),
        Role::Tensor(_) | Role::Position(_) => false,
    }
}

/// The type and value of an argument that is the same for every item.
fn constant(spec: &Spec, arg: &Arg, nest: &TokenStream) -> Option<(TokenStream, TokenStream)> {
    let (ty, value) = (arg.ty.to_token_stream(), host::value(spec, arg));
    let index = spec.number_index(&arg.name);
    let as_lane = quote!(__opsmith::parameter(#nest, #index));
    Some(match &arg.role {
        Role::Tensor(_) | Role::Position(_) => return None,
        Role::Derived(expr) => (ty, host::derived(spec, arg, expr)),
        Role::Host { dtype: Dtype::Param(1..) | Dtype::Int, .. } if is_plain(spec, arg) => (quote!(i64), value?),
        Role::Host { .. } if is_plain(spec, arg) => (ty, value?),
        Role::Host { dtype, .. } => (element(spec, *dtype, &arg.ty), as_lane),
        Role::Attr(attr) => match attr.kind {
            AttrKind::Int { lane: true } | AttrKind::Float { lane: true } => (ty, as_lane),
            AttrKind::Limit => (ty, quote!(__opsmith::lane::Limit::parameter(#value, #index))),
            _ => (ty, value?),
        },
    })
}

/// An element type as the body has it: index parameters and `bool` become lanes, or positions along an axis.
pub fn element(spec: &Spec, dtype: Dtype, written: &syn::Type) -> TokenStream {
    let main = &spec.types[0].ident;
    match (dtype, spec.kind()) {
        (Dtype::Param(1..) | Dtype::Int, Kind::Axis) => quote!(__opsmith::Position),
        (Dtype::Double, _) => quote!(__opsmith::lane::Real<#main>),
        (Dtype::Complex, _) => quote!(__opsmith::dtype::Complex<__opsmith::lane::Real<#main>>),
        (Dtype::Param(1..), _) => quote!(__opsmith::lane::Int<#main>),
        (Dtype::Bool, kind) if kind != Kind::Axis && crate::parse::type_name(written).as_deref() == Some("bool") => {
            quote!(__opsmith::lane::Mask<#main>)
        }
        _ => written.to_token_stream(),
    }
}

/// An item's type in the author's words, which the compiler then matches with [`our_type`].
pub fn written_type(spec: &Spec, value: &Value) -> TokenStream {
    contained(value, ToTokens::to_token_stream, element(spec, value.dtype, &value.element))
}

/// The type that the author's words were taken to mean.
fn our_type(spec: &Spec, value: &Value) -> TokenStream {
    let main = &spec.types[0].ident;
    let element = match (value.dtype, spec.kind()) {
        (Dtype::Param(0), _) => quote!(#main),
        (Dtype::Real, _) => quote!(__opsmith::lane::Real<#main>),
        (Dtype::Bool, Kind::Axis) => quote!(__opsmith::types::bool),
        (Dtype::Bool, _) => quote!(__opsmith::lane::Mask<#main>),
        (Dtype::Int, kind) if kind != Kind::Axis => quote!(__opsmith::lane::Int<#main>),
        (dtype, _) => element(spec, dtype, &value.element),
    };
    let ours = |written: &syn::Path| {
        let name = written.segments.last();
        quote!(__opsmith::#name)
    };
    contained(value, ours, element)
}

/// `spelt` gives the path of a container.
fn contained(value: &Value, spelt: impl Fn(&syn::Path) -> TokenStream, element: TokenStream) -> TokenStream {
    let mut extents = Vec::from_iter(value.core.iter().map(|extent| match extent {
        Extent::Named(dim) => quote!(#dim),
        Extent::Fixed(length) => quote!(__opsmith::lane::Const<#length>),
    }));
    let element = match value.entry.as_ref().map(&spelt).map(|vector| (vector, extents.pop())) {
        Some((vector, width)) => quote!(#vector<#element, #width>),
        None => element,
    };
    value.container.as_ref().map(spelt).map_or_else(|| element.clone(), |it| quote!(#it<#element, #(#extents),*>))
}

pub fn result_type(spec: &Spec, item_type: fn(&Spec, &Value) -> TokenStream) -> TokenStream {
    tuple(spec.outputs.iter().map(|output| match (item_type(spec, &output.value), &output.wanted_if) {
        (ty, None) => ty,
        (ty, Some(_)) => quote!(Option<#ty>),
    }))
}

fn along_axis(spec: &Spec) -> TokenStream {
    let handles = spec.tensors().map(|(arg, tensor)| {
        let (name, slot) = (&arg.name, spec.slot(&arg.name));
        let (written, ours) = (written_type(spec, &tensor.value), our_type(spec, &tensor.value));
        quote!(let #name: #written = <#ours>::in_slot(#slot);)
    });
    let (written, ours) = (result_type(spec, written_type), result_type(spec, our_type));
    let body = lanewise::block(&spec.body, &spec.options.root, false);
    quote! {
        #(#handles)*
        let _: Option<#written> = None::<#ours>;
        let __plan = #body;
        __opsmith::carry_out::<__Stored, #ours, __TRACED>(__plan, __nest)
    }
}

fn on_lanes(spec: &Spec) -> TokenStream {
    let (root, verdict, main) = (&spec.options.root, lanewise::verdict(), &spec.types[0].ident);
    let loads =
        |shared: bool| spec.args.iter().filter(move |arg| spec.is_shared(arg) == shared).map(|arg| load(spec, arg));
    let (shared, own) = (loads(true), loads(false));
    let once = lanewise::rewritten(&spec.once, root, spec.checked.is_some());
    let (ty, body) = (result_type(spec, written_type), lanewise::block(&spec.body, root, spec.checked.is_some()));
    let results =
        Vec::from_iter((0..spec.outputs.len()).map(|index| Ident::new(&format!("result{index}"), Span::mixed_site())));
    let pattern = tuple(results.iter().map(ToTokens::to_token_stream));
    let long = spec.outputs.iter().zip(&results).filter(|(output, _)| output.value.is_in("Rows"));
    let detached = long.map(|(output, result)| match output.wanted_if {
        None => quote!(let #result = __opsmith::Rows::detached(#result);),
        Some(_) => quote! {
            let #result = if let Some(rows) = #result { Some(__opsmith::Rows::detached(rows)) } else { None };
        },
    });
    // Naming the author's `Sum` keeps their import of it in use.
    let sums = spec.outputs.iter().filter_map(|output| output.sum.as_ref());
    let stores = results.iter().enumerate().map(|(index, result)| store(spec, index, result));
    // Naming the author's `Checked` keeps their import of it in use.
    let [start, branch, report] = spec.checked.as_ref().map_or_else(Default::default, |checked| {
        [
            quote!(#[allow(unused_mut)] let mut #verdict = __opsmith::Verdict::<#main::Real>::clean();),
            quote!(#[allow(unused_mut)] let mut #verdict = #verdict; let _: Option<#checked<#main>> = None;),
            quote!(__opsmith::Io::report(__io, #verdict);),
        ]
    });
    // The label keeps a `break` or `continue` in the `#[once]` statements from compiling, as the body's own does.
    quote! {
        #(let _: Option<#sums<#main>> = None;)*
        while __opsmith::Io::has_group(__io) {
            'once: {
                #start
                #(#shared)*
                #(#once)*
                loop {
                    #branch
                    #(#own)*
                    let #pattern: #ty = #body;
                    #(#detached)*
                    #(#stores)*
                    #report
                    if !__opsmith::Io::advance(__io) {
                        break 'once;
                    }
                }
            }
        }
        __opsmith::Finished
    }
}

fn load(spec: &Spec, arg: &Arg) -> TokenStream {
    let (name, mutability, slot) = (&arg.name, &arg.mutability, spec.slot(&arg.name));
    let (ty, value) = match &arg.role {
        Role::Position(_) => (arg.ty.to_token_stream(), quote!(__opsmith::Io::position(__io))),
        Role::Tensor(tensor) if tensor.value.dtype == Dtype::Bool && tensor.value.container.is_none() => {
            (written_type(spec, &tensor.value), quote!(__opsmith::load_mask(__io, #slot)))
        }
        Role::Tensor(tensor) => {
            let sides = (0..2).map(|side| match tensor.value.core.get(side).unwrap_or(&Extent::Fixed(1)) {
                Extent::Named(dim) => quote!(#dim),
                Extent::Fixed(length) => quote!(__opsmith::lane::Const::<#length>),
            });
            let ours = our_type(spec, &tensor.value);
            let load = match &tensor.value {
                value if value.is_in("Columns") => quote!(<#ours>::load_columns),
                Value { dtype: Dtype::Bool, .. } => quote!(<#ours>::load_masks),
                _ => quote!(<#ours as __opsmith::Load<_, _>>::load),
            };
            (written_type(spec, &tensor.value), quote!(#load(__io, #slot, #(#sides),*)))
        }
        _ if mutability.is_some() => (quote!(_), quote!(#name)),
        _ => return TokenStream::new(),
    };
    quote!(let #mutability #name: #ty = #value;)
}

fn store(spec: &Spec, index: usize, result: &Ident) -> TokenStream {
    let (main, output, slot) = (&spec.types[0].ident, &spec.outputs[index], spec.inputs().count() + index);
    let ours = our_type(spec, &output.value);
    let verdict = lanewise::verdict();
    let ok = super::table::optional(spec.checked.as_ref().map(|_| quote!(__opsmith::Verdict::ok(#verdict))));
    let store = match output.value.dtype {
        _ if output.is_total() => quote!(<#ours as __opsmith::Term>::add_to_total(#result, #ok, __io, #slot);),
        Dtype::Bool if output.value.container.is_some() => quote!(<#ours>::store_masks(#result, __io, #slot);),
        Dtype::Bool => quote!(__opsmith::store_mask::<#main::Real>(#result, __io, #slot);),
        _ => quote!(<#ours as __opsmith::Store>::store(#result, __io, #slot);),
    };
    // The `Io` objects to a `None` that was asked for.
    match output.wanted_if.as_ref().and_then(|switch| spec.attr_index(switch)) {
        None => store,
        Some(switch) => quote! {
            if __opsmith::Arguments::attr::<bool>(&__opsmith::Io::nest(__io).launch.arguments, #switch) {
                if let Some(#result) = #result {
                    #store
                }
            }
        },
    }
}
