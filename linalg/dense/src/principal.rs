//! What the principal square root and the principal logarithm share: a result that undoes to the input, or a fault.
//!
//! Either is a function of the Schur triangle. That goes wrong in three ways, and each shows cheaply:
//!
//! - Undoing the balance magnifies errors. The matrix is then tried as it is.
//! - Rounding splits a defective negative eigenvalue across the cut. Its parts are then all taken on the upper side.
//! - The matrix is so near one without a result that its own is huge, and rounding that leaves no root or logarithm.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use crate::copy::copy;
use crate::fault::Fault;
use crate::number::{Number, c128};
use crate::scaling::{exponent, largest_part, ldexp};
use crate::schur::scalar::length;
use crate::schur::{Schur, SchurScratch};
use crate::scratch::Scratch;
use crate::views::{column, update};

/// While the order times the growth is below this, the residual of double precision is too small to need a look.
const HARMLESS_GROWTH: f64 = 65536.0;

pub(crate) trait Function {
    /// If a matrix is singular within rounding, a result that grows by more than this is made of rounding errors.
    const MOST_GROWTH_IF_SINGULAR: f64;

    /// Replaces the triangle with its function. `is_real` and `epsilon` are those of the dtype.
    fn of_triangle(schur: &mut Schur, is_real: bool, epsilon: f64) -> Result<Evaluated, Fault>;

    /// Turns the function of a matrix into that of `2^shift` times it. The shift is even.
    fn rescale(x: MatMut<c128>, shift: i32);

    /// Writes the matrix whose function is `x`.
    fn undo(s: &mut Scratch, par: Par, x: MatRef<c128>, a: MatMut<c128>) -> Result<(), Fault>;

    /// Which of the two an error in `x` is multiplied by in undoing it.
    fn partner<'m>(x: MatRef<'m, c128>, a: MatRef<'m, c128>) -> MatRef<'m, c128>;
}

pub(crate) struct Evaluated {
    /// The result is `2^shift` times the triangle.
    pub shift: i32,
    /// Roughly how many roundings of the input its residual may be.
    pub growth: f64,
    /// Whether small elements of the triangle may have been taken for rounding errors.
    pub has_zeroed: bool,
}

pub(crate) fn evaluate<F: Function, T: Number>(
    s: &mut Scratch,
    par: Par,
    a: MatRef<T>,
    out: MatMut<T>,
) -> Result<(), Fault> {
    // The checks need the rest of the scratch while a Schur form is alive.
    let mut memory = std::mem::take(&mut s.schur);
    let outcome = Task { s, memory: &mut memory, par, a }.run::<F>(out);
    s.schur = memory;
    outcome
}

struct Task<'a, T> {
    s: &'a mut Scratch,
    memory: &'a mut SchurScratch,
    par: Par,
    a: MatRef<'a, T>,
}

/// Which side of the cut an eigenvalue is taken on, if rounding may have moved it just under the negative axis.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Own,
    Upper,
}

/// How well a result undoes to its input. All figures are relative to the Frobenius norm of the input.
#[derive(Clone, Copy, Default)]
struct Fit {
    /// The residual, and what another order of sums could add to it.
    error: f64,
    /// The size of the terms that add up to the input.
    cancellation: f64,
    /// The product of the norms of their factors, which is at least that.
    growth: f64,
}

impl Fit {
    const WORST: Self = Self { error: f64::INFINITY, cancellation: 0.0, growth: 0.0 };

    /// Whether it is about as good as rounding the result allows.
    fn is_tight<T: Number>(self, n: usize) -> bool {
        self.error <= 8.0 * n as f64 * T::EPSILON * self.cancellation.max(1.0)
    }

    /// Whether half of the digits are right.
    fn is_sound<T: Number>(self) -> bool {
        self.error <= T::EPSILON.sqrt()
    }

    fn worst(self, other: Self) -> Self {
        Self {
            error: self.error.max(other.error),
            cancellation: self.cancellation.max(other.cancellation),
            growth: self.growth.max(other.growth),
        }
    }
}

impl<T: Number> Task<'_, T> {
    fn run<F: Function>(&mut self, mut out: MatMut<T>) -> Result<(), Fault> {
        let mut fault = Fault::Singular;
        for side in [Side::Own, Side::Upper] {
            let whole = self.best_attempt::<F>(side, out.rb_mut())?;
            if whole.is_sound::<T>() && whole.growth <= F::MOST_GROWTH_IF_SINGULAR {
                return Ok(());
            }
            let mut schur = Schur::principal(self.memory, &mut self.s.stack, self.par, self.a, true)?;
            let blocks = fit_of_blocks::<F, T>(self.s, self.par, &schur, self.a, out.rb())?;
            let (is_reducible, is_clamped) = (schur.balance.blocks.count() > 1, T::IS_REAL && schur.has_negative());
            let (is_singular, straddles) = (schur.is_nearly_singular(f64::EPSILON), schur.lift_to_the_cut(T::EPSILON));

            let growth = blocks.growth.max(if is_reducible { whole.cancellation } else { 0.0 });
            let is_noise = is_singular && growth > F::MOST_GROWTH_IF_SINGULAR;
            // A result may be huge only because the input is badly scaled, and is then judged in the balanced blocks.
            // Not so if eigenvalues were taken for zero, or those of different blocks may meet at the cut.
            let may_meet = is_reducible && (is_singular || (straddles && side == Side::Own));
            let blocks_tell = !(is_clamped || schur.has_several_zeros() || may_meet);
            let is_sound = whole.is_sound::<T>() || (blocks_tell && blocks.is_sound::<T>());
            if is_sound && !is_noise && largest_part(out.rb()).is_finite() {
                return Ok(());
            }
            if is_clamped || (!is_singular && schur.is_beside_the_cut()) {
                fault = Fault::NegativeEigenvalue;
            }
            if !straddles {
                break;
            }
        }
        Err(fault)
    }

    /// Writes the result of the balanced matrix, or of the matrix as it is if that fits better.
    fn best_attempt<F: Function>(&mut self, side: Side, mut out: MatMut<T>) -> Result<Fit, Fault> {
        let n = self.a.nrows();
        let (Evaluated { growth, has_zeroed, .. }, may_harm) = self.attempt::<F>(true, side, out.rb_mut())?;
        // Rounding the result to the dtype does no more harm at a higher order.
        let survives_rounding = n.min(16) as f64 * growth <= T::EPSILON.sqrt().recip();
        if !may_harm && survives_rounding && n as f64 * growth <= HARMLESS_GROWTH {
            return Ok(Fit::default());
        }
        let fit = self.fit::<F>(out.rb())?;
        if !may_harm || fit.is_tight::<T>(n) {
            return Ok(fit);
        }
        let (memory, par, a) = (&mut *self.memory, self.par, self.a);
        self.s.with_outer_pool(|s, pool| {
            let ([mut other], mut task) = (pool.matrices([a.shape()])?, Task { s, memory, par, a });
            let second = match task.attempt::<F>(false, side, other.rb_mut()) {
                Err(Fault::OutOfMemory) => return Err(Fault::OutOfMemory),
                Err(_) => Fit::WORST,
                Ok(_) => task.fit::<F>(other.rb())?,
            };
            // What passed for a rounding error in the balanced matrix was none in the user's, so that result is void.
            let (first, is_better) = match has_zeroed {
                true => (Fit::WORST, second.is_tight::<T>(n) && second.growth <= F::MOST_GROWTH_IF_SINGULAR),
                false => (fit, 4.0 * second.error < fit.error),
            };
            if !(is_better && second.is_sound::<T>()) {
                return Ok(first);
            }
            copy(out, other.rb());
            Ok(second)
        })
    }

    /// Writes a result. Also tells whether scaling may have spoilt it.
    fn attempt<F: Function>(
        &mut self,
        with_scaling: bool,
        side: Side,
        out: MatMut<T>,
    ) -> Result<(Evaluated, bool), Fault> {
        let mut schur = Schur::principal(self.memory, &mut self.s.stack, self.par, self.a, with_scaling)?;
        if side == Side::Upper {
            schur.lift_to_the_cut(T::EPSILON);
        }
        let is_real = schur.is_real && !schur.has_negative();
        let mut evaluated = F::of_triangle(&mut schur, T::IS_REAL, T::EPSILON)?;
        let dropped = schur.write_function(self.par, evaluated.shift, is_real, out);
        evaluated.growth *= 1.0 + dropped * dropped / f64::EPSILON;
        Ok((evaluated, schur.balance.may_harm()))
    }

    fn fit<F: Function>(&mut self, x: MatRef<T>) -> Result<Fit, Fault> {
        fit::<F>(self.s, self.par, x.nrows(), &|i, j| [self.a[(i, j)].widen(), x[(i, j)].widen()])
    }
}

/// The worst fit of any balanced block on the diagonal.
fn fit_of_blocks<F: Function, T: Number>(
    s: &mut Scratch,
    par: Par,
    schur: &Schur,
    a: MatRef<T>,
    x: MatRef<T>,
) -> Result<Fit, Fault> {
    schur.balance.blocks.iter().filter(|block| block.len() > 1).try_fold(Fit::default(), |worst, block| {
        let balanced = |i: usize, j: usize| {
            let [(i, down), (j, across)] = [i, j].map(|k| schur.balance.source(block.start + k));
            [a, x].map(|matrix| ldexp(matrix[(i, j)].widen(), across - down))
        };
        Ok(worst.worst(fit::<F>(s, par, block.len(), &balanced)?))
    })
}

/// `elements` gives those of an input of order `n` and of its result.
fn fit<F: Function>(
    s: &mut Scratch,
    par: Par,
    n: usize,
    elements: &dyn Fn(usize, usize) -> [c128; 2],
) -> Result<Fit, Fault> {
    s.with_outer_pool(|s, pool| {
        let [mut a, mut x, mut back] = pool.matrices([(n, n); 3])?;
        (0..n).for_each(|j| (0..n).for_each(|i| [a[(i, j)], x[(i, j)]] = elements(i, j)));
        let shift = -exponent(largest_part(a.rb())).unwrap_or(0) & !1;
        update(a.rb_mut(), |element| ldexp(element, shift));
        F::rescale(x.rb_mut(), shift);
        if !largest_part(x.rb()).is_finite() {
            return Ok(Fit::WORST);
        }
        F::undo(s, par, x.rb(), back.rb_mut())?;
        (0..n).for_each(|j| (0..n).for_each(|i| back[(i, j)] -= a[(i, j)]));

        let over_columns = |each: &dyn Fn(usize) -> f64| (0..n).map(each).fold(0.0, f64::hypot);
        let norm = |matrix: MatRef<c128>| over_columns(&|j| length(column(matrix, j)));
        let (unit, residual) = (norm(a.rb()).max(f64::MIN_POSITIVE), norm(back.rb()));
        copy(back.rb_mut(), F::partner(x.rb(), a.rb()).transpose());
        let cancellation = over_columns(&|k| length(column(x.rb(), k)) * length(column(back.rb(), k))) / unit;
        let (error, growth) = (residual / unit + f64::EPSILON * cancellation, norm(x.rb()) * norm(back.rb()) / unit);
        Ok(if error.is_finite() { Fit { error, cancellation, growth } } else { Fit::WORST })
    })
}
