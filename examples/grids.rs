//! Tables as grids: bilinear sampling of an image, and the transfer of particles to a grid.
//!
//!     cargo run --release --example grids

use opsmith::body::*;

/// The node before a point along one axis, and the weights of that node and the next.
#[lanewise]
fn between<T: Float>(at: T) -> (Int<T>, [T; 2]) {
    let before = at.floor();
    (before as Int<T>, [1.0 - (at - before), at - before])
}

/// The colour of an image at a point, whose coordinates count pixels. The image is black beyond its edges.
#[op]
pub fn sample<T: Float>(image: Table<Vector<T, C>, P>, point: Vector<T, 2>, #[host] width: Int<T>) -> Vector<T, C> {
    let ((left, across), (top, down)) = (between(point[0]), between(point[1]));
    let (mut colour, height) = (Vector::zeros(C, Const), (image.count() / width).into_parts().0);
    for (i, down) in down.into_iter().enumerate() {
        for (j, across) in across.into_iter().enumerate() {
            let (row, column) = (top + i as Int<T>, left + j as Int<T>);
            let is_inside = row.ge(0) && row.lt(height) && column.ge(0) && column.lt(width);
            colour += down * across * image.get(select(is_inside, row * width + column, -1)).into_parts().0;
        }
    }
    colour
}

/// The momentum and then the mass at each node of a square grid. A particle outside it fails.
#[op(dims(S = side, G = S.saturating_mul(S)))]
pub fn to_grid<T: Float>(
    position: Vector<T, 2>,
    velocity: Vector<T, 2>,
    mass: T,
    #[host] side: Int<T>,
) -> Checked<Scatter<Vector<T, 3>, G>> {
    let ((left, across), (top, down)) = (between(position[0]), between(position[1]));
    require(position.min().ge(0.0) && position.max().lt(side as T - 1.0), Failure::OutOfRange)?;
    let (carried, mut grid) = (mass * Vector::new([velocity[0], velocity[1], 1.0]), Scatter::new(G));
    for (i, down) in down.into_iter().enumerate() {
        for (j, across) in across.into_iter().enumerate() {
            grid.add((top + i as Int<T>) * side + left + j as Int<T>, down * across * &carried)?;
        }
    }
    grid
}

fn main() -> opsmith::Result<()> {
    let image = [[0.0, 10.0], [1.0, 10.0], [2.0, 20.0], [3.0, 20.0]];
    println!("between four pixels: {:?}", sample(&image, &[0.5, 0.25], 2)?.as_slice());
    println!("one particle on a grid: {:?}", to_grid(&[0.5, 0.25], &[4.0, 0.0], &2.0, 2)?.as_slice());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Sample, ToGrid, sample, to_grid};

    #[test]
    fn sampling_reproduces_a_plane_and_fades_beyond_the_edges() {
        let image = Vec::from_iter((0..12).map(|pixel| [f64::from(pixel % 4 + 10 * (pixel / 4) + 1)]));
        let points = [[1.5, 0.25], [3.0, 2.0], [3.5, 0.0], [0.0, -0.75], [1e30, 1.0], [-9.0, 1e30]];
        assert_eq!(sample(&image, &points, 4).unwrap().as_slice(), [5.0, 24.0, 2.0, 0.25, 0.0, 0.0]);
        assert_eq!(Sample::new().pull_back((&image, &points[0], 4), &[1.0]).unwrap().1.as_slice(), [1.0, 10.0]);
    }

    #[test]
    fn a_transfer_keeps_the_momentum_the_mass_and_its_centre() {
        let positions = Vec::from_iter((0..5000).map(|at| [1.0, 3.0].map(|k| 3.5 + 3.0 * (k * f64::from(at)).sin())));
        let grid = to_grid(&positions, &[2.0, -1.0], &0.5, 8).unwrap();
        let total = |part, weight: fn(usize) -> f64| (0..64).map(|node| weight(node) * grid[[node, part]]).sum::<f64>();
        let centre = positions.iter().map(|[x, _]| 0.5 * x).sum();
        let got = [total(0, |_| 1.0), total(1, |_| 1.0), total(2, |_| 1.0), total(2, |node| (node % 8) as f64)];
        assert!(got.iter().zip([5000.0, -2500.0, 2500.0, centre]).all(|(got, wanted)| (got - wanted).abs() < 1e-8));
    }

    #[test]
    fn they_conform() {
        opsmith::conformance::check(Sample::op()).unwrap();
        opsmith::conformance::check(ToGrid::op()).unwrap();
    }
}
