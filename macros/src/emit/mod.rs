//! Writes the code for a valid spec.
//!
//! Everything but the typed function and its options struct goes in an anonymous const. Names in there start with two
//! underscores, so that they hide nothing from the author's own expressions.

/// The variables that it declares are out of the author's reach, since they lead to uninitialised outputs.
macro_rules! quote {
    ($($tokens:tt)*) => { ::quote::quote_spanned!(::proc_macro2::Span::mixed_site()=> $($tokens)*) };
}

mod body;
mod host;
mod kernel;
mod nested;
mod table;
mod typed;

use crate::spec::Spec;
use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::{Error, Ident, Visibility};

pub fn op(spec: &Spec) -> TokenStream {
    let root = &spec.options.root;
    let (public, methods) = typed::emit(spec);
    let (table, shared) = (table::emit(spec), kernel::shared(spec));
    let (body, nested) =
        (spec.options.has_body.then(|| body::emit(spec)), spec.options.is_on_lanes.then(|| nested::emit(spec)));
    quote! {
        #public

        #[allow(non_snake_case, clippy::needless_question_mark, clippy::too_many_arguments, clippy::type_complexity)]
        const _: () = {
            use #root::__private as __opsmith;

            #table
            #body
            #nested
            #shared
            #methods
        };
    }
}

/// The error, and items of the right names, so that imports of them give no further errors.
pub fn stub(vis: &Visibility, ident: &Ident, error: &Error) -> TokenStream {
    let (error, options) = (error.to_compile_error(), camel_case(ident, ""));
    quote! {
        #error
        #[doc(hidden)]
        #[allow(dead_code)]
        #vis fn #ident() {}
        #[doc(hidden)]
        #[allow(dead_code)]
        #vis struct #options;
    }
}

fn camel_case(ident: &Ident, suffix: &str) -> Ident {
    let capitalised =
        |word: &str| String::from_iter(word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)));
    Ident::new(&(String::from_iter(ident.unraw().to_string().split('_').map(capitalised)) + suffix), ident.span())
}

/// A tuple, except that one value stands alone.
fn tuple(values: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    match Vec::from_iter(values).as_slice() {
        [value] => value.clone(),
        values => quote!((#(#values),*)),
    }
}
