//! The typed form: a function for the plain call, and a struct of the same name for everything else.

use super::host::{attr_type, attr_value};
use super::{camel_case, kernel, table, tuple};
use crate::spec::{Arg, Dtype, Extent, Kind, MAX_RANK, Output, Role, Spec};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use syn::Ident;

/// The largest order at which a caller's fixed-size types get a kernel of their own, which lives on the stack.
const LARGEST_FIXED_ORDER: usize = 32;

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
    (quote!(#function #options), quote!(#builder #forms))
}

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

fn numbered(prefix: &str, count: usize) -> Vec<Ident> {
    (0..count).map(|index| format_ident!("{prefix}{index}")).collect()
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
    fn element(&self, dtype: Dtype, defaults: bool) -> TokenStream {
        let (private, main) = (&self.private, &self.spec.types[0].ident);
        match dtype {
            Dtype::Param(index) => match &self.spec.types[index] {
                crate::spec::TypeParam { attr: Some((_, default)), .. } if defaults => quote!(#default),
                crate::spec::TypeParam { ident, .. } => quote!(#ident),
            },
            Dtype::Real => quote!(#private::dtype::Real<#main>),
            Dtype::Complex => quote!(#private::dtype::ComplexOf<#main>),
            Dtype::Double => quote!(f64),
            Dtype::Bool => quote!(bool),
            Dtype::Int => quote!(i64),
        }
    }

    /// The dtypes that inputs decide.
    fn dtype_generics(&self) -> Vec<TokenStream> {
        let (private, params) = (&self.private, self.spec.types.iter().filter(|param| param.attr.is_none()));
        params.map(|crate::spec::TypeParam { ident, set, .. }| quote!(#ident: #private::dtype::#set)).collect()
    }

    /// Those, and a type for each tensor input.
    fn generics(&self) -> TokenStream {
        let (spec, private, dtypes) = (self.spec, &self.private, self.dtype_generics());
        let (low, high) = table::ranks(spec);
        let in_step = spec.kind() == Kind::Axis || spec.tensors().count() == 1;
        let tensors = spec.tensors().map(|(arg, tensor)| {
            let (name, core) = (camel_case(&arg.name, "Arg"), tensor.value.core.len());
            let element = match tensor.value.dtype {
                Dtype::Int => quote!(Element: #private::dtype::Index),
                dtype => Some(self.element(dtype, false)).map(|ty| quote!(Element = #ty)).unwrap_or_default(),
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

    fn parameter(&self, arg: &Arg) -> TokenStream {
        let (name, private) = (&arg.name, &self.private);
        let ty = match &arg.role {
            Role::Tensor(_) => Some(camel_case(name, "Arg")).map(|ty| quote!(#ty)).unwrap_or_default(),
            Role::Host { dtype: Dtype::Int, .. } => quote!(impl #private::AnyInt),
            Role::Attr(attr) => attr_type(attr.kind, &quote!('_)),
            _ => self.element(dtype_of(arg), false),
        };
        quote!(#name: #ty)
    }

    /// A tensor with an item of `core` axes for each of the batch's.
    fn tensor(&self, element: &TokenStream, core: usize, defaults: bool) -> TokenStream {
        let (spec, private) = (self.spec, &self.private);
        let inputs = Vec::from_iter(spec.tensors().map(|(arg, _)| camel_case(&arg.name, "Arg")));
        let batches =
            inputs.iter().take(if spec.kind() == Kind::Axis { 1 } else { usize::MAX }).map(|ty| quote!(#ty::Batch));
        let batch =
            batches.reduce(|a, b| quote!(#private::rank::Broadcast<#a, #b>)).unwrap_or(quote!(#private::rank::Rank<1>));
        let device =
            inputs.first().map_or(if defaults { quote!(#private::Cpu) } else { quote!(On) }, |ty| quote!(#ty::Device));
        match core {
            0 => quote!(#private::Tensor<#element, #batch, #device>),
            1 => quote!(#private::Tensor<#element, #private::rank::Vectors<#batch>, #device>),
            _ => quote!(#private::Tensor<#element, #private::rank::Matrices<#batch>, #device>),
        }
    }

    fn results(&self, defaults: bool) -> Vec<TokenStream> {
        let tensor = |Output { value, .. }: &Output| {
            self.tensor(&self.element(value.dtype, defaults), value.core.len(), defaults)
        };
        self.spec.outputs.iter().map(tensor).collect()
    }

    fn required_attrs(&self) -> impl Iterator<Item = (&Arg, &crate::spec::Attr)> {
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
        quote! {
            #(#docs)*
            ///
            #[doc = #more]
            #[inline]
            #[allow(dead_code, clippy::too_many_arguments, clippy::type_complexity)]
            #vis fn #ident<#generics>(#(#parameters),*) -> #private::Result<#results> {
                #options::new(#(#required),*).run(#(#inputs),*)
            }
        }
    }

    fn options(&self) -> TokenStream {
        let Self { spec, private, options } = self;
        let vis = &spec.vis;
        let count = spec.attrs().count() + spec.type_attrs().count() + spec.options.complex_attr.iter().count();
        let (mut params, mut defaults): (Vec<_>, Vec<_>) =
            spec.type_attrs().map(|(_, param, _, default)| (param.ident.clone(), quote!(#default))).unzip();
        params.extend(self.place());
        defaults.extend(self.place().map(|_| quote!(#private::Cpu)));
        let doc = format!(" [`{}()`] with a choice of attributes, context and outputs.", spec.ident);
        quote! {
            #[doc = #doc]
            #[derive(Clone, Copy, Debug)]
            #[must_use = "nothing happens until it is run"]
            #vis struct #options<'a, #(#params = #defaults),*> {
                context: &'a #private::Context,
                attrs: [#private::AttrValue<'a>; #count],
                device: #private::Device,
                types: ::core::marker::PhantomData<(#(#params,)*)>,
            }
        }
    }

    /// The type parameter for the device of a sequence, which has no input to decide that.
    fn place(&self) -> Option<Ident> {
        (self.spec.kind() == Kind::Sequence).then(|| format_ident!("On"))
    }

    /// The header of an `impl` for every choice of the dtypes that attributes decide.
    fn impl_header(&self) -> TokenStream {
        let (options, params) =
            (&self.options, Vec::from_iter(self.spec.type_attrs().map(|(_, param, _, _)| &param.ident)));
        let place = Vec::from_iter(self.place());
        quote!(#[allow(dead_code)] impl<'a, #(#params: __opsmith::dtype::Index,)* #(#place: __opsmith::Place)*> #options<'a, #(#params,)* #(#place)*>)
    }

    fn builder(&self) -> TokenStream {
        let (spec, options, header) = (self.spec, &self.options, self.impl_header());
        let required = Vec::from_iter(self.required_attrs().map(|(Arg { name, .. }, attr)| {
            let ty = attr_type(attr.kind, &quote!('a));
            quote!(#name: #ty)
        }));
        let values = spec.attrs().map(|(arg, attr)| match &attr.default {
            Some(default) => attr_value(attr.kind, default),
            None => attr_value(attr.kind, &arg.name),
        });
        let dtypes = spec.type_attrs().map(|(_, _, _, default)| default);
        let unset = spec.options.complex_attr.as_ref().map(|_| quote!(__opsmith::AttrValue::Bool(false)));
        let setters = spec.attrs().enumerate().filter_map(|(index, (Arg { name, .. }, attr))| {
            let (default, ty, value) =
                (attr.default.as_ref()?, attr_type(attr.kind, &quote!('a)), attr_value(attr.kind, name));
            let doc = format!(" Sets `{name}`, which is `{}` by default.", quote!(#default));
            Some(quote! {
                #[doc = #doc]
                pub const fn #name(mut self, #name: #ty) -> Self {
                    self.attrs[#index] = #value;
                    self
                }
            })
        });
        let type_setters = spec.type_attrs().enumerate().map(|(nth, (changed, _, name, default))| {
            let params = spec
                .type_attrs()
                .map(|(own, param, _, _)| if own == changed { format_ident!("Chosen") } else { param.ident.clone() }).chain(self.place());
            let (index, doc) =
                (spec.attrs().count() + nth, format!(" Sets `{name}`, which is `{}` by default.", quote!(#default)));
            quote! {
                #[doc = #doc]
                pub const fn #name<Chosen: __opsmith::dtype::Index>(mut self) -> #options<'a, #(#params),*> {
                    self.attrs[#index] = __opsmith::AttrValue::DType(Chosen::DTYPE);
                    #options { context: self.context, attrs: self.attrs, device: self.device, types: ::core::marker::PhantomData }
                }
            }
        });
        let device_setter = self.place().map(|_| {
            let params = spec.type_attrs().map(|(_, param, _, _)| &param.ident);
            quote! {
                /// Makes the sequence on `device`, such as `Cuda(0)`.
                pub fn device<Chosen: __opsmith::Place>(self, device: Chosen) -> #options<'a, #(#params,)* Chosen> {
                    #options { context: self.context, attrs: self.attrs, device: device.into(), types: ::core::marker::PhantomData }
                }
            }
        });
        let default =
            required.is_empty().then(|| quote!(impl Default for #options<'_> { fn default() -> Self { Self::new() } }));
        quote! {
            #[allow(dead_code)]
            impl<'a> #options<'a> {
                /// The op with its default attributes, in the default context.
                pub const fn new(#(#required),*) -> Self {
                    let attrs = [#(#values,)* #(__opsmith::AttrValue::DType(<#dtypes as __opsmith::Element>::DTYPE),)* #unset];
                    Self { context: &__opsmith::typed::DEFAULT_CONTEXT, attrs, device: __opsmith::Device::Cpu, types: ::core::marker::PhantomData }
                }

                /// Its entry for a registry.
                pub const fn op() -> &'static __opsmith::Op {
                    &__OP
                }
            }

            #default

            #header {
                #(#setters)*
                #(#type_setters)*
                #device_setter

                /// Runs in `context`, which decides the threads and the stream.
                pub const fn context(mut self, context: &'a __opsmith::Context) -> Self {
                    self.context = context;
                    self
                }
            }
        }
    }

    /// Statements that leave the erased inputs in `__inputs`; `tensor` erases a tensor, given its name and slot.
    fn erase_inputs(&self, tensor: impl Fn(&Arg, usize) -> TokenStream) -> TokenStream {
        let widened = self.spec.inputs().filter(|arg| matches!(arg.role, Role::Host { dtype: Dtype::Int, .. }));
        let widened = widened
            .map(|Arg { name, .. }| quote!(let #name = __opsmith::typed::widen(&__OP, stringify!(#name), #name)?;));
        let inputs = self.spec.inputs().enumerate().map(|(slot, arg @ Arg { name, role, .. })| match role {
            Role::Tensor(_) => tensor(arg, slot),
            _ => quote!(__opsmith::typed::host(&#name)),
        });
        quote! {
            #(#widened)*
            #[allow(unused_mut)]
            let mut __inputs = [#(#inputs),*];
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
        let (main, ports, largest) = (&spec.types[0].ident, table::ports(spec), LARGEST_FIXED_ORDER);
        quote! {
            if const { true #(&& matches!(<#dims as __opsmith::lane::Dim>::FIXED, Some(..=#largest)))* } {
                Some(__opsmith::ranked::<__Fixed<#main, #(#dims),*>, #ports, #MAX_RANK> as __opsmith::KernelFn)
            } else {
                None
            }
        }
    }

    fn forms(&self) -> TokenStream {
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
                /// integers, and the other items are not affected.
                pub fn run_with_status<#generics>(&self, #(#parameters),*) -> __opsmith::Result<(#result, #statuses)> {
                    #lend
                    let ([#(#found),*], __statuses) = __request.tensors_and_statuses(&mut __inputs)?;
                    Ok((#typed, __opsmith::typed::tensor(__statuses)?))
                }

                /// As `run_with_status`, but into the caller's outputs and statuses.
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
                pub fn run<#generics>(&self, #(#parameters),*) -> __opsmith::Result<#result> {
                    #lend
                    let [#(#found),*] = __request.tensors(&mut __inputs)?;
                    Ok(#typed)
                }

                /// Runs the op into the caller's outputs, whose contents are unspecified after an error.
                #[inline]
                pub fn run_into<#generics #out_generics>(&self, #(#parameters,)* #(mut #names: #types),*) -> __opsmith::Result<()> {
                    #borrow
                    #write_plain
                }

                /// Runs the op into new containers of the caller's choice, such as a `Vec` of fixed-size matrices.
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
                pub fn infer<#(#dtypes),*>(&self, #(#shapes),*) -> __opsmith::Result<#shape_types> {
                    #placeholders
                    let [#(#found),*] = __request.shapes(&__inputs)?;
                    Ok(#shape_values)
                }
            }
        }
    }
}
