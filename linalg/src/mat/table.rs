//! Tables that a body reads by index, and that it adds into.

use super::storage::table_reader;
use super::{Mat, Vector};
use opsmith_kernels::__private::{Io, Load, Steps, TableReader, Term, parts};
use opsmith_kernels::Failure;
use opsmith_kernels::lane::{Checked, Const, Dim, Float, Int, Lanewise, Mask, Ring, Signed, State, require, select};
use opsmith_macros::lanewise;

/// A number or a vector.
#[diagnostic::on_unimplemented(message = "the entries of a table are numbers or vectors, which `{Self}` is not")]
pub trait Entry: State {
    type Number: Ring<Real = Self::Real>;
    type Width: Dim;

    fn from_numbers(numbers: Vector<Self::Number, Self::Width>) -> Self;
    fn numbers(&self) -> &[Self::Number];
}

#[lanewise]
impl<T: Ring> Entry for T {
    type Number = T;
    type Width = Const<1>;

    fn from_numbers(numbers: Vector<T, Const<1>>) -> T {
        numbers[0]
    }

    fn numbers(&self) -> &[T] {
        std::slice::from_ref(self)
    }
}

#[lanewise]
impl<T: Ring, C: Dim> Entry for Vector<T, C> {
    type Number = T;
    type Width = C;

    fn from_numbers(numbers: Self) -> Self {
        numbers
    }

    fn numbers(&self) -> &[T] {
        self.entries()
    }
}

#[lanewise]
fn require_within<R: Float>(index: R::Int, len: impl Dim) -> Checked<R::Mask> {
    require(index.ge(Ring::zero()) & index.lt(Steps::count::<R>(len)), Failure::IndexOutOfRange)?
}

/// An argument with `N` entries, each a number or a vector, which a body reads by index. It stays in the caller's memory.
pub struct Table<E: Entry, N: Dim> {
    dims: (N, E::Width),
    reader: TableReader<E::Real>,
}

#[lanewise]
impl<E: Entry, N: Dim> Table<E, N> {
    /// Each item's entry. An index that is negative or too large fails its item, reads nothing, and gives zeros.
    pub fn get(&self, index: Int<E>) -> Checked<E> {
        require_within::<E::Real>(index, self.dims.0)?;
        E::from_numbers(Mat::from_table(&self.reader, index, self.dims.1))
    }

    /// The number of entries, as a lane.
    pub fn count(&self) -> Int<E> {
        Steps::count::<E::Real>(self.dims.0)
    }

    /// The number of entries, and of numbers in each.
    pub fn dims(&self) -> (N, E::Width) {
        self.dims
    }
}

#[lanewise]
impl<E: Entry<Width = C>, N: Dim, C: Dim> Load<N, C> for Table<E, N> {
    fn load(io: &impl Io<Real = E::Real>, slot: usize, len: N, width: C) -> Self {
        Self { dims: (len, width), reader: table_reader(io, slot) }
    }
}

/// A result with `N` entries, each a number or a vector, which start at zero and which all items add into.
///
/// A body makes one, adds to it, and returns it. An item that fails adds nothing at all.
pub struct Scatter<E: Entry, N: Dim> {
    len: N,
    /// It is apart from the others, so that one addition allocates nothing.
    first: Option<(Int<E>, E)>,
    later: Vec<(Int<E>, E)>,
}

#[lanewise]
impl<E: Entry, N: Dim> Scatter<E, N> {
    /// With nothing added yet.
    pub fn new(len: N) -> Self {
        Self { len, first: None, later: Vec::new() }
    }

    /// Adds `term` to each item's entry. An index that is negative or too large fails its item.
    ///
    /// It gives the items whose index is in range.
    pub fn add(&mut self, index: Int<E>, term: E) -> Checked<Mask<E>> {
        /// Those for the nodes round a cell of a grid.
        const ROOM: usize = 32;
        if self.first.is_none() {
            self.first = Some((index, term));
        } else {
            self.later.reserve(ROOM.saturating_sub(self.later.len()));
            self.later.push((index, term));
        }
        require_within::<E::Real>(index, self.len)?
    }
}

#[lanewise]
impl<E: Entry, N: Dim> Term for Scatter<E, N> {
    fn add_to_total(self, ok: Option<Mask<E>>, io: &mut impl Io<Real = E::Real>, slot: usize) {
        let mut add = |&(mut index, ref term): &(Int<E>, E)| {
            if let Some(ok) = ok {
                index = select::<Int<E>>(ok, index, (-1).into());
            }
            io.add_entry(slot, index, parts(term.numbers()));
        };
        if let Some(first) = &self.first {
            add(first);
        }
        for later in &self.later {
            add(later);
        }
        io.end_entries(slot);
    }
}

impl<E: Entry, N: Dim> Lanewise for Table<E, N> {
    type Real = E::Real;
}

impl<E: Entry, N: Dim> Lanewise for Scatter<E, N> {
    type Real = E::Real;
}
