use super::{contexts, fractions};
use opsmith::body::*;
use opsmith::{Tensor, conformance};

#[op]
fn squared_error<T: Field>(guess: T, truth: T) -> Sum<T> {
    (guess - truth) * (guess - truth)
}

#[op(outputs(gram, count, length))]
fn moments<T: Float>(row: Vector<T, N>, weight: T) -> Checked<(Sum<Mat<T, N, N>>, Sum<Int<T>>, T)> {
    require(weight.gt(-1.9), Failure::OutOfRange)?;
    (weight * row.outer(&row), Int::<T>::one(), row.norm_squared())
}

#[test]
fn a_sum_does_not_drift_and_has_the_same_bits_on_any_threads() {
    for count in [0, 1, 511, 513, 2_000_003] {
        let guesses = fractions(1, count);
        let exact: f64 = guesses.iter().map(|&guess| f64::from((guess - 0.25) * (guess - 0.25))).sum();
        let wanted = squared_error(&guesses, &0.25_f32).unwrap();
        assert!((f64::from(wanted[[]]) - exact).abs() <= 1.2e-7 * exact, "{count}");
        for context in contexts() {
            assert_eq!(SquaredError::new().context(&context).run(&guesses, &0.25_f32).unwrap(), wanted, "{context:?}");
        }
    }
}

#[test]
fn the_shape_of_the_batch_does_not_matter() {
    let (guesses, truths) = (fractions(1, 7001 * 37), fractions(2, 37));
    let flat = squared_error(&guesses, &truths.repeat(7001)).unwrap();
    assert_eq!(squared_error(&Tensor::from_vec(guesses, [7001, 37]).unwrap(), &truths).unwrap(), flat);
}

#[test]
fn a_failed_item_is_left_out_of_a_sum_and_its_derivatives() {
    let inputs = (&[[1.0, 2.0], [f64::NAN, 1.0], [3.0, 0.0]], &[1.0, -5.0, 2.0]);
    let ((gram, count, lengths), _) = Moments::new().run_with_status(inputs.0, inputs.1).unwrap();
    assert_eq!((gram.as_slice(), count[[]]), (&[19.0, 2.0, 2.0, 4.0][..], 2));
    assert!(lengths[[1]].is_nan() && lengths[[2]] == 9.0);
    let (by_rows, by_weights) = Moments::new().pull_back(inputs, (&[[1.0, 0.0], [0.0, 0.0]], ())).unwrap();
    assert_eq!(
        (by_rows.as_slice(), by_weights.as_slice()),
        (&[2.0, 0.0, 0.0, 0.0, 12.0, 0.0][..], &[1.0, 0.0, 9.0][..])
    );
    let (change, _) = Moments::new().push_forward(inputs, ((), &[1.0; 3])).unwrap();
    assert_eq!(change.as_slice(), [10.0, 2.0, 2.0, 4.0]);
}

#[test]
fn an_empty_batch_has_zero_gradients() {
    let nothing = Tensor::<f64, _>::zeros([0, 2]).unwrap();
    assert_eq!(SquaredError::new().pull_back((&nothing, &[1.0, 2.0]), &1.0).unwrap().1.as_slice(), [0.0, 0.0]);
}

#[test]
fn they_conform() {
    conformance::check(SquaredError::op()).unwrap();
    conformance::check(Moments::op()).unwrap();
}
