//! Writes the op reference from the registry, and checks that `docs/ops.md` is current.

use opsmith::dtype::DType;
use opsmith::registry::{self, Batching, Op, Parameter, Placeholder, Route};
use opsmith::{Context, Cpu, Cuda, Device, OpenCl};
use std::path::Path;

const INTRODUCTION: &str = "\
# Op reference

Every op of the built-in registry. `UPDATE_DOCS=1 cargo test --test suite reference` writes this page.

A signature is `(inputs; attributes) -> outputs`, with the shape of one item in brackets. The other axes are a batch.
An input marked `host` is a scalar that the CPU reads.

The path of a matrix op depends on its dtype and its size. The orders below are the largest that take the first path,
for square matrices with one right-hand side and default attributes; `Call::route` answers for any call. A call on a device
that goes through the host has its inputs copied there, and its results back.
";

/// A matrix op that is on one path up to this order is on it at any.
const FARTHEST_ORDER: usize = 1 << 14;

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

fn written(parameter: Parameter) -> String {
    match (parameter.is_host(), parameter.core_rank()) {
        (true, _) => format!("host {}", parameter.name()),
        (_, 0) => parameter.name().to_owned(),
        _ => format!("{} [{}]", parameter.name(), listed(parameter.core_shape())),
    }
}

fn signature(op: &'static Op) -> String {
    let attrs = op.attributes().map(|attr| match attr.default() {
        Some(default) => format!("{}={default}", attr.name()),
        None => attr.name().to_owned(),
    });
    let attrs = if attrs.len() > 0 { format!("; {}", listed(attrs)) } else { String::new() };
    format!("({}{attrs}) -> {}", listed(op.inputs().map(written)), listed(op.outputs().map(written)))
}

/// Each set of dtypes, after the inputs and outputs that have it.
fn dtypes(op: &'static Op) -> String {
    let mut groups: Vec<(Vec<String>, Parameter)> = Vec::new();
    for parameter in op.inputs().chain(op.outputs()) {
        let (name, kind) = (format!("`{}`", parameter.name()), |it: Parameter| (it.type_name(), it.dtypes()));
        match groups.iter_mut().find(|(_, first)| kind(*first) == kind(parameter)) {
            Some((names, _)) => names.push(name),
            None => groups.push((vec![name], parameter)),
        }
    }
    Vec::from_iter(groups.iter().map(|(names, first)| format!("{}: {}", listed(names), listed(first.dtypes()))))
        .join(". ")
}

fn route(op: &'static Op, device: Device, dtype: DType, order: usize) -> Route {
    let mut call = op.call();
    let first = Vec::from_iter(op.inputs().take(1).flat_map(|input| input.core_shape()));
    for input in op.inputs() {
        // Bands are few, and a dimension that the first input lacks counts right-hand sides.
        let length = |side: String| match side.as_str() {
            "B" => 3,
            _ => side.parse().unwrap_or(if first.contains(&side) || op.name() == "BatchMatMulV2" { order } else { 1 }),
        };
        let own = if input.dtypes().contains(&dtype) { dtype } else { input.dtypes()[0] };
        call = call.input(Placeholder::new(own, &Vec::from_iter(input.core_shape().map(length))).unwrap());
    }
    for attr in op.attributes().filter(|attr| attr.default().is_none()) {
        call = if attr.dtypes().is_some() {
            call.attr(attr.name(), dtype.complex())
        } else {
            call.attr(attr.name(), "exp")
        };
    }
    call.context(&Context::new().with_strict(true)).route(device).unwrap()
}

/// The `first` path of a matrix op and the `second`, with the orders at which it changes from one to the other.
fn paths(op: &'static Op, device: Device, [first, second]: [&str; 2]) -> String {
    let allowed = op.inputs().next().unwrap().dtypes();
    let dtypes = [DType::F32, DType::F64, DType::C64, DType::C128].into_iter().filter(|dtype| allowed.contains(dtype));
    let orders = Vec::from_iter(1..=FARTHEST_ORDER);
    let last = |dtype| orders.partition_point(|&order| route(op, device, dtype, order) == Route::Direct);
    let lasts = Vec::from_iter(dtypes.map(|dtype| (last(dtype), dtype)));
    match (lasts[0].0, lasts.iter().all(|(last, _)| *last == lasts[0].0)) {
        (0, true) => second.to_owned(),
        (FARTHEST_ORDER, true) => format!("{first} at any size"),
        (last, true) => format!("{first} up to order {last}, then {second}"),
        _ => {
            let each = listed(lasts.iter().map(|(last, dtype)| format!("{last} ({dtype})")));
            format!("{first} up to order {each}, then {second}")
        }
    }
}

fn section(op: &'static Op) -> String {
    let has_matrices = op.inputs().any(|input| input.core_rank() >= 2);
    let (on_cpu, has_orders) = match op.batching() {
        Batching::FixedAxis(axis) => (format!("rows along axis {axis}"), false),
        Batching::NamedAxis(name) => (format!("rows along `{name}`"), false),
        _ if has_matrices => (paths(op, Cpu.into(), ["lanes", "one matrix at a time"]), true),
        _ => ("lanes".to_owned(), false),
    };
    let [on_cuda, on_opencl] = [Cuda(0).into(), OpenCl(0).into()].map(|device| {
        let ways = ["a kernel", "through the host"];
        let has_none = op.kernels().all(|kernel| kernel.device() != device);
        if has_orders { paths(op, device, ways) } else { ways[usize::from(has_none)].to_owned() }
    });
    let (name, signature, dtypes) = (op.name(), signature(op), dtypes(op));
    let summary = op.doc().split("\n\n").next().unwrap_or_default();
    format!(
        "\n## {name}\n\n{summary}\n\n    {signature}\n\n- **Dtypes.** {dtypes}\n- **CPU:** {on_cpu}\n- **CUDA:** {on_cuda}\n\
         - **OpenCL:** {on_opencl}\n"
    )
}

#[test]
fn the_op_reference_is_current() {
    let page = INTRODUCTION.to_owned() + &String::from_iter(registry::built_in().ops().map(section));
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/ops.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let current = std::fs::read_to_string(path).unwrap_or_default().lines().eq(page.lines());
    assert!(current, "docs/ops.md is out of date; run `UPDATE_DOCS=1 cargo test --test suite reference`");
}
