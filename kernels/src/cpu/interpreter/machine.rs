//! Runs a program on one group of items after another.
#![expect(unsafe_code)]

use super::draft::{Access, Code, Count, Fixed, INTEGRALS};
use super::program::{Instruction, Program};
use crate::cpu::totals::Totals;
use crate::cpu::{tables, transfer};
use crate::dtype::Value;
use crate::error::{Error, Result, Status};
use crate::graph::{Array, Cap, Integral, Type};
use crate::lane::simd::{Ints, Lanes, Register, Tiles, Truths, Word, prefetch};
use crate::lane::{Boolean, Field, Float, Integer, Ring, Signed, select};
use crate::op::{LoopNest, Operand, Packing};
use opsmith_macros::lanewise;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

/// Those of eight of the widest registers.
const MOST_LANES: usize = 128;
const MOST_BYTES_PREFETCHED: isize = 128 << 10;
/// A processor drops a burst of prefetches, so a few are made after every so many instructions.
const PREFETCH_INTERVAL: usize = 8;
const MOST_TURNS: usize = 64;

/// Its registers are `V`, and it runs with the instructions of `I`.
pub(super) struct Machine<'a, 't, V: Register, I> {
    nest: &'a LoopNest<'a>,
    totals: Option<&'a RefCell<Totals<'t>>>,
    program: &'a Program,
    /// The registers, and then the arrays.
    reals: Vec<Lanes<V>>,
    masks: Vec<Truths<V>>,
    /// For each counter, its value and its most steps.
    counters: Vec<(usize, usize)>,
    scratch: Vec<Range<usize>>,
    /// Each slot with the lanes that have it, by rows.
    inputs: Vec<(usize, Range<usize>)>,
    outputs: Vec<(usize, Range<usize>)>,
    /// For each access, its place at the first row, and the distance between rows.
    places: Vec<(usize, usize)>,
    spare: Vec<Lanes<V>>,
    /// For each operand, where the next group starts, and the bytes of that to ask for at a time.
    ahead: Vec<(*const u8, usize)>,
    marker: PhantomData<I>,
}

impl<'a, 't, V: Register, I: Tiles> Machine<'a, 't, V, I> {
    pub fn new(nest: &'a LoopNest<'a>, totals: Option<&'a RefCell<Totals<'t>>>, program: &'a Program) -> Result<Self> {
        let (mut inputs, mut outputs, mut scratch) = (program.loads.clone(), program.stores.clone(), Vec::new());
        let mut len = program.reals;
        for (array, lanes) in program.arrays(nest) {
            let range = len..len.saturating_add(lanes);
            len = range.end;
            match array {
                Array::Scratch(_) => scratch.push(range),
                Array::Operand { slot, .. } if slot < nest.launch.arguments.inputs.len() => inputs.push((slot, range)),
                Array::Operand { slot, .. } => outputs.push((slot, range)),
            }
        }
        let mut reals = Vec::new();
        let exhausted = |_| Error::exhausted(format_args!("cannot allocate scratch for {len} numbers of an item"));
        reals.try_reserve_exact(len).map_err(exhausted)?;

        let place = |&Access { array, row, lane, width }: &Access| match array {
            Array::Scratch(index) => (scratch[index].start + row * width + lane, width),
            Array::Operand { slot, is_transposed } => {
                let start = inputs.iter().chain(&outputs).rfind(|held| held.0 == slot).expect("it is held").1.start;
                let (cols, parts) = (nest.operands[slot].cols, nest.operands[slot].parts());
                let (first, step) =
                    if is_transposed { (lane / parts * cols * parts + lane % parts, parts) } else { (lane, width) };
                (start + row * step + first, step)
            }
        };
        let places = program.accesses.iter().map(place).collect();
        let number = |index| nest.launch.arguments.number(index).expect("the spec has a number there");
        let counters = program.counters.iter().map(|count| match *count {
            Count::Still => (0, 0),
            Count::Along { length, .. } => (0, length.among(&nest.dims)),
            Count::Down(Cap::Fixed(steps)) => (0, steps as usize),
            Count::Down(Cap::Parameter(index)) => (0, number(index).int() as usize),
        });
        let fixed = Vec::from_iter(program.fixed.iter().map(|&(kind, register, value)| {
            let word = match value {
                Fixed::Bits(bits) => Word::from_int(bits),
                Fixed::NegativeZero => Word::from_float(-0.0),
                Fixed::Parameter { index, .. } if kind == Type::Int => Word::from_int_saturating(number(index).int()),
                Fixed::Parameter { index, part } => Word::from_float([number(index).re(), number(index).im()][part]),
                Fixed::Length(length) => Word::from_int_saturating(length.among(&nest.dims) as i128),
            };
            (kind, register, word)
        }));
        let (counters, masks, spare) = (counters.collect(), Vec::new(), Vec::new());
        let mut machine = Self {
            nest,
            totals,
            program,
            reals,
            masks,
            counters,
            scratch,
            inputs,
            outputs,
            places,
            spare,
            ahead: Vec::new(),
            marker: PhantomData,
        };
        machine.fill(len, &fixed);
        Ok(machine)
    }

    /// False if the program does not hold for some item, and then nothing is stored.
    pub fn run_group(&mut self, group: Range<usize>) -> bool {
        let nest = self.nest;
        let is_even = group.len() == V::LANES && nest.left_in_run(group.start) >= V::LANES;
        for (slot, lanes) in &self.inputs {
            let (operand, lanes) = (&nest.operands[*slot], &mut self.reals[lanes.clone()]);
            let start = nest.locate(operand, group.start);
            // SAFETY: these are the operand's items, lanes stay initialised, and no output of this group is yet stored.
            unsafe {
                let registers = Lanes::uninit_registers(&mut *(&raw mut *lanes as *mut [MaybeUninit<Lanes<V>>]));
                match is_even && operand.is_packed::<V::Word>() {
                    _ if is_even && transfer::load_indices(operand, start, registers) => {}
                    true => transfer::load_evenly(operand, start, registers),
                    false => transfer::load(operand, &items::<V>(nest, operand, &group), registers),
                }
            };
            if operand.packing::<V::Word>() == Packing::ByColumns {
                transpose(lanes, &mut self.spare, (operand.cols, operand.rows, operand.parts()));
            }
        }
        self.look_ahead(group.start);
        let (holds, spec) = (self.execute(&group), nest.launch.arguments.spec);
        for &(slot, _) in self.program.tables.iter().filter(|table| table.0 >= spec.inputs.len()) {
            let mut totals = self.totals.expect("the op has totals").borrow_mut();
            if holds { totals.end_entries(slot, group.clone(), V::LANES) } else { totals.forget_entries(slot) }
        }
        if !holds {
            return false;
        }
        // An input that all items share stays loaded.
        self.inputs.retain(|(slot, _)| !nest.is_common(&nest.operands[*slot]));
        for (slot, lanes) in &self.outputs {
            let (operand, lanes) = (&nest.operands[*slot], &mut self.reals[lanes.clone()]);
            if let Some(totals) = self.totals.filter(|_| spec.total(*slot).is_some()) {
                totals.borrow_mut().add_term(*slot, group.clone(), Lanes::registers(lanes));
                continue;
            }
            if operand.packing::<V::Word>() == Packing::ByColumns {
                transpose(lanes, &mut self.spare, (operand.rows, operand.cols, operand.parts()));
            }
            let start = nest.locate(operand, group.start);
            // SAFETY: these are an output's items, in this thread's shard.
            unsafe {
                match is_even && operand.is_packed::<V::Word>() {
                    true => transfer::store_evenly(operand, start, Lanes::registers(lanes)),
                    false => transfer::store(operand, &items::<V>(nest, operand, &group), Lanes::registers(lanes)),
                }
            };
        }
        true
    }

    fn look_ahead(&mut self, first: usize) {
        let (nest, turns) = (self.nest, self.turns().max(1));
        self.ahead.clear();
        for operand in self.inputs.iter().chain(&self.outputs).map(|(slot, _)| &nest.operands[*slot]) {
            if let bytes @ 1..=MOST_BYTES_PREFETCHED = operand.strides[0].wrapping_mul(V::LANES as isize) {
                let start = nest.locate(operand, first).wrapping_offset(bytes);
                self.ahead.push((start, (bytes as usize).div_ceil(turns).next_multiple_of(64)));
            }
        }
    }

    /// How often a run of the program prefetches.
    fn turns(&self) -> usize {
        (self.program.instructions.len() / PREFETCH_INTERVAL).min(MOST_TURNS)
    }

    /// Runs a program that loads one slot and stores another on numbers of the caller's.
    pub fn apply(&mut self, arguments: &[Lanes<V>], results: &mut [Lanes<V>]) {
        self.reals[self.inputs[0].1.clone()].copy_from_slice(arguments);
        self.execute(&(0..1));
        results.iter_mut().zip(&self.reals[self.outputs[0].1.clone()]).for_each(|(result, lanes)| *result = *lanes);
    }
}

#[lanewise]
impl<V: Register, I: Tiles> Machine<'_, '_, V, I> {
    fn fill(&mut self, len: usize, fixed: &[(Type, usize, V::Word)]) {
        I::outlined(|| {
            self.reals.resize(len, Ring::zero());
            self.masks.resize(self.program.masks, false.into());
            for &(kind, register, word) in fixed {
                match kind {
                    Type::Truth => self.masks[register] = (word.int() != 0).into(),
                    _ => self.reals[register] = Lanes(V::splat(word)),
                }
            }
        });
    }

    fn execute(&mut self, group: &Range<usize>) -> bool {
        let mut holds = false;
        I::outlined(|| holds = self.follow_instructions(group));
        holds
    }

    fn follow_instructions(&mut self, group: &Range<usize>) -> bool {
        let (turns, mut steps) = (if V::LANES > 1 { self.turns() } else { 0 }, 0);
        let (Program { instructions, factors, counters: counts, .. }, nest) = (self.program, self.nest);
        let (reals, masks, counters) = (&mut self.reals[..], &mut self.masks[..], &mut self.counters[..]);
        let (mut next, mut causes) = (0, None);
        while let Some(&Instruction { code, to, from: [a, b, c], other }) = instructions.get(next) {
            let (to, a, b, c) = (to as usize, a as usize, b as usize, c as usize);
            if steps % PREFETCH_INTERVAL == 0 && steps / PREFETCH_INTERVAL < turns {
                for &(start, bytes) in &self.ahead {
                    prefetch(start.wrapping_add(steps / PREFETCH_INTERVAL * bytes), bytes);
                }
            }
            (next, steps) = (next + 1, steps + 1);
            macro_rules! int {
                ($register:expr) => {
                    reals[$register].to_bits()
                };
            }
            macro_rules! place {
                ($access:expr) => {
                    self.places[$access].0 + counters[a].0 * self.places[$access].1
                };
            }
            match code {
                Code::Copy => reals[to] = reals[a],
                Code::Neg => reals[to] = -reals[a],
                Code::Abs => reals[to] = reals[a].abs(),
                Code::Sqrt => reals[to] = reals[a].sqrt(),
                Code::Add => reals[to] = reals[a] + reals[b],
                Code::Sub => reals[to] = reals[a] - reals[b],
                Code::Mul => reals[to] = reals[a] * reals[b],
                Code::Div => reals[to] = reals[a] / reals[b],
                Code::CopySign => reals[to] = reals[a].copysign(reals[b]),
                Code::Lt => masks[to] = Signed::lt(reals[a], reals[b]),
                Code::Le => masks[to] = Signed::le(reals[a], reals[b]),
                Code::Eq => masks[to] = Signed::eq(reals[a], reals[b]),
                Code::Select => reals[to] = select::<Lanes<V>>(masks[a], reals[b], reals[c]),
                Code::Exchange => {
                    let (mask, yes, no) = (masks[a], reals[b], reals[c]);
                    reals[to] = select::<Lanes<V>>(mask, yes, no);
                    reals[other as usize] = select::<Lanes<V>>(mask, no, yes);
                }
                Code::MulAdd => reals[to] = reals[b].mul_add(reals[c], reals[a]),
                Code::AddProducts => {
                    let mut sum = reals[a];
                    for &[x, y] in &factors[b..c] {
                        sum = reals[x as usize].mul_add(reals[y as usize], sum);
                    }
                    reals[to] = sum;
                }
                Code::SubProducts => {
                    let mut sum = reals[a];
                    for &[x, y] in &factors[b..c] {
                        sum = (-reals[x as usize]).mul_add(reals[y as usize], sum);
                    }
                    reals[to] = sum;
                }
                Code::IntNeg => reals[to] = Float::from_bits(-int!(a)),
                Code::IntAdd => reals[to] = Float::from_bits(int!(a) + int!(b)),
                Code::IntSub => reals[to] = Float::from_bits(int!(a) - int!(b)),
                Code::IntMul => reals[to] = Float::from_bits(int!(a) * int!(b)),
                Code::IntLt => masks[to] = Signed::lt(int!(a), int!(b)),
                Code::IntLe => masks[to] = Signed::le(int!(a), int!(b)),
                Code::IntEq => masks[to] = Signed::eq(int!(a), int!(b)),
                Code::ToFloat => reals[to] = int!(a).to_float(),
                Code::ShiftLeft => reals[to] = Float::from_bits(int!(a).shift_left(b as u32)),
                Code::ShiftRight => reals[to] = Float::from_bits(int!(a).shift_right(b as u32)),
                Code::Integral => reals[to] = Float::from_bits(integral::<V, I>(INTEGRALS[c], int!(a), int!(b))),
                Code::LookUp => {
                    let ((slot, entry), index) = (self.program.tables[to], int!(a));
                    look_up::<V, I>(nest, slot, group, index, &mut reals[self.scratch[entry].clone()]);
                }
                Code::AddEntry => {
                    let (slot, entry) = self.program.tables[to];
                    let (index, entry) = (select(masks[b], int!(a), (-1).into()), &reals[self.scratch[entry].clone()]);
                    self.totals.expect("the op has totals").borrow_mut().add_entry(
                        slot,
                        index,
                        Lanes::registers(entry),
                    );
                }
                Code::CopyMask => masks[to] = masks[a],
                Code::Not => masks[to] = !masks[a],
                Code::And => masks[to] = masks[a] & masks[b],
                Code::Or => masks[to] = masks[a] | masks[b],
                Code::SelectMask => masks[to] = select::<Truths<V>>(masks[a], masks[b], masks[c]),
                Code::ToMask => masks[to] = Signed::ne(int!(a), Ring::zero()),
                Code::FromMask => reals[to] = Float::from_bits(masks[a].to_int()),
                Code::Read => reals[to] = reals[place!(b)],
                Code::Write => reals[place!(to)] = reals[b],
                Code::Accumulate => {
                    let sum = reals[place!(to)];
                    reals[place!(to)] = select::<Lanes<V>>(masks[c], sum + reals[b], sum);
                }
                Code::Clear => {
                    for lanes in &mut reals[self.scratch[to].clone()] {
                        *lanes = Ring::zero();
                    }
                }
                // Spare lanes store to the last item, so they must have its position too.
                Code::Position => {
                    reals[to] = Signed::min(Ring::counting(group.start), Lanes::from((group.end - 1) as f64))
                }
                Code::IntPosition => {
                    let last = Ints::<V>::constant(Value::Int(group.end as i128 - 1));
                    reals[to] = Float::from_bits(Signed::min(Ring::counting(group.start), last));
                }
                Code::Require if (!masks[a]).maybe() => {
                    causes = Some(select::<Ints<V>>(masks[a], Ring::zero(), int!(b)))
                }
                Code::Unless if (masks[a] & masks[b]).maybe() => return false,
                Code::Require | Code::Unless => {}
                Code::Enter if counters[a].1 == 0 => next = to,
                Code::Enter => counters[a].0 = if counts[a].is_backwards() { counters[a].1 - 1 } else { 0 },
                Code::Next => {
                    counters[a].0 = counters[a].0.wrapping_add_signed(if counts[a].is_backwards() { -1 } else { 1 });
                    if counters[a].0 < counters[a].1 {
                        next = to;
                    }
                }
                Code::Limit => counters[a].0 = 0,
                Code::Leave if counters[a].0 == counters[a].1 || !masks[b].maybe() => next = to,
                Code::Leave => counters[a].0 += 1,
                Code::Again => next = to,
            }
        }
        if let Some(causes) = causes {
            report(nest, group.clone(), causes.0.words());
        }
        true
    }
}

/// It stays out of line, as each operator needs a loop of its own.
#[lanewise]
fn integral<V: Register, I: Tiles>(operator: Integral, mut a: Ints<V>, b: Ints<V>) -> Ints<V> {
    I::outlined(|| {
        a = match operator {
            Integral::And => a & b,
            Integral::Or => a | b,
            Integral::Xor => a ^ b,
            Integral::ShiftLeft => a << b,
            Integral::ShiftRight => a >> b,
            Integral::ShiftRightUnsigned => a.integral(Integral::ShiftRightUnsigned, b),
            _ => a.integral(operator, b),
        }
    });
    a
}

#[lanewise]
fn look_up<V: Register, I: Tiles>(
    nest: &LoopNest<'_>,
    slot: usize,
    group: &Range<usize>,
    index: Ints<V>,
    entry: &mut [Lanes<V>],
) {
    let operand = &nest.operands[slot];
    let is_common = operand.strides[0] == 0 && nest.left_in_run(group.start) >= group.len();
    // SAFETY: lanes stay initialised.
    let entry = unsafe { &mut *(&raw mut *entry as *mut [MaybeUninit<Lanes<V>>]) };
    I::outlined(|| {
        // SAFETY: it is the input's table that all the group's items have.
        let entries = || unsafe { operand.entries(nest.locate(operand, group.start)) };
        if !(is_common && operand.has_packed_entries::<V::Word>() && Float::gather(entries(), index, entry)) {
            tables::look_up(nest, slot, group.clone(), index, entry);
        }
    });
}

impl Count {
    #[inline(always)]
    fn is_backwards(self) -> bool {
        matches!(self, Self::Along { backwards: true, .. })
    }
}

#[cold]
fn report<W: Word>(nest: &LoopNest<'_>, group: Range<usize>, causes: &[W]) {
    group
        .zip(causes)
        .filter(|(_, cause)| cause.int() != 0)
        .for_each(|(item, cause)| nest.fail(item, Status(cause.int() as u8)));
}

/// Where each lane's item starts. Spare lanes repeat the last.
#[inline(never)]
fn items<V: Register>(nest: &LoopNest<'_>, operand: &Operand, group: &Range<usize>) -> [*mut u8; MOST_LANES] {
    const { assert!(V::LANES <= MOST_LANES) };
    let start = nest.locate(operand, group.start);
    let mut items = [start; MOST_LANES];
    if group.len() == V::LANES && nest.left_in_run(group.start) >= V::LANES {
        for lane in 1..V::LANES {
            items[lane] = items[lane - 1].wrapping_offset(operand.strides[0]);
        }
    } else {
        for (lane, item) in items.iter_mut().enumerate().take(V::LANES) {
            *item = nest.locate(operand, (group.start + lane).min(group.end - 1));
        }
    }
    items
}

/// For a matrix that is stored by rows, with so many `parts` to an element.
fn transpose<L: Copy>(lanes: &mut [L], spare: &mut Vec<L>, (rows, cols, parts): (usize, usize, usize)) {
    spare.clear();
    spare.extend_from_slice(lanes);
    for (i, j) in (0..rows).flat_map(|i| (0..cols).map(move |j| (i, j))) {
        lanes[(j * rows + i) * parts..][..parts].copy_from_slice(&spare[(i * cols + j) * parts..][..parts]);
    }
}
