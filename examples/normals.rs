//! Estimates the surface normals of a point cloud, and shades it with them.
//!
//!     cargo run --release --example normals [PICTURE.png]
//!
//! A point's normal is the direction in which its neighbours spread least: the first eigenvector of their covariance.

use nalgebra::{Matrix3, Rotation3, Vector3};
use opsmith::linalg::Eigh;
use rayon::prelude::*;
use std::collections::HashMap;
use std::error::Error;
use std::f32::consts::TAU;
use std::time::Instant;

type Point = Vector3<f32>;

const POINTS: usize = 400_000;
const NEIGHBOURHOOD: f32 = 0.05;
const SIDE: usize = 640;

/// A point on a tube round a trefoil knot, and the true normal there.
fn on_knot(index: usize) -> (Point, Point) {
    let curve = |t: f32| Point::new(t.sin() + 2.0 * (2.0 * t).sin(), t.cos() - 2.0 * (2.0 * t).cos(), -(3.0 * t).sin());
    // Steps of the golden ratio spread the points evenly with no pattern.
    let (along, round) =
        (TAU * index as f32 / POINTS as f32, TAU * (index as f64 * 0.618_033_988_749_895).fract() as f32);
    let tangent = (curve(along + 1e-2) - curve(along - 1e-2)).normalize();
    let side = tangent.cross(&Point::z()).normalize();
    let normal = side * round.cos() + tangent.cross(&side) * round.sin();
    let tilt = Rotation3::from_euler_angles(0.5, 0.2, 0.0);
    (tilt * (curve(along) + normal * 0.5), tilt * normal)
}

fn covariances(points: &[Point]) -> Vec<Matrix3<f32>> {
    let cell = |point: &Point| (point / NEIGHBOURHOOD).map(|x| x.floor() as i32);
    let mut grid = HashMap::<_, Vec<Point>>::new();
    points.iter().for_each(|point| grid.entry(cell(point)).or_default().push(*point));
    let covariance = |point: &Point| {
        let cells =
            (0..27).filter_map(|i| grid.get(&(cell(point) + Vector3::new(i % 3, i / 3 % 3, i / 9).add_scalar(-1))));
        let offsets = cells.flatten().map(|other| other - point).filter(|offset| offset.norm() < NEIGHBOURHOOD);
        let (count, sum, squares) = offsets
            .fold((0.0, Point::zeros(), Matrix3::zeros()), |(count, sum, squares), offset| {
                (count + 1.0, sum + offset, squares + offset * offset.transpose())
            });
        (squares - sum * sum.transpose() / count) / count
    };
    points.par_iter().map(covariance).collect()
}

/// Draws each point as a small square, the nearest on top.
fn shade(points: &[Point], normals: &[Point]) -> Vec<u8> {
    let (mut pixels, mut depths) = (vec![[255; 3]; SIDE * SIDE], vec![f32::MIN; SIDE * SIDE]);
    let light = Point::new(-0.4, 0.5, 0.8).normalize();
    for (point, normal) in points.iter().zip(normals) {
        let facing = normal * normal.z.signum();
        let (diffuse, shine) = (facing.dot(&light).max(0.0), facing.dot(&(light + Point::z()).normalize()).powi(60));
        let colour = (facing * 0.4).add_scalar(0.55) * (0.25 + 0.75 * diffuse) + Point::repeat(0.5 * shine);
        let [column, row] = [point.x, -point.y].map(|x| ((x / 7.4 + 0.5) * SIDE as f32) as usize);
        for at in [0, 1, SIDE, SIDE + 1].map(|step| row * SIDE + column + step) {
            if point.z > depths[at] {
                (pixels[at], depths[at]) = (colour.map(|level| (level * 255.0) as u8).into(), point.z);
            }
        }
    }
    pixels.into_flattened()
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).unwrap_or("normals.png".into());
    let (points, true_normals): (Vec<_>, Vec<_>) = (0..POINTS).map(on_knot).unzip();
    let covariances = covariances(&points);

    let started = Instant::now();
    let (_spreads, axes): (Vec<Point>, Vec<Matrix3<f32>>) = Eigh::new().collect(&covariances)?;
    println!("{POINTS} eigenproblems in {:.1?}", started.elapsed());

    let normals = Vec::from_iter(axes.iter().map(|axes| axes.column(0).into_owned()));
    let errors = normals.iter().zip(&true_normals).map(|(found, right)| found.cross(right).norm().asin().to_degrees());
    println!("mean error {:.2} degrees", errors.sum::<f32>() / POINTS as f32);

    let mut picture = png::Encoder::new(std::fs::File::create(&path)?, SIDE as u32, SIDE as u32);
    picture.set_color(png::ColorType::Rgb);
    picture.write_header()?.write_image_data(&shade(&points, &normals))?;
    println!("wrote {path}");
    Ok(())
}
