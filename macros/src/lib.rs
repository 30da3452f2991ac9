//! The attribute macros of opsmith. Depend on `opsmith`, which re-exports and documents them.
//!
//! A spec is parsed into a [`spec::Spec`], validated, and emitted. Logic lives in the generic code that it calls.

mod emit;
mod helper;
mod lanewise;
mod notation;
mod parse;
mod spec;
mod state;
mod validate;

use proc_macro::TokenStream;
use quote::ToTokens;

/// Declares an op from the mathematics for one element, row or matrix.
#[proc_macro_attribute]
pub fn op(options: TokenStream, function: TokenStream) -> TokenStream {
    let function = syn::parse_macro_input!(function as parse::Function);
    let (vis, ident) = (function.vis.clone(), function.sig.ident.clone());
    match parse::spec(options.into(), function).and_then(validate::validate) {
        Ok(spec) => emit::op(&notation::in_body(spec)),
        Err(error) => emit::stub(&vis, &ident, &error),
    }
    .into()
}

/// Marks a function, `impl` block, trait or struct that is generic over lanes. A body cannot use one without it.
///
/// It inlines the functions and their closures, without which they would be compiled without vector instructions and
/// run many times slower. It also gives them a body's notation, and in those that return `Checked`, its `?`.
#[proc_macro_attribute]
pub fn helper(options: TokenStream, item: TokenStream) -> TokenStream {
    rewrite(options, item, helper::item)
}

/// Makes a struct of lanes something that can be selected, carried round a loop, and returned in a `Checked`.
///
/// Its first type parameter is a lane, and each field is a `State` too. It comes after `#[lanewise]`.
#[proc_macro_derive(State)]
pub fn state(item: TokenStream) -> TokenStream {
    let item = syn::parse_macro_input!(item as syn::DeriveInput);
    state::derive(&item, &parse::default_root()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The inlining and the `?` alone, for the crates that the lanes and their notation are made of.
#[proc_macro_attribute]
pub fn lanewise(options: TokenStream, item: TokenStream) -> TokenStream {
    rewrite(options, item, lanewise::item)
}

fn rewrite(options: TokenStream, item: TokenStream, change: fn(&mut syn::Item, &syn::Path)) -> TokenStream {
    let mut root = parse::default_root();
    let options_parser = syn::meta::parser(|meta| match meta.path.is_ident("crate") {
        true => meta.value()?.parse().map(|path| root = path),
        false => Err(meta.error("the only option is `crate = path`")),
    });
    syn::parse_macro_input!(options with options_parser);
    let mut item = syn::parse_macro_input!(item as syn::Item);
    change(&mut item, &root);
    item.into_token_stream().into()
}
