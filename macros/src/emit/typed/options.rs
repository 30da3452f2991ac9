//! The struct that holds an op's attributes and context, and its setters.

use super::Typed;
use crate::emit::host::{attr_type, attr_value};
use crate::spec::{Arg, Kind};
use proc_macro2::TokenStream;
use quote::format_ident;
use syn::Ident;

impl Typed<'_> {
    pub(super) fn options(&self) -> TokenStream {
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
    pub(super) fn impl_header(&self) -> TokenStream {
        let (options, params) =
            (&self.options, Vec::from_iter(self.spec.type_attrs().map(|(_, param, _, _)| &param.ident)));
        let place = Vec::from_iter(self.place());
        quote!(#[allow(dead_code)] impl<'a, #(#params: __opsmith::dtype::Index,)* #(#place: __opsmith::Place)*> #options<'a, #(#params,)* #(#place)*>)
    }

    pub(super) fn builder(&self) -> TokenStream {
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
}
