//! Times the fused filter and a nalgebra loop, in turns, on the same threads and into memory that is already there.

#[path = "../tests/textbook/mod.rs"]
mod textbook;

use kalman::Step;
use nalgebra::RealField;
use opsmith::dtype::Float;
use rayon::prelude::*;
use std::time::Instant;
use textbook::{Model, TRACKS};

const TURNS: usize = 21;

fn race<T: Float + RealField>() {
    let ((x, p, z), model) = (textbook::tracks::<T>(), Model::new());
    let (Model { f, q, h, r }, mut states, mut covariances) = (&model, x.clone(), p.clone());
    let (mut fused, mut looped) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        let started = Instant::now();
        Step::new().run_into(&x, &p, &z, f, q, h, r, &mut states, &mut covariances).expect("the tracks are sound");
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
}

fn main() {
    for threads in [1, rayon::current_num_threads()] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("the threads can start");
        pool.install(|| (race::<f32>(), race::<f64>()));
    }
}
