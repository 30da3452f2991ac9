//! Draws a batch, runs it, and counts what its check finds.

use crate::checks::{Check, Item};
use crate::matrix::{Matrix, Number};
use opsmith::conformance::structured::{Family, Structured};
use opsmith::dtype::{DType, c128};
use opsmith::{AnyTensor, Context, Cpu, Device, Status, Tensor};
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Drawn(Family),
    /// Every matrix of whole numbers in a range, in an order that makes any run of them a fair sample.
    Every {
        least: i32,
        most: i32,
    },
}

impl Source {
    pub fn total(self, entries: usize) -> usize {
        let Self::Every { least, most } = self else { return usize::MAX };
        ((most - least + 1) as usize).pow(entries as u32)
    }

    /// Whether its matrices may have entries so uneven that even a rounded exact root would not give them back.
    pub fn is_badly_scaled(self) -> bool {
        matches!(self, Self::Drawn(Family::Banded | Family::GradedDown | Family::GradedUp | Family::MixedUnits))
    }

    /// Whether what keeps its matrices from full rank is exact, and not a matter of degree.
    pub fn has_clear_rank(self) -> bool {
        use Family::*;
        !matches!(
            self,
            Self::Drawn(Clustered | IllConditioned | Banded | Defective | GradedDown | GradedUp | MixedUnits)
        )
    }
}

pub fn seed(key: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

pub struct Batch {
    pub check: &'static Check,
    pub dtype: DType,
    pub device: Device,
    pub source: Source,
    pub shape: (usize, usize),
    pub items: Range<usize>,
    pub seed: u64,
}

impl Batch {
    pub fn run(&self) -> Tally {
        let (check, count, (rows, cols)) = (self.check, self.items.len(), self.shape);
        let mut random = Structured::new(self.dtype, seed(&(self.seed, self.items.start)));
        let mut entries = Vec::with_capacity(count * rows * cols);
        for item in self.items.clone() {
            let first = entries.len();
            self.draw(item, &mut random, &mut entries);
            (check.prepare)(&mut entries[first..], cols);
        }
        let matrices = tensor(&entries, &[count, rows, cols], self.dtype);
        let sides = tensor(bytemuck::cast_slice(random.draw(Family::Random, rows, 1)), &[1, rows, 1], self.dtype);

        let context = Context::serial();
        let [there, sides_there] = [&matrices, &sides].map(|tensor| tensor.view().to(self.device).unwrap());
        let (outputs, statuses) = check.call(&context, &there, &sides_there).run_with_status().unwrap();
        let (statuses, mut tally) =
            (Tensor::<Status>::try_from(statuses.view().to(Cpu).unwrap()).unwrap(), Tally::default());
        let (matrices, sides, outputs) =
            (Stack::of(&matrices), Stack::of(&sides), Vec::from_iter(outputs.iter().map(Stack::of)));
        for (index, status) in statuses.as_slice().iter().enumerate() {
            let item = Item {
                a: matrices.item(index),
                b: sides.item(0),
                outputs: std::array::from_fn(|k| outputs.get(k).map_or(Matrix::EMPTY, |output| output.item(index))),
                failure: status.failure(),
                dtype: self.dtype,
                source: self.source,
            };
            let error = (check.judge)(&item);
            tally.matrices += 1;
            tally.refused += u64::from(!status.is_ok());
            if error <= 1.0 {
                tally.worst = tally.worst.max(error);
            } else {
                tally.faults += 1;
                let kind = format!("{} of a {rows} x {cols} {} matrix, {:?}", check.name, self.dtype, self.source);
                tally
                    .examples
                    .entry(kind)
                    .or_insert_with(|| format!("{status:?}, {error:.2e} of the bound: {}", item.a));
            }
        }
        tally
    }

    fn draw(&self, item: usize, random: &mut Structured, entries: &mut Vec<Number>) {
        let ((rows, cols), chance, fraction) = (self.shape, random.fraction(), random.fraction());
        let is_single = self.dtype.real() == DType::F32;
        // Powers of two would change no digit, and so find nothing.
        let factor = match (chance, self.check.is_scale_free) {
            (..0.2, _) => 1.0,
            (..0.3, _) => (2.0 + 6.0 * fraction).floor(),
            (..0.9, true) | (_, false) => 0.01 * 800.0_f64.powf(fraction),
            _ => 10.0_f64.powf((2.0 * fraction - 1.0) * if is_single { 9.0 } else { 50.0 }),
        };
        match self.source {
            Source::Drawn(family) => {
                entries.extend(random.draw(family, rows, cols).iter().map(|z| Number::new(z.re, z.im) * factor));
            }
            Source::Every { least, most } => {
                // The stride is prime to the total.
                let (base, mut digits) =
                    ((most - least + 1) as usize, item * 1_000_003 % self.source.total(rows * cols));
                entries.extend((0..rows * cols).map(|_| {
                    let digit = digits % base;
                    digits /= base;
                    Number::from((digit as f64 + f64::from(least)) * factor)
                }));
            }
        }
    }
}

pub fn tensor(entries: &[Number], shape: &[usize], dtype: DType) -> AnyTensor {
    let wide = Tensor::from_vec(bytemuck::cast_slice::<_, c128>(entries).to_vec(), shape).unwrap();
    AnyTensor::from(wide).view().cast(dtype).unwrap()
}

/// The items along a tensor's first axis.
pub struct Stack {
    entries: Vec<c128>,
    shape: (usize, usize),
}

impl Stack {
    pub fn of(tensor: &AnyTensor) -> Self {
        let side = |axis: usize| if tensor.shape() == [0] { 0 } else { tensor.shape().get(axis).copied().unwrap_or(1) };
        let fetched = (tensor.device() != Device::Cpu).then(|| tensor.view().to(Cpu).unwrap());
        let wide = fetched.as_ref().unwrap_or(tensor).view().cast(DType::C128).unwrap();
        let entries = Tensor::<c128>::try_from(wide).unwrap().into_vec();
        Self { entries, shape: (side(1), side(2)) }
    }

    pub fn item(&self, index: usize) -> Matrix<'_> {
        let (rows, cols) = self.shape;
        Matrix::new(bytemuck::cast_slice(&self.entries[index * rows * cols..][..rows * cols]), rows, cols)
    }
}

#[derive(Default)]
pub struct Tally {
    pub matrices: u64,
    pub faults: u64,
    refused: u64,
    /// As a fraction of its bound.
    worst: f64,
    /// One of each kind.
    examples: BTreeMap<String, String>,
}

impl Tally {
    pub fn merge(mut self, mut other: Self) -> Self {
        self.examples.append(&mut other.examples);
        Self {
            matrices: self.matrices + other.matrices,
            faults: self.faults + other.faults,
            refused: self.refused + other.refused,
            worst: self.worst.max(other.worst),
            examples: self.examples,
        }
    }

    pub fn examples(&self) -> String {
        self.examples.iter().take(400).map(|(kind, example)| format!("{kind}: {example}\n")).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { matrices, faults, refused, worst, .. } = self;
        write!(
            f,
            "{matrices:>11} matrices, {refused:>10} rightly refused, {faults} faults, worst {worst:.2} of the bound"
        )
    }
}
