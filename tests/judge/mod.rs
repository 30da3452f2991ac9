//! A recorded case, and what it takes to pass it. `tests/corpus/check.py` is the definition, which this follows.

mod decompositions;
mod recorded;

use opsmith::dtype::{DType, c128};
use opsmith::law::Grid;
use opsmith::registry::{AttrValue, Op};
use opsmith::{AnyTensor, Context, Cpu, Device, Tensor};
use recorded::Recorded;
use serde_json::Value;
use std::collections::BTreeMap;

type Verdict = Result<(), String>;
type Tensors<'a> = BTreeMap<&'a str, AnyTensor>;

#[derive(serde::Deserialize)]
pub struct Case {
    pub name: String,
    pub op: String,
    attrs: BTreeMap<String, Value>,
    inputs: BTreeMap<String, Recorded>,
    #[serde(default)]
    outputs: BTreeMap<String, Recorded>,
    #[serde(default)]
    check: String,
    #[serde(default)]
    rtol: f64,
    error: Option<Refusal>,
}

#[derive(serde::Deserialize)]
struct Refusal {
    kind: String,
}

fn require(condition: bool, complaint: &str) -> Verdict {
    if condition { Ok(()) } else { Err(complaint.into()) }
}

fn numbers(tensor: &AnyTensor) -> Vec<c128> {
    Tensor::<c128>::try_from(tensor.view().cast(DType::C128).unwrap()).unwrap().into_vec()
}

fn integers(tensor: &AnyTensor) -> Vec<i64> {
    Tensor::<i64>::try_from(tensor.view().cast(DType::I64).unwrap()).unwrap().into_vec()
}

/// Splits a tensor into items of `core` axes.
fn items(tensor: &AnyTensor, core: usize) -> Vec<Grid> {
    let (batch, sides) = tensor.shape().split_at(tensor.shape().len() - core);
    let (rows, cols, all) = (sides.first().map_or(1, |&n| n), sides.get(1).map_or(1, |&n| n), numbers(tensor));
    (0..batch.iter().product())
        .map(|item| Grid::from_fn(rows, cols, |i, j| all[(item * rows + i) * cols + j]))
        .collect()
}

fn modulus(z: c128) -> f64 {
    if is_nan(z) { f64::NAN } else { z.re.hypot(z.im) }
}

fn is_nan(z: c128) -> bool {
    z.re.is_nan() || z.im.is_nan()
}

fn entries(grid: &Grid) -> impl Iterator<Item = c128> {
    (0..grid.rows() * grid.cols()).map(|flat| grid[(flat / grid.cols(), flat % grid.cols())])
}

/// NaN if any entry is.
fn largest(grid: &Grid) -> f64 {
    entries(grid).map(modulus).fold(0.0, |largest, size| if size > largest || size.is_nan() { size } else { largest })
}

fn near(what: &str, got: &Grid, want: &Grid, rtol: f64, floor: f64) -> Verdict {
    let (error, scale) = (largest(&(got - want)), largest(want).max(floor));
    require(error <= rtol * scale, &format!("{what}: relative error {:.2e} exceeds {rtol:.1e}", error / scale))
}

impl Case {
    pub fn run(&self, op: &'static Op, context: &Context, device: Device) -> Verdict {
        let mut call = op.call().context(context);
        for input in op.inputs() {
            call = call.input(self.inputs[input.name()].decode().view().to(device).unwrap());
        }
        for (name, value) in &self.attrs {
            let names_dtype = op.attributes().any(|attr| attr.name() == name && attr.dtypes().is_some());
            call = call.attr(
                name,
                match value {
                    Value::Bool(value) => AttrValue::Bool(*value),
                    Value::String(dtype) if names_dtype => AttrValue::DType(DType::from_name(dtype).unwrap()),
                    Value::String(text) => AttrValue::Str(text),
                    number => AttrValue::Int(number.as_i64().unwrap()),
                },
            );
        }
        match (call.run(), &self.error) {
            (Err(error), Some(wanted)) if format!("{:?}", error.kind()) == wanted.kind => {
                require(error.to_string().starts_with(&self.op), "the error does not name the op")
            }
            (Err(error), _) => Err(format!("gave {error:?}")),
            (Ok(_), Some(wanted)) => Err(format!("expected {}, but the op succeeded", wanted.kind)),
            (Ok(outputs), None) => {
                require(outputs.iter().all(|output| output.device() == device), "an output is on another device")?;
                let fetched = outputs.iter().map(|output| output.view().to(Cpu).unwrap());
                self.judge(op.outputs().map(|output| output.name()).zip(fetched).collect())
            }
        }
    }

    fn flag(&self, name: &str) -> bool {
        self.attrs.get(name) != Some(&Value::Bool(false))
    }

    fn judge<'a>(&'a self, got: Tensors<'a>) -> Verdict {
        let want = Tensors::from_iter(self.outputs.iter().map(|(name, recorded)| (name.as_str(), recorded.decode())));
        for (name, want) in &want {
            let got = got.get(name).ok_or(format!("{name}: missing"))?;
            require(
                (got.dtype(), got.shape()) == (want.dtype(), want.shape()),
                &format!("{name}: {got:?}, not {want:?}"),
            )?;
        }
        let mut filled = want.iter().filter(|(_, want)| !want.shape().contains(&0)).peekable();
        match self.check.as_str() {
            _ if filled.peek().is_none() => Ok(()),
            "exact" => filled.try_for_each(|(name, _)| self.exact(name, &got, &want)),
            "close" => filled.try_for_each(|(name, want)| self.close(name, &got[name], want)),
            _ => decompositions::judge(self, &got, &want),
        }
    }

    fn exact(&self, name: &str, got: &Tensors<'_>, want: &Tensors<'_>) -> Verdict {
        let canonical = |side: &Tensors<'_>| {
            let bits = |z: c128| if is_nan(z) { [0, 1] } else { [z.re.to_bits(), (z.im + 0.0).to_bits()] };
            let mut values: Vec<_> = match side[name].dtype().is_inexact() {
                true => numbers(&side[name]).into_iter().map(bits).collect(),
                false => integers(&side[name]).into_iter().map(|int| [int as u64, 0]).collect(),
            };
            if self.op == "TopKV2" && !self.flag("sorted") {
                let (k, indices) = (*side[name].shape().last().unwrap(), integers(&side["indices"]));
                let mut order = Vec::from_iter(0..values.len());
                order.sort_by_key(|&flat| (flat / k, indices[flat]));
                values = order.into_iter().map(|flat| values[flat]).collect();
            }
            values
        };
        require(canonical(got) == canonical(want), &format!("{name}: {:?}, not {:?}", got[name], want[name]))
    }

    fn close(&self, name: &str, got: &AnyTensor, want: &AnyTensor) -> Verdict {
        let core = match self.op.as_str() {
            "Range" | "LinSpace" => 1,
            "MatrixDeterminant" | "LogMatrixDeterminant" => 0,
            _ => 2,
        };
        for (got, want) in items(got, core).iter().zip(&items(want, core)) {
            let is_finite = |i, j| want[(i, j)].re.is_finite() && want[(i, j)].im.is_finite();
            let mut pairs = entries(got).zip(entries(want));
            let agree = pairs.all(|(a, b)| modulus(b).is_finite() || a == b || (is_nan(a) && is_nan(b)));
            require(agree, &format!("{name}: non-finite entries differ"))?;
            require(self.op != "Cholesky" || largest(&got.only(|i, j| i < j)) == 0.0, "not lower triangular")?;
            let is_exact = |i| !is_finite(i, 0) || got[(i, 0)] == want[(i, 0)];
            require(
                self.op != "LinSpace" || (is_exact(0) && is_exact(want.rows() - 1)),
                "the end points are not exact",
            )?;
            // An absolute error in a logarithm is a relative error in the determinant.
            near(
                name,
                &got.only(is_finite),
                &want.only(is_finite),
                self.rtol,
                f64::from(name == "log_abs_determinant"),
            )?;
        }
        Ok(())
    }
}
