//! The generics, parameters and results that every form of a call shares.

use super::{Typed, dtype_of, number};
use crate::emit::host::attr_type;
use crate::emit::{camel_case, table};
use crate::spec::{Arg, Dtype, Kind, MAX_RANK, Output, Role, TypeParam};
use proc_macro2::TokenStream;
use quote::ToTokens;

impl Typed<'_> {
    pub(super) fn element(&self, dtype: Dtype, defaults: bool) -> TokenStream {
        let (private, main) = (&self.private, &self.spec.types[0].ident);
        match dtype {
            Dtype::Param(index) => match &self.spec.types[index] {
                TypeParam { attr: Some((_, default)), .. } if defaults => quote!(#default),
                TypeParam { ident, .. } => quote!(#ident),
            },
            Dtype::Real => quote!(#private::dtype::Real<#main>),
            Dtype::Complex => quote!(#private::dtype::ComplexOf<#main>),
            Dtype::Double => quote!(f64),
            Dtype::Bool => quote!(bool),
            Dtype::Int => quote!(i64),
        }
    }

    /// The dtypes that inputs decide.
    pub(super) fn dtype_generics(&self) -> Vec<TokenStream> {
        let (private, params) = (&self.private, self.spec.types.iter().filter(|param| param.attr.is_none()));
        params.map(|TypeParam { ident, set, .. }| quote!(#ident: #private::dtype::#set)).collect()
    }

    /// Those, and a type for each tensor input.
    pub(super) fn generics(&self) -> TokenStream {
        let (spec, private, dtypes) = (self.spec, &self.private, self.dtype_generics());
        let (low, high) = table::ranks(spec);
        let in_step = spec.kind() == Kind::Axis || spec.tensors().count() == 1;
        let tensors = spec.tensors().map(|(arg, tensor)| {
            let (name, core) = (camel_case(&arg.name, "Arg"), tensor.value.core.len());
            let element = match tensor.value.dtype {
                Dtype::Int => quote!(Element: #private::dtype::Index),
                dtype => { let ty = self.element(dtype, false); quote!(Element = #ty) }
            };
            let not_batch = if spec.kind() == Kind::Axis { 1 } else { core };
            let at_least = (in_step && low > not_batch).then(|| number(low - not_batch)).into_iter();
            let at_most = (high < MAX_RANK).then(|| number(high.saturating_sub(not_batch))).into_iter();
            let core = number(core);
            quote!(#name: #private::Input<
                #core, #element #(, Batch: #private::rank::AtLeast<#at_least>)* #(, Batch: #private::rank::AtMost<#at_most>)*
            >)
        });
        quote!(#(#dtypes,)* #(#tensors,)*)
    }

    pub(super) fn parameter(&self, arg: &Arg) -> TokenStream {
        let (name, ty) = (&arg.name, self.parameter_type(arg));
        quote!(#name: #ty)
    }

    pub(super) fn parameter_type(&self, arg: &Arg) -> TokenStream {
        let (name, private) = (&arg.name, &self.private);
        match &arg.role {
            Role::Tensor(_) => camel_case(name, "Arg").into_token_stream(),
            Role::Host { dtype: Dtype::Int, .. } => quote!(impl #private::AnyInt),
            Role::Attr(attr) => attr_type(attr.kind, &quote!('_)),
            _ => self.element(dtype_of(arg), false),
        }
    }

    /// A tensor with an item of `core` axes for each of the batch's.
    pub(super) fn tensor(&self, element: &TokenStream, core: usize, defaults: bool) -> TokenStream {
        self.batch_of(element, core, &self.batch(), &self.device(defaults))
    }

    fn batch(&self) -> TokenStream {
        let (spec, private) = (self.spec, &self.private);
        let inputs = Vec::from_iter(spec.tensors().map(|(arg, _)| camel_case(&arg.name, "Arg")));
        let batches =
            inputs.iter().take(if spec.is_along_axis() { 1 } else { usize::MAX }).map(|ty| quote!(#ty::Batch));
        batches.reduce(|a, b| quote!(#private::rank::Broadcast<#a, #b>)).unwrap_or(quote!(#private::rank::Rank<1>))
    }

    fn device(&self, defaults: bool) -> TokenStream {
        let (private, first) = (&self.private, self.spec.tensors().next().map(|(arg, _)| camel_case(&arg.name, "Arg")));
        first.map_or(if defaults { quote!(#private::Cpu) } else { quote!(On) }, |ty| quote!(#ty::Device))
    }

    pub(super) fn batch_of(
        &self,
        element: &TokenStream,
        core: usize,
        batch: &TokenStream,
        device: &TokenStream,
    ) -> TokenStream {
        let private = &self.private;
        match core {
            0 => quote!(#private::Tensor<#element, #batch, #device>),
            1 => quote!(#private::Tensor<#element, #private::rank::Vectors<#batch>, #device>),
            _ => quote!(#private::Tensor<#element, #private::rank::Matrices<#batch>, #device>),
        }
    }

    pub(super) fn results(&self, defaults: bool) -> Vec<TokenStream> {
        let tensor = |output @ Output { value, .. }: &Output| {
            let private = &self.private;
            let batch = if output.is_total() { quote!(#private::rank::Rank<0>) } else { self.batch() };
            self.batch_of(&self.element(value.dtype, defaults), value.core.len(), &batch, &self.device(defaults))
        };
        self.spec.outputs.iter().map(tensor).collect()
    }
}
