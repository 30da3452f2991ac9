//! The ways to call an op: `run`, `run_into`, `collect`, those with statuses, and `infer`.

use super::{Typed, dtype_of, number};
use crate::emit::{camel_case, kernel, tuple};
use crate::spec::{Arg, Dtype, Extent, Kind, Role, Spec};
use proc_macro2::TokenStream;
use quote::format_ident;
use syn::Ident;

/// The largest order at which a caller's fixed-size types get a kernel of their own, which lives on the stack.
const LARGEST_FIXED_ORDER: usize = 32;

/// Calls the typed form on `__inputs` and `__attrs`, with `i64` for any index input.
pub fn erased_call(spec: &Spec) -> TokenStream {
    let (options, main) = (camel_case(&spec.ident, ""), &spec.types[0].ident);
    let args = spec.inputs().enumerate().map(|(slot, arg)| {
        let element = match dtype_of(arg) {
            Dtype::Param(0) => quote!(#main),
            Dtype::Real => quote!(__opsmith::dtype::Real<#main>),
            Dtype::Complex => unreachable!("only a result is"),
            Dtype::Double => quote!(f64),
            Dtype::Bool => quote!(bool),
            Dtype::Param(_) | Dtype::Int => quote!(i64),
        };
        match arg.role {
            Role::Tensor(_) => quote!(__opsmith::typed::retype::<#element>(&__inputs[#slot])?),
            _ => quote!(__opsmith::typed::scalar::<#element>(&__inputs[#slot])),
        }
    });
    let results = numbered("__result", spec.outputs.len());
    let pattern = tuple(results.iter().map(|result| quote!(#result)));
    quote! {
        let __options: #options<'_> = #options {
            context: &__opsmith::typed::DEFAULT_CONTEXT,
            attrs: ::core::array::from_fn(|__index| __attrs[__index]),
            device: __opsmith::Device::Cpu,
            types: ::core::marker::PhantomData,
        };
        let #pattern = __options.run(#(#args),*)?;
        Ok(::std::vec![#(#results.into()),*])
    }
}

pub(super) fn numbered(prefix: &str, count: usize) -> Vec<Ident> {
    (0..count).map(|index| format_ident!("{prefix}{index}")).collect()
}

impl Typed<'_> {
    /// Statements that leave the erased inputs in `__inputs`; `tensor` erases a tensor, given its name and slot.
    pub(super) fn erase_inputs(&self, tensor: impl Fn(&Arg, usize) -> TokenStream) -> TokenStream {
        let widened = self.spec.inputs().filter(|arg| matches!(arg.role, Role::Host { dtype: Dtype::Int, .. }));
        let widened = widened
            .map(|Arg { name, .. }| quote!(let #name = __opsmith::typed::widen(&__OP, stringify!(#name), #name)?;));
        let inputs = self.spec.inputs().enumerate().map(|(slot, arg @ Arg { name, role, .. })| match role {
            Role::Tensor(_) => tensor(arg, slot),
            _ => quote!(__opsmith::typed::host(&#name)),
        });
        quote! {
            #(#widened)*
            let __inputs = [#(#inputs),*];
            let __request = __opsmith::Request::typed(&__OP, self.context, &self.attrs).on(self.device);
        }
    }

    /// The kernel for the caller's own types, if they make every dimension a constant.
    fn special_kernel(&self) -> TokenStream {
        let spec = self.spec;
        if !kernel::has_fixed_form(spec) {
            return quote!(None);
        }
        let inputs = spec.tensors().map(|(arg, tensor)| (camel_case(&arg.name, "Arg"), &tensor.value));
        let holders = Vec::from_iter(
            inputs.chain(spec.outputs.iter().map(|output| (camel_case(&output.name, "Out"), &output.value))),
        );
        let dims = Vec::from_iter(spec.dims.iter().filter_map(|dim| {
            holders.iter().find_map(|(ty, value)| {
                match value.core.iter().position(|extent| *extent == Extent::Named(dim.clone()))? {
                    0 => Some(quote!(#ty::Rows)),
                    _ => Some(quote!(#ty::Cols)),
                }
            })
        }));
        let (main, largest) = (&spec.types[0].ident, LARGEST_FIXED_ORDER);
        quote! {
            if const { true #(&& matches!(<#dims as __opsmith::lane::Dim>::FIXED, Some(..=#largest)))* } {
                __special::<#main, #(#dims),*>()
            } else {
                None
            }
        }
    }

    pub(super) fn forms(&self) -> TokenStream {
        let (spec, header, generics, count) = (self.spec, self.impl_header(), self.generics(), self.spec.outputs.len());
        let parameters = Vec::from_iter(spec.inputs().map(|arg| self.parameter(arg)));
        let core_of = |arg: &Arg| number(arg.tensor().map_or(0, |tensor| tensor.value.core.len()));

        let keepers = numbered("__keeper", spec.inputs().count());
        let tensor_keepers =
            spec.inputs().zip(&keepers).filter(|(arg, _)| arg.tensor().is_some()).map(|(_, keeper)| keeper);
        let lend = self.erase_inputs(|arg, slot| {
            let (name, core, keeper) = (&arg.name, core_of(arg), &keepers[slot]);
            quote!(__opsmith::Input::<#core>::lend(#name, &mut #keeper)?)
        });
        let lend = quote!(#(let mut #tensor_keepers = None;)* #lend);
        let borrow = self.erase_inputs(|arg @ Arg { name, .. }, _| {
            let core = core_of(arg);
            quote!(__opsmith::typed::borrow::<#core>(&#name)?)
        });

        let (results, found) = (self.results(false), numbered("__result", count));
        let (result, typed) =
            (tuple(results.clone()), tuple(found.iter().map(|it| quote!(__opsmith::typed::tensor(#it)?))));
        let names = Vec::from_iter(spec.outputs.iter().map(|output| &output.name));
        let types = Vec::from_iter(names.iter().map(|name| camel_case(name, "Out")));
        let own_axes = usize::from(spec.kind() == Kind::Sequence);
        let cores = Vec::from_iter(spec.outputs.iter().map(|output| number(output.value.core.len() + own_axes)));
        let elements = Vec::from_iter(spec.outputs.iter().map(|output| self.element(output.value.dtype, false)));
        let out_generics = quote!(#(#types: __opsmith::Output<#cores, #elements>,)*);
        let special = self.special_kernel();
        let write = |statuses| quote!(__request.write(&__inputs, &mut [#(#names.erased()?),*], #statuses, #special));
        let (write_plain, write_statuses) = (write(quote!(None)), write(quote!(Some(statuses.erased()?))));
        let (collected, collection) =
            (tuple(names.iter().map(|it| quote!(#it))), tuple(types.iter().map(|it| quote!(#it))));
        let indices = 0..count;

        let dtypes = self.dtype_generics();
        let shapes = spec.inputs().map(|arg @ Arg { name, role, .. }| match role {
            Role::Tensor(_) => quote!(#name: &[usize]),
            _ => self.parameter(arg),
        });
        let placeholders = self.erase_inputs(|arg @ Arg { name, .. }, _| {
            let element = self.element(dtype_of(arg), false);
            quote!(__opsmith::typed::placeholder::<#element>(#name)?)
        });
        let (shape_types, shape_values) =
            (tuple(found.iter().map(|_| quote!(__opsmith::Shape))), tuple(found.iter().map(|it| quote!(#it))));

        let statuses = self.tensor(&quote!(__opsmith::Status), 0, false);
        let with_status = spec.checked.is_some().then(|| {
            quote! {
                /// Runs the op, and also gives a status for each item. A failed item's outputs are NaN, or -1 if they are
                /// integers, and it adds nothing to a total. The other items are not affected.
                ///
                /// # Errors
                /// As [`run`](Self::run), except that a failed item is not one.
                pub fn run_with_status<#generics>(&self, #(#parameters),*) -> __opsmith::Result<(#result, #statuses)> {
                    #lend
                    let ([#(#found),*], __statuses) = __request.tensors_and_statuses(__inputs)?;
                    Ok((#typed, __opsmith::typed::tensor(__statuses)?))
                }

                /// As `run_with_status`, but into the caller's outputs and statuses.
                ///
                /// # Errors
                /// As [`run_into`](Self::run_into), except that a failed item is not one.
                #[inline]
                pub fn run_into_with_status<#generics #out_generics>(
                    &self,
                    #(#parameters,)*
                    #(mut #names: #types,)*
                    mut statuses: impl __opsmith::Output<0, __opsmith::Status>,
                ) -> __opsmith::Result<()> {
                    #borrow
                    #write_statuses
                }
            }
        });
        quote! {
            #header {
                /// Runs the op. An output that was not asked for is empty.
                ///
                /// # Errors
                /// If an argument is refused, an item fails, memory runs out, the call is cancelled or the device fails.
                pub fn run<#generics>(&self, #(#parameters),*) -> __opsmith::Result<#result> {
                    #lend
                    let [#(#found),*] = __request.tensors(__inputs)?;
                    Ok(#typed)
                }

                /// Runs the op into the caller's outputs, whose contents are unspecified after an error.
                ///
                /// # Errors
                /// As [`run`](Self::run), and if an output has the wrong shape or device.
                #[inline]
                pub fn run_into<#generics #out_generics>(&self, #(#parameters,)* #(mut #names: #types),*) -> __opsmith::Result<()> {
                    #borrow
                    #write_plain
                }

                /// Runs the op into new containers of the caller's choice, such as a `Vec` of fixed-size matrices.
                ///
                /// # Errors
                /// As [`run`](Self::run), and if a container cannot have the shape of its result.
                pub fn collect<#generics #(#types: __opsmith::Collect<#cores, Element = #elements>),*>(
                    &self,
                    #(#parameters),*
                ) -> __opsmith::Result<#collection> {
                    #borrow
                    let __shapes = __request.shapes::<#count>(&__inputs)?;
                    #(let mut #names = #types::zeros(&__shapes[#indices])?;)*
                    __request.write(&__inputs, &mut [#(#names.sink()?),*], None, #special)?;
                    Ok(#collected)
                }

                #with_status

                /// The shapes of the outputs for inputs of these shapes. No kernel runs.
                ///
                /// # Errors
                /// If an argument is refused.
                pub fn infer<#(#dtypes),*>(&self, #(#shapes),*) -> __opsmith::Result<#shape_types> {
                    #placeholders
                    let [#(#found),*] = __request.shapes(&__inputs)?;
                    Ok(#shape_values)
                }
            }
        }
    }
}
