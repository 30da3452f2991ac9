//! Scaling by powers of two, which is exact, and keeps squares within range.

use super::prelude::*;

/// The largest real or imaginary part in size. NaN is passed over.
#[lanewise]
pub(crate) fn largest<T: Field>(entries: &[T]) -> T::Real {
    let size = |entry: T| if T::COMPLEX { entry.re().abs().max(entry.im().abs()) } else { entry.re().abs() };
    // Two maxima, so that neither waits for the other.
    let (mut even, mut odd) = (T::Real::zero(), T::Real::zero());
    for pair in 0..entries.len().div_ceil(2) {
        even = even.max(size(entries[2 * pair]));
        odd = odd.max(size(entries[(2 * pair + 1).min(entries.len() - 1)]));
    }
    even.max(odd)
}

#[lanewise]
impl<T: Field, R: Dim, C: Dim> Mat<T, R, C> {
    /// Scales the matrix so that its largest entry is near 1, and gives the factor that undoes that.
    ///
    /// A matrix that is not finite fails, and becomes zero so that no iteration waits for it.
    pub(crate) fn normalise(&mut self) -> Checked<T::Real> {
        let (up, down) = largest(self.entries()).binade();
        let mut finite = Mask::<T>::from(true);
        for entry in self.entries_mut() {
            finite = finite & entry.is_finite();
            *entry = entry.scale(down);
        }
        if (!finite).rarely() {
            *self = self.map(|entry| select::<T>(finite, entry, T::zero()));
        }
        require(finite, Failure::NotFinite)?;
        up
    }
}
