use super::{contexts, fractions};
use opsmith::body::*;
use opsmith::{Tensor, conformance};

/// `y[i] = decay[i] * y[i - 1] + x[i]`, whose merges do not commute.
#[op(outputs(filtered, total))]
fn filter<T: Float>(#[along(axis)] x: Line<T, N>, decay: Line<T, N>, #[host] axis: i64) -> (Line<T, N>, T) {
    let lift = |(x, decay): (T, T)| (decay.tanh(), x);
    let steps = (&x, &decay).scan((T::one(), T::zero()), lift, |a, b| (a.0 * b.0, a.1.mul_add(b.0, b.1)));
    (steps.map(|step| step.1), x.sum())
}

#[op(outputs(first_largest, count, is_above))]
fn above<T: Signed>(#[along(0)] x: Line<T, N>, bar: T) -> Checked<(Int<T>, Int<T>, Line<bool, N>)> {
    let (is_above, top) = (x.map(|x| x.gt(bar)), x.max());
    require(is_above.any(), Failure::OutOfRange)?;
    let first = (&x, &x.positions()).map(|(x, at)| select(x.eq(top), at, Int::<T>::from(i64::MAX))).min();
    (first, is_above.reduce(Int::<T>::zero(), |is_above| is_above as Int<T>, |a, b| a + b), is_above)
}

#[op]
fn centred<T: ComplexFloat>(x: Line<T, N>) -> Line<T, N> {
    let mean = x.mean();
    x.map(|x| x - mean)
}

#[test]
fn a_row_has_the_same_bits_in_any_layout_and_on_any_threads() {
    for (rows, len) in [(37, 1), (37, 64), (37, 65), (19, 1024), (19, 1025), (17, 3333), (1, 300_007), (16, 40_000)] {
        let x = Tensor::from_vec(fractions(1, rows * len), [rows, len]).unwrap();
        let decay = Tensor::from_vec(fractions(2, len), [len]).unwrap();
        let (wanted, totals) = filter(&x, &decay, 1).unwrap();
        for row in 0..rows {
            let (mut state, mut total) = (0.0, 0.0);
            for at in 0..len {
                state = f64::from(decay[[at]]).tanh() * state + f64::from(x[[row, at]]);
                total += f64::from(x[[row, at]]);
                assert!((f64::from(wanted[[row, at]]) - state).abs() < 2e-6, "{len}: element {at} of row {row}");
            }
            assert!((f64::from(totals[[row]]) - total).abs() <= 4e-7 * total, "{len}: row {row}");
        }
        let across = Tensor::from_fn([len, rows], |[at, row]| x[[row, at]]).unwrap();
        for context in contexts() {
            let filter = Filter::new().context(&context);
            assert!(filter.run(&x, &decay, -1).unwrap() == (wanted.clone(), totals.clone()), "{len}: {context:?}");
            let (got, got_totals) = filter.run(&across, &decay, 0).unwrap();
            assert!(
                got_totals == totals && (0..rows).all(|row| (0..len).all(|at| got[[at, row]] == wanted[[row, at]]))
            );
        }
    }
}

#[test]
fn a_row_that_ends_within_a_register_is_read_no_further() {
    for len in 63..=81 {
        let ((first, count, _), _) = Above::new().run_with_status(&Vec::from_iter(0..len), &9).unwrap();
        assert_eq!((first[[]], count[[]]), (i64::from(len) - 1, i64::from(len) - 10));
    }
}

#[test]
fn a_failed_row_is_blanked_along_its_axis() {
    let ((first, count, is_above), statuses) =
        Above::new().run_with_status(&[[1, 0, 7], [5, 0, 7], [5, 1, 2]], &2).unwrap();
    assert_eq!((first.as_slice(), count.as_slice()), (&[1, -1, 0][..], &[2, -1, 2][..]));
    assert_eq!(is_above.as_slice(), [false, false, true, true, false, true, true, false, false]);
    assert_eq!(statuses.as_slice().iter().map(|status| status.is_ok()).collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn a_second_row_has_the_first_ones_rank_or_no_batch() {
    let x = Tensor::<f32, _>::zeros([2, 3, 3]).unwrap();
    let error = filter(&x, &[[0.0_f32; 3]; 3], 1).unwrap_err().to_string();
    assert!(
        error.contains("`decay` has the batch [3], but needs none, or as many axes as the batch [2, 3]"),
        "{error}"
    );
}

#[test]
fn they_conform() {
    conformance::check(Filter::op()).unwrap();
    conformance::check(Above::op()).unwrap();
    conformance::check(Centred::op()).unwrap();
}
