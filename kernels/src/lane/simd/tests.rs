//! Every register that this processor has, against the scalar lane.

use super::{Isa, Pair, Register, VectorIsa, Word};
use std::io::Write;
use std::mem::MaybeUninit;

type Scalar<V> = <<V as Register>::Word as Word>::Register<pulp::Scalar>;

/// Makes a test of each check, which runs on all the registers that bodies run on.
macro_rules! on_every_register {
    ($($test:ident: $check:ident,)*) => {$(
        #[test]
        fn $test() {
            fn with_words<W: Word>() {
                if has("vectors", Isa::is_vector) {
                    $check::<W::Register<VectorIsa>>();
                    $check::<Pair<W::Register<VectorIsa>>>();
                    $check::<W::Block<Pair<W::Register<VectorIsa>>>>();
                }
                #[cfg(target_arch = "x86_64")]
                if has("AVX-512", Isa::allows_wide) {
                    $check::<W::Wide>();
                    $check::<W::Block<W::Wide>>();
                }
            }
            with_words::<f32>();
            with_words::<f64>();
        }
    )*};
}

on_every_register! {
    operations_give_the_bits_of_the_scalar_lane: check_operations,
    any_sees_each_lane: check_any,
    loads_and_stores_transpose_and_touch_nothing_else: check_tiles,
}

fn has(name: &str, is_it: fn(Isa) -> bool) -> bool {
    let has = Isa::available().any(is_it);
    if !has {
        // The harness would swallow what `eprintln` prints.
        writeln!(std::io::stderr(), "skipped: registers, as this processor has no {name}").unwrap();
    }
    has
}

#[test]
fn instruction_sets_go_from_scalar_to_the_best() {
    let names = Vec::from_iter(Isa::available().map(|isa| isa.to_string()));
    let all = if cfg!(target_arch = "x86_64") { &["scalar", "AVX2", "AVX-512"][..] } else { &["scalar", "NEON"] };
    assert_eq!(names, all[..names.len()]);
    assert_eq!(Isa::available().last(), Some(Isa::best()));
    assert!(Isa::best().is_vector() || !cfg!(target_arch = "aarch64"));
}

/// As floats and as integers. The product of the neighbours of one is exact only inside a fused multiply-add.
fn edges<W: Word>() -> Vec<W> {
    let floats = [0.0, 1.0, 1.0 + W::EPSILON, 1.0 - W::EPSILON, 3.0, W::MIN_POSITIVE, f64::INFINITY, f64::NAN];
    let infinity = W::from_float(f64::INFINITY).int();
    let (largest, signalling_nan) = (infinity - 1, infinity + 1);
    let ints = [1, -1, 0x8000, 0xFFFF_FFFF, largest, signalling_nan, W::from_int_saturating(i128::MAX).int()];
    floats.into_iter().flat_map(|x| [x, -x]).map(W::from_float).chain(ints.map(W::from_int)).collect()
}

/// Which NaN arithmetic gives is not promised.
fn with_one_nan<V: Register>(x: V) -> V {
    V::from_fn(|lane| Some(x.words()[lane]).filter(|word| !word.float().is_nan()).unwrap_or(Word::from_int(-1)))
}

fn truth<V: Register>(mask: V::Mask) -> V {
    V::select(mask, V::splat(Word::from_int(-1)), V::splat(Word::from_int(0)))
}

fn operations<V: Register>([a, b, c]: [V; 3]) -> [(&'static str, V); 24] {
    [
        ("add", with_one_nan(a.add(b))),
        ("sub", with_one_nan(a.sub(b))),
        ("mul", with_one_nan(a.mul(b))),
        ("div", with_one_nan(a.div(b))),
        ("sqrt", with_one_nan(a.sqrt())),
        ("mul_add", with_one_nan(a.mul_add(b, c))),
        ("and", a.and(b)),
        ("or", a.or(b)),
        ("xor", a.xor(b)),
        ("int_add", a.int_add(b)),
        ("int_sub", a.int_sub(b)),
        ("int_mul", a.int_mul(b)),
        ("lt", truth(a.lt(b))),
        ("le", truth(a.le(b))),
        ("eq", truth(a.eq(b))),
        ("int_lt", truth(a.int_lt(b))),
        ("int_eq", truth(a.int_eq(b))),
        ("select", V::select(a.int_lt(b), b, c)),
        ("both", truth(V::both(a.lt(b), b.int_lt(c)))),
        ("either", truth(V::either(a.lt(b), b.int_lt(c)))),
        ("not", truth(V::not(a.lt(b)))),
        ("int_to_float", a.map(Word::int_to_float)),
        ("shift_left", a.map(|word| word.shift_left(3))),
        ("shift_right", a.map(|word| word.shift_right(3))),
    ]
}

fn check_operations<V: Register>() {
    let (edges, register) = (edges::<V::Word>(), std::any::type_name::<V>());
    let count = edges.len();
    // Every operand changes from one lane to the next, and every triple comes up.
    let triple = |case: usize| [case, case + case / count, case + case / (count * count)].map(|k| edges[k % count]);
    for first in (0..count.pow(3)).step_by(V::LANES) {
        let results = operations([0, 1, 2].map(|operand| V::from_fn(|lane| triple(first + lane)[operand])));
        for lane in 0..V::LANES {
            let operands = triple(first + lane);
            for ((name, got), (_, wanted)) in results.iter().zip(operations(operands.map(Scalar::<V>::splat))) {
                assert_eq!(got.words()[lane].int(), wanted.words()[0].int(), "{name} of {operands:?} in {register}");
            }
        }
    }
}

fn check_any<V: Register>() {
    let (lanes, register) = (V::from_fn(|lane| Word::from_int(lane as i64)), std::any::type_name::<V>());
    for lane in 0..=V::LANES {
        let only = lanes.int_eq(V::splat(Word::from_int(lane as i64)));
        assert_eq!(V::any(only), lane < V::LANES, "lane {lane} of {register}");
    }
    assert!(!V::any(V::not(lanes.int_eq(lanes))), "{register}");
}

fn check_tiles<V: Register>() {
    let bits = |words: &[V::Word]| Vec::from_iter(words.iter().map(|word| word.int()));
    // Signalling NaNs, which any arithmetic on the way would change.
    let numbered = |index: usize| V::Word::from_int(V::Word::from_float(f64::INFINITY).int() + 1 + index as i64);
    let blank = V::Word::from_int(-1);
    for (width, gap) in (0..=20).flat_map(|width| [(width, 0), (width, 3)]) {
        let case = format!("width {width} and gap {gap} in {}", std::any::type_name::<V>());
        // Items lie in reverse, with a margin around them all.
        let start = |lane: usize| 5 + (V::LANES - 1 - lane) * (width + gap);
        let mut source = Vec::from_iter((0..start(0) + width + 5).map(numbered));
        let (mut copy, mut wanted) = (vec![blank; source.len()], vec![blank; source.len()]);
        let mut places = vec![MaybeUninit::new(V::splat(blank)); width + 2];

        let (from, to) = (source.as_mut_ptr(), copy.as_mut_ptr());
        // SAFETY: every item lies within both vectors, and every place was filled.
        let registers = unsafe {
            V::load(|lane| from.add(start(lane)), &mut places[1..=width]);
            let registers = places.assume_init_ref();
            V::store(|lane| to.add(start(lane)), &registers[1..=width]);
            registers
        };

        for (k, register) in registers.iter().enumerate() {
            let word = |lane| if (1..=width).contains(&k) { source[start(lane) + k - 1] } else { blank };
            assert_eq!(bits(register.words()), bits(V::from_fn(word).words()), "place {k} at {case}");
        }
        for lane in 0..V::LANES {
            wanted[start(lane)..][..width].copy_from_slice(&source[start(lane)..][..width]);
        }
        assert_eq!(bits(&copy), bits(&wanted), "{case}");
    }
}
