//! A bar of tetrahedra, and its energy and forces as a plain loop.

use nalgebra::{Matrix3, RealField, Vector3, convert};

pub struct Bar<T> {
    /// At rest, along x from 0, in cells of side 1.
    pub positions: Vec<[T; 3]>,
    pub corners: Vec<[i32; 4]>,
    pub rests: Vec<Matrix3<T>>,
    pub volumes: Vec<T>,
}

fn edges<T: RealField + Copy>(positions: &[[T; 3]], corners: [i32; 4]) -> Matrix3<T> {
    let [a, b, c, d] = corners.map(|corner| Vector3::from(positions[corner as usize]));
    Matrix3::from_columns(&[b - a, c - a, d - a])
}

impl<T: RealField + Copy> Bar<T> {
    /// Each cell is cut into the six paths between two opposite corners.
    pub fn new([length, height, depth]: [i32; 3]) -> Self {
        let grid = |extra| (0..length + extra).flat_map(move |x| (0..height + extra).map(move |y| (x, y)));
        let grid = |extra| grid(extra).flat_map(move |(x, y)| (0..depth + extra).map(move |z| [x, y, z]));
        let positions = Vec::from_iter(grid(1).map(|node| node.map(|at| convert::<f64, T>(at.into()))));
        let [i, j, k] = [(height + 1) * (depth + 1), depth + 1, 1];
        let corners = Vec::from_iter(grid(0).flat_map(|[x, y, z]| {
            let paths = [[i, j], [i, k], [j, i], [j, k], [k, i], [k, j]];
            paths.map(|[first, second]| [0, first, first + second, i + j + k].map(|step| x * i + y * j + z + step))
        }));
        let shapes = corners.iter().map(|&corners| edges(&positions, corners));
        let sixth: T = convert(1.0 / 6.0);
        let (rests, volumes) = shapes.map(|it| (it.try_inverse().unwrap(), it.determinant().abs() * sixth)).unzip();
        Self { positions, corners, rests, volumes }
    }

    /// Bent about z into an arc of this radius.
    pub fn bent(&self, radius: T) -> Vec<[T; 3]> {
        let bend = |&[x, y, z]: &[T; 3]| {
            let (sin, cos) = (x / radius).sin_cos();
            [(radius - y) * sin, radius - (radius - y) * cos, z]
        };
        self.positions.iter().map(bend).collect()
    }

    /// Adds the gradient of some tetrahedra's energy, derived by hand, and gives that energy.
    #[allow(dead_code, reason = "it is what tests and benchmarks compare with")]
    pub fn by_hand(&self, positions: &[[T; 3]], which: std::ops::Range<usize>, gradient: &mut [Vector3<T>]) -> T {
        let ([shear, bulk, half, three], mut energy) = ([1.0, 4.0, 0.5, 3.0].map(convert::<f64, T>), T::zero());
        for at in which {
            let (corners, rest, volume) = (self.corners[at], self.rests[at], self.volumes[at]);
            let f = edges(positions, corners) * rest;
            let strain = f.determinant().ln();
            energy += volume * (shear * (half * (f.norm_squared() - three) - strain) + half * bulk * strain * strain);
            let stress = f * shear + f.try_inverse().unwrap().transpose() * (bulk * strain - shear);
            let pulls = stress * rest.transpose() * volume;
            for edge in 0..3 {
                gradient[corners[edge + 1] as usize] += pulls.column(edge);
                gradient[corners[0] as usize] -= pulls.column(edge);
            }
        }
        energy
    }
}
