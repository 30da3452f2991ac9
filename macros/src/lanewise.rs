//! Rewrites code that runs on lanes: inlines all of it, and turns `?` into the recording of failures.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Ident, Item, Lifetime, Path, ReturnType, Signature, Stmt, Type, parse_quote};

/// The variable that holds the failures so far.
pub fn verdict() -> Ident {
    Ident::new("verdict", Span::mixed_site())
}

pub fn item(item: &mut Item, root: &Path) {
    Inliner { root }.visit_item_mut(item);
}

/// A spec's statements as one expression. `return` leaves only that, and `?` is rewritten if `checked`.
///
/// Rust lets no `break` or `continue` out of a block with a label, even one that a macro hides.
pub fn block(statements: &[Stmt], root: &Path, checked: bool) -> TokenStream {
    let (label, statements) = (label(), rewritten(statements, root, checked));
    quote!(#label: { #(#statements)* })
}

pub fn rewritten(statements: &[Stmt], root: &Path, checked: bool) -> Vec<Stmt> {
    let (mut statements, mut exits) = (statements.to_vec(), Exits { root, checked });
    for statement in &mut statements {
        exits.visit_stmt_mut(statement);
        Inliner { root }.visit_stmt_mut(statement);
    }
    statements
}

fn label() -> Lifetime {
    Lifetime::new("'body", Span::mixed_site())
}

struct Inliner<'a> {
    root: &'a Path,
}

fn inline(attrs: &mut Vec<Attribute>) {
    if !attrs.iter().any(|attr| attr.path().is_ident("inline")) {
        attrs.push(parse_quote!(#[inline(always)]));
    }
}

impl Inliner<'_> {
    fn function(&mut self, attrs: &mut Vec<Attribute>, signature: &Signature, body: &mut Block) {
        inline(attrs);
        let is_checked = |ty: &Type| matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Checked"));
        if matches!(&signature.output, ReturnType::Type(_, ty) if is_checked(ty)) {
            let (root, verdict, value) = (self.root, verdict(), block(&body.stmts, self.root, true));
            *body = parse_quote!({
                let mut #verdict = #root::__private::Verdict::clean();
                #root::__private::Verdict::attach(#value, #verdict)
            });
        } else {
            self.visit_block_mut(body);
        }
    }

    /// Stable Rust takes an attribute on a closure only where that is the argument of a call.
    fn arguments<'a>(&mut self, arguments: impl Iterator<Item = &'a mut Expr>) {
        for argument in arguments {
            match argument {
                Expr::Closure(closure) => {
                    inline(&mut closure.attrs);
                    self.visit_expr_mut(&mut closure.body);
                }
                other => self.visit_expr_mut(other),
            }
        }
    }
}

impl VisitMut for Inliner<'_> {
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        // One in a body may have an attribute of its own.
        if !function.attrs.iter().any(|attr| attr.path().segments.last().is_some_and(|last| last.ident == "lanewise")) {
            self.function(&mut function.attrs, &function.sig, &mut function.block);
        }
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.function(&mut function.attrs, &function.sig, &mut function.block);
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        if let Some(body) = &mut function.default {
            self.function(&mut function.attrs, &function.sig, body);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Call(call) => {
                self.visit_expr_mut(&mut call.func);
                self.arguments(call.args.iter_mut());
            }
            Expr::MethodCall(call) => {
                self.visit_expr_mut(&mut call.receiver);
                self.arguments(call.args.iter_mut());
            }
            Expr::Closure(_) => {
                *expr = parse_quote!(::core::convert::identity(#expr));
                self.visit_expr_mut(expr);
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// Rewrites `?` and `return` in one function, leaving closures and nested items to themselves.
struct Exits<'a> {
    root: &'a Path,
    checked: bool,
}

impl VisitMut for Exits<'_> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let (root, verdict, label) = (self.root, verdict(), label());
        let replacement = match expr {
            Expr::Try(tried) if self.checked => {
                // An operator needs parentheses before `?`, and an argument is warned about for having them.
                let checked = if let Expr::Paren(inner) = &*tried.expr { &inner.expr } else { &tried.expr };
                quote_spanned!(tried.question_token.span()=> #root::__private::Verdict::settle(#checked, &mut #verdict))
            }
            Expr::Try(tried) => quote_spanned! {tried.question_token.span()=>
                ::core::compile_error!("an op that can fail returns `Checked<..>`")
            },
            Expr::Return(exit) => {
                let value = &exit.expr;
                quote!(break #label #value)
            }
            _ => return,
        };
        *expr = parse_quote!(#replacement);
    }
}
