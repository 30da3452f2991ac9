//! Reads a spec.

mod options;
mod signature;
mod value;

pub use value::name as type_name;

use crate::spec::{Dtype, Extent, Kind, Output, Spec};
use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Attribute, Block, Error, Ident, Path, Result, ReturnType, Signature, Stmt, Token, Type, Visibility};

/// A function, which may have `;` for a body.
pub struct Function {
    attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    block: Option<Block>,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (attrs, vis, sig) = (input.call(Attribute::parse_outer)?, input.parse()?, input.parse()?);
        let block = if input.parse::<Option<Token![;]>>()?.is_some() { None } else { Some(input.parse()?) };
        Ok(Self { attrs, vis, sig, block })
    }
}

pub fn default_root() -> Path {
    syn::parse_quote!(::opsmith)
}

pub fn spec(options: TokenStream, function: Function) -> Result<Spec> {
    let options = options::parse(options)?;
    if options.has_body != function.block.is_some() {
        let message = "an op has either a body, or `run = function` and `;` in place of one";
        return Err(Error::new(function.sig.ident.span(), message));
    }
    let (types, rank_param) = signature::generics(&function.sig)?;
    let args = function.sig.inputs.iter().map(|arg| signature::arg(arg, &types)).collect::<Result<Vec<_>>>()?;
    let (docs, body_attrs) = function.attrs.into_iter().partition(|attr| attr.path().is_ident("doc"));
    let (once, body) = split_once(function.block.map_or_else(Vec::new, |block| block.stmts))?;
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
    check_complex(&spec)?;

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

fn read_outputs(spec: &mut Spec, signature: &Signature) -> Result<()> {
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
        let (sum, term) = value::wrapped(optional.unwrap_or(ty), "Sum").unzip();
        let value = value::parse(term.or(optional).unwrap_or(ty), &spec.types)?;
        let is_term =
            value.dtype != Dtype::Bool && (value.container.is_none() || value.is_in("Vector") || value.is_in("Mat"));
        if sum.is_some() && !is_term {
            return Err(Error::new_spanned(ty, "the terms of a `Sum` are numbers, vectors or matrices"));
        }
        if value.is_in("Table") {
            return Err(Error::new_spanned(
                ty,
                "only an argument can be a `Table`; one that items add into is a `Scatter`",
            ));
        }
        if value.is_in("Columns") {
            return Err(Error::new_spanned(ty, "only an argument can be `Columns`; a long result is `Rows`"));
        }
        spec.outputs.push(Output { name, value, wanted_if, sum });
    }
    spec.checked = checked.map(|(path, _)| path);
    Ok(())
}

/// A traced kernel's lanes are all real or all complex, so only the CPU can make complex results of real inputs.
fn check_complex(spec: &Spec) -> Result<()> {
    let inputs = spec.tensors().map(|(_, tensor)| &tensor.value);
    let is_allowed = spec.kind() == Kind::Matrix && !spec.options.is_portable;
    let outputs = spec.outputs.iter().map(|output| &output.value).filter(|_| !is_allowed);
    inputs.chain(outputs).find(|value| value.dtype == Dtype::Complex).map_or(Ok(()), |value| {
        Err(Error::new_spanned(&value.element, "`Complex<T>` is for the results of a matrix op with `devices(cpu)`"))
    })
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
