//! Reads a `.npy` file of any real dtype, in either memory order, as `f64`.

use npyz::{NpyFile, TypeChar};
use opsmith::dtype::{Element, f16};
use opsmith::{Tensor, View};
use std::error::Error;

type Loaded = Result<Tensor<f64>, Box<dyn Error>>;

pub fn read(path: &str) -> Loaded {
    std::fs::read(path)
        .map_err(Into::into)
        .and_then(|bytes| parse(&bytes))
        .map_err(|why| format!("{path}: {why}").into())
}

pub fn parse(bytes: &[u8]) -> Loaded {
    let file = NpyFile::new(bytes)?;
    let npyz::DType::Plain(dtype) = file.dtype() else { return Err("records are not numbers".into()) };
    match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Bool, _) => widen::<bool>(file),
        (TypeChar::Uint, 1) => widen::<u8>(file),
        (TypeChar::Uint, 2) => widen::<u16>(file),
        (TypeChar::Uint, 4) => widen::<u32>(file),
        (TypeChar::Uint, 8) => widen::<u64>(file),
        (TypeChar::Int, 1) => widen::<i8>(file),
        (TypeChar::Int, 2) => widen::<i16>(file),
        (TypeChar::Int, 4) => widen::<i32>(file),
        (TypeChar::Int, 8) => widen::<i64>(file),
        (TypeChar::Float, 2) => widen::<f16>(file),
        (TypeChar::Float, 4) => widen::<f32>(file),
        (TypeChar::Float, 8) => widen::<f64>(file),
        _ => Err(format!("expected real numbers, not the dtype {dtype}").into()),
    }
}

fn widen<T: Element + npyz::Deserialize>(file: NpyFile<&[u8]>) -> Loaded {
    let shape = Vec::from_iter(file.shape().iter().map(|&length| length as usize));
    let strides = Vec::from_iter(file.strides().iter().map(|&stride| stride as isize));
    Ok(View::strided(&file.into_vec::<T>()?, shape, &strides, 0)?.cast()?)
}
