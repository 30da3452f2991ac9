//! An op's body as a function of lanes, which the body of another op can call.

use super::body::{element, lane_bound, result_type, written_type};
use super::camel_case;
use crate::lanewise;
use crate::spec::{Extent, Role, Spec};
use proc_macro2::TokenStream;
use quote::ToTokens;

pub fn emit(spec: &Spec) -> TokenStream {
    let (main, bound, dims, root) = (&spec.types[0].ident, lane_bound(spec), &spec.dims, &spec.options.root);
    let parameters = spec.args.iter().filter(|arg| !spec.is_axis(arg) || spec.is_read(arg)).map(|arg| {
        let ty = match &arg.role {
            Role::Tensor(tensor) => written_type(spec, &tensor.value),
            Role::Host { dtype, .. } => element(spec, *dtype, &arg.ty),
            _ => arg.ty.to_token_stream(),
        };
        let (name, mutability) = (&arg.name, &arg.mutability);
        quote!(#mutability #name: #ty)
    });
    let lengths = dims.iter().filter_map(|dim| {
        spec.tensors().find_map(|(arg, tensor)| {
            let side = tensor.value.core.iter().position(|extent| *extent == Extent::Named(dim.clone()))?;
            let (name, side) = (&arg.name, syn::Index::from(side ^ usize::from(tensor.value.is_in("Columns"))));
            Some(quote!(let #dim: #dim = #name.dims().#side;))
        })
    });
    let (result, verdict) = (result_type(spec, written_type), lanewise::verdict());
    let body = lanewise::block(&[&spec.once[..], &spec.body].concat(), root, spec.checked.is_some());
    let (result, body) = match &spec.checked {
        None => (result, body),
        Some(checked) => (
            quote!(#checked<#result>),
            quote! {
                let mut #verdict = __opsmith::Verdict::<#main::Real>::clean();
                let __value = #body;
                __opsmith::Verdict::attach(__value, #verdict)
            },
        ),
    };
    let options = camel_case(&spec.ident, "");
    // The op's own copy of the body has shown any warnings.
    quote! {
        #[allow(warnings, clippy::all, clippy::pedantic)]
        impl #options<'_> {
            /// Its body, for that of another op. It takes one item's arguments as lanes, attributes too.
            #[inline(always)]
            pub fn on_lanes<#main: __opsmith::lane::#bound, #(#dims: __opsmith::lane::Dim),*>(#(#parameters),*) -> #result {
                #(#lengths)*
                #body
            }
        }
    }
}
