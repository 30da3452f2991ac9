//! The typed form: a function for the plain call, and a struct of the same name for everything else.

mod derivatives;
mod forms;
mod options;
mod signature;

pub use forms::erased_call;

use super::{camel_case, table, tuple};
use crate::spec::{Arg, Attr, Dtype, Role, Spec};
use proc_macro2::{Literal, TokenStream};
use syn::Ident;

struct Typed<'a> {
    spec: &'a Spec,
    /// The path of the support module, which public signatures spell out.
    private: TokenStream,
    options: Ident,
}

/// The public items, and the struct's methods.
pub fn emit(spec: &Spec) -> (TokenStream, TokenStream) {
    let root = &spec.options.root;
    let typed = Typed { spec, private: quote!(#root::__private), options: camel_case(&spec.ident, "") };
    let (function, options, builder, forms) = (typed.function(), typed.options(), typed.builder(), typed.forms());
    let derivatives = typed.derivatives();
    (quote!(#function #options), quote!(#builder #forms #derivatives))
}

fn dtype_of(arg: &Arg) -> Dtype {
    match &arg.role {
        Role::Tensor(tensor) => tensor.value.dtype,
        Role::Host { dtype, .. } => *dtype,
        _ => unreachable!("it is an input"),
    }
}

fn number(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

impl Typed<'_> {
    fn required_attrs(&self) -> impl Iterator<Item = (&Arg, &Attr)> {
        self.spec.attrs().filter(|(_, attr)| attr.default.is_none())
    }

    fn function(&self) -> TokenStream {
        let Self { spec: Spec { docs, vis, ident, .. }, private, options } = self;
        let is_required = |arg: &&Arg| {
            self.spec.slot(&arg.name).is_some() || self.required_attrs().any(|(own, _)| own.name == arg.name)
        };
        let parameters = self.spec.args.iter().filter(is_required).map(|arg| self.parameter(arg));
        let (required, inputs) =
            (self.required_attrs().map(|(arg, _)| &arg.name), self.spec.inputs().map(|arg| &arg.name));
        let (generics, results) = (self.generics(), tuple(self.results(true)));
        let more = format!(
            " Its name in the registry is `{}`. [`{options}`] has its attributes, and the other ways to call it.",
            table::name(self.spec)
        );
        let errors = format!(" Those of [`{options}::run`].");
        quote! {
            #(#docs)*
            ///
            #[doc = #more]
            ///
            /// # Errors
            #[doc = #errors]
            #[inline]
            #[allow(dead_code, clippy::too_many_arguments, clippy::type_complexity)]
            #vis fn #ident<#generics>(#(#parameters),*) -> #private::Result<#results> {
                #options::new(#(#required),*).run(#(#inputs),*)
            }
        }
    }
}
