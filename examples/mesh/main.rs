//! Lets go of a bent elastic bar, and draws it as it straightens.
//!
//!     cargo run --release --example mesh -- bar.png

mod bar;
mod energy;

use bar::Bar;
use energy::{Energy, energy};
use std::error::Error;

const CELLS: [i32; 3] = [24, 3, 3];
const WIDTH: usize = 640;
const HEIGHT: usize = 480;

/// Damped motion, with the nodes at x = 0 held. It shows `watch` the positions before each step.
fn relax(bar: &Bar<f64>, steps: usize, mut watch: impl FnMut(usize, &[[f64; 3]])) -> opsmith::Result<Vec<[f64; 3]>> {
    let mut positions = bar.bent(12.0);
    let (mut speeds, mut gradient) = (vec![[0.0; 3]; positions.len()], positions.clone());
    for step in 0..steps {
        watch(step, &positions);
        let inputs = (&positions, &bar.corners, &bar.rests, &bar.volumes);
        Energy::new().pull_back_into(inputs, &1.0, (&mut gradient, (), ()))?;
        for node in (0..positions.len()).filter(|&node| bar.positions[node][0] > 0.0) {
            for axis in 0..3 {
                speeds[node][axis] = 0.995 * speeds[node][axis] - 0.05 * gradient[node][axis];
                positions[node][axis] += speeds[node][axis];
            }
        }
    }
    Ok(positions)
}

/// The edges of the front face, seen along z.
fn draw(pixels: &mut [[u8; 3]], bar: &Bar<f64>, positions: &[[f64; 3]], colour: [u8; 3]) {
    let edges = bar.corners.iter().flat_map(|&[a, b, c, _]| [[a, b], [b, c]].map(|ends| ends.map(|end| end as usize)));
    for [from, to] in edges.filter(|ends| ends.iter().all(|&end| bar.positions[end][2] == 0.0)) {
        for share in (0..=40).map(|step| f64::from(step) / 40.0) {
            let [x, y] =
                [0, 1].map(|axis| 22.0 * (positions[from][axis] * (1.0 - share) + positions[to][axis] * share));
            let (column, row) = ((x + 50.0) as usize, (HEIGHT as f64 - 60.0 - y) as usize);
            pixels[row.min(HEIGHT - 1) * WIDTH + column.min(WIDTH - 1)] = colour;
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (path, bar) = (std::env::args().nth(1).unwrap_or("bar.png".into()), Bar::new(CELLS));
    let mut pixels = vec![[255; 3]; WIDTH * HEIGHT];
    let relaxed = relax(&bar, 6000, |step, positions| {
        if let Some(frame) = [0, 500, 900].iter().position(|&drawn| drawn == step) {
            draw(&mut pixels, &bar, positions, [[240, 170, 150], [200, 170, 210], [140, 170, 230]][frame]);
        }
    })?;
    draw(&mut pixels, &bar, &relaxed, [20, 50, 120]);
    for (when, positions) in [("bent", &bar.bent(12.0)), ("relaxed", &relaxed)] {
        println!("energy when {when}: {:.6}", energy(positions, &bar.corners, &bar.rests, &bar.volumes)?[[]]);
    }

    let mut picture = png::Encoder::new(std::fs::File::create(&path)?, WIDTH as u32, HEIGHT as u32);
    picture.set_color(png::ColorType::Rgb);
    picture.write_header()?.write_image_data(pixels.as_flattened())?;
    println!("wrote {path}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Bar, Energy, energy, relax};
    use nalgebra::Vector3;

    #[test]
    fn the_energy_and_its_gradient_are_those_derived_by_hand() {
        let bar = Bar::<f64>::new([40, 5, 4]);
        let (positions, mut wanted) = (bar.bent(15.0), vec![Vector3::zeros(); bar.positions.len()]);
        let total = bar.by_hand(&positions, 0..bar.corners.len(), &mut wanted);
        let inputs = (&positions, &bar.corners, &bar.rests, &bar.volumes);
        assert!((energy(inputs.0, inputs.1, inputs.2, inputs.3).unwrap()[[]] - total).abs() < 1e-12 * total);
        let (gradient, ..) = Energy::new().pull_back(inputs, &1.0).unwrap();
        assert!(
            gradient.as_slice().iter().zip(wanted.iter().flatten()).all(|(got, wanted)| (got - wanted).abs() < 1e-12)
        );
    }

    #[test]
    fn a_bent_bar_straightens() {
        let bar = Bar::new([6, 2, 2]);
        let relaxed = relax(&bar, 3000, |_, _| ()).unwrap();
        let misses = relaxed.as_flattened().iter().zip(bar.positions.as_flattened()).map(|(a, b)| (a - b).abs());
        assert!(misses.fold(0.0, f64::max) < 0.01);
    }

    #[test]
    fn it_conforms() {
        opsmith::conformance::check(Energy::op()).unwrap();
    }
}
