//! Makes, rearranges and compares erased tensors, all by way of double precision.

use crate::device::Device;
use crate::dtype::{Convert, DType, Value, c128, with_dtype};
use crate::tensor::{AnyTensor, AnyView, AnyViewMut, Layout, Shape, Tensor};

/// SplitMix64 (Steele, Lea and Flood, 2014). Proptest draws the seed and the shapes.
pub(super) struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((u128::from(mixed ^ (mixed >> 31)) * bound as u128) >> 64) as usize
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A small number that `dtype` can hold. Whole numbers make ties.
    pub fn number(&mut self, dtype: DType, whole: bool) -> c128 {
        let mut part =
            || if whole { self.below(9) as f64 - 3.0 } else { self.below(1 << 30) as f64 / (1 << 28) as f64 - 2.0 };
        let (re, im) = (part(), if dtype.is_complex() { part() } else { 0.0 });
        let is_unsigned = with_dtype!(dtype, T => T::from_value(Value::Int(-1)).to_value().re() > 0.0);
        c128::new(if is_unsigned { re.abs() } else { re }, im)
    }

    pub fn awkward_number(&mut self) -> c128 {
        self.pick(&[f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1e-40, 1e-310, 1e30, -1e300])
            .into()
    }
}

pub(super) fn tensor(dtype: DType, shape: &[usize], numbers: Vec<c128>) -> AnyTensor {
    let wide = AnyTensor::from(Tensor::from_vec(numbers, shape).expect("a number for each element"));
    wide.view().cast(dtype).expect("it is small")
}

pub(super) fn numbers(view: &AnyView<'_>) -> Vec<c128> {
    view.cast(DType::C128).expect("it is small").into_vec()
}

/// Memory with gaps between the elements of a view, whose axes are in any order and direction.
pub(super) struct Scattered {
    memory: AnyTensor,
    layout: Layout,
    offset: usize,
}

impl Scattered {
    /// Every element, and every gap, holds `filler`.
    pub fn new(dtype: DType, shape: &[usize], filler: f64, random: &mut Random) -> Self {
        let (mut layout, mut offset, mut len) = (Layout::row_major(Shape::new(shape).expect("it is a shape")), 0, 1);
        let mut axes = Vec::from_iter(0..shape.len());
        while !axes.is_empty() {
            let axis = axes.remove(if random.one_in(2) { axes.len() - 1 } else { random.below(axes.len()) });
            let stride = if random.one_in(4) { len + 1 } else { len };
            let reversed = random.one_in(4);
            layout.strides[axis] = if reversed { -(stride as isize) } else { stride as isize };
            offset += if reversed { stride * shape[axis].saturating_sub(1) } else { 0 };
            len = stride * shape[axis].max(1);
        }
        Self { memory: tensor(dtype, &[len], vec![filler.into(); len]), layout, offset }
    }

    pub fn copy_of(view: &AnyView<'_>, random: &mut Random) -> Self {
        let mut scattered = Self::new(view.dtype(), view.shape(), f64::NAN, random);
        scattered.view_mut().assign(view);
        scattered
    }

    pub fn to(self, device: impl Into<Device>) -> crate::error::Result<Self> {
        Ok(Self { memory: self.memory.view().to(device)?, ..self })
    }

    pub fn view(&self) -> AnyView<'_> {
        self.memory.view().rearranged(|_| self.arrangement()).expect("the layout fits")
    }

    pub fn view_mut(&mut self) -> AnyViewMut<'_> {
        let arrangement = self.arrangement();
        self.memory.view_mut().rearranged(|_| arrangement).expect("the layout fits")
    }

    fn arrangement(&self) -> crate::error::Result<(Layout, isize)> {
        self.layout.check_bounds(self.offset, self.memory.shape()[0])?;
        self.layout.check_distinct().map(|()| (self.layout, self.offset as isize))
    }
}

/// Requires equal bits, except in NaN, or with a `tolerance` that much of the largest element.
pub(super) fn compare(got: &AnyView<'_>, wanted: &AnyView<'_>, tolerance: Option<f64>) -> Result<(), String> {
    compare_at_scale(got, wanted, tolerance, 0.0)
}

/// The same, where the largest element counts as at least `scale`.
pub(super) fn compare_at_scale(
    got: &AnyView<'_>,
    wanted: &AnyView<'_>,
    tolerance: Option<f64>,
    scale: f64,
) -> Result<(), String> {
    let differ = || Err(format!("got {got:?}\nwanted {wanted:?}"));
    if (got.dtype(), got.shape()) != (wanted.dtype(), wanted.shape()) {
        return differ();
    }
    let (got, wanted) = (numbers(got), numbers(wanted));
    let largest = || wanted.iter().fold(scale, |largest, z| z.re.abs().max(z.im.abs()).max(largest));
    let slack = tolerance.map(|tolerance| tolerance * largest());
    let same = |a: f64, b: f64| {
        a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()) || slack.is_some_and(|slack| (a - b).abs() <= slack)
    };
    if got.iter().zip(&wanted).all(|(a, b)| same(a.re, b.re) && same(a.im, b.im)) { Ok(()) } else { differ() }
}
