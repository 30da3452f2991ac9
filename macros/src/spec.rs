//! What a spec says.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Expr, Ident, LitStr, Path, Stmt, Type, Visibility};

pub const MAX_RANK: usize = 8;

pub struct Spec {
    pub docs: Vec<Attribute>,
    /// Lint and other attributes, which go on the body.
    pub body_attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub ident: Ident,
    pub options: Options,
    pub types: Vec<TypeParam>,
    pub rank_param: Option<Ident>,
    /// Those that inputs bind, then the derived ones.
    pub dims: Vec<Ident>,
    pub args: Vec<Arg>,
    pub outputs: Vec<Output>,
    /// The path of `Checked`, if the op can fail per item.
    pub checked: Option<Path>,
    pub once: Vec<Stmt>,
    pub body: Vec<Stmt>,
}

pub struct Options {
    pub root: Path,
    pub name: Option<LitStr>,
    /// Each with the attribute that asks for it.
    pub outputs: Vec<(Ident, Option<Ident>)>,
    pub ranks: Option<(usize, usize)>,
    pub labels: Vec<LitStr>,
    pub dims: Vec<(Ident, Expr)>,
    pub check: Option<Expr>,
    pub cost: Option<Expr>,
    /// The last order that gets a copy of the body with constant dimensions.
    pub last_fixed: usize,
    pub independent: Option<Ident>,
    /// Whether the body gets one position of the independent dimension at a time.
    pub is_each: bool,
    pub is_portable: bool,
    /// Without one, `large` always takes over.
    pub has_body: bool,
    /// An attribute that callers of the registry must set to the complex dtype of the first parameter.
    pub complex_attr: Option<Ident>,
    pub large: Option<Large>,
    /// Kernels that were written for one kind of device.
    pub native: Option<Expr>,
    /// What takes its derivatives where there is no graph.
    pub formula: Option<Expr>,
    pub is_interpreted: bool,
    /// Whether other bodies can call it.
    pub is_on_lanes: bool,
    pub law: Option<Expr>,
}

/// Another function that takes over from the body.
pub struct Large {
    pub when: Expr,
    pub run: Expr,
}

pub struct TypeParam {
    pub ident: Ident,
    pub set: Ident,
    /// The attribute that chooses it, and its default.
    pub attr: Option<(Ident, Type)>,
}

impl TypeParam {
    pub fn is_integer(&self) -> bool {
        ["Index", "Integer", "Unsigned"].iter().any(|set| self.set == set)
    }
}

pub struct Arg {
    pub name: Ident,
    pub mutability: Option<syn::Token![mut]>,
    pub ty: Type,
    pub role: Role,
}

#[expect(clippy::large_enum_variant, reason = "a spec has few arguments")]
pub enum Role {
    Tensor(Tensor),
    Host { dtype: Dtype, or_vector: bool },
    Attr(Attr),
    Derived(Expr),
    Position(Expr),
}

pub struct Tensor {
    pub value: Value,
    pub along: Option<Expr>,
    pub adjoint_if: Option<Ident>,
    pub is_hermitian: bool,
    pub sample: Option<Expr>,
}

pub struct Attr {
    pub kind: AttrKind,
    pub default: Option<Expr>,
    pub examples: Vec<Expr>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AttrKind {
    Bool,
    Str,
    Limit,
    Int { lane: bool },
    Float { lane: bool },
}

pub struct Output {
    pub name: Ident,
    pub value: Value,
    pub wanted_if: Option<Ident>,
    /// `Sum` as written, if it is summed over the batch.
    pub sum: Option<Path>,
}

impl Output {
    /// Whether all the items add up to it.
    pub fn is_total(&self) -> bool {
        self.sum.is_some() || self.value.is_in("Scatter")
    }
}

/// The type of one item.
pub struct Value {
    pub dtype: Dtype,
    /// The element type as written.
    pub element: Type,
    /// `Mat`, `Rows`, `Table` or the like as written, without arguments.
    pub container: Option<Path>,
    /// `Vector` as written, if the entries of a table are.
    pub entry: Option<Path>,
    pub core: Vec<Extent>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dtype {
    Param(usize),
    Real,
    Complex,
    Double,
    Bool,
    Int,
}

#[derive(Clone, PartialEq)]
pub enum Extent {
    Named(Ident),
    Fixed(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Element,
    Sequence,
    Matrix,
    /// Along an axis, with a body that gives a plan.
    Axis,
    /// Along an axis, with a body on lanes.
    Line,
}

impl Value {
    pub fn is_in(&self, container: &str) -> bool {
        self.container.as_ref().and_then(|path| path.segments.last()).is_some_and(|last| last.ident == container)
    }

    /// Whether a body reaches its entries by index.
    pub fn is_table(&self) -> bool {
        self.is_in("Table") || self.is_in("Scatter")
    }

    /// Which of its sides a body never holds as a matrix.
    pub fn long_side(&self) -> Option<usize> {
        if self.is_table() || self.is_in("Line") {
            return Some(0);
        }
        ["Rows", "Columns"].iter().position(|container| self.is_in(container))
    }
}

impl Arg {
    pub fn tensor(&self) -> Option<&Tensor> {
        if let Role::Tensor(tensor) = &self.role { Some(tensor) } else { None }
    }
}

impl Spec {
    pub fn kind(&self) -> Kind {
        match () {
            () if self.values().any(|value| value.is_in("Row")) => Kind::Axis,
            () if self.values().any(|value| value.is_in("Line")) => Kind::Line,
            () if self.values().any(|value| value.container.is_some()) => Kind::Matrix,
            () if self.args.iter().any(|arg| matches!(arg.role, Role::Position(_))) => Kind::Sequence,
            () => Kind::Element,
        }
    }

    pub fn is_along_axis(&self) -> bool {
        matches!(self.kind(), Kind::Axis | Kind::Line)
    }

    pub fn has_totals(&self) -> bool {
        self.outputs.iter().any(Output::is_total)
    }

    /// Whether an argument gives the axis.
    pub fn is_axis(&self, arg: &Arg) -> bool {
        let along = self.tensors().next().and_then(|(_, tensor)| tensor.along.as_ref());
        matches!(along, Some(Expr::Path(axis)) if axis.path.is_ident(&arg.name))
    }

    /// Tensors and host arguments, in slot order.
    pub fn inputs(&self) -> impl Iterator<Item = &Arg> {
        self.args.iter().filter(|arg| matches!(arg.role, Role::Tensor(_) | Role::Host { .. }))
    }

    pub fn tensors(&self) -> impl Iterator<Item = (&Arg, &Tensor)> {
        self.args.iter().filter_map(|arg| Some((arg, arg.tensor()?)))
    }

    /// The attributes that are arguments. Those that choose a type parameter come after them.
    pub fn attrs(&self) -> impl Iterator<Item = (&Arg, &Attr)> {
        self.args.iter().filter_map(|arg| if let Role::Attr(attr) = &arg.role { Some((arg, attr)) } else { None })
    }

    pub fn type_attrs(&self) -> impl Iterator<Item = (usize, &TypeParam, &Ident, &Type)> {
        let params = self.types.iter().enumerate();
        params.filter_map(|(index, param)| param.attr.as_ref().map(|(name, default)| (index, param, name, default)))
    }

    /// The types of the tensor inputs and the outputs.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.tensors().map(|(_, tensor)| &tensor.value).chain(self.outputs.iter().map(|output| &output.value))
    }

    pub fn slot(&self, name: &Ident) -> Option<usize> {
        self.inputs().position(|arg| arg.name == *name)
    }

    pub fn attr_index(&self, name: &Ident) -> Option<usize> {
        self.attrs().position(|(arg, _)| arg.name == *name)
    }

    /// Its place among the inputs and then the attributes.
    pub fn number_index(&self, name: &Ident) -> Option<usize> {
        self.slot(name).or_else(|| Some(self.inputs().count() + self.attr_index(name)?))
    }

    pub fn dim_index(&self, name: &Ident) -> Option<usize> {
        self.dims.iter().position(|dim| dim == name)
    }

    /// Whether a body never unrolls a dimension, which may therefore be very long.
    pub fn is_long(&self, dim: &Ident) -> bool {
        let sides = self
            .values()
            .flat_map(|value| value.core.iter().enumerate().map(move |(side, extent)| (value, side, extent)));
        let mut uses = sides.filter(|(_, _, extent)| **extent == Extent::Named(dim.clone())).peekable();
        uses.peek().is_some() && uses.all(|(value, side, _)| value.long_side() == Some(side))
    }

    pub fn is_each(&self, dim: &Ident) -> bool {
        self.options.is_each && self.options.independent.as_ref() == Some(dim)
    }

    /// Whether any statement reads an argument.
    pub fn is_read(&self, arg: &Arg) -> bool {
        self.once.iter().chain(&self.body).any(|statement| mentions(statement, &arg.name))
    }

    /// Whether the `#[once]` statements read an argument. With no body, `Large::repeats` is about the first.
    pub fn is_shared(&self, arg: &Arg) -> bool {
        let is_bare = self.body.is_empty() && self.options.large.is_some();
        let is_first_matrix = arg.name == self.args[0].name && matches!(arg.role, Role::Tensor(_));
        (is_bare && is_first_matrix) || self.once.iter().any(|statement| mentions(statement, &arg.name))
    }
}

pub fn mentions(code: &impl ToTokens, name: &Ident) -> bool {
    fn search(tokens: TokenStream, name: &Ident) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(ident) => ident == *name,
            TokenTree::Group(group) => search(group.stream(), name),
            _ => false,
        })
    }
    search(code.to_token_stream(), name)
}
