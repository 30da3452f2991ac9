use super::random;
use opsmith::body::*;
use opsmith::{ErrorKind, conformance};

#[op]
fn arithmetic<T: Integer>(a: T, b: T) -> Vector<T, 16> {
    let ((quotient, _), (rest, _)) = ((a / b).into_parts(), (a % b).into_parts());
    let modulus = a.rem_euclid(b).into_parts().0;
    let mixed = a * T::wrapping_from(0x9E37_79B9_7F4A_7C15);
    Vector::new([
        a & b,
        a | b,
        a ^ b,
        !a,
        a << b,
        a >> b,
        a >> 7,
        quotient,
        rest,
        modulus,
        a / 10,
        a % 10,
        mixed,
        a.rotate_left(13),
        a.lt(b) as T,
        (a as UInt<T> >> 1) as T,
    ])
}

macro_rules! as_rust_does {
    ($($test:ident: $int:ty, $unsigned:ty;)*) => {$(
        #[test]
        fn $test() {
            let edges = [0, 1, 2, 31, 32, 63, 64, !0, !1, <$int>::MIN, <$int>::MAX, <$int>::MAX / 2 + 1];
            let mut pairs = Vec::from_iter(edges.iter().flat_map(|&a| edges.map(|b| (a, b))));
            pairs.extend(random(1).zip(random(2)).map(|(a, b)| (a as $int, (b as $int) >> a % 32)).take(100_000));
            let (a, b): (Vec<$int>, Vec<$int>) = pairs.iter().copied().unzip();
            let results = arithmetic(&a, &b).unwrap();
            for (&(a, b), got) in pairs.iter().zip(results.as_slice().chunks(16)) {
                let [quotient, rest, modulus] =
                    if b == 0 { [0, a, a] } else { [a.wrapping_div(b), a.wrapping_rem(b), a.wrapping_rem_euclid(b)] };
                let bits = [a & b, a | b, a ^ b, !a, a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), a >> 7];
                let mixed = a.wrapping_mul(0x9E37_79B9_7F4A_7C15_u64 as $int);
                let others = [a / 10, a % 10, mixed, a.rotate_left(13), (a < b).into(), (a as $unsigned >> 1) as $int];
                assert_eq!(got, [&bits[..], &[quotient, rest, modulus], &others].concat(), "a = {a}, b = {b}");
            }
        }
    )*};
}

as_rust_does! {
    signed_32: i32, u32;
    signed_64: i64, u64;
    unsigned_32: u32, u32;
    unsigned_64: u64, u64;
}

#[op]
fn divided<T: Integer>(a: T, b: T, #[host] offset: T) -> Checked<T> {
    (a / b)? + offset
}

#[test]
fn a_zero_divisor_fails_its_item() {
    let error = divided(&[6, 7, 8], &[3, 0, 2], 0).unwrap_err();
    assert_eq!((error.failure(), error.batch_index()), (Some(Failure::DivisionByZero), Some(1)));
    assert!(error.to_string().contains("`a` = 7, `b` = 0"), "{error}");
    let (quotients, statuses) = Divided::new().run_with_status(&[6, 7, 8], &[3, 0, 2], 0).unwrap();
    assert_eq!((quotients.as_slice(), statuses[[2]].is_ok()), (&[2, -1, 4][..], true));
}

#[test]
fn an_unsigned_argument_keeps_its_top_bit() {
    assert_eq!(divided(&6_u32, &3_u32, u32::MAX - 2).unwrap().as_slice(), [u32::MAX]);
    assert_eq!(divided(&6_u64, &3_u64, u64::MAX - 2).unwrap().as_slice(), [u64::MAX]);
}

#[op]
fn unsigned_value<T: Float>(like: T, high: Int<T>, low: Int<T>) -> T {
    ((high as UInt<T>) << i64::from(UInt::<T>::BITS / 2) | low as UInt<T>) as T + like
}

#[test]
fn an_unsigned_lane_rounds_to_the_nearest_float() {
    let bits = Vec::from_iter(random(3).take(50_000).chain([u64::MAX, 1 << 63, (1 << 63) + 1025, (1 << 31) + 129]));
    let halves = |shift: u32, mask: u64| Vec::from_iter(bits.iter().map(|bits| (bits >> shift & mask) as i64));
    let doubles = unsigned_value(&0.0, &halves(32, 0xFFFF_FFFF), &halves(0, 0xFFFF_FFFF)).unwrap();
    assert!(doubles.as_slice().iter().zip(&bits).all(|(&got, &bits)| got == bits as f64));
    let singles = unsigned_value(&0.0_f32, &halves(16, 0xFFFF), &halves(0, 0xFFFF)).unwrap();
    assert!(singles.as_slice().iter().zip(&bits).all(|(&got, &bits)| got == bits as u32 as f32));
}

#[op]
fn misusing<T: Unsigned>(a: T, #[attr] divides: bool) -> T {
    if divides { a / 0 } else { a + -1 }
}

#[test]
fn a_constant_that_makes_no_sense_is_an_error() {
    for (divides, words) in [(true, "the constant 0"), (false, "-1 does not fit")] {
        let error = misusing(&1_u32, divides).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn they_conform() {
    conformance::check(Arithmetic::op()).unwrap();
    conformance::check(Divided::op()).unwrap();
}
