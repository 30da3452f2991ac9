//! Factorisations are not unique, so they are judged by what they must satisfy.

use super::{Case, Tensors, Verdict, entries, items, largest, modulus, near, require};
use opsmith::dtype::c128;
use opsmith::law::Grid;
use std::collections::BTreeMap;

type Factors<'a> = BTreeMap<&'a str, Grid>;

pub fn judge<'a>(case: &Case, got: &Tensors<'a>, want: &Tensors<'a>) -> Verdict {
    let input = case.inputs["input"].decode();
    let (batch_rank, with_vectors) = (input.shape().len() - 2, case.flag("compute_uv") && case.flag("compute_v"));
    for (index, a) in items(&input, 2).iter().enumerate() {
        let [got, want] = [got, want].map(|side| {
            let asked = side.iter().filter(|(name, _)| with_vectors || !["u", "v"].contains(name));
            Factors::from_iter(
                asked.map(|(&name, all)| (name, items(all, all.shape().len() - batch_rank).swap_remove(index))),
            )
        });
        let check = match case.check.as_str() {
            "lu" => lu,
            "qr" => qr,
            "svd" => svd,
            "eigh" => eigh,
            "eig" => eig,
            other => return Err(format!("there is no check `{other}`")),
        };
        check(a, &got, &want, case.rtol).map_err(|why| format!("matrix {index}: {why}"))?;
    }
    Ok(())
}

fn orthonormal(what: &str, q: &Grid, rtol: f64) -> Verdict {
    near(&format!("orthonormality of {what}"), &(&q.adjoint() * q), &Grid::identity(q.cols()), rtol, 0.0)
}

/// `left * diag(values) * rightᴴ`, with as many columns of each as there are values.
fn recomposed(left: &Grid, values: &Grid, right: &Grid) -> Grid {
    let scaled = Grid::from_fn(left.rows(), values.rows(), |i, j| left[(i, j)] * values[(j, 0)]);
    &scaled * &Grid::from_fn(right.rows(), values.rows(), |i, j| right[(i, j)]).adjoint()
}

fn lu(a: &Grid, got: &Factors<'_>, want: &Factors<'_>, rtol: f64) -> Verdict {
    let (lu, p) = (&got["lu"], got["p"].reals());
    require((0..a.rows()).all(|row| p.contains(&(row as f64))), "p is not a permutation")?;
    let (lower, reordered) = (lu.only(|i, j| i > j), a.map(|i, j, _| a[(p[i] as usize, j)]));
    near(
        "L U against input[p]",
        &(&(&lower + &Grid::identity(a.rows())) * &lu.only(|i, j| i <= j)),
        &reordered,
        rtol,
        0.0,
    )?;
    // Complex pivots may be chosen by modulus or by |re| + |im|.
    let bound = if entries(a).any(|z| z.im != 0.0) { 2.0_f64.sqrt() } else { 1.0 };
    require(largest(&lower) <= bound * (1.0 + rtol), "a pivot is not the largest of its column")?;
    if got["p"] == want["p"] { near("lu", lu, &want["lu"], rtol, 0.0) } else { Ok(()) }
}

fn qr(a: &Grid, got: &Factors<'_>, want: &Factors<'_>, rtol: f64) -> Verdict {
    let (q, r) = (&got["q"], &got["r"]);
    require(largest(&r.only(|i, j| i > j)) == 0.0, "r is not upper triangular")?;
    orthonormal("q", q, rtol)?;
    near("q r against input", &(q * r), a, rtol, 0.0)?;
    // After a nearly dependent column the diagonal is no longer well determined.
    let is_settled = |&k: &usize| modulus(want["r"][(k, k)]) > 0.2 * largest(&want["r"]);
    let settled = (0..r.rows().min(r.cols())).take_while(is_settled).count();
    let [got, want] = [r, &want["r"]].map(|r| Grid::from_fn(settled, 1, |k, _| modulus(r[(k, k)])));
    near("|diagonal of r|", &got, &want, rtol, 0.0)
}

fn svd(a: &Grid, got: &Factors<'_>, want: &Factors<'_>, rtol: f64) -> Verdict {
    let s = &got["s"];
    near("s", s, &want["s"], rtol, 0.0)?;
    require(entries(s).all(|z| z.im == 0.0 && z.re >= 0.0), "s is not real and non-negative")?;
    require(s.reals().iter().rev().is_sorted(), "s is not in descending order")?;
    let (Some(u), Some(v)) = (got.get("u"), got.get("v")) else { return Ok(()) };
    orthonormal("u", u, rtol)?;
    orthonormal("v", v, rtol)?;
    near("u s v^H against input", &recomposed(u, s, v), a, rtol, largest(s))
}

fn eigh(a: &Grid, got: &Factors<'_>, want: &Factors<'_>, rtol: f64) -> Verdict {
    let e = &got["e"];
    near("e", e, &want["e"], rtol, 0.0)?;
    require(entries(e).all(|z| z.im == 0.0), "e is not real")?;
    require(e.reals().is_sorted(), "e is not in ascending order")?;
    let Some(v) = got.get("v") else { return Ok(()) };
    let lower = a.only(|i, j| i > j);
    let hermitian = &(&lower + &lower.adjoint()) + &a.map(|i, j, z| if i == j { z.re } else { 0.0 });
    orthonormal("v", v, rtol)?;
    near("v e v^H against input", &recomposed(v, e, v), &hermitian, rtol, largest(e))
}

fn eig(a: &Grid, got: &Factors<'_>, want: &Factors<'_>, rtol: f64) -> Verdict {
    let (e, n, scale) = (&got["e"], a.rows(), largest(a).max(largest(&want["e"])));
    let mut unmatched = Vec::from_iter(entries(&want["e"]));
    let matched = Grid::from_fn(n, 1, |k, _| {
        let distance = |other: usize| modulus(unmatched[other] - e[(k, 0)]);
        let nearest = (0..unmatched.len()).min_by(|&i, &j| distance(i).total_cmp(&distance(j)));
        unmatched.remove(nearest.unwrap())
    });
    near("e", e, &matched, rtol, scale)?;
    let ascends = (1..n).all(|k| modulus(e[(k, 0)]) - modulus(e[(k - 1, 0)]) >= -rtol * scale);
    require(ascends, "e is not in ascending order of modulus")?;
    let Some(v) = got.get("v") else { return Ok(()) };
    let lengths = Grid::from_fn(n, 1, |k, _| v.only(|_, j| j == k).norm());
    near("lengths of the columns of v", &lengths, &lengths.map(|_, _, _| 1.0), rtol, 0.0)?;
    near("input v against v e", &(a * v), &v.map(|_, j, z| z * e[(j, 0)]), rtol, scale)?;
    let [ours, theirs] = [v, &want["v"]].map(least_singular_value);
    require(theirs < rtol.sqrt() || ours > 1e-3 * theirs, "the columns of v are linearly dependent")
}

/// Low by at most a factor of √n: it is the reciprocal of the norm of `R⁻¹`, by Gram-Schmidt.
fn least_singular_value(v: &Grid) -> f64 {
    let (mut q, mut inverse) = (v.clone(), Grid::identity(v.cols()));
    for k in 0..v.cols() {
        let column = |matrix: &Grid| Grid::from_fn(matrix.rows(), 1, |i, _| matrix[(i, k)]);
        let shrink = c128::from(1.0 / column(&q).norm());
        [q, inverse] = [q, inverse].map(|matrix| matrix.map(|_, j, z| if j == k { z * shrink } else { z }));
        let overlaps = (&column(&q).adjoint() * &q).only(|_, j| j > k);
        [q, inverse] = [q, inverse].map(|matrix| &matrix - &(&column(&matrix) * &overlaps));
    }
    if inverse.norm().is_finite() { 1.0 / inverse.norm() } else { 0.0 }
}
