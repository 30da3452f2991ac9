//! The op as data: what the registry, shape inference and the conformance harness read.

use super::host::{self, attr_value};
use super::{body, kernel, typed};
use crate::spec::{AttrKind, Dtype, Extent, Kind, MAX_RANK, Role, Spec, mentions};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Expr, Ident, Lit, Meta};

pub fn emit(spec: &Spec) -> TokenStream {
    let (name, doc, kind) = (name(spec), prose(spec), kind(spec));
    let (inputs, outputs, attrs) = (inputs(spec), outputs(spec), attrs(spec));
    let dims = spec.dims.iter().map(text);
    let types = spec.types.iter().map(|param| {
        let (name, set) = (text(param.attr.as_ref().map_or(&param.ident, |(name, _)| name)), &param.set);
        quote!(__opsmith::TypeSpec {
            name: #name,
            allowed: &__opsmith::members!(#set => __Member => <__Member as __opsmith::Element>::DTYPE),
        })
    });
    let (low, high) = ranks(spec);
    let (labels, fallible, law) = (&spec.options.labels, spec.checked.is_some(), optional(spec.options.law.as_ref()));
    let (is_portable, takes_each, cost) = (spec.options.is_portable, spec.options.is_each, cost(spec));
    let native = spec.options.native.as_ref().map_or_else(|| quote!(&[]), ToTokens::to_token_stream);
    let formula = spec.options.formula.as_ref().map_or_else(|| quote!(None), ToTokens::to_token_stream);
    let (is_interpreted, has_totals, has_lines) =
        (spec.options.is_interpreted, spec.has_totals(), spec.kind() == Kind::Line);
    let long_dims: u32 = spec.dims.iter().enumerate().map(|(index, dim)| u32::from(spec.is_long(dim)) << index).sum();
    let independent = optional(spec.options.independent.as_ref().and_then(|dim| spec.dim_index(dim)));
    let has_plain_values = spec.args.iter().any(|arg| body::is_plain(spec, arg) && spec.is_read(arg));
    let (main, set) = (&spec.types[0].ident, &spec.types[0].set);
    let (bodies, large) = (kernel::bodies(spec), optional(kernel::large(spec)));
    let (rules, typed) = (host::rules(spec), typed::erased_call(spec));
    quote! {
        const __SPEC: __opsmith::Spec = __opsmith::Spec {
            name: #name,
            doc: #doc,
            kind: #kind,
            inputs: &[#(#inputs),*],
            attrs: &[#(#attrs),*],
            outputs: &[#(#outputs),*],
            dims: &[#(#dims),*],
            types: &[#(#types),*],
            ranks: (#low, #high),
            labels: &[#(#labels),*],
            fallible: #fallible,
            has_totals: #has_totals,
            has_lines: #has_lines,
            is_portable: #is_portable,
            native: #native,
            cost: #cost,
            long_dims: #long_dims,
            independent: #independent,
            takes_each: #takes_each,
            has_plain_values: #has_plain_values,
            infer: |__arguments, __shapes| __arguments.infer_as(&__OP, __shapes),
            instances: &__opsmith::members!(#set => #main => __opsmith::Instance {
                dtype: <#main as __opsmith::Element>::DTYPE,
                rules: |__arguments, __shapes| { #rules },
                bodies: #bodies,
                large: #large,
                typed: __opsmith::for_conformance!(|__inputs, __attrs| { #typed }),
            }),
            law: #law,
            is_interpreted: #is_interpreted,
            formula: #formula,
            derivation: None,
        };

        // SAFETY: it is the spec above, whose author's expressions stay outside this block.
        static __OP: __opsmith::Op = unsafe { __opsmith::Spec::into_op(__SPEC) };
    }
}

pub fn name(spec: &Spec) -> String {
    spec.options.name.as_ref().map_or_else(|| super::camel_case(&spec.ident, "").to_string(), syn::LitStr::value)
}

fn cost(spec: &Spec) -> TokenStream {
    let cost = spec.options.cost.as_ref().map_or_else(|| quote!(1), ToTokens::to_token_stream);
    let dims = spec.dims.iter().enumerate().filter(|(_, dim)| mentions(&cost, dim));
    let dims = dims.map(|(index, dim)| quote!(let #dim = __dims[#index];));
    quote!(|__dims| { #(#dims)* #cost })
}

/// The lowest and highest rank of the tensor inputs.
pub fn ranks(spec: &Spec) -> (usize, usize) {
    let Some(core) = spec.tensors().map(|(_, tensor)| tensor.value.core.len()).max() else { return (0, 0) };
    let (low, high) = spec.options.ranks.unwrap_or((0, MAX_RANK));
    (low.max(core), high)
}

/// The docs up to their first example, which is in Rust and of no use to other languages.
fn prose(spec: &Spec) -> String {
    let lines = spec.docs.iter().filter_map(|attr| match &attr.meta {
        Meta::NameValue(doc) => match &doc.value {
            Expr::Lit(literal) => {
                if let Lit::Str(line) = &literal.lit {
                    Some(line.value())
                } else {
                    None
                }
            }
            _ => None,
        },
        _ => None,
    });
    let lines = lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned());
    Vec::from_iter(lines.take_while(|line| !line.starts_with("```"))).join("\n").trim_end().to_owned()
}

fn text(ident: &Ident) -> String {
    ident.unraw().to_string()
}

pub fn optional(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}

fn kind(spec: &Spec) -> TokenStream {
    let along = match spec.tensors().next().and_then(|(_, tensor)| tensor.along.as_ref()) {
        None => quote!(Fixed(-1)),
        Some(Expr::Path(axis)) => {
            let name = axis.path.get_ident().expect("it was validated");
            let (slot, attr) = (spec.slot(name), spec.attr_index(name));
            if slot.is_some() { quote!(Input(#slot)) } else { quote!(Attr(#attr)) }
        }
        Some(axis) => quote!(Fixed(#axis)),
    };
    let length = spec.dims.len();
    match spec.kind() {
        Kind::Element => quote!(__opsmith::Kind::Element),
        Kind::Sequence => quote!(__opsmith::Kind::Sequence(#length)),
        Kind::Matrix => quote!(__opsmith::Kind::Matrix),
        Kind::Axis | Kind::Line => quote!(__opsmith::Kind::Axis(__opsmith::Along::#along)),
    }
}

fn type_ref(dtype: Dtype) -> TokenStream {
    match dtype {
        Dtype::Param(index) => quote!(__opsmith::TypeRef::Param(#index)),
        Dtype::Real => quote!(__opsmith::TypeRef::Real),
        Dtype::Complex => quote!(__opsmith::TypeRef::Complex),
        Dtype::Double => quote!(__opsmith::TypeRef::Double),
        Dtype::Bool => quote!(__opsmith::TypeRef::Bool),
        Dtype::Int => quote!(__opsmith::TypeRef::Int),
    }
}

fn extents(spec: &Spec, core: &[Extent]) -> TokenStream {
    let extents = core.iter().map(|extent| match extent {
        Extent::Fixed(length) => quote!(Fixed(#length)),
        Extent::Named(dim) => spec.dim_index(dim).map(|index| quote!(Named(#index))).expect("it was validated"),
    });
    quote!(&[#(__opsmith::Extent::#extents),*])
}

fn inputs(spec: &Spec) -> impl Iterator<Item = TokenStream> {
    spec.inputs().map(|arg| {
        let (dtype, role) = match &arg.role {
            Role::Host { dtype, or_vector: false } => (*dtype, quote!(Host)),
            Role::Host { dtype, or_vector: true } => (*dtype, quote!(HostOrVector)),
            Role::Tensor(tensor) => {
                (tensor.value.dtype, if spec.is_shared(arg) { quote!(Shared) } else { quote!(Tensor) })
            }
            _ => unreachable!("it is an input"),
        };
        let (name, dtype, tensor) = (text(&arg.name), type_ref(dtype), arg.tensor());
        let core = extents(spec, tensor.map_or(&[], |tensor| &tensor.value.core));
        let adjoint_if = optional(tensor.and_then(|tensor| spec.attr_index(tensor.adjoint_if.as_ref()?)));
        let is_hermitian = tensor.is_some_and(|tensor| tensor.is_hermitian);
        let is_table = tensor.is_some_and(|tensor| tensor.value.is_table());
        let sample = optional(tensor.and_then(|tensor| tensor.sample.as_ref()));
        quote!(__opsmith::InputSpec {
            name: #name,
            dtype: #dtype,
            core: #core,
            role: __opsmith::Role::#role,
            adjoint_if: #adjoint_if,
            is_hermitian: #is_hermitian,
            is_table: #is_table,
            sample: #sample,
        })
    })
}

fn outputs(spec: &Spec) -> impl Iterator<Item = TokenStream> {
    spec.outputs.iter().map(|output| {
        let (name, dtype, core) = (text(&output.name), type_ref(output.value.dtype), extents(spec, &output.value.core));
        let wanted_if = optional(output.wanted_if.as_ref().and_then(|switch| spec.attr_index(switch)));
        let total = if output.sum.is_some() { quote!(Sum) } else { quote!(Scatter) };
        let total = optional(output.is_total().then(|| quote!(__opsmith::Total::#total)));
        quote!(__opsmith::OutputSpec { name: #name, dtype: #dtype, core: #core, wanted_if: #wanted_if, total: #total })
    })
}

fn attrs(spec: &Spec) -> impl Iterator<Item = TokenStream> {
    let plain = spec.attrs().map(|(arg, attr)| {
        let kind = match attr.kind {
            AttrKind::Bool => quote!(Bool),
            AttrKind::Str => quote!(Str),
            AttrKind::Limit => quote!(Count),
            AttrKind::Int { .. } => quote!(Int),
            AttrKind::Float { .. } => quote!(Float),
        };
        let examples = Vec::from_iter(attr.examples.iter().map(|example| attr_value(attr.kind, example)));
        (text(&arg.name), kind, attr.default.as_ref().map(|default| attr_value(attr.kind, default)), examples)
    });
    let types = spec.type_attrs().map(|(index, _, name, default)| {
        let default = quote!(__opsmith::AttrValue::DType(<#default as __opsmith::Element>::DTYPE));
        (text(name), quote!(Type(#index)), Some(default), Vec::new())
    });
    let complex = spec.options.complex_attr.iter().map(|name| (text(name), quote!(Complex), None, Vec::new()));
    plain.chain(types).chain(complex).map(|(name, kind, default, examples)| {
        let default = optional(default);
        quote!(__opsmith::AttrSpec { name: #name, kind: __opsmith::AttrKind::#kind, default: #default, examples: &[#(#examples),*] })
    })
}
