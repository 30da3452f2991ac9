//! The elastic energy of a mesh of tetrahedra. Its forces are its pull-back.

use opsmith::body::*;

/// The neo-Hookean energy of a mesh, unless it is crushed. `rest` is the inverse of a tetrahedron's edges at rest.
#[op(cost = 200)]
pub fn energy<T: Float>(
    positions: Table<Vector<T, 3>, V>,
    corners: Vector<Int<T>, 4>,
    rest: Mat<T, 3, 3>,
    volume: T,
    #[attr(default = 1.0)] shear: T,
    #[attr(default = 4.0)] bulk: T,
) -> Checked<Sum<T>> {
    let (origin, mut edges) = (positions.get(corners[0])?, Mat::<T, 3, 3>::zeros(Const, Const));
    for edge in 0..3 {
        edges.set_block((0, edge), &(positions.get(corners[edge + 1])? - &origin));
    }
    let f = edges * rest;
    let growth = f.column(0).dot(f.column(1).cross(f.column(2)));
    require(growth.gt(1e-6), Failure::OutOfRange)?;
    let strain = growth.ln();
    volume * (shear * (0.5 * (f.norm_squared() - 3.0) - strain) + 0.5 * bulk * strain * strain)
}
