//! Reads the type of an item: its dtype and its dimensions.

use crate::spec::{Dtype, Extent, TypeParam, Value};
use syn::{Error, Expr, GenericArgument, Lit, Path, PathArguments, Result, Type};

const EXPECTED: &str = "expected a number such as `T`, or `Vector<T, N>`, `Mat<T, M, N>`, `Rows<T, N, C>`, `Line<T, N>`, `Row<T, N>` or `Table<T, N>`";

/// A path type without its arguments, and those.
fn split(ty: &Type) -> Option<(Path, Vec<&GenericArgument>)> {
    match ty {
        Type::Group(group) => split(&group.elem),
        Type::Path(ty) => {
            let mut path = ty.path.clone();
            path.segments.last_mut()?.arguments = PathArguments::None;
            match &ty.path.segments.last()?.arguments {
                PathArguments::AngleBracketed(arguments) => Some((path, arguments.args.iter().collect())),
                _ => Some((path, Vec::new())),
            }
        }
        _ => None,
    }
}

/// The last word of a path type.
pub fn name(ty: &Type) -> Option<String> {
    Some(split(ty)?.0.segments.last()?.ident.to_string())
}

/// The path and the one argument of a type such as `Option<X>`.
pub fn wrapped<'a>(ty: &'a Type, wrapper: &str) -> Option<(Path, &'a Type)> {
    let (path, arguments) = split(ty)?;
    match arguments.as_slice() {
        [GenericArgument::Type(inner)] if name(ty)? == wrapper => Some((path, inner)),
        _ => None,
    }
}

pub fn dtype(ty: &Type, types: &[TypeParam]) -> Option<Dtype> {
    match name(ty)?.as_str() {
        "Real" => Some(Dtype::Real),
        "Complex" => Some(Dtype::Complex),
        "Int" | "i64" => Some(Dtype::Int),
        "Mask" | "bool" => Some(Dtype::Bool),
        name => types.iter().position(|param| param.ident == name).map(Dtype::Param),
    }
}

pub fn parse(ty: &Type, types: &[TypeParam]) -> Result<Value> {
    if let Some(dtype) = dtype(ty, types) {
        return Ok(Value { dtype, element: ty.clone(), container: None, entry: None, core: Vec::new() });
    }
    let (container, arguments) = split(ty).ok_or_else(|| Error::new_spanned(ty, EXPECTED))?;
    if matches!(name(ty).as_deref(), Some("Table" | "Scatter")) {
        return table(ty, container, &arguments, types);
    }
    let axes = match name(ty).as_deref() {
        Some("Vector" | "Row" | "Line") => Some(1),
        Some("Mat" | "Rows" | "Columns") => Some(2),
        _ => None,
    };
    let holds_masks = matches!(name(ty).as_deref(), Some("Vector" | "Mat" | "Line"));
    match arguments.as_slice() {
        [GenericArgument::Type(element), extents @ ..] if Some(extents.len()) == axes => {
            let dtype = dtype(element, types).filter(|&dtype| dtype != Dtype::Bool || holds_masks);
            let dtype =
                dtype.ok_or_else(|| Error::new_spanned(element, "expected a type parameter, `Real<T>` or `Int<T>`"))?;
            let core = extents.iter().copied().map(extent).collect::<Result<_>>()?;
            Ok(Value { dtype, element: element.clone(), container: Some(container), entry: None, core })
        }
        _ => Err(Error::new_spanned(ty, EXPECTED)),
    }
}

fn table(ty: &Type, container: Path, arguments: &[&GenericArgument], types: &[TypeParam]) -> Result<Value> {
    let [GenericArgument::Type(written), len] = arguments else {
        return Err(Error::new_spanned(
            ty,
            "a table has a type of entry and one length, as in `Table<Vector<T, 3>, N>`",
        ));
    };
    let entry = parse(written, types)?;
    if entry.dtype == Dtype::Bool || !(entry.container.is_none() || entry.is_in("Vector")) {
        return Err(Error::new_spanned(written, "the entries of a table are numbers, or vectors of numbers"));
    }
    let Extent::Named(len) = extent(len)? else {
        return Err(Error::new_spanned(len, "the length of a table is a name; fix it with `dims(..)` or `check`"));
    };
    let core = [Extent::Named(len)].into_iter().chain(entry.core).collect();
    Ok(Value { container: Some(container), entry: entry.container, core, ..entry })
}

fn extent(argument: &GenericArgument) -> Result<Extent> {
    let extent = match argument {
        GenericArgument::Type(ty) => split(ty).and_then(|(path, _)| path.get_ident().cloned()).map(Extent::Named),
        GenericArgument::Const(Expr::Lit(literal)) => match &literal.lit {
            Lit::Int(length) => Some(Extent::Fixed(length.base10_parse()?)),
            _ => None,
        },
        _ => None,
    };
    extent.ok_or_else(|| Error::new_spanned(argument, "a dimension is a name or a number"))
}
