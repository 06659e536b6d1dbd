//! Choosing an algorithm.
//!
//! All ranks must choose alike, so a choice rests only on what all know: never on the lengths of
//! [`Sizes::Each`] (except in an allgather), nor on a root's being in place. The thresholds come from
//! counting messages and copies, not from tuning on a machine.

use std::ops::Range;

use crate::builder::Builder;
use crate::reduce::{self, Vector};
use crate::segment::SCRATCH;
use crate::{Schedule, Shape, Sizes, Span, Target};
use crate::{allgather, alltoall, barrier, between, broadcast, gather, neighbors, scan, scatter};

/// Up to here a message costs mostly its latency, so the fewest rounds win over the fewest bytes.
pub const SHORT: usize = 8 << 10;
/// Up to here a broadcast has too few segments to fill a pipeline.
const UNPIPELINED: usize = 512 << 10;
/// Up to here, passing a block on through other ranks costs less than a message of its own.
const SMALL_BLOCK: usize = 1 << 10;
/// The same for an all-to-all, which also packs and unpacks a block at each hop.
const TINY_BLOCK: usize = 256;

/// Up to this many ranks, a tree saves too few messages to pay for its extra rounds.
const FEW: usize = 8;
/// Up to this many, as on one node's GPUs, all ranks talk to all at once. A fold takes no more.
const NODE: usize = 16;
/// An all-to-all keeps this many peers busy: a node's worth in one launch, and no flood beyond.
const WINDOW: usize = 32;

/// The schedule of `rank`, one of `size`, for the collective `shape`.
///
/// # Panics
/// If `rank` is not below `size`, or a list of lengths that this rank needs is shorter than `size`.
pub fn plan(rank: usize, size: usize, shape: &Shape) -> Schedule {
    let mut builder = Builder::new(rank, size);
    select(&mut builder, shape);
    builder.finish()
}

fn select(plan: &mut Builder, shape: &Shape) {
    let (rank, size) = (plan.rank, plan.size);
    // Algorithms that pass blocks on hold up to twice all of them in scratch.
    let forwards =
        |block: usize, limit| size > FEW && block <= limit && 2 * block * size <= SCRATCH;
    match *shape {
        Shape::Barrier => barrier::dissemination(plan),
        Shape::Broadcast { root, len } => spread(plan, root, Span::output(len)),
        Shape::Gather { root, len, ref outputs, in_place } => {
            let own = (!in_place).then_some(Span::input(len));
            match *outputs {
                Sizes::Even(n) if forwards(n, SMALL_BLOCK) => gather::binomial(plan, root, own, n),
                _ => gather::direct(plan, root, own, outputs),
            }
        }
        Shape::Scatter { root, len, ref inputs, in_place } => {
            let own = (!in_place).then_some(Span::output(len));
            match *inputs {
                Sizes::Even(n) if forwards(n, SMALL_BLOCK) => scatter::binomial(plan, root, own, n),
                _ => scatter::direct(plan, root, own, inputs),
            }
        }
        Shape::Allgather { ref outputs, in_place } => {
            let own = if in_place { outputs.output(rank) } else { Span::input(outputs.len(rank)) };
            let mean = outputs.total(0..size).div_ceil(size);
            match size {
                _ if forwards(mean, SMALL_BLOCK) => allgather::bruck(plan, own, outputs),
                ..=NODE => allgather::direct(plan, own, outputs),
                _ => allgather::ring(plan, own, outputs),
            }
        }
        Shape::Alltoall { ref inputs, ref outputs } => match (inputs, outputs) {
            (_, &Sizes::Even(n)) if size > WINDOW && forwards(n, TINY_BLOCK) => {
                let all = if inputs.is_some() { Span::input } else { Span::output };
                alltoall::bruck(plan, all(n * size), n)
            }
            (Some(inputs), _) => alltoall::direct(plan, inputs, outputs, WINDOW),
            (None, _) => alltoall::pairwise(plan, outputs),
        },
        Shape::Reduce { ref to, len, unit, in_place } => {
            let vector = Vector::new(len, unit, in_place);
            match *to {
                _ if size == 1 => plan.copy(vector.data, Span::output(len)),
                _ if is_sliced(size, len) => reduce::sliced(plan, vector, to, |_| true),
                _ if len > SHORT => reduce::halving(plan, vector, to),
                Target::Root(root) => reduce::binomial(plan, vector, root),
                Target::All | Target::Scatter(_) => reduce::doubling(plan, vector, to),
            }
        }
        Shape::Scan { exclusive, len, unit, in_place } => {
            scan::doubling(plan, Vector::new(len, unit, in_place), exclusive)
        }
        Shape::Neighbors { ref sends, ref receives } => neighbors::direct(plan, sends, receives),
        Shape::BroadcastBetween { boundary, root, len } => {
            between::broadcast(plan, boundary, root, Span::output(len))
        }
        Shape::ReduceBetween { boundary, ref to, len, unit } => {
            between::reduce(plan, boundary, to, len, unit)
        }
    }
}

/// A broadcast.
pub(crate) fn spread(plan: &mut Builder, root: usize, data: Span) {
    match data.len {
        len if len > SHORT && plan.size <= FEW => broadcast::flat(plan, root, data),
        len if len > UNPIPELINED => broadcast::pipelined(plan, root, data),
        _ => broadcast::binomial(plan, root, data),
    }
}

fn is_sliced(size: usize, len: usize) -> bool {
    (2..=NODE).contains(&size) && len > SHORT
}

/// The operands of a reduction whose slices can be done in any order.
///
/// Scattered in place, one slice's result overwrites another's operands. That case keeps the same
/// order of combining, but only [`plan`] can run it.
fn independent_slices(size: usize, shape: &Shape) -> Option<(Vector, &Target)> {
    match *shape {
        Shape::Reduce { to: Target::Scatter(_), in_place: true, .. } => None,
        Shape::Reduce { ref to, len, unit, in_place } if is_sliced(size, len) => {
            Some((Vector::new(len, unit, in_place), to))
        }
        _ => None,
    }
}

/// One byte range of the vector for each rank, if `shape` is a reduction of more than 8 KiB on 2 to
/// 16 ranks, and is not scattered in place. A range may be empty.
///
/// [`plan`] then has rank `i` fold slice `i` of ranks 0, 1, 2... strictly from left to right.
pub fn slices(size: usize, shape: &Shape) -> Option<Vec<Range<usize>>> {
    independent_slices(size, shape).map(|(vector, to)| reduce::cut(vector, to, size))
}

/// Like [`plan`], for only those [`slices`] that are `pending`. All ranks must give the same marks.
///
/// # Panics
/// If `shape` has no slices, or `pending` is shorter than `size`.
pub fn plan_slices(rank: usize, size: usize, shape: &Shape, pending: &[bool]) -> Schedule {
    let (vector, to) = independent_slices(size, shape).expect("the shape has slices");
    let mut builder = Builder::new(rank, size);
    reduce::sliced(&mut builder, vector, to, |owner| pending[owner]);
    builder.finish()
}
