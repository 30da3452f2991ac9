//! Times the fused filter and a nalgebra loop, in turns, on the same threads and into memory that is already there.

#[path = "../tests/textbook/mod.rs"]
mod textbook;

use kalman::Step;
use nalgebra::{RealField, SMatrix};
use opsmith::dtype::Float;
use opsmith::rank::Rank;
use opsmith::{Result, Tensor};
use rayon::prelude::*;
use std::time::Instant;
use textbook::{Model, TRACKS};

const TURNS: usize = 21;

fn stacked<T: Float, const R: usize, const C: usize>(matrices: &[SMatrix<T, R, C>]) -> Tensor<T, Rank<3>> {
    Tensor::from_fn([matrices.len(), R, C], |[item, i, j]| matrices[item][(i, j)]).expect("they fit in memory")
}

fn race<T: Float + RealField>() -> Result<()> {
    let ((x, p, z), model) = (textbook::tracks::<T>(), Model::new());
    let (mut states, mut covariances) = (x.clone(), p.clone());
    // Each contender gets its own order of entries.
    let (xs, ps, zs) = (stacked(&x).reshape([TRACKS, 6])?, stacked(&p), stacked(&z).reshape([TRACKS, 3])?);
    let (f, q, h, r) = (stacked(&[model.f]), stacked(&[model.q]), stacked(&[model.h]), stacked(&[model.r]));
    let (mut new_xs, mut new_ps) = (xs.clone(), ps.clone());
    let (mut fused, mut looped) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        let started = Instant::now();
        Step::new().run_into(&xs, &ps, &zs, &f, &q, &h, &r, &mut new_xs, &mut new_ps)?;
        fused.push(started.elapsed());

        let started = Instant::now();
        let tracks = (&mut states, &mut covariances, &x, &p, &z).into_par_iter();
        tracks.for_each(|(state, covariance, x, p, z)| (*state, *covariance) = model.step(x, p, z));
        looped.push(started.elapsed());
    }
    let [fused, looped] = [fused, looped].map(|mut times| *times.select_nth_unstable(TURNS / 2).1);
    let (threads, ratio) = (rayon::current_num_threads(), looped.div_duration_f64(fused));
    println!(
        "{TRACKS} tracks, {}, threads {threads}: opsmith {fused:.2?}, nalgebra {looped:.2?} ({ratio:.1}x)",
        T::DTYPE
    );
    Ok(())
}

fn main() {
    for threads in [1, rayon::current_num_threads()] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("the threads can start");
        pool.install(|| race::<f32>().and_then(|()| race::<f64>())).expect("the tracks are sound");
    }
}
