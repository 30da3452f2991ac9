//! Reads a spec.

mod options;
mod signature;
mod value;

pub use value::name as type_name;

use crate::spec::{Extent, Output, Spec};
use proc_macro2::TokenStream;
use syn::spanned::Spanned;
use syn::{Error, Ident, ItemFn, Path, Result, ReturnType, Stmt, Type};

pub fn default_root() -> Path {
    syn::parse_quote!(::opsmith)
}

pub fn spec(options: TokenStream, function: ItemFn) -> Result<Spec> {
    let options = options::parse(options)?;
    let (types, rank_param) = signature::generics(&function.sig)?;
    let args = function.sig.inputs.iter().map(|arg| signature::arg(arg, &types)).collect::<Result<Vec<_>>>()?;
    let (docs, body_attrs) = function.attrs.into_iter().partition(|attr| attr.path().is_ident("doc"));
    let (once, body) = split_once(function.block.stmts)?;
    let (vis, ident, dims, outputs) = (function.vis, function.sig.ident.clone(), Vec::new(), Vec::new());
    let mut spec = Spec {
        docs,
        body_attrs,
        vis,
        ident,
        options,
        types,
        rank_param,
        dims,
        args,
        outputs,
        checked: None,
        once,
        body,
    };
    read_outputs(&mut spec, &function.sig)?;

    let extents = spec.tensors().flat_map(|(_, tensor)| &tensor.value.core);
    let bound = extents.filter_map(|extent| if let Extent::Named(dim) = extent { Some(dim) } else { None });
    let mut dims = Vec::new();
    for dim in bound.chain(spec.options.dims.iter().map(|(dim, _)| dim)) {
        if !dims.contains(dim) {
            dims.push(dim.clone());
        }
    }
    Ok(Spec { dims, ..spec })
}

fn read_outputs(spec: &mut Spec, signature: &syn::Signature) -> Result<()> {
    let ReturnType::Type(_, returned) = &signature.output else {
        return Err(Error::new(signature.ident.span(), "an op returns its result for one item"));
    };
    let checked = value::wrapped(returned, "Checked");
    let returned = checked.as_ref().map_or(&**returned, |(_, inner)| inner);
    let types = if let Type::Tuple(tuple) = returned { tuple.elems.iter().collect() } else { vec![returned] };
    let mut names = spec.options.outputs.clone();
    if names.is_empty() && types.len() == 1 {
        names.push((Ident::new("output", returned.span()), None));
    }
    if names.len() != types.len() || types.is_empty() {
        let message = format!("name these {} results in the attribute, as in `outputs(values, indices)`", types.len());
        return Err(Error::new_spanned(returned, message));
    }
    for (ty, (name, wanted_if)) in types.into_iter().zip(names) {
        let optional = value::wrapped(ty, "Option").map(|(_, inner)| inner);
        if optional.is_some() != wanted_if.is_some() {
            let message = format!("a result is an `Option` just when it is listed as `outputs({name} if switch)`");
            return Err(Error::new_spanned(ty, message));
        }
        let value = value::parse(optional.unwrap_or(ty), &spec.types)?;
        if value.is_in("Columns") {
            return Err(Error::new_spanned(ty, "only an argument can be `Columns`; a long result is `Rows`"));
        }
        spec.outputs.push(Output { name, value, wanted_if });
    }
    spec.checked = checked.map(|(path, _)| path);
    Ok(())
}

/// Separates the leading `#[once] let` statements.
fn split_once(statements: Vec<Stmt>) -> Result<(Vec<Stmt>, Vec<Stmt>)> {
    let (mut once, mut rest) = (Vec::new(), Vec::new());
    for mut statement in statements {
        let mark = match &mut statement {
            Stmt::Local(local) => local.attrs.extract_if(.., |attr| attr.path().is_ident("once")).next(),
            _ => None,
        };
        match mark {
            Some(mark) if !rest.is_empty() => return Err(Error::new_spanned(mark, "`#[once]` statements come first")),
            Some(_) => once.push(statement),
            None => rest.push(statement),
        }
    }
    Ok((once, rest))
}
