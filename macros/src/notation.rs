//! Gives lanes the notation of plain numbers where Rust's traits cannot, and explains what lanes cannot do.
//!
//! A macro sees no types. So each rewriting goes through a trait, which leaves plain numbers as they were.

use crate::spec::Spec;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprBinary, ExprCall, ExprMethodCall, Ident, Item, Lit, Path, Stmt, Type, UnOp, parse_quote};

/// Methods of lanes whose arguments are lanes too, other than those that take bounds.
const ON_LANES: [&str; 12] =
    ["lt", "le", "gt", "ge", "eq", "ne", "powf", "atan2", "hypot", "mul_add", "copysign", "rem_euclid"];

/// Adaptors of which we have a version that is sure to be inlined.
const INLINED: [&str; 4] = ["map", "fold", "for_each", "sum"];

/// The others whose closure could give lanes, with their numbers of arguments.
const OUT_OF_LINE: [(&str, usize); 13] = [
    ("and_then", 1),
    ("filter_map", 1),
    ("flat_map", 1),
    ("map_or", 2),
    ("map_or_else", 2),
    ("map_while", 1),
    ("or_else", 1),
    ("reduce", 1),
    ("rfold", 2),
    ("scan", 2),
    ("then", 1),
    ("try_fold", 2),
    ("unwrap_or_else", 1),
];

/// Adaptors that would take an earlier `map` out of line with them.
const AFTER_MAP: [&str; 9] = ["chain", "collect", "enumerate", "filter", "rev", "skip", "step_by", "take", "zip"];

pub struct Notation<'a> {
    pub root: &'a Path,
    /// The type parameters that are lanes.
    pub lanes: &'a [Ident],
    /// Those of them that are integers.
    pub integers: &'a [Ident],
    /// The dimensions that are also values, and are short enough to unroll.
    pub dims: &'a [Ident],
}

pub fn in_body(mut spec: Spec) -> Spec {
    let dims = Vec::from_iter(spec.dims.iter().filter(|dim| !spec.is_long(dim)).cloned());
    let lanes = &[spec.types[0].ident.clone()];
    let integers = if spec.types[0].is_integer() { &lanes[..] } else { &[] };
    let mut notation = Notation { root: &spec.options.root, lanes, integers, dims: &dims };
    notation.rewrite(&mut spec.once);
    notation.rewrite(&mut spec.body);
    spec
}

impl Notation<'_> {
    pub fn rewrite(&mut self, statements: &mut Vec<Stmt>) {
        if statements.is_empty() {
            return;
        }
        for statement in statements.iter_mut() {
            self.visit_stmt_mut(statement);
            FixedDims(self.root).visit_stmt_mut(statement);
        }
        let root = self.root;
        statements.insert(0, parse_quote!(#[allow(unused_imports)] use #root::__private::notation::methods::*;));
    }

    /// An item of the support module, which the compiler's messages will place at `span`.
    fn support(&self, span: Span, item: TokenStream) -> TokenStream {
        let root = self.root.to_token_stream().into_iter().chain(quote_spanned!(span=> ::__private::notation::#item));
        let placed = root.map(|mut token| {
            token.set_span(token.span().located_at(span));
            token
        });
        placed.collect()
    }

    fn wrap(&self, expr: &mut Expr, function: TokenStream) {
        let (span, function) = (generated(expr.span()), self.support(generated(expr.span()), function));
        *expr = parse(quote_spanned!(span=> #function(#expr)));
    }

    fn as_lane(&self, expr: &mut Expr) {
        match literal(expr) {
            Some(Lit::Float(_)) => self.wrap(expr, quote!(Fractional::fractional)),
            Some(_) => self.wrap(expr, quote!(Whole::whole)),
            None if is_constant(expr) => self.wrap(expr, quote!(from)),
            None => {}
        }
    }

    /// An argument of `min`, `max` or `clamp`.
    fn as_bound(&self, expr: &mut Expr, side: TokenStream) {
        let span = generated(expr.span());
        let (side, bound) = (self.support(span, quote!(Side::#side)), self.support(span, quote!(Whole::bound)));
        match literal(expr) {
            Some(Lit::Int(_)) => *expr = parse(quote_spanned!(span=> #bound(#expr, #side))),
            None if is_constant(expr) => *expr = parse(quote_spanned!(span=> (#expr).__as_bound(#side))),
            _ => self.as_lane(expr),
        }
    }

    fn as_condition(&self, expr: &mut Expr) {
        if may_be_mask(expr) {
            self.wrap(expr, quote!(holds));
        }
    }

    fn as_length(&self, expr: &mut Expr) {
        if matches!(expr, Expr::Path(path) if self.dims.iter().any(|dim| path.path.is_ident(dim))) {
            *expr = method(expr, "get");
        }
    }

    fn binary(&self, ExprBinary { left, op, right, .. }: &mut ExprBinary) -> Option<Expr> {
        let comparison = match op {
            BinOp::Lt(_) => quote!(Inequality::lt),
            BinOp::Le(_) => quote!(Inequality::le),
            BinOp::Gt(_) => quote!(Inequality::gt),
            BinOp::Ge(_) => quote!(Inequality::ge),
            BinOp::Eq(_) => quote!(Equality::eq),
            BinOp::Ne(_) => quote!(Equality::ne),
            BinOp::And(_) | BinOp::Or(_) if may_be_mask(left) && may_be_mask(right) => {
                let (span, first) = (generated(op.span()), Ident::new("first", Span::mixed_site()));
                let (decides, both) = if let BinOp::Or(_) = op { (true, quote!(|)) } else { (false, quote!(&)) };
                let is_surely = self.support(span, quote!(Logic::is_surely));
                return Some(parse(quote_spanned! {span=>
                    (match #left {
                        #first => if #is_surely(#first, #decides) { #first } else { #first #both (#right) }
                    })
                }));
            }
            _ if is_arithmetic(op) && is_constant(left) && !is_constant(right) => {
                match literal(left) {
                    Some(Lit::Float(_)) => self.wrap(left, quote!(Literal)),
                    Some(_) => {}
                    None => **left = method(left, "__on_the_left"),
                }
                return None;
            }
            BinOp::Mul(_) if !is_constant(left) && !is_constant(right) => {
                return Some(self.with_left(left, op, right, quote!(factor)));
            }
            BinOp::Rem(_) | BinOp::Shl(_) | BinOp::Shr(_) | BinOp::BitXor(_) if !is_constant(left) => {
                let function = match op {
                    BinOp::Rem(_) => quote!(dividend),
                    BinOp::Shl(_) => quote!(shifted_left),
                    BinOp::Shr(_) => quote!(shifted_right),
                    _ => quote!(flipped),
                };
                return Some(self.with_left(left, op, right, function));
            }
            _ => return None,
        };
        let (span, function) = (generated(op.span()), self.support(generated(op.span()), comparison));
        Some(parse(quote_spanned!(span=> #function(&(#left), &(#right)))))
    }

    /// The same operator, whose left side first goes through a function that also sees the type of the right.
    fn with_left(&self, left: &Expr, op: &BinOp, right: &Expr, function: TokenStream) -> Expr {
        let span = generated(op.span());
        let [a, b] = [("left", left), ("right", right)]
            .map(|(name, it)| Ident::new(name, Span::mixed_site().located_at(it.span())));
        let function = self.support(span, function);
        parse(quote_spanned!(span=> (match ((#left), (#right)) { (#a, #b) => #function(#a, &#b) #op #b })))
    }

    fn cast(&self, value: &mut Expr, to: &Type) -> Option<Expr> {
        let Type::Path(to) = to else { return None };
        let last = &to.path.segments.last()?.ident;
        let to_lane = self.lanes.iter().any(|lane| to.path.segments[0].ident == *lane);
        let of_lane = to_lane || !to.path.segments.last()?.arguments.is_none();
        if of_lane {
            self.as_length(value);
        }
        let span = generated(to.span());
        // Left to itself, an integer literal would be an `i32`.
        let value = match literal(value) {
            Some(Lit::Int(_)) => &parse(quote_spanned!(span=> ::core::convert::identity::<i128>(#value))),
            _ => &*value,
        };
        if of_lane && last == "Int" {
            let int = method(value, "to_int");
            Some(parse(quote_spanned!(span=> ::core::convert::identity::<#to>(#int))))
        } else if (of_lane && last == "UInt") || self.integers.iter().any(|lane| to.path.is_ident(lane)) {
            let int = method(value, "to_int");
            Some(parse(quote_spanned!(span=> <#to>::from_int(#int))))
        } else if (of_lane && last == "Real") || (to_lane && to.path.segments.len() == 1) {
            let real = method(value, "to_float");
            Some(parse(quote_spanned!(span=> <#to>::from_real(#real))))
        } else {
            None
        }
    }

    fn call(&self, ExprCall { func, args, .. }: &mut ExprCall) -> Option<Expr> {
        let Expr::Path(function) = &**func else { return None };
        let names = Vec::from_iter(function.path.segments.iter().map(|segment| segment.ident.to_string()));
        match Vec::from_iter(names.iter().map(String::as_str)).as_slice() {
            [.., "select"] => args.iter_mut().skip(1).for_each(|arg| self.as_lane(arg)),
            [.., "Vector", "new"] | [.., "Mat", "from_rows"] => {
                let entries = Vec::from_iter(args.iter_mut().flat_map(entries));
                if entries.iter().any(|entry| !is_constant(entry)) {
                    entries.into_iter().for_each(|entry| self.as_lane(entry));
                }
            }
            [.., "array", "from_fn"] => return Some(out_of_line(&function.path.segments.last()?.ident)),
            _ => {}
        }
        None
    }

    fn method_call(&self, ExprMethodCall { receiver, method: name, args, .. }: &mut ExprMethodCall) -> Option<Expr> {
        let (is, has_closure) = (|known: &&str| name == known, matches!(args.last(), Some(Expr::Closure(_))));
        let follows_map = matches!(&**receiver, Expr::MethodCall(before) if before.method == "map");
        if (has_closure && OUT_OF_LINE.iter().any(|(known, count)| is(known) && args.len() == *count))
            || (follows_map && AFTER_MAP.iter().any(is))
        {
            return Some(out_of_line(name));
        }
        if INLINED.iter().any(is) {
            **receiver = method(receiver, "__inlined");
        }
        for (index, arg) in args.iter_mut().enumerate() {
            match (name.to_string().as_str(), index) {
                ("max" | "clamp", 0) => self.as_bound(arg, quote!(Lower)),
                ("min", 0) | ("clamp", 1) => self.as_bound(arg, quote!(Upper)),
                _ if ON_LANES.iter().any(is) => self.as_lane(arg),
                _ => {}
            }
        }
        None
    }
}

impl VisitMut for Notation<'_> {
    // Constants cannot call the methods of traits, so every place that holds one is left alone.
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}

    fn visit_type_mut(&mut self, _: &mut Type) {}

    fn visit_pat_mut(&mut self, _: &mut syn::Pat) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}

    fn visit_expr_repeat_mut(&mut self, repeat: &mut syn::ExprRepeat) {
        self.visit_expr_mut(&mut repeat.expr);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let replacement = match expr {
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => self.cast(&mut cast.expr, &cast.ty),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::If(syn::ExprIf { cond, .. }) | Expr::While(syn::ExprWhile { cond, .. }) => {
                return self.as_condition(cond);
            }
            Expr::Closure(closure) => return NoFailing.visit_expr_mut(&mut closure.body),
            Expr::Range(syn::ExprRange { end: Some(end), .. }) => return self.as_length(end),
            _ => None,
        };
        if let Some(replacement) = replacement {
            *expr = replacement;
        }
    }
}

/// Lets a type say `Mat<T, 3, 3>`, as a spec's signature does. It holds the path of the crate.
pub struct FixedDims<'a>(pub &'a Path);

impl VisitMut for FixedDims<'_> {
    fn visit_path_segment_mut(&mut self, segment: &mut syn::PathSegment) {
        visit_mut::visit_path_segment_mut(self, segment);
        if ["Columns", "Mat", "Rows", "Vector"].iter().any(|name| segment.ident == name)
            && let syn::PathArguments::AngleBracketed(arguments) = &mut segment.arguments
        {
            for argument in &mut arguments.args {
                if let (syn::GenericArgument::Const(length), root) = (&argument, self.0) {
                    *argument = parse_quote!(#root::__private::lane::Const<#length>);
                }
            }
        }
    }
}

/// Refuses `?` in a closure, from which a failure has no way to the op.
struct NoFailing;

impl VisitMut for NoFailing {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Try(tried) = expr {
            let message = "`?` cannot leave a closure; take the mask with `into_parts()`, and `require` it afterwards";
            *expr = parse(quote_spanned!(tried.question_token.span()=> ::core::compile_error!(#message)));
        }
    }
}

/// Where the author's token is, but known to lints as ours.
fn generated(span: Span) -> Span {
    Span::call_site().located_at(span)
}

fn parse(tokens: TokenStream) -> Expr {
    parse_quote!(#tokens)
}

fn method(receiver: &Expr, name: &str) -> Expr {
    let span = generated(receiver.span());
    let name = Ident::new(name, span);
    parse(quote_spanned!(span=> (#receiver).#name()))
}

fn out_of_line(name: &Ident) -> Expr {
    let message =
        format!("`{name}` may run lanes without vector instructions, 20 times slower; use `for`, `if` or `match`");
    parse(quote_spanned!(name.span()=> ::core::compile_error!(#message)))
}

fn is_arithmetic(op: &BinOp) -> bool {
    matches!(op, BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_))
}

/// The first number in an expression that is only arithmetic on numbers without a suffix.
fn literal(expr: &Expr) -> Option<&Lit> {
    match expr {
        Expr::Lit(syn::ExprLit { lit, .. }) => {
            (matches!(lit, Lit::Float(_) | Lit::Int(_)) && lit.suffix().is_empty()).then_some(lit)
        }
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => literal(expr),
        Expr::Binary(binary) if is_arithmetic(&binary.op) => literal(&binary.right).and(literal(&binary.left)),
        _ => None,
    }
}

/// Whether it is only arithmetic on numbers and on names in capitals. One capital is a dimension or a type.
fn is_constant(expr: &Expr) -> bool {
    match expr {
        Expr::Path(path) => {
            let name = path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
            name.len() > 1 && !name.contains(char::is_lowercase)
        }
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => is_constant(expr),
        Expr::Binary(binary) => is_arithmetic(&binary.op) && is_constant(&binary.left) && is_constant(&binary.right),
        _ => literal(expr).is_some(),
    }
}

/// False for what is surely a `bool`, and for constants, whose dead branch the compiler should not even build.
fn may_be_mask(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Unary(syn::ExprUnary { expr, .. }) => may_be_mask(expr),
        Expr::Binary(binary) => matches!(binary.op, BinOp::BitAnd(_) | BinOp::BitOr(_)),
        Expr::Path(path) => path.path.get_ident().is_some(),
        _ => matches!(expr, Expr::Call(_) | Expr::Field(_) | Expr::Index(_) | Expr::Match(_) | Expr::MethodCall(_)),
    }
}

/// The leaves of nested arrays.
fn entries(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Array(array) => array.elems.iter_mut().flat_map(entries).collect(),
        leaf => vec![leaf],
    }
}
