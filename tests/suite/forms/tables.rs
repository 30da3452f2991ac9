use super::{contexts, fractions, random};
use opsmith::body::*;
use opsmith::{Cpu, Cuda, Tensor, conformance};

#[op]
fn gather<T: Ring>(table: Table<T, N>, index: Int<T>) -> Checked<T> {
    table.get(index)?
}

#[op(dims(N = len))]
fn scatter_add<T: Ring>(index: Int<T>, term: T, #[host] len: Int<T>) -> Checked<Scatter<T, N>> {
    let mut table = Scatter::new(N);
    table.add(index, term)?;
    table
}

/// Each edge pulls its ends together.
#[op]
fn springs<T: Float>(points: Table<Vector<T, D>, N>, ends: Vector<Int<T>, 2>) -> Checked<Scatter<Vector<T, D>, N>> {
    let span = points.get(ends[1])? - points.get(ends[0])?;
    let (force, mut forces) = (span.norm_squared() * span, Scatter::new(N));
    forces.add(ends[0], force.clone())?;
    forces.add(ends[1], -force)?;
    forces
}

/// Follows a chain of links until it leaves the table.
#[op]
fn chase<T: Float>(weights: Table<T, N>, next: Table<Int<T>, N>, start: Int<T>) -> T {
    let mut state = (start, T::one());
    iterate(5, &mut state, |(at, product)| {
        let (weight, is_within) = weights.get(*at).into_parts();
        (*at, *product) = (next.get(*at).into_parts().0 + 1, select(is_within, *product * weight, *product));
        !is_within
    });
    state.1
}

#[test]
fn an_index_out_of_range_fails_its_item() {
    let indices = [2, -1, 3, 0, i64::MAX, i64::MIN, 1 << 32, 1];
    let error = gather(&[5.0_f32, 6.0, 7.0], &indices).unwrap_err();
    assert_eq!((error.failure(), error.batch_index()), (Some(Failure::IndexOutOfRange), Some(1)));
    assert!(error.to_string().contains("index at batch index 1 has"), "{error}");
    let (got, statuses) = Gather::new().run_with_status(&[5, 6, 7], &indices).unwrap();
    assert_eq!(got.as_slice(), [7, -1, -1, 5, -1, -1, -1, 6]);
    assert_eq!(statuses.as_slice().iter().filter(|status| status.is_ok()).count(), 3);

    let (sums, _) = ScatterAdd::new().run_with_status(&indices, &[1, 2, 3, 4, 5, 6, 7, 8], 3).unwrap();
    assert_eq!(sums.as_slice(), [4, 8, 1]);
    assert_eq!(scatter_add(&[2; 5000], &1, 3).unwrap().as_slice(), [0, 0, 5000]);
    assert_eq!(scatter_add(&[0], &[1.0], 0).unwrap_err().failure(), Some(Failure::IndexOutOfRange));
    assert!(scatter_add(&[0], &[1.0], -1).unwrap_err().to_string().contains("`len` must be 0 or more, but is -1"));
}

#[test]
fn a_gpu_takes_hostile_indices_too() -> opsmith::Result<()> {
    if let Err(why) = opsmith::cuda::device_count() {
        println!("skipped: hostile indices on CUDA, as {why}");
        return Ok(());
    }
    let wild = [-1, 3, i64::MAX, i64::MIN, 1 << 32];
    let indices = Tensor::from_fn([5000], |[at]| if at % 2 == 0 { 2 } else { wild[at % 5] })?.to(Cuda(0))?;
    let table = Tensor::from_vec(vec![5.0_f32, 6.0, 7.0], [3])?.to(Cuda(0))?;
    assert_eq!(gather(&table, &indices).unwrap_err().batch_index(), Some(1));
    let (terms, _) = Gather::new().run_with_status(&table, &indices)?;
    assert_eq!(ScatterAdd::new().run_with_status(&indices, &terms, 3)?.0.to(Cpu)?.as_slice(), [0.0, 0.0, 17_500.0]);
    Ok(())
}

#[test]
fn an_item_that_fails_late_adds_nothing() {
    let (points, ends) = ([[0.0], [1.0], [3.0]], [[0, 1], [1, 3], [1, 2]]);
    assert_eq!(Springs::new().run_with_status(&points, &ends).unwrap().0.as_slice(), [1.0, 7.0, -8.0]);
    let pulled = Springs::new().pull_back((&points, &ends), &[[1.0], [0.0], [0.0]]).unwrap();
    assert_eq!(pulled.as_slice(), [-3.0, 3.0, 0.0]);
}

#[test]
fn each_part_of_a_batch_may_have_its_own_table() {
    let tables = Tensor::from_fn([2, 1, 40], |[table, _, at]| (100 * table + at) as f64).unwrap();
    let indices = Tensor::from_fn([2, 50], |[_, at]| (at % 40) as i32).unwrap();
    let got = gather(&tables, &indices).unwrap();
    assert_eq!((got[[0, 41]], got[[1, 39]]), (1.0, 139.0));
    let gradient = Gather::new().pull_back((&tables, &indices), &got).unwrap();
    assert_eq!((gradient[[0, 0, 3]], gradient[[1, 0, 3]], gradient[[1, 0, 30]]), (6.0, 206.0, 130.0));
}

#[test]
fn additions_come_in_the_order_of_a_plain_loop() {
    for len in [1, 7, 50_000] {
        let terms = Vec::from_iter(fractions(1, 300_001).into_iter().map(|term| f64::from(term).powi(9)));
        let indices = Vec::from_iter(random(2).map(|bits| (bits % len) as i32).take(terms.len()));
        let mut wanted = vec![0.0; len as usize];
        indices.iter().zip(&terms).for_each(|(&index, term)| wanted[index as usize] += term);
        for context in contexts() {
            let got = ScatterAdd::new().context(&context).run(&indices, &terms, len).unwrap();
            assert!(got.as_slice() == wanted, "{len}: {context:?}");
            let pulled = Gather::new().context(&context).pull_back((&wanted, &indices), &terms).unwrap();
            assert!(pulled.as_slice() == wanted, "{len}: {context:?}");
        }
    }
}

#[test]
fn many_terms_in_one_entry_do_not_drift() {
    let terms = vec![0.1_f32; 3_000_000];
    assert_eq!(scatter_add(&0, &terms, 1).unwrap().as_slice(), [(3e6 * f64::from(0.1_f32)) as f32]);
}

#[test]
fn they_conform() {
    for op in [Gather::op(), ScatterAdd::op(), Springs::op(), Chase::op()] {
        conformance::check(op).unwrap();
    }
}
