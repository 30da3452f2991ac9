//! Reads what stands between the parentheses of `#[op(..)]`.

use crate::spec::{Large, MAX_RANK, Options};
use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Ident, LitInt, Result, Token};

const KNOWN: &str = "name, outputs, ranks, devices, labels, dims, check, cost, last_fixed, independent, each, large, run, complex_attr, interpreted, on_lanes, law and crate";

pub fn parse(tokens: TokenStream) -> Result<Options> {
    let mut options = Options {
        root: super::default_root(),
        name: None,
        outputs: Vec::new(),
        ranks: None,
        labels: Vec::new(),
        dims: Vec::new(),
        check: None,
        cost: None,
        last_fixed: 4,
        independent: None,
        is_each: false,
        is_portable: true,
        has_body: true,
        complex_attr: None,
        large: None,
        native: None,
        formula: None,
        is_interpreted: false,
        is_on_lanes: false,
        law: None,
    };
    let mut seen = Vec::new();
    let parser = syn::meta::parser(|meta| {
        let key = meta.path.get_ident().map(Ident::to_string).unwrap_or_default();
        if seen.contains(&key) {
            return Err(meta.error(format!("`{key}` is given twice")));
        }
        match key.as_str() {
            "crate" => options.root = meta.value()?.parse()?,
            "name" => options.name = Some(meta.value()?.parse()?),
            "outputs" => options.outputs = list(&meta, output)?,
            "ranks" => options.ranks = Some(ranks(meta.value()?)?),
            "devices" => options.is_portable = devices(&meta)?,
            "labels" => options.labels = list(&meta, Parse::parse)?,
            "dims" => options.dims = list(&meta, assignment)?,
            "check" => options.check = Some(meta.value()?.parse()?),
            "cost" => options.cost = Some(meta.value()?.parse()?),
            "last_fixed" => options.last_fixed = last_fixed(meta.value()?.parse()?)?,
            "independent" | "each" if options.independent.is_some() => {
                return Err(meta.error("an op has either `independent` or `each`"));
            }
            "independent" | "each" => {
                (options.independent, options.is_each) = (Some(meta.value()?.parse()?), key == "each")
            }
            "large" | "run" if options.large.is_some() => return Err(meta.error("an op has either `large` or `run`")),
            "run" => {
                options.large = Some(Large { when: syn::parse_quote!(true), run: meta.value()?.parse()? });
                options.has_body = false;
            }
            "complex_attr" => options.complex_attr = Some(meta.value()?.parse()?),
            "large" => options.large = Some(large(&meta)?),
            // Not for users: what these get may change in any release.
            "__native" => options.native = Some(meta.value()?.parse()?),
            "__formula" => options.formula = Some(meta.value()?.parse()?),
            "interpreted" => options.is_interpreted = true,
            "on_lanes" => options.is_on_lanes = true,
            "law" => options.law = Some(meta.value()?.parse()?),
            _ => return Err(meta.error(format!("unknown option; the options are {KNOWN}"))),
        }
        seen.push(key);
        Ok(())
    });
    parser.parse2(tokens)?;
    options.is_portable &= options.has_body;
    Ok(options)
}

fn list<T>(meta: &ParseNestedMeta<'_>, element: fn(ParseStream<'_>) -> Result<T>) -> Result<Vec<T>> {
    let content;
    syn::parenthesized!(content in meta.input);
    Ok(content.parse_terminated(element, Token![,])?.into_iter().collect())
}

fn output(input: ParseStream<'_>) -> Result<(Ident, Option<Ident>)> {
    let name = input.parse()?;
    Ok((name, input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?))
}

pub fn assignment<T: Parse>(input: ParseStream<'_>) -> Result<(Ident, T)> {
    let (name, _): (Ident, Token![=]) = (input.parse()?, input.parse()?);
    Ok((name, input.parse()?))
}

/// Gives whether any but the CPU is among them.
fn devices(meta: &ParseNestedMeta<'_>) -> Result<bool> {
    let devices: Vec<Ident> = list(meta, Parse::parse)?;
    match devices.iter().find(|&device| device != "cpu" && device != "cuda" && device != "opencl") {
        Some(other) => Err(Error::new(other.span(), "unknown device; the devices are: cpu, cuda, opencl")),
        None if devices.iter().all(|device| device != "cpu") => Err(meta.error("every op runs on `cpu`")),
        None => Ok(devices.iter().any(|device| device != "cpu")),
    }
}

fn ranks(input: ParseStream<'_>) -> Result<(usize, usize)> {
    let first: LitInt = input.parse()?;
    let last = input.parse::<Option<Token![..=]>>()?.map_or(Ok(first.clone()), |_| input.parse())?;
    match (first.base10_parse()?, last.base10_parse()?) {
        (low, high) if low <= high && high <= MAX_RANK => Ok((low, high)),
        _ => Err(Error::new(last.span(), format!("ranks rise, and go up to {MAX_RANK}, as in `ranks = 1..=3`"))),
    }
}

fn last_fixed(order: LitInt) -> Result<usize> {
    match order.base10_parse()? {
        last @ ..=6 => Ok(last),
        _ => Err(Error::new(order.span(), "orders are fixed up to 6 at most")),
    }
}

fn large(meta: &ParseNestedMeta<'_>) -> Result<Large> {
    let mut parts = list(meta, assignment)?.into_iter();
    match (parts.next(), parts.next(), parts.next()) {
        (Some((first, when)), Some((second, run)), None) if first == "when" && second == "run" => {
            Ok(Large { when, run })
        }
        _ => Err(meta.error("write `large(when = N > 32, run = function)`")),
    }
}
