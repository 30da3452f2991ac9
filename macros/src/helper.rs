//! `#[lanewise]` as users have it, which cannot be forgotten.
//!
//! The traits of `opsmith::body` take a parameter, and no lane meets its default. Only this attribute supplies the one
//! that lanes do meet, so an item without it cannot be used on them.

use crate::notation::{FixedDims, Notation};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Ident, Item, Path, PathArguments, Signature, TraitBound, TypeParamBound, parse_quote};

const BOUNDS: [&str; 7] = ["Boolean", "Field", "Float", "Integer", "Ring", "Signed", "State"];

pub fn item(item: &mut Item, root: &Path) {
    Marker { root, lanes: Vec::new(), integers: Vec::new() }.visit_item_mut(item);
    FixedDims(root).visit_item_mut(item);
    crate::lanewise::item(item, root);
}

struct Marker<'a> {
    root: &'a Path,
    /// The type parameters so far that have one of our bounds.
    lanes: Vec<Ident>,
    integers: Vec<Ident>,
}

fn is_of_lanes(bound: &TraitBound) -> bool {
    let mut names = bound.path.segments.iter().rev().map(|segment| &segment.ident);
    names.next().is_some_and(|name| BOUNDS.iter().any(|known| name == known))
        && names.next().is_none_or(|module| module == "body")
}

impl Marker<'_> {
    fn note<'a>(&mut self, name: &Ident, bounds: impl IntoIterator<Item = &'a TypeParamBound>) {
        for bound in bounds {
            if let TypeParamBound::Trait(bound) = bound
                && is_of_lanes(bound)
            {
                self.lanes.push(name.clone());
                self.integers
                    .extend(bound.path.segments.last().filter(|it| it.ident == "Integer").map(|_| name.clone()));
            }
        }
    }

    fn body(&self, signature: &Signature, body: &mut Block) {
        if signature.constness.is_none() {
            Notation { root: self.root, lanes: &self.lanes, integers: &self.integers, dims: &[] }
                .rewrite(&mut body.stmts);
        }
    }
}

impl VisitMut for Marker<'_> {
    fn visit_type_param_mut(&mut self, param: &mut syn::TypeParam) {
        self.note(&param.ident, &param.bounds);
        visit_mut::visit_type_param_mut(self, param);
    }

    fn visit_predicate_type_mut(&mut self, predicate: &mut syn::PredicateType) {
        if let syn::Type::Path(bounded) = &predicate.bounded_ty
            && let Some(name) = bounded.path.get_ident()
        {
            self.note(name, &predicate.bounds);
        }
        visit_mut::visit_predicate_type_mut(self, predicate);
    }

    fn visit_trait_bound_mut(&mut self, bound: &mut TraitBound) {
        visit_mut::visit_trait_bound_mut(self, bound);
        if is_of_lanes(bound) {
            let (root, last) = (self.root, bound.path.segments.last_mut().expect("it has a name"));
            let others = if let PathArguments::AngleBracketed(own) = &last.arguments { Some(&own.args) } else { None };
            last.arguments = PathArguments::AngleBracketed(parse_quote!(<#root::__private::Marked, #others>));
        }
    }

    // An item in a body has its own attribute.
    fn visit_block_mut(&mut self, _: &mut Block) {}

    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        visit_mut::visit_item_fn_mut(self, function);
        self.body(&function.sig, &mut function.block);
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        visit_mut::visit_impl_item_fn_mut(self, function);
        self.body(&function.sig, &mut function.block);
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        visit_mut::visit_trait_item_fn_mut(self, function);
        if let Some(body) = &mut function.default {
            self.body(&function.sig, body);
        }
    }
}
