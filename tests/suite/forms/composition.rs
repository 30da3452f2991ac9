use opsmith::body::*;
use opsmith::conformance;

#[op(on_lanes)]
fn solved<T: Float>(a: Mat<T, N, N>, b: Vector<T, N>, #[attr(default = 0.0)] damping: T) -> Checked<Vector<T, N>> {
    #[once]
    let factors = (a + damping * Mat::identity(N, N)).lu()?;
    factors.solve(b)
}

#[op]
fn solved_twice<T: Float>(a: Mat<T, 2, 2>, b: Vector<T, 2>) -> Checked<Vector<T, 2>> {
    let once = Solved::on_lanes(a.clone(), b, T::zero())?;
    Solved::on_lanes(a, once, T::one())?
}

#[test]
fn an_op_calls_another_and_fails_with_it() {
    assert_eq!(solved_twice(&[[2.0, 0.0], [0.0, 4.0]], &[6.0, 20.0]).unwrap().as_slice(), [1.0, 1.0]);
    for singular in [0.0, -1.0] {
        let error = solved_twice(&[[2.0, 0.0], [0.0, singular]], &[6.0, 20.0]).unwrap_err();
        assert_eq!((error.op(), error.failure()), (Some("SolvedTwice"), Some(Failure::Singular)));
    }
}

#[lanewise]
#[derive(State)]
struct Flight<T: Float> {
    position: Vector<T, 2>,
    velocity: Vector<T, 2>,
    has_turned: Mask<T>,
}

/// Where a throw is once it is back below the ground, and whether it ever rose.
#[op(outputs(position, has_turned))]
fn thrown<T: Float>(velocity: Vector<T, 2>) -> (Vector<T, 2>, bool) {
    let mut flight = Flight { position: Vector::zeros(Const, Const), velocity, has_turned: false.into() };
    iterate(50, &mut flight, |flight| {
        flight.has_turned = flight.has_turned || flight.velocity[1].gt(0.0);
        flight.position += &flight.velocity;
        flight.velocity[1] -= 1.0;
        flight.position[1].lt(0.0)
    });
    (flight.position, flight.has_turned)
}

#[test]
fn a_struct_goes_round_a_loop() {
    let (positions, have_turned) = thrown(&[[1.0, 2.0], [3.0, -1.0]]).unwrap();
    assert_eq!((positions.as_slice(), have_turned.as_slice()), (&[6.0, -3.0, 3.0, -1.0][..], &[true, false][..]));
}

#[op(outputs(spread, length, is_kept, keeps_all))]
fn spread<T: Float>(x: Vector<T, N>, keeps: Vector<bool, N>) -> (Vector<T, N>, T, Vector<bool, N>, bool) {
    let ends = Vector::new([x.min(), x.max()]);
    let is_kept = Vector::from_fn(N, Const, |i, _| keeps[i] && x[i].gt(ends[0]));
    (ends[1] * (x - ends[0]) + 1.0, ends.norm(), is_kept, keeps.all())
}

#[test]
fn numbers_and_masks_go_with_vectors() {
    let (spread_out, length, is_kept, keeps_all) = spread(&[4.0, -3.0, 1.0], &[true, true, false]).unwrap();
    assert_eq!((spread_out.as_slice(), length[[]]), (&[29.0, 1.0, 17.0][..], 5.0));
    assert_eq!((is_kept.as_slice(), keeps_all[[]]), (&[true, false, false][..], false));
    assert!(spread(&[1.0, f64::NAN, 2.0], &[true; 3]).unwrap().1[[]].is_nan());
}

/// Operators on plain integers infer their types as they do outside a body.
#[op]
fn picked<T: Float>(x: Vector<T, 9>) -> T {
    let picks = (0..3).map(|i| x[i * i] * x[(i << 1) % 3] + x[(i ^ 1) >> 1]);
    picks.sum::<T>()
}

#[test]
fn plain_integers_keep_their_operators() {
    assert_eq!(picked(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]).unwrap()[[]], 2.0 + 7.0 + 12.0);
}

#[test]
fn they_conform() {
    for op in [Thrown::op(), Spread::op()] {
        conformance::check(op).unwrap();
    }
}
