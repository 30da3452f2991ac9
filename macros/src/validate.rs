//! Finds the mistakes in a spec that parses, so that each gives one error at its own token.

use crate::parse;
use crate::spec::{Arg, AttrKind, Dtype, Extent, Kind, Role, Spec, Tensor, mentions};
use quote::ToTokens;
use syn::{Error, Expr, Ident, Result, Stmt};

/// These match the arrays that the drivers keep on the stack.
const MAX_OPERANDS: usize = 16;
const MAX_DIMS: usize = 7;
const MAX_TYPES: usize = 4;

/// Attributes get a method of their own name beside these.
const METHODS: [&str; 13] = [
    "new",
    "op",
    "context",
    "device",
    "run",
    "run_into",
    "run_with_status",
    "run_into_with_status",
    "collect",
    "infer",
    "pull_back",
    "pull_back_into",
    "push_forward",
];

struct Review<'a> {
    spec: &'a Spec,
    errors: Vec<Error>,
}

pub fn validate(spec: Spec) -> Result<Spec> {
    let mut review = Review { spec: &spec, errors: Vec::new() };
    review.limits();
    review.names();
    review.types();
    review.dims();
    review.switches();
    review.result();
    review.derivatives();
    match spec.kind() {
        Kind::Axis => review.plan(),
        Kind::Line => review.lines(),
        _ => review.lanes(),
    }
    review.tables_and_totals();
    review.on_lanes();
    let combined = review.errors.into_iter().reduce(|mut all, next| {
        all.combine(next);
        all
    });
    combined.map_or(Ok(spec), Err)
}

impl Review<'_> {
    fn require(&mut self, condition: bool, at: impl ToTokens, message: impl std::fmt::Display) {
        if !condition {
            self.errors.push(Error::new_spanned(at, message));
        }
    }

    fn limits(&mut self) {
        let spec = self.spec;
        let operands = spec.inputs().count() + spec.outputs.len();
        self.require(
            operands <= MAX_OPERANDS,
            &spec.ident,
            format!("an op has at most {MAX_OPERANDS} inputs and outputs"),
        );
        self.require(
            spec.dims.len() <= MAX_DIMS,
            &spec.ident,
            format!("an op has at most {MAX_DIMS} named dimensions"),
        );
        self.require(
            spec.types.len() <= MAX_TYPES,
            &spec.ident,
            format!("an op has at most {MAX_TYPES} type parameters"),
        );
    }

    fn derivatives(&mut self) {
        let spec = self.spec;
        for (arg, Tensor { value, .. }) in spec.tensors().filter(|(_, tensor)| tensor.is_hermitian) {
            let is_square = value.is_in("Mat") && value.core[0] == value.core[1];
            self.require(is_square, &arg.name, "only a square `Mat` can be `hermitian`");
        }
        let has_lane_body = spec.options.has_body && spec.kind() != Kind::Axis;
        self.require(
            has_lane_body || !spec.options.is_interpreted,
            &spec.ident,
            "only a body on lanes can be `interpreted`",
        );
    }

    fn names(&mut self) {
        let spec = self.spec;
        let args = spec.args.iter().map(|arg| &arg.name).chain(spec.type_attrs().map(|(_, _, name, _)| name));
        let names = Vec::from_iter(args.chain(spec.outputs.iter().map(|output| &output.name)));
        for (index, name) in names.iter().enumerate() {
            self.require(!names[..index].contains(name), name, format!("`{name}` names two arguments or outputs"));
        }
        for (arg, _) in spec.attrs() {
            self.require(
                METHODS.iter().all(|method| arg.name != method),
                &arg.name,
                "every op has a method of this name",
            );
        }
    }

    fn types(&mut self) {
        let spec = self.spec;
        for (index, param) in spec.types.iter().enumerate() {
            let from_input = spec.inputs().any(|arg| match &arg.role {
                Role::Tensor(tensor) => tensor.value.dtype == Dtype::Param(index),
                role => matches!(role, Role::Host { dtype, .. } if *dtype == Dtype::Param(index)),
            });
            if index == 0 {
                self.require(from_input && param.attr.is_none(), &param.ident, "the first dtype is that of an input");
            } else {
                self.require(param.set == "Index", &param.set, "every type parameter after the first is an `Index`");
                let message = "this dtype is either an input's, or chosen by `#[attr(name = i64)]`";
                self.require(from_input != param.attr.is_some(), &param.ident, message);
            }
        }
    }

    fn dims(&mut self) {
        let spec = self.spec;
        for extent in spec.outputs.iter().flat_map(|output| &output.value.core) {
            if let Extent::Named(dim) = extent {
                let message = format!("no input has the dimension `{dim}`; derive it with `dims({dim} = ..)`");
                self.require(spec.dims.contains(dim), dim, message);
            }
        }
        if let Some(rank) = &spec.rank_param {
            let message = format!("dimensions need no declaring; `const {rank}: usize` would be the op's rank");
            self.require(!spec.dims.contains(rank), rank, message);
        }
        let of_input =
            |dim: &Ident| spec.tensors().any(|(_, tensor)| tensor.value.core.contains(&Extent::Named(dim.clone())));
        for (dim, _) in &spec.options.dims {
            self.require(!of_input(dim), dim, "an input binds this dimension; constrain it with `check = ..`");
        }
        if let Some(dim) = &spec.options.independent {
            let uses = |core: &[Extent]| core.iter().filter(|&extent| *extent == Extent::Named(dim.clone())).count();
            let fits = spec.outputs.iter().all(|output| uses(&output.value.core) == 1)
                && spec.values().all(|value| uses(&value.core) <= 1);
            let message = "an independent dimension is in some input and in every output, and in none twice";
            self.require(of_input(dim) && fits, dim, message);
        }
    }

    fn switches(&mut self) {
        let spec = self.spec;
        let adjoints = spec.tensors().filter_map(|(_, tensor)| tensor.adjoint_if.as_ref());
        for switch in adjoints.chain(spec.outputs.iter().filter_map(|output| output.wanted_if.as_ref())) {
            let is_switch = spec.attrs().any(|(arg, attr)| arg.name == *switch && attr.kind == AttrKind::Bool);
            self.require(is_switch, switch, "expected the name of a `bool` attribute");
        }
        for (arg, tensor) in spec.tensors() {
            self.require(
                tensor.adjoint_if.is_none() || tensor.value.core.len() == 2,
                &arg.ty,
                "only a matrix has an adjoint",
            );
            self.require(
                tensor.along.is_none() || (spec.is_along_axis() && arg.name == spec.args[0].name),
                &arg.ty,
                "only a `Line` or a `Row` lies along an axis, and the first argument says which",
            );
        }
    }

    fn result(&mut self) {
        if let Some(Stmt::Expr(Expr::Call(call), None)) = self.spec.body.last() {
            let is_wrapped = matches!(&*call.func, Expr::Path(function) if function.path.is_ident("Ok"));
            self.require(!is_wrapped, &call.func, "a body ends in its plain result; `?` has recorded any failures");
        }
    }

    fn axis(&mut self, container: &str) {
        let spec = self.spec;
        let first = spec.args.first().and_then(|arg| arg.tensor()).filter(|tensor| tensor.value.is_in(container));
        self.require(first.is_some(), &spec.ident, format!("an op along an axis takes its `{container}` first"));
        if let Some(Expr::Path(axis)) = first.and_then(|tensor| tensor.along.as_ref()) {
            let is_integer = |role: &Role| match role {
                Role::Host { dtype, .. } => *dtype == Dtype::Int,
                role => matches!(role, Role::Attr(attr) if attr.kind == AttrKind::Int { lane: false }),
            };
            let found = spec.args.iter().any(|arg| axis.path.is_ident(&arg.name) && is_integer(&arg.role));
            self.require(found, axis, "the axis is a number, or the name of an `i64` host argument or attribute");
        }
    }

    fn lines(&mut self) {
        let spec = self.spec;
        self.axis("Line");
        self.lanes();
        let len = spec.values().find(|value| value.is_in("Line")).map(|line| &line.core);
        for value in spec.values().filter(|value| value.container.is_some()) {
            let message = "an op with a `Line` has only numbers, and lines with the same named length";
            let is_named = matches!(value.core[0], Extent::Named(_));
            self.require(value.is_in("Line") && is_named && Some(&value.core) == len, &value.container, message);
        }
        self.require(spec.once.is_empty(), &spec.ident, "an op along an axis has no `#[once]`");
    }

    fn on_lanes(&mut self) {
        let (spec, options) = (self.spec, &self.spec.options);
        let has_lanes = options.has_body && spec.kind() != Kind::Axis && spec.rank_param.is_none();
        let is_given = |arg: &Arg| match &arg.role {
            Role::Tensor(tensor) => tensor.adjoint_if.is_none(),
            role => !matches!(role, Role::Derived(_) | Role::Position(_)),
        };
        let is_direct = has_lanes && options.dims.is_empty() && !options.is_each && spec.args.iter().all(is_given);
        let message = "only a whole call has a `Row`, a rank, `dims`, `each`, `adjoint_if`, `derived` or `position`; \
                       for another body, move the work into a `#[lanewise]` function";
        self.require(is_direct || !options.is_on_lanes, &spec.ident, message);
    }

    fn tables_and_totals(&mut self) {
        let (spec, options) = (self.spec, &self.spec.options);
        if spec.has_totals() || spec.values().any(|value| value.is_table()) {
            let is_plain = options.large.is_none() && options.independent.is_none();
            let message = "an op with a `Table`, a `Scatter` or a `Sum` has no `large`, `run`, `independent` or `each`";
            self.require(is_plain, &spec.ident, message);
        }
        let message = "an op along an axis or with a `#[position]` has no `Sum`; add up its results with another op";
        for sum in spec.outputs.iter().filter_map(|output| output.sum.as_ref()) {
            self.require(matches!(spec.kind(), Kind::Element | Kind::Matrix), sum, message);
        }
        for (arg, tensor) in spec.tensors().filter(|(_, tensor)| tensor.value.is_table()) {
            self.require(tensor.adjoint_if.is_none(), &arg.ty, "a table has no adjoint");
        }
        for value in spec.values().filter(|value| value.is_table()) {
            let is_long = matches!(&value.core[0], Extent::Named(len) if spec.is_long(len));
            self.require(is_long, &value.container, "the length of a table cannot also be a side of a matrix");
        }
    }

    fn plan(&mut self) {
        let spec = self.spec;
        self.axis("Row");
        for (arg, tensor) in spec.tensors().skip(1) {
            let is_position = tensor.value.container.is_none() && matches!(tensor.value.dtype, Dtype::Param(1..));
            self.require(
                is_position,
                &arg.ty,
                "beside its `Row`, such an op takes only positions, such as `targets: I`",
            );
        }
        let options = &spec.options;
        let plain =
            options.large.is_none() && spec.once.is_empty() && spec.checked.is_none() && options.independent.is_none();
        let all_wanted = spec.outputs.iter().all(|output| output.wanted_if.is_none());
        let message = "an op along an axis has no `large`, `independent`, `#[once]`, `Option` or `Checked`";
        self.require(plain && all_wanted, &spec.ident, message);
    }

    fn lanes(&mut self) {
        let (spec, main) = (self.spec, &self.spec.types[0]);
        self.require(
            main.set != "Ordered",
            &main.set,
            "`Ordered` dtypes can only be ranked along an axis; use `Signed`",
        );
        let is_sequence = spec.args.iter().any(|arg| matches!(arg.role, Role::Position(_)));
        let message = "an op takes either tensors or one `#[position]`, and with that gives plain numbers";
        let fits = is_sequence == (spec.tensors().count() == 0) && (!is_sequence || spec.kind() == Kind::Sequence);
        self.require(fits, &spec.ident, message);
        let matrix_only = spec.options.large.is_some() || spec.options.independent.is_some();
        self.require(
            spec.kind() == Kind::Matrix || !matrix_only,
            &spec.ident,
            "`large` and `independent` are for matrices",
        );
        for arg in &spec.args {
            let is_plain = matches!(parse::type_name(&arg.ty).as_deref(), Some("i64" | "f64"));
            let message = format!("write `{0}` or `Int<{0}>`: the body gets numbers as lanes", main.ident);
            self.require(
                !is_plain
                    || spec.is_axis(arg)
                    || matches!(arg.role, Role::Derived(_) | Role::Host { dtype: Dtype::Double, .. }),
                &arg.ty,
                message,
            );
            let is_shared_position = matches!(arg.role, Role::Position(_)) && spec.is_shared(arg);
            self.require(
                !is_shared_position,
                &arg.name,
                "`#[once]` cannot read the position, which no two items share",
            );
            if let Role::Derived(expr) = &arg.role {
                let of_main = |role: &Role| matches!(role, Role::Host { dtype: Dtype::Param(0) | Dtype::Real, .. });
                let reads_it = spec.args.iter().any(|other| of_main(&other.role) && mentions(expr, &other.name));
                self.require(!reads_it, expr, "compute with host numbers in the body, where they are lanes");
            }
        }
    }
}
