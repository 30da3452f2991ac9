//! The crate that `docs/writing-ops.md` builds.
#![forbid(unsafe_code)]

use opsmith::body::*;

/// The point whose distances to `beacons` best fit `ranges`, and the steps that it took from `guess`.
#[op(outputs(position, steps), cost = 300 * N)]
pub fn locate<T: Float>(
    beacons: Rows<T, N, 2>,
    ranges: Rows<T, N, 1>,
    mut guess: Vector<T, 2>,
    #[attr(default = 1e-5)] tolerance: T,
    #[attr(default = 20)] limit: Limit,
) -> Checked<(Vector<T, 2>, Int<T>)> {
    let outcome = iterate(limit, &mut guess, |point| {
        let start = (Mat::zeros(Const, Const), Vector::zeros(Const, Const));
        let (normal, pull) = (&beacons, &ranges).fold(start, |(normal, pull), (beacon, range)| {
            let (direction, miss) = sighting(&*point - beacon, range[0]);
            (normal + direction.outer(&direction), pull + direction * miss)
        });
        let (factor, is_regular) = normal.cholesky().into_parts();
        let step = factor.solve(pull);
        *point += &step;
        is_regular && step.norm().lt(tolerance)
    });
    require(outcome.converged, Failure::NotConverged)?;
    (guess, outcome.steps)
}

/// The direction of `offset`, and by how much it falls short of `range`.
#[lanewise]
fn sighting<T: Float>(offset: Vector<T, 2>, range: T) -> (Vector<T, 2>, T) {
    let distance = offset.norm();
    (offset / distance, range - distance)
}

use opsmith::Failure;

const BEACONS: [[f64; 2]; 3] = [[0.0, 0.0], [6.0, 0.0], [0.0, 8.0]];

#[test]
fn it_finds_each_point() -> opsmith::Result<()> {
    let ranges = [[[5.0], [5.0], [5.0]], [[10.0], [8.0], [6.0]], [[f64::NAN], [1.0], [1.0]]];
    let ((positions, _), statuses) = Locate::new().limit(30).run_with_status(&BEACONS, &ranges, &[1.0, 1.0])?;
    assert!((positions[[0, 1]] - 4.0).abs() < 1e-9 && (positions[[1, 0]] - 6.0).abs() < 1e-9);
    assert_eq!(statuses[[2]].failure(), Some(Failure::NotConverged));
    Ok(())
}

#[test]
fn it_conforms() {
    let law = |trial: &opsmith::law::Trial| (1.0..=20.0).contains(&trial.number("steps"));
    opsmith::conformance::check_with(Locate::op(), law).unwrap();
}

#[test]
fn a_sighting_is_a_unit_vector() {
    let (direction, miss) = sighting(Vector::new([3.0, 4.0]), Plain::from(7.0));
    assert_eq!((direction.values(), miss.value()), (vec![0.6, 0.8], 2.0));
}

#[test]
fn a_gpu_agrees() -> opsmith::Result<()> {
    use opsmith::{Cpu, Cuda, Tensor};

    if let Err(why) = opsmith::cuda::device_count() {
        println!("skipped, as {why}");
        return Ok(());
    }
    let beacons = Tensor::from_fn([3, 2], |[beacon, axis]| BEACONS[beacon][axis])?;
    let ranges = Tensor::from_fn([1000, 3, 1], |[item, _, _]| 5.0 + item as f64 * 1e-4)?;
    let guess = Tensor::from_vec(vec![1.0, 1.0], [2])?;
    let (positions, _) = locate(beacons.to(Cuda(0))?, ranges.to(Cuda(0))?, guess.to(Cuda(0))?)?;
    assert_eq!(positions.to(Cpu)?, locate(&beacons, &ranges, &guess)?.0);
    Ok(())
}

#[test]
fn a_longer_range_pushes_the_point_away() -> opsmith::Result<()> {
    let (beacons, ranges, guess) = ([[0.0, 0.0], [6.0, 0.0], [0.0, 8.0]], [[5.0]; 3], [1.0, 1.0]);
    let (_, by_range, _) = Locate::new().pull_back((&beacons, &ranges, &guess), &[1.0_f64, 0.0])?;
    assert!((by_range[[0, 0]] - 5.0 / 6.0).abs() < 1e-4);
    Ok(())
}

#[test]
fn the_guide_shows_this_code() {
    let (guide, code) = (include_str!("../../docs/writing-ops.md"), include_str!("guide.rs"));
    let blocks = Vec::from_iter(guide.split("```rust\n").skip(1).flat_map(|rest| rest.split("```").next()));
    assert!(code.contains(&(blocks.join("\n") + "\n#[test]\nfn the_guide_shows_this_code")));
}
