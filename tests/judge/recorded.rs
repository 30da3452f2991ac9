//! A tensor as the corpus writes it.

use opsmith::dtype::{DType, c128};
use opsmith::{AnyTensor, Tensor};
use serde_json::Value;

#[derive(serde::Deserialize)]
pub struct Recorded {
    dtype: String,
    shape: Vec<usize>,
    data: Vec<Value>,
}

fn float(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap())
}

impl Recorded {
    pub fn decode(&self) -> AnyTensor {
        let (dtype, shape) = (DType::from_name(&self.dtype).unwrap(), self.shape.as_slice());
        let widest: AnyTensor = if dtype.is_inexact() {
            let number = |value: &Value| match value {
                Value::Array(parts) => c128::new(float(&parts[0]), float(&parts[1])),
                real => float(real).into(),
            };
            Tensor::from_vec(self.data.iter().map(number).collect(), shape).unwrap().into()
        } else {
            // The cast keeps the low bits, so a large `u64` comes through whole.
            let bits = |value: &Value| {
                value.as_i64().or(value.as_u64().map(|int| int as i64)).or(value.as_bool().map(i64::from))
            };
            Tensor::from_vec(self.data.iter().map(|value| bits(value).unwrap()).collect(), shape).unwrap().into()
        };
        widest.view().cast(dtype).unwrap()
    }
}
