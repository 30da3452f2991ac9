//! DataFormatDimMap and DataFormatVecPermute.

use crate::error::Failure;
use crate::error::{Result, ensure};
use crate::lane::{Checked, require, select};
use crate::op::AttrValue;
use crate::op::Row;
use crate::op::law::Trial;
use opsmith_macros::op;

/// Turns each axis of the format `src_format` into the position of its letter in `dst_format`.
///
/// The formats are the same 4 or 5 distinct letters in any order. A negative axis counts from the end, and one
/// outside the format is an error.
///
/// ```
/// assert_eq!(opsmith::data_format_dim_map(&[1, -1])?.as_slice(), [2, 1]); // H and C, from NHWC to NCHW
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "DataFormatDimMap", outputs(y), labels("host"), law = keeps_the_letter)]
pub fn data_format_dim_map<T: Index>(
    #[sample(|x| x.map(|_, _, axis| axis.re % 4.0))] x: T,
    #[attr(default = "NHWC", examples = ["HWNC", "NDHWC"])] src_format: &str,
    #[attr(default = "NCHW", examples = ["CWHN", "NCDHW"])] dst_format: &str,
    #[derived(axis_targets(src_format, dst_format)?)] map: Positions,
) -> Checked<T> {
    let rank = T::from(map.len as i64);
    let axis = select(x.lt(T::zero()), x + rank, x);
    require(axis.ge(T::zero()) & axis.lt(rank), Failure::OutOfRange)?;
    let mut y = T::zero();
    for from in 0..map.positions.len() {
        y = select(axis.eq(T::from(from as i64)), T::from(map.positions[from] as i64), y);
    }
    y
}

/// Moves the rows of `x` from the order of `src_format` to that of `dst_format`.
///
/// The formats are the same 4 or 5 distinct letters in any order. `x` is a vector or has two columns, with a row per
/// letter, or a row per spatial letter: H and W, and D too in a format of 5.
///
/// ```
/// assert_eq!(opsmith::data_format_vec_permute(&[8, 224, 200, 3])?.as_slice(), [8, 3, 224, 200]);
/// # Ok::<(), opsmith::Error>(())
/// ```
#[op(name = "DataFormatVecPermute", outputs(y), ranks = 1..=2, labels("host"), law = moves_with_the_letter)]
pub fn data_format_vec_permute<T: Index>(
    #[along(0)] x: Row<T, N>,
    #[attr(default = "NHWC", examples = ["HWNC", "NDHWC"])] src_format: &str,
    #[attr(default = "NCHW", examples = ["CWHN", "NCDHW"])] dst_format: &str,
    #[derived(row_sources(x, src_format, dst_format)?)] sources: Positions,
) -> Row<T, N> {
    x.gather(sources)
}

/// Where each letter of one format stands in another.
#[derive(Clone, Copy, Default)]
struct Positions {
    positions: [usize; 5],
    len: usize,
}

impl Positions {
    /// Looks only at the letters that `counts`. The formats have been checked.
    fn of(letters: &str, within: &str, counts: impl Fn(&char) -> bool) -> Self {
        let mut found = Self::default();
        for letter in letters.chars().filter(&counts) {
            found.positions[found.len] = within.chars().filter(&counts).take_while(|&other| other != letter).count();
            found.len += 1;
        }
        found
    }
}

impl AsRef<[usize]> for Positions {
    fn as_ref(&self) -> &[usize] {
        &self.positions[..self.len]
    }
}

/// Gives the number of letters.
fn check_formats(src_format: &str, dst_format: &str) -> Result<usize> {
    let letters = src_format.chars().count();
    ensure!(letters == 4 || letters == 5, "`src_format` must have 4 or 5 letters, but is {src_format:?}");
    let each_once = |format: &str| src_format.chars().all(|letter| format.matches(letter).count() == 1);
    ensure!(each_once(src_format), "`src_format` must not repeat a letter, but is {src_format:?}");
    let same_letters = dst_format.len() == src_format.len() && each_once(dst_format);
    ensure!(same_letters, "`dst_format` must have the letters of {src_format:?}, but is {dst_format:?}");
    Ok(letters)
}

fn axis_targets(src_format: &str, dst_format: &str) -> Result<Positions> {
    check_formats(src_format, dst_format).map(|_| Positions::of(src_format, dst_format, |_| true))
}

fn row_sources(shape: &[usize], src_format: &str, dst_format: &str) -> Result<Positions> {
    let letters = check_formats(src_format, dst_format)?;
    let (rows, spatial) = (shape[0], &"DHW"[5 - letters..]);
    let fits = (rows == letters || rows == spatial.len()) && matches!(shape, [_] | [_, 2]);
    ensure!(
        fits,
        "`x` must have {letters} or {} rows, in one axis or two columns, but has shape {shape:?}",
        spatial.len()
    );
    let sources = Positions::of(dst_format, src_format, |&letter| rows == letters || spatial.contains(letter));
    ensure!(sources.len == rows, "`x` has {rows} rows, so `src_format` must have {spatial}, but is {src_format:?}");
    Ok(sources)
}

fn letters(trial: &Trial, format: &str) -> Vec<char> {
    if let AttrValue::Str(format) = trial.attr(format) { format.chars().collect() } else { Vec::new() }
}

fn keeps_the_letter(trial: &Trial) -> bool {
    let (src, dst) = (letters(trial, "src_format"), letters(trial, "dst_format"));
    src[trial.number("x").rem_euclid(src.len() as f64) as usize] == dst[trial.number("y") as usize]
}

fn moves_with_the_letter(trial: &Trial) -> bool {
    let labelled = |format: &str, rows: &str| {
        let (mut letters, rows) = (letters(trial, format), trial[rows].reals());
        if rows.len() < letters.len() {
            letters.retain(|&letter| "DHW".contains(letter));
        }
        std::collections::BTreeMap::from_iter(letters.into_iter().zip(rows))
    };
    labelled("src_format", "x") == labelled("dst_format", "y")
}
