//! `#[derive(State)]`: a struct of lanes does field by field what a tuple does.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Path, Result};

pub fn derive(input: &DeriveInput, root: &Path) -> Result<TokenStream> {
    let (name, first) = (&input.ident, input.generics.type_params().next());
    let (Data::Struct(data), Some(first)) = (&input.data, first) else {
        return Err(Error::new(name.span(), "a `State` is a struct whose first type parameter is a lane"));
    };
    let (lane, private, fields) = (&first.ident, quote!(#root::__private), Vec::from_iter(data.fields.members()));
    let (state, (header, arguments, clause)) = (quote!(#private::lane::State), input.generics.split_for_impl());
    Ok(quote! {
        impl #header #private::lane::Lanewise for #name #arguments #clause {
            type Real = <#lane as #private::lane::Lanewise>::Real;
        }

        impl #header #state for #name #arguments #clause {
            #[inline(always)]
            fn blend(mask: #private::lane::Mask<Self>, yes: Self, no: Self) -> Self {
                Self { #(#fields: #state::blend(mask, yes.#fields, no.#fields)),* }
            }

            #[inline(always)]
            fn snapshot(&self) -> Self {
                Self { #(#fields: #state::snapshot(&self.#fields)),* }
            }

            #[inline(always)]
            fn permuted(&self, source: impl Fn(usize) -> usize + Copy) -> Self {
                Self { #(#fields: #state::permuted(&self.#fields, source)),* }
            }

            fn each_var(&mut self, visit: &mut dyn FnMut(&mut #private::Var)) {
                #(#state::each_var(&mut self.#fields, visit);)*
            }
        }
    })
}
