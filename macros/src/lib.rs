//! The attribute macros of opsmith. Depend on `opsmith`, which re-exports and documents them.
//!
//! A spec is parsed into a [`spec::Spec`], validated, and emitted. Logic lives in the generic code that it calls.

mod emit;
mod lanewise;
mod parse;
mod spec;
mod validate;

use proc_macro::TokenStream;
use quote::ToTokens;

/// Declares an op from the mathematics for one element, row or matrix.
#[proc_macro_attribute]
pub fn op(options: TokenStream, function: TokenStream) -> TokenStream {
    let function = syn::parse_macro_input!(function as syn::ItemFn);
    let (vis, ident) = (function.vis.clone(), function.sig.ident.clone());
    match parse::spec(options.into(), function).and_then(validate::validate) {
        Ok(spec) => emit::op(&spec),
        Err(error) => emit::stub(&vis, &ident, &error),
    }
    .into()
}

/// Marks a function, `impl` block or trait that an op's body calls.
///
/// It inlines the functions and their closures, without which they would be compiled without vector instructions and
/// run many times slower. In a function that returns `Checked`, it also gives `?` its meaning for lanes.
#[proc_macro_attribute]
pub fn lanewise(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut root = parse::default_root();
    let options_parser = syn::meta::parser(|meta| match meta.path.is_ident("crate") {
        true => meta.value()?.parse().map(|path| root = path),
        false => Err(meta.error("the only option is `crate = path`")),
    });
    syn::parse_macro_input!(options with options_parser);
    let mut item = syn::parse_macro_input!(item as syn::Item);
    lanewise::item(&mut item, &root);
    item.into_token_stream().into()
}
