//! A valid call of any op, at any size.

use opsmith::dtype::{DType, c128};
use opsmith::registry::{self, Call, Op, Parameter, Placeholder};
use opsmith::{AnyInput, AnyTensor, Context, Tensor};

/// All but the one whose inputs have at most ten elements.
pub fn ops() -> Vec<&'static Op> {
    registry::built_in().ops().filter(|op| op.name() != "DataFormatVecPermute").collect()
}

pub fn is_on_matrices(op: &'static Op) -> bool {
    op.inputs().any(|input| input.core_rank() == 2)
}

pub fn is_on_pivots(op: &'static Op) -> bool {
    op.name().contains("Pivots")
}

pub fn values(tensor: &AnyTensor) -> Vec<c128> {
    Tensor::<c128>::try_from(tensor.view().cast(DType::C128).unwrap()).unwrap().into_vec()
}

/// `count` items, whose every named dimension is `order`.
#[derive(Clone, Copy)]
pub struct Sample {
    pub op: &'static Op,
    pub dtype: DType,
    pub count: usize,
    pub order: usize,
}

impl Sample {
    /// In `f32` if the op takes it.
    pub fn new(op: &'static Op, count: usize, order: usize) -> Self {
        let dtypes = op.inputs().next().unwrap().dtypes();
        let dtype = [DType::F32, DType::C64, DType::I32].into_iter().find(|it| dtypes.contains(it)).unwrap();
        Self { op, dtype, count, order }
    }

    /// Matrices are positive definite, and pivots are permutations.
    pub fn inputs(self) -> Vec<AnyTensor> {
        self.inputs_with(|_, entry| entry)
    }

    /// `change` gets each entry of a tensor, and the number of its item.
    pub fn inputs_with(self, change: impl Fn(usize, f64) -> f64) -> Vec<AnyTensor> {
        let tensor = |input: Parameter| {
            let Placeholder { dtype, shape, .. } = self.placeholder(input);
            let side = |axis: usize| shape.get(axis).copied().unwrap_or(1);
            let entries = Tensor::from_fn([side(0), side(1), side(2)], |[item, i, j]| {
                let weight = if i == j && shape.len() == 3 { 2.0 * self.order as f64 } else { 0.0 };
                let entry = weight + 1.0 + ((item + i + j + i * j) as f64).sin() / 2.0;
                change(item, if is_on_pivots(self.op) { ((item + i) % self.order) as f64 } else { entry })
            });
            AnyTensor::from(entries.unwrap().reshape(shape).unwrap()).view().cast(dtype).unwrap()
        };
        self.op.inputs().map(|input| if input.is_host() { self.number(input) } else { tensor(input) }).collect()
    }

    /// Zeros that take no memory.
    pub fn broadcast_inputs<'a>(self) -> impl Iterator<Item = AnyInput<'a>> {
        self.op.inputs().map(move |it| if it.is_host() { self.number(it).into() } else { self.placeholder(it).into() })
    }

    pub fn call<'a>(self, inputs: impl IntoIterator<Item: Into<AnyInput<'a>>>, context: &'a Context) -> Call<'a> {
        let call = inputs.into_iter().fold(self.op.call().context(context), Call::input);
        match self.op.name() {
            "Eig" => call.attr("Tout", self.dtype.complex()),
            "HermitianFunction" => call.attr("function", "sqrt"),
            "InTopK" => call.attr("k", 2_i64),
            _ => call,
        }
    }

    fn placeholder(self, input: Parameter) -> Placeholder {
        let core = input.core_shape().map(|extent| extent.parse().unwrap_or(self.order));
        Placeholder::new(self.dtype_of(input), &Vec::from_iter([self.count].into_iter().chain(core))).unwrap()
    }

    fn dtype_of(self, input: Parameter) -> DType {
        [self.dtype, DType::I64, DType::F64].into_iter().find(|it| input.dtypes().contains(it)).unwrap()
    }

    fn number(self, input: Parameter) -> AnyTensor {
        let number = match input.name() {
            "axis" | "dimension" => -1.0,
            "start" | "l2_regularizer" => 0.0,
            "k" => (self.order / 2) as f64,
            "limit" | "num" => self.count as f64 * self.order as f64,
            _ => 1.0,
        };
        AnyTensor::from(Tensor::from_vec(vec![number], []).unwrap()).view().cast(self.dtype_of(input)).unwrap()
    }
}

impl std::fmt::Display for Sample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {} items of {} and order {}", self.op.name(), self.count, self.dtype, self.order)
    }
}
