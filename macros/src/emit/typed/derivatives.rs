//! The typed calls of an op's derivatives: `pull_back`, `pull_back_into` and `push_forward`.

use super::forms::numbered;
use super::{Typed, dtype_of, number};
use crate::emit::{camel_case, tuple};
use crate::spec::{Arg, Dtype, Kind};
use proc_macro2::TokenStream;

/// An input or output that is a float.
struct Float {
    element: TokenStream,
    core: usize,
    /// The type of a new tensor with its shape.
    tensor: TokenStream,
}

impl Typed<'_> {
    /// The derived ops decide this in the same way.
    fn is_float(&self, dtype: Dtype) -> bool {
        matches!(dtype, Dtype::Real | Dtype::Complex) || (dtype == Dtype::Param(0) && !self.spec.types[0].is_integer())
    }

    fn float_input(&self, arg: &Arg) -> Float {
        let (element, own) = (self.element(dtype_of(arg), false), camel_case(&arg.name, "Arg"));
        let first = self.spec.tensors().next().map(|(arg, _)| camel_case(&arg.name, "Arg"));
        let (core, batch) = match arg.tensor() {
            Some(tensor) => (tensor.value.core.len(), quote!(#own::Batch)),
            None => (0, quote!(__opsmith::rank::Rank<0>)),
        };
        let tensor = self.batch_of(&element, core, &batch, &first.map_or(quote!(On), |first| quote!(#first::Device)));
        Float { element, core, tensor }
    }

    pub(super) fn derivatives(&self) -> TokenStream {
        let (spec, header, generics) = (self.spec, self.impl_header(), self.generics());
        let inputs =
            Vec::from_iter(spec.inputs().filter(|arg| self.is_float(dtype_of(arg))).map(|arg| self.float_input(arg)));
        let outputs =
            spec.outputs.iter().zip(self.results(false)).filter(|(output, _)| self.is_float(output.value.dtype));
        let outputs = Vec::from_iter(outputs.map(|(output, tensor)| {
            let core = output.value.core.len() + usize::from(spec.kind() == Kind::Sequence);
            Float { element: self.element(output.value.dtype, false), core, tensor }
        }));
        if inputs.is_empty() || outputs.is_empty() {
            return TokenStream::new();
        }

        let argument_types = tuple(spec.inputs().map(|arg| self.parameter_type(arg)));
        let names = tuple(spec.inputs().map(|Arg { name, .. }| quote!(#name)));
        let borrow = self.erase_inputs(|arg @ Arg { name, .. }, _| {
            let core = number(arg.tensor().map_or(0, |tensor| tensor.value.core.len()));
            quote!(__opsmith::typed::borrow::<#core>(&#name)?)
        });
        let types = |floats: &[Float], bound: TokenStream| {
            tuple(floats.iter().map(|Float { element, core, .. }| {
                let core = number(*core);
                quote!(impl __opsmith::#bound<#core, #element>)
            }))
        };
        let (given, erased) = (numbered("__input", spec.inputs().count()), quote!(__inputs));
        // Statements that leave the inputs and then the seeds in `__inputs`.
        let gather = |floats: &[Float], parameter: TokenStream| {
            let seeds = numbered("__seed", floats.len());
            let pattern = tuple(seeds.iter().map(|seed| quote!(#seed)));
            quote! {
                let (#names, #pattern) = (inputs, #parameter);
                #borrow
                let [#(#given),*] = #erased;
                let #erased = &mut [#(#given,)* #(__opsmith::Seed::erased(&#seeds)?.into()),*];
            }
        };
        let results = |floats: &[Float], mode: TokenStream| {
            let found = numbered("__result", floats.len());
            let typed = tuple(found.iter().map(|it| quote!(__opsmith::typed::tensor(#it)?)));
            let statements = quote! {
                let [#(#found),*] = __request.derivatives(__opsmith::Mode::#mode, #erased)?;
                Ok(#typed)
            };
            (tuple(floats.iter().map(|float| float.tensor.clone())), statements)
        };
        let (cotangent_types, tangent_types) = (types(&outputs, quote!(Seed)), types(&inputs, quote!(Seed)));
        let (with_cotangents, with_tangents) =
            (gather(&outputs, quote!(cotangents)), gather(&inputs, quote!(tangents)));
        let ((gradients, pull), (changes, push)) =
            (results(&inputs, quote!(PullBack)), results(&outputs, quote!(PushForward)));
        let (places, place_types) = (numbered("__gradient", inputs.len()), types(&inputs, quote!(Output)));
        let place_pattern = tuple(places.iter().map(|place| quote!(mut #place)));
        quote! {
            __opsmith::for_gradients! {
                #header {
                    /// The gradient of each float input, in its shape, given a cotangent for each float output.
                    ///
                    /// # Errors
                    /// If an argument is refused, the op has no derivative, memory runs out, the call is cancelled or the
                    /// device fails. An item that fails gives NaN instead, or zeros if its cotangents are all zero.
                    pub fn pull_back<#generics>(&self, inputs: #argument_types, cotangents: #cotangent_types) -> __opsmith::Result<#gradients> {
                        #with_cotangents
                        #pull
                    }

                    /// The same into the caller's tensors. A gradient whose place is `()` is not computed.
                    ///
                    /// # Errors
                    /// As [`pull_back`](Self::pull_back), and if a place has the wrong shape or device.
                    pub fn pull_back_into<#generics>(
                        &self,
                        inputs: #argument_types,
                        cotangents: #cotangent_types,
                        gradients: #place_types,
                    ) -> __opsmith::Result<()> {
                        let #place_pattern = gradients;
                        #with_cotangents
                        __request.write_gradients(#erased, &mut [#(__opsmith::Output::erased(&mut #places)?),*])
                    }

                    /// The tangent of each float output, given one for each float input.
                    ///
                    /// # Errors
                    /// As [`pull_back`](Self::pull_back). An item that fails gives NaN.
                    pub fn push_forward<#generics>(&self, inputs: #argument_types, tangents: #tangent_types) -> __opsmith::Result<#changes> {
                        #with_tangents
                        #push
                    }
                }
            }
        }
    }
}
