//! Reads a spec's type parameters and arguments.

use super::options::assignment;
use super::value;
use crate::spec::{Arg, Attr, AttrKind, Dtype, Role, Tensor, TypeParam};
use syn::{Attribute, Error, Expr, FnArg, GenericParam, Ident, Meta, Pat, Result, Signature, Type, TypeParamBound};

const SETS: [&str; 9] = ["Ordered", "Signed", "Index", "Integer", "Unsigned", "Float", "Field", "ComplexFloat", "Ring"];

/// The type parameters, and the name of the rank if the spec takes it.
pub fn generics(signature: &Signature) -> Result<(Vec<TypeParam>, Option<Ident>)> {
    if let Some(clause) = &signature.generics.where_clause {
        return Err(Error::new_spanned(clause, "put the dtype set on the parameter itself, as in `<T: Float>`"));
    }
    let (mut types, mut rank) = (Vec::new(), None);
    for param in &signature.generics.params {
        match param {
            GenericParam::Type(param) => types.push(type_param(param)?),
            GenericParam::Const(param) if rank.is_none() => rank = Some(param.ident.clone()),
            other => {
                return Err(Error::new_spanned(other, "a spec takes dtypes, and at most `const R: usize`, its rank"));
            }
        }
    }
    match types.is_empty() {
        true => Err(Error::new(signature.ident.span(), "a spec names its dtypes with a parameter, as in `<T: Float>`")),
        false => Ok((types, rank)),
    }
}

fn type_param(param: &syn::TypeParam) -> Result<TypeParam> {
    let set = match param.bounds.first() {
        Some(TypeParamBound::Trait(bound)) if param.bounds.len() == 1 => bound.path.get_ident(),
        _ => None,
    };
    let Some(set) = set.filter(|set| SETS.iter().any(|known| set == known)) else {
        let message = format!("expected one dtype set: {}. Dimensions need no declaring", SETS.join(", "));
        return Err(if param.bounds.is_empty() {
            Error::new_spanned(param, message)
        } else {
            Error::new_spanned(&param.bounds, message)
        });
    };
    let attr = match param.attrs.as_slice() {
        [] => None,
        [attr] if attr.path().is_ident("attr") => Some(attr.parse_args_with(assignment)?),
        [.., other] => return Err(Error::new_spanned(other, "expected one `#[attr(name = default_dtype)]`")),
    };
    Ok(TypeParam { ident: param.ident.clone(), set: set.clone(), attr })
}

pub fn arg(arg: &FnArg, types: &[TypeParam]) -> Result<Arg> {
    let FnArg::Typed(arg) = arg else { return Err(Error::new_spanned(arg, "a spec is a free function")) };
    let Pat::Ident(pattern) = &*arg.pat else { return Err(Error::new_spanned(&arg.pat, "give this argument a name")) };
    let role = match arg.attrs.as_slice() {
        [attr] if attr.path().is_ident("host") => host(attr, &arg.ty, types)?,
        [attr] if attr.path().is_ident("attr") => attribute(attr, &arg.ty, types)?,
        [attr] if attr.path().is_ident("derived") => Role::Derived(attr.parse_args()?),
        [attr] if attr.path().is_ident("position") => Role::Position(attr.parse_args()?),
        attrs => tensor(attrs, &arg.ty, types)?,
    };
    Ok(Arg { name: pattern.ident.clone(), mutability: pattern.mutability, ty: (*arg.ty).clone(), role })
}

fn tensor(attrs: &[Attribute], ty: &Type, types: &[TypeParam]) -> Result<Role> {
    let (mut along, mut adjoint_if, mut sample, mut is_hermitian) = (None, None, None, false);
    for attr in attrs {
        match attr.path().get_ident().map(Ident::to_string).as_deref() {
            Some("along") => along = Some(attr.parse_args()?),
            Some("adjoint_if") => adjoint_if = Some(attr.parse_args()?),
            Some("hermitian") => is_hermitian = attr.meta.require_path_only().map(|_| true)?,
            Some("sample") => sample = Some(attr.parse_args()?),
            _ => {
                let message = "expected `along`, `adjoint_if`, `hermitian` or `sample`, or just one of `host`, `attr`, `derived` and `position`";
                return Err(Error::new_spanned(attr, message));
            }
        }
    }
    let value = value::parse(ty, types)?;
    if value.is_in("Scatter") {
        return Err(Error::new_spanned(ty, "only a result can be a `Scatter`; a table that items read is a `Table`"));
    }
    Ok(Role::Tensor(Tensor { value, along, adjoint_if, is_hermitian, sample }))
}

fn host(attr: &Attribute, ty: &Type, types: &[TypeParam]) -> Result<Role> {
    let or_vector = !matches!(attr.meta, Meta::Path(_));
    if or_vector && attr.parse_args::<Ident>()? != "or_vector" {
        return Err(Error::new_spanned(attr, "expected `#[host]` or `#[host(or_vector)]`"));
    }
    match value::dtype(ty, types) {
        Some(dtype) if !matches!(dtype, Dtype::Bool | Dtype::Complex) => Ok(Role::Host { dtype, or_vector }),
        None if value::name(ty).as_deref() == Some("f64") => Ok(Role::Host { dtype: Dtype::Double, or_vector }),
        _ => Err(Error::new_spanned(
            ty,
            "a host argument is a number: a type parameter, `Real<T>`, `Int<T>`, `i64` or `f64`",
        )),
    }
}

fn attribute(attr: &Attribute, ty: &Type, types: &[TypeParam]) -> Result<Role> {
    let kind = match (value::name(ty).as_deref(), value::dtype(ty, types)) {
        (Some("bool"), _) => AttrKind::Bool,
        (Some("Limit"), _) => AttrKind::Limit,
        (Some("i64"), _) => AttrKind::Int { lane: false },
        (Some("f64"), _) => AttrKind::Float { lane: false },
        (_, Some(Dtype::Int)) => AttrKind::Int { lane: true },
        (_, Some(Dtype::Param(0) | Dtype::Real)) => AttrKind::Float { lane: true },
        _ if matches!(ty, Type::Reference(text) if value::name(&text.elem).as_deref() == Some("str")) => AttrKind::Str,
        _ => return Err(Error::new_spanned(ty, "an attribute is `bool`, `&str`, `T`, `Real<T>`, `Int<T>` or `Limit`")),
    };
    let (mut default, mut examples) = (None, Vec::new());
    if !matches!(attr.meta, Meta::Path(_)) {
        attr.parse_nested_meta(|meta| {
            match meta.value()?.parse()? {
                value if meta.path.is_ident("default") => default = Some(value),
                Expr::Array(values) if meta.path.is_ident("examples") => examples.extend(values.elems),
                _ => return Err(meta.error("expected `default = value` or `examples = [values]`")),
            }
            Ok(())
        })?;
    }
    Ok(Role::Attr(Attr { kind, default, examples }))
}
