//! Checks a call against its spec, and works out the outputs' dtypes and shapes. No kernel runs here.

use super::attr::FromAttr;
use super::spec::{Along, AttrKind, Extent, InputSpec, Instance, Kind, MAX_DIMS, MAX_TYPES, Role, Spec, TypeRef};
use super::{AttrValue, Op};
use crate::dtype::{DType, Element, Value};
use crate::error::{Error, Result, ensure, listed};
use crate::lane::fit;
use crate::tensor::{AnyInput, MAX_RANK, Shape};

const INDEX_DTYPES: &[DType] = &crate::__members!(Index => T => T::DTYPE);

/// The inputs and attributes of a call, in the order of the spec.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub(crate) spec: &'static Spec,
    pub(crate) inputs: &'a [AnyInput<'a>],
    pub(crate) attrs: &'a [AttrValue<'a>],
}

/// What inference finds.
pub struct Shapes {
    pub(crate) batch: Shape,
    /// Where an item's axes start among the batch's.
    pub(crate) axis: usize,
    /// The rank that picks the kernel.
    pub(crate) rank: usize,
    pub(crate) types: [DType; MAX_TYPES],
    pub dims: [usize; MAX_DIMS],
    /// Whether the spec's `large` function runs, not its body.
    pub large: bool,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub fn attr<A: FromAttr<'a>>(&self, index: usize) -> A {
        A::from_attr(self.attrs[index])
    }

    #[inline]
    pub fn host<T: Element>(&self, index: usize) -> T {
        self.inputs[index].view().first().unwrap_or_else(|| T::from_value(self.value(index)))
    }

    #[inline]
    pub fn value(&self, index: usize) -> Value {
        self.inputs[index].view().value(0)
    }

    /// An unsigned lane holds its bits in a signed one.
    #[inline]
    fn as_lane(&self, index: usize) -> Value {
        match (self.value(index), self.inputs[index].view().dtype()) {
            (Value::Int(int), DType::U32) => Value::Int((int as i32).into()),
            (Value::Int(int), DType::U64) => Value::Int((int as i64).into()),
            (value, _) => value,
        }
    }

    /// The value of the `index`th of the inputs and then the attributes, if it is a number on the host.
    #[inline]
    pub(crate) fn number(&self, index: usize) -> Option<Value> {
        match index.checked_sub(self.inputs.len()).map(|attr| self.attrs[attr]) {
            None => self.spec.inputs[index].is_host().then(|| self.as_lane(index)),
            Some(AttrValue::Int(int)) => Some(Value::Int(int.into())),
            Some(AttrValue::Float(float)) => Some(Value::Float(float)),
            Some(_) => None,
        }
    }

    /// Three for each input and attribute: its number as an integer, and the bits of its real and imaginary parts in
    /// double precision.
    pub(crate) fn words(self) -> impl Iterator<Item = u64> {
        (0..self.inputs.len() + self.attrs.len()).flat_map(move |index| {
            let value = self.number(index).unwrap_or(Value::Int(0));
            [value.int().clamp(i64::MIN.into(), i64::MAX.into()) as u64, value.re().to_bits(), value.im().to_bits()]
        })
    }

    /// Identifies the shapes of the inputs.
    pub(crate) fn shape_key(self) -> impl Iterator<Item = u64> {
        let shapes = self.inputs.iter().map(|input| input.view().shape());
        shapes.flat_map(|shape| [shape.len()].into_iter().chain(shape.iter().copied())).map(|length| length as u64)
    }

    /// Refuses a [`number`](Self::number) that a body gets as an integer lane as wide as `W`, if it does not fit.
    #[inline]
    pub fn check_fit<W>(&self, index: usize, name: &str) -> Result<()> {
        let (least, greatest) = const { fit::limits::<W>() };
        let number = self.number(index).expect("the spec has a number there");
        let fits = match number {
            Value::Int(int) => (least..=greatest).contains(&int) || fit::is_limit(int as i64),
            _ => number.re().is_infinite() || (least as f64..=greatest as f64).contains(&number.re()),
        };
        if fits { Ok(()) } else { Err(fit::misfit(format_args!("`{name}` = {number}"), (least, greatest))) }
    }

    #[inline]
    pub fn shape(&self, index: usize) -> &'a [usize] {
        self.inputs[index].view().shape()
    }

    #[inline(always)]
    fn tensors(&self) -> impl Iterator<Item = (&'static InputSpec, &'a [usize])> {
        let pairs = self.spec.inputs.iter().zip(self.inputs);
        pairs.filter(|(spec, _)| !spec.is_host()).map(|(spec, input)| (spec, input.view().shape()))
    }

    /// Fills `shapes`, and finds the op's instance for the dtype.
    #[inline]
    pub(crate) fn infer(&self, shapes: &mut Shapes) -> Result<&'static Instance> {
        (self.spec.infer)(self, shapes)
    }

    /// Each op has its own copy of this, in which the compiler reads the tables, since a tiny call would notice them.
    #[inline(always)]
    pub fn infer_as(&self, Op(spec): &'static Op, shapes: &mut Shapes) -> Result<&'static Instance> {
        let (inputs, attrs) = (&self.inputs[..spec.inputs.len()], &self.attrs[..spec.attrs.len()]);
        Self { spec, inputs, attrs }.apply_rules(shapes)
    }

    #[inline(always)]
    fn apply_rules(self, shapes: &mut Shapes) -> Result<&'static Instance> {
        let instance = self.bind_types(shapes)?;
        self.check_ranks(shapes)?;
        self.bind_dims(shapes)?;
        self.bind_batch(shapes)?;
        (instance.rules)(&{ self }, shapes)?;
        if let Kind::Sequence(length) = self.spec.kind {
            (shapes.batch, shapes.axis) = (Shape::new(&[shapes.dims[length]])?, 1);
        }
        self.check_outputs(shapes)?;
        Ok(instance)
    }

    #[inline(always)]
    fn bind_types(&self, shapes: &mut Shapes) -> Result<&'static Instance> {
        let spec = self.spec;
        let mut bound_by = [None; MAX_TYPES];
        let mut bind = std::convert::identity(
            #[inline(always)]
            |param: usize, name: &'static str, dtype: DType| {
                if let Some(first) = bound_by[param] {
                    let wanted = shapes.types[param];
                    ensure!(dtype == wanted, "`{name}` has dtype {dtype}, but `{first}` has {wanted}");
                }
                (bound_by[param], shapes.types[param]) = (Some(name), dtype);
                check_dtype(name, dtype, spec.types[param].allowed)
            },
        );
        for (input, given) in spec.inputs.iter().zip(self.inputs) {
            if let TypeRef::Param(param) = input.dtype {
                bind(param, input.name, given.view().dtype())?;
            }
        }
        for (attr, &value) in spec.attrs.iter().zip(self.attrs) {
            if let (AttrKind::Type(param), AttrValue::DType(dtype)) = (attr.kind, value) {
                bind(param, attr.name, dtype)?;
            }
        }
        for (attr, &value) in spec.attrs.iter().zip(self.attrs) {
            if let (AttrKind::Complex, AttrValue::DType(dtype)) = (attr.kind, value) {
                let (name, own, wanted) = (attr.name, shapes.types[0], shapes.types[0].complex());
                ensure!(dtype == wanted, "`{name}` must be {wanted}, the complex dtype of {own}, but is {dtype}");
            }
        }
        for (input, given) in spec.inputs.iter().zip(self.inputs) {
            let (name, dtype) = (input.name, given.view().dtype());
            match input.dtype {
                TypeRef::Param(_) => {}
                TypeRef::Int => check_dtype(name, dtype, INDEX_DTYPES)?,
                other => check_dtype(name, dtype, &[shapes.dtype(other)])?,
            }
        }
        let instance = spec.instances.iter().find(|instance| instance.dtype == shapes.types[0]);
        Ok(instance.expect("every allowed dtype has an instance"))
    }

    #[inline(always)]
    fn check_ranks(&self, shapes: &mut Shapes) -> Result<()> {
        for (input, given) in self.spec.inputs.iter().zip(self.inputs) {
            let (name, shape) = (input.name, given.view().shape());
            if input.is_host() {
                let scalar = shape.is_empty() || (input.role == Role::HostOrVector && shape == [1]);
                ensure!(scalar, "`{name}` must be a scalar, but has shape {shape:?}");
            } else {
                let core = input.core.len();
                ensure!(shape.len() >= core, "`{name}` must have rank {core} or more, but has shape {shape:?}");
                shapes.rank = shapes.rank.max(shape.len());
            }
        }
        let (low, high) = self.spec.ranks;
        if !(low..=high).contains(&shapes.rank) {
            let wanted = if low == high { low.to_string() } else { format!("{low} to {high}") };
            let (input, shape) = self.tensors().find(|(_, shape)| shape.len() == shapes.rank).expect("an input has it");
            return Err(Error::invalid(format_args!(
                "`{}` must have rank {wanted}, but has shape {shape:?}",
                input.name
            )));
        }
        if let Kind::Axis(along) = self.spec.kind {
            let (name, axis) = match along {
                Along::Fixed(axis) => ("axis", axis),
                Along::Input(index) => (self.spec.inputs[index].name, self.host(index)),
                Along::Attr(index) => (self.spec.attrs[index].name, self.attr(index)),
            };
            let rank = self.shape(0).len() as i64;
            ensure!((-rank..rank).contains(&axis), "`{name}` must be in [-{rank}, {rank}), but is {axis}");
            shapes.axis = if axis < 0 { axis + rank } else { axis } as usize;
        }
        Ok(())
    }

    /// The first of an input's core axes.
    #[inline]
    pub(crate) fn core_start(&self, shapes: &Shapes, rank: usize, core: usize) -> usize {
        if matches!(self.spec.kind, Kind::Axis(_)) { shapes.axis.min(rank - core) } else { rank - core }
    }

    #[inline(always)]
    fn bind_dims(&self, shapes: &mut Shapes) -> Result<()> {
        let mut bound = 0_u32;
        for (input, shape) in self.tensors() {
            let (start, adjoint) =
                (self.core_start(shapes, shape.len(), input.core.len()), input.is_adjoint(self.attrs));
            for (side, &extent) in input.core.iter().enumerate() {
                let length = shape[start + (side ^ usize::from(adjoint))];
                if let Extent::Named(dim) = extent
                    && bound >> dim & 1 == 0
                {
                    (bound, shapes.dims[dim]) = (bound | 1 << dim, length);
                }
                if length != shapes.length(extent) {
                    return Err(self.mismatch(input, shape, extent, shapes));
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn mismatch(self, input: &InputSpec, shape: &[usize], extent: Extent, shapes: &Shapes) -> Error {
        let name = |extent: &Extent| extent.written(self.spec.dims);
        let mut core = Vec::from_iter(input.core.iter().map(name));
        if input.is_adjoint(self.attrs) {
            core.reverse();
        }
        let binder = self.tensors().find(|(other, _)| other.core.contains(&extent));
        let reason = match binder {
            Some((other, theirs)) if other.name != input.name && matches!(extent, Extent::Named(_)) => {
                format!(" with {} = {} as in `{}` {theirs:?}", name(&extent), shapes.length(extent), other.name)
            }
            _ => String::new(),
        };
        Error::invalid(format_args!(
            "`{}` must have shape [.., {}]{reason}, but has {shape:?}",
            input.name,
            listed(core)
        ))
    }

    #[inline(always)]
    fn bind_batch(&self, shapes: &mut Shapes) -> Result<()> {
        let mut first = None;
        for (input, shape) in self.tensors() {
            let core = input.core.len();
            let start = self.core_start(shapes, shape.len(), core);
            let length = |axis: usize| shape[if axis < start { axis } else { axis + core }];
            match first {
                None => shapes.batch.assign(shape.len() - core, length),
                Some(first) => {
                    self.join(Shape::from_fn(shape.len() - core, length), &mut shapes.batch, [input.name, first])?
                }
            }
            first = first.or(Some(input.name));
        }
        if !matches!(self.spec.kind, Kind::Axis(_)) {
            shapes.axis = shapes.batch.len();
        }
        Ok(())
    }

    /// Joins an input's `own` batch with the `batch` of those before it.
    #[inline]
    fn join(self, own: Shape, batch: &mut Shape, [name, first]: [&str; 2]) -> Result<()> {
        if own == *batch {
            return Ok(());
        }
        if matches!(self.spec.kind, Kind::Axis(_)) {
            ensure!(self.spec.has_lines, "`{name}` has the batch {own:?}, but needs the batch {batch:?} of `{first}`");
            // With any other rank it would be unclear which axis the row lies along.
            ensure!(
                own.is_empty() || own.len() == batch.len(),
                "`{name}` has the batch {own:?}, but needs none, or as many axes as the batch {batch:?} of `{first}`"
            );
        }
        let fits = own.iter().rev().zip(batch.iter().rev()).all(|(&a, &b)| a == b || a == 1 || b == 1);
        ensure!(fits, "the batch {own:?} of `{name}` does not broadcast with the batch {batch:?} of `{first}`");
        let rank = own.len().max(batch.len());
        let padded = |shape: &Shape, axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |at| shape[at]);
        *batch = Shape::from_fn(rank, |axis| match padded(&own, axis) {
            1 => padded(batch, axis),
            length => length,
        });
        Ok(())
    }

    #[inline(always)]
    fn check_outputs(&self, shapes: &Shapes) -> Result<()> {
        for output in self.spec.outputs {
            let (name, rank) = (output.name, shapes.batch.len() + output.core.len());
            let rank = if output.total.is_some() { output.core.len() } else { rank };
            ensure!(rank <= MAX_RANK, "`{name}` would have {rank} axes, but the limit is {MAX_RANK}");
            if let TypeRef::Param(param @ 1..) = output.dtype {
                // An index output names positions along the first input's first axis.
                let positions = self.spec.inputs[0].core.first().map_or(0, |&extent| shapes.length(extent));
                let (attr, dtype, last) = (self.spec.types[param].name, shapes.types[param], positions as i128 - 1);
                ensure!(last <= dtype.largest(), "`{attr}` is {dtype}, which cannot hold the index {last}");
            }
        }
        Ok(())
    }

    /// An output that was not asked for has shape `[0]`.
    #[inline]
    pub(crate) fn output_shape(&self, shapes: &Shapes, index: usize) -> Shape {
        let output = &self.spec.outputs[index];
        if self.spec.derivation.is_some() {
            return self.derived_shape(shapes, self.spec.inputs.len() + index);
        }
        if !output.is_wanted(self.attrs) {
            return Shape::from_fn(1, |_| 0);
        }
        if output.total.is_some() {
            return Shape::from_fn(output.core.len(), |side| shapes.length(output.core[side]));
        }
        Shape::from_fn(shapes.batch.len() + output.core.len(), |axis| shapes.output_length(output.core, axis))
    }
}

/// The length of a dimension that an integer argument gives.
pub fn length_of(name: &str, length: i64) -> Result<usize> {
    length.try_into().map_err(|_| Error::invalid(format_args!("`{name}` must be 0 or more, but is {length}")))
}

#[inline]
fn check_dtype(name: &str, dtype: DType, allowed: &[DType]) -> Result<()> {
    ensure!(allowed.contains(&dtype), "`{name}` cannot have dtype {dtype}; there are kernels for {}", listed(allowed));
    Ok(())
}

impl Shapes {
    pub(crate) const BLANK: Self = Self {
        batch: Shape::SCALAR,
        axis: 0,
        rank: 0,
        types: [DType::Bool; MAX_TYPES],
        dims: [0; MAX_DIMS],
        large: false,
    };

    #[inline]
    pub(crate) fn length(&self, extent: Extent) -> usize {
        match extent {
            Extent::Named(dim) => self.dims[dim],
            Extent::Fixed(length) => length,
        }
    }

    /// The length of one axis of an output whose items have the extents `core`.
    #[inline]
    pub(crate) fn output_length(&self, core: &[Extent], axis: usize) -> usize {
        match axis.checked_sub(self.axis) {
            None => self.batch[axis],
            Some(side) if side < core.len() => self.length(core[side]),
            Some(_) => self.batch[axis - core.len()],
        }
    }

    #[inline]
    pub(crate) fn dtype(&self, dtype: TypeRef) -> DType {
        match dtype {
            TypeRef::Param(param) => self.types[param],
            TypeRef::Real => self.types[0].real(),
            TypeRef::Complex => self.types[0].complex(),
            TypeRef::Double => DType::F64,
            TypeRef::Bool => DType::Bool,
            TypeRef::Int => DType::I64,
        }
    }
}
