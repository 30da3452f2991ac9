//! The names that a spec's host-side expressions can use: `dims`, `check`, `when`, `derived` and `position`.

use crate::parse::type_name;
use crate::spec::{Arg, Attr, AttrKind, Dtype, Kind, Role, Spec, mentions};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;

/// Binds what `code` mentions, from `__arguments` and `__shapes`. A tensor's name stands for its shape.
pub fn bindings(spec: &Spec, code: &impl ToTokens) -> TokenStream {
    let args = spec.args.iter().filter(|arg| mentions(code, &arg.name)).filter_map(|arg| {
        let (name, value) = (&arg.name, value(spec, arg)?);
        Some(quote!(#[allow(unused_variables)] let #name = #value;))
    });
    let dims = spec.dims.iter().enumerate().filter(|(_, dim)| mentions(code, dim));
    let dims = dims.map(|(index, dim)| quote!(#[allow(unused_variables)] let #dim: usize = __shapes.dims[#index];));
    quote!(#(#args)* #(#dims)*)
}

/// An argument as the host sees it.
pub fn value(spec: &Spec, arg: &Arg) -> Option<TokenStream> {
    let (slot, main) = (spec.slot(&arg.name), &spec.types[0].ident);
    Some(match &arg.role {
        Role::Tensor(_) => quote!(__arguments.shape(#slot)),
        Role::Host { dtype: Dtype::Param(0), .. } => quote!(__arguments.host::<#main>(#slot)),
        Role::Host { dtype: Dtype::Real, .. } => quote!(__arguments.host::<__opsmith::dtype::Real<#main>>(#slot)),
        Role::Host { dtype: Dtype::Double, .. } => quote!(__arguments.host::<f64>(#slot)),
        Role::Host { .. } => quote!(__arguments.host::<i64>(#slot)),
        Role::Attr(attr) => {
            let (index, ty) = (spec.attr_index(&arg.name), attr_type(attr.kind, &quote!('_)));
            quote!(__opsmith::Arguments::attr::<#ty>(__arguments, #index))
        }
        Role::Derived(_) | Role::Position(_) => return None,
    })
}

/// A derived argument's value, where inference has already shown that it has one.
pub fn derived(spec: &Spec, arg: &Arg, expr: &syn::Expr) -> TokenStream {
    let (ty, bindings) = (&arg.ty, bindings(spec, expr));
    quote! {
        __opsmith::again::<#ty>(|| {
            #bindings
            let __value = #expr;
            Ok(__value)
        })
    }
}

/// The type in which callers give an attribute.
pub fn attr_type(kind: AttrKind, lifetime: &TokenStream) -> TokenStream {
    match kind {
        AttrKind::Bool => quote!(bool),
        AttrKind::Str => quote!(&#lifetime str),
        AttrKind::Limit => quote!(u32),
        AttrKind::Int { .. } => quote!(i64),
        AttrKind::Float { .. } => quote!(f64),
    }
}

/// An `AttrValue` from a value of that type.
pub fn attr_value(kind: AttrKind, value: &impl ToTokens) -> TokenStream {
    match kind {
        AttrKind::Bool => quote!(__opsmith::AttrValue::Bool(#value)),
        AttrKind::Str => quote!(__opsmith::AttrValue::Str(#value)),
        AttrKind::Limit => quote!(__opsmith::limit(#value)),
        AttrKind::Int { .. } => quote!(__opsmith::AttrValue::Int(#value)),
        AttrKind::Float { .. } => quote!(__opsmith::AttrValue::Float(#value)),
    }
}

/// The body of an instance's `rules`.
pub fn rules(spec: &Spec) -> TokenStream {
    let step = |expr: &syn::Expr, statement: TokenStream| {
        let bindings = bindings(spec, expr);
        quote!({ #bindings #statement })
    };
    let dims = spec.options.dims.iter().map(|(dim, expr)| {
        let index = spec.dim_index(dim);
        let length = match spec.args.iter().find(|arg| is_just(expr, arg) && is_integer(arg)) {
            Some(Arg { name, .. }) => quote!(__opsmith::length_of(stringify!(#name), #name)?),
            None => quote!(#expr),
        };
        step(expr, quote!(__shapes.dims[#index] = #length;))
    });
    let check = spec
        .options
        .check
        .iter()
        .map(|expr| step(expr, quote!(let __checked: __opsmith::Result<()> = #expr; __checked?;)));
    let length = spec.dims.len();
    let args = spec.args.iter().filter_map(|Arg { ty, role, .. }| match role {
        Role::Derived(expr) => Some(step(expr, quote!(let _: #ty = #expr;))),
        Role::Position(expr) => Some(step(expr, quote!(__shapes.dims[#length] = #expr;))),
        _ => None,
    });
    let large =
        spec.options.large.iter().map(|large| &large.when).map(|when| step(when, quote!(__shapes.large = #when;)));
    let fits = spec.args.iter().filter_map(|arg| check_fit(spec, arg));
    quote!(#(#dims)* #(#check)* #(#args)* #(#large)* #(#fits)* Ok(()))
}

fn is_just(expr: &syn::Expr, arg: &Arg) -> bool {
    matches!(expr, syn::Expr::Path(path) if path.path.is_ident(&arg.name))
}

/// Whether the host sees it as an `i64`.
fn is_integer(arg: &Arg) -> bool {
    matches!(
        arg.role,
        Role::Host { dtype: Dtype::Param(1..) | Dtype::Int, .. } | Role::Attr(Attr { kind: AttrKind::Int { .. }, .. })
    )
}

/// Refuses a host argument or an attribute that is too large for the integer lane in which the body reads it.
fn check_fit(spec: &Spec, arg: &Arg) -> Option<TokenStream> {
    let (main, name) = (&spec.types[0].ident, arg.name.unraw().to_string());
    let must_fit = match &arg.role {
        Role::Host { dtype: Dtype::Param(1..) | Dtype::Int, .. } if spec.kind() != Kind::Axis => quote!(true),
        Role::Attr(Attr { kind: AttrKind::Int { lane: true }, .. }) => quote!(true),
        Role::Attr(_) if type_name(&arg.ty).is_some_and(|ty| *main == ty) => {
            quote!(!<#main as __opsmith::Element>::DTYPE.is_inexact())
        }
        _ => return None,
    };
    let word = if spec.kind() == Kind::Sequence { quote!(f64) } else { quote!(<#main as __opsmith::Stored>::Word) };
    let index = spec.number_index(&arg.name);
    spec.is_read(arg).then(|| {
        quote! {
            if const { #must_fit } && !__shapes.large {
                __opsmith::Arguments::check_fit::<#word>(__arguments, #index, #name)?;
            }
        }
    })
}
