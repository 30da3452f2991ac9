//! The fused filter against nalgebra.

mod textbook;

use kalman::Step;
use nalgebra::{Matrix6, SMatrix, Vector6};
use opsmith::Failure;
use opsmith::law::{Grid, Trial};
use textbook::{Model, TRACKS};

#[test]
fn every_track_agrees_with_nalgebra() {
    let ((x, p, z), model) = (textbook::tracks::<f64>(), Model::new());
    let Model { f, q, h, r } = &model;
    let (states, covariances): (Vec<Vector6<_>>, Vec<Matrix6<_>>) =
        Step::new().collect(&x, &p, &z, f, q, h, r).unwrap();
    for at in 0..TRACKS {
        let (state, covariance) = model.step(&x[at], &p[at], &z[at]);
        assert!((states[at] - state).norm() + (covariances[at] - covariance).norm() < 1e-13, "track {at}");
    }
}

#[test]
fn a_bad_track_fails_alone() {
    let ((x, mut p, z), Model { f, q, h, r }) = (textbook::tracks::<f32>(), Model::new());
    p[12_345] *= -1.0;
    let (_, statuses) = Step::new().run_with_status(&x, &p, &z, &f, &q, &h, &r).unwrap();
    let failed = statuses.as_slice().iter().enumerate().filter_map(|(at, status)| Some((at, status.failure()?)));
    assert_eq!(Vec::from_iter(failed), [(12_345, Failure::NotPositiveDefinite)]);
}

fn is_what_nalgebra_gives(trial: &Trial) -> bool {
    fn read<const R: usize, const C: usize>(grid: &Grid) -> SMatrix<f64, R, C> {
        SMatrix::from_row_slice(&grid.reals())
    }
    let model = Model { f: read(&trial["f"]), q: read(&trial["q"]), h: read(&trial["h"]), r: read(&trial["r"]) };
    let (x, p) = model.step(&read(&trial["x"]), &read(&trial["p"]), &read(&trial["z"]));
    // The correction cancels most of the predicted covariance, whose rounding stays.
    let predicted = model.f.norm_squared() * trial["p"].norm() + trial["q"].norm();
    trial.is_near(&trial["state"], &Grid::from_fn(6, 1, |i, _| x[i]), predicted)
        && trial.is_near(&trial["covariance"], &Grid::from_fn(6, 6, |i, j| p[(i, j)]), predicted)
}

#[test]
fn it_conforms() {
    opsmith::conformance::check_with(Step::op(), is_what_nalgebra_gives).unwrap();
}
