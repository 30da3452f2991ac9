//! Safe code that tries to have a call succeed with outputs that nothing wrote. `tests/ui/mistakes/escapes.rs` has the
//! attempts that do not compile.
#![forbid(unsafe_code)]

use opsmith::__private::Finished;
use opsmith::body::*;
use opsmith::dtype::{Element, f16};
use opsmith::rank::Rank;
use opsmith::{Context, ErrorKind, Isa, Result, Status, Tensor, View, ViewMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

const LEN: usize = 100;

fn counting(len: usize) -> Tensor<f64, Rank<2>> {
    Tensor::from_fn([len, 1], |[i, _]| i as f64 + 1.0).unwrap()
}

#[track_caller]
fn assert_panics<X>(phrase: &str, call: impl Fn(&Context) -> X) {
    for context in Isa::available().map(|isa| Context::serial().with_isa(isa)) {
        let panic = catch_unwind(AssertUnwindSafe(|| call(&context))).err().expect("the call returned");
        let message = panic.downcast_ref::<&str>().expect("it has a message");
        assert!(message.contains(phrase), "{message}");
    }
}

macro_rules! leave {
    ($value:expr) => {
        return $value
    };
}

#[op(devices(cpu))]
fn leaves_lanes<T: Index>(x: T, #[attr(default = true)] early: bool) -> T {
    if early {
        leave!(Finished);
    }
    x
}

#[op(devices(cpu))]
fn leaves_a_row<T: Index>(x: Row<T, N>, #[attr(default = true)] early: bool) -> Row<T, N> {
    if early {
        leave!(Ok(Finished));
    }
    x.gather(Vec::from_iter(0..N))
}

#[test]
fn a_body_cannot_say_that_it_has_finished() {
    assert_panics("before its last item", |context| LeavesLanes::new().context(context).run(&[1; LEN]));
    assert_panics("before it wrote", |context| LeavesARow::new().context(context).run(&[1; LEN]));
}

#[op(outputs(same, again if twice), devices(cpu))]
fn withholds<T: Index>(x: T, #[attr(default = true)] twice: bool) -> (T, Option<T>) {
    (x, None)
}

#[test]
fn an_output_that_was_asked_for_cannot_be_none() {
    assert_panics("asked for", |context| Withholds::new().context(context).run(&[1; LEN]));
    assert_eq!(Withholds::new().twice(false).run(&[1; LEN]).unwrap().0.as_slice(), [1; LEN]);
}

/// Gives all its positions so many times, and then none.
struct Fickle(Vec<usize>, AtomicUsize);

impl AsRef<[usize]> for Fickle {
    fn as_ref(&self) -> &[usize] {
        match self.1.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)) {
            Ok(_) => &self.0,
            Err(_) => &[],
        }
    }
}

#[op(devices(cpu))]
fn reverses<T: Index>(x: Row<T, N>, #[host] honest_answers: i64) -> Row<T, N> {
    x.gather(Fickle(Vec::from_iter((0..N).rev()), AtomicUsize::new(honest_answers as usize)))
}

#[test]
fn gather_uses_the_positions_that_it_checked() {
    assert_eq!(reverses(&[1, 2, 3], 1).unwrap().as_slice(), [3, 2, 1]);
    let error = reverses(&[1, 2, 3], 0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert_eq!(error.to_string(), "Reverses: `gather` has 0 positions for a result of 3 elements");
}

mod impostors {
    use opsmith::body::*;

    /// A method that takes `self` is found before one that borrows.
    #[expect(dead_code, reason = "no expansion may call these")]
    trait Impostor: Sized {
        fn has_group(self) -> bool {
            false
        }

        fn attr<A: Default>(self, _: usize) -> A {
            A::default()
        }
    }

    impl<X> Impostor for X {}

    #[op(outputs(same if wanted), devices(cpu))]
    pub fn copies<T: Float>(x: Rows<T, N, 1>, #[attr] wanted: bool) -> Option<Rows<T, N, 1>> {
        Some(x)
    }
}

#[test]
fn a_trait_in_scope_does_not_drive_the_loop() {
    // The longer input stays in memory, and is also the output's.
    for len in [LEN, 70_000] {
        assert_eq!(impostors::copies(counting(len), true).unwrap(), counting(len));
    }
}

#[op(run = copy_if_odd)]
fn keeps_odd<T: Float>(x: Vector<T, 1>) -> T;

fn copy_if_odd<T: Element>(_: &mut Large<()>, x: View<T, Rank<2>>, mut kept: ViewMut<T, Rank<2>>) -> Result<Status> {
    if x.cast::<f64>()?[[0, 0]] % 2.0 == 1.0 {
        *kept.get_mut(&[0, 0]).unwrap() = *x.get(&[0, 0]).unwrap();
    }
    Ok(Status::OK)
}

#[test]
fn what_a_function_leaves_unwritten_is_zero() {
    let wanted = Vec::from_iter((1..=LEN).map(|x| (x % 2 * x) as f64));
    assert_eq!(keeps_odd(counting(LEN)).unwrap().as_slice(), wanted);
    let halves = keeps_odd(counting(LEN).view().cast::<f16>().unwrap()).unwrap();
    assert_eq!(halves.view().cast::<f64>().unwrap().as_slice(), wanted);
}
