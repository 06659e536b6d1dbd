//! The choice among algorithms that treat all ranks alike.

use std::ops::Range;

use crate::builder::Builder;
use crate::reduce::{self, Vector};
use crate::segment::SCRATCH;
use crate::{Placement, Shape, Sizes, Span, Target};
use crate::{allgather, alltoall, barrier, between, broadcast, gather, neighbors, scan, scatter};

/// Up to here a message costs mostly its latency, so the fewest rounds win over the fewest bytes.
pub const SHORT: usize = 8 << 10;
/// Up to here a broadcast has too few segments to fill a pipeline.
pub(super) const UNPIPELINED: usize = 512 << 10;
/// On one node, the root of a broadcast of such a length can put it in one place for all to read.
const SHARED: Range<usize> = (16 << 10) + 1..255 << 10;
/// Up to here, passing a block on through other ranks costs less than a message of its own.
pub(super) const SMALL_BLOCK: usize = 1 << 10;
/// The same for an all-to-all, which also packs and unpacks a block at each hop.
const TINY_BLOCK: usize = 256;

/// Up to this many ranks, a tree saves too few messages to pay for its extra rounds.
pub(crate) const FEW: usize = 8;
/// Up to this many, as on one node's GPUs, all ranks talk to all at once. A fold takes no more.
const NODE: usize = 16;
/// An all-to-all keeps this many peers busy: a node's worth in one launch, and no flood beyond.
pub(crate) const WINDOW: usize = 32;

/// Whether blocks are worth passing on. That holds up to twice all of them in scratch.
pub(crate) fn forwards(size: usize, block: usize) -> bool {
    size > FEW && block <= SMALL_BLOCK && 2 * block * size <= SCRATCH
}

/// Whether those of an all-to-all are.
pub(super) fn hops(size: usize, block: usize) -> bool {
    size > WINDOW && block <= TINY_BLOCK && forwards(size, block)
}

pub(super) fn is_sliced(size: usize, len: usize) -> bool {
    (2..=NODE).contains(&size) && len > SHORT
}

pub(super) fn select(plan: &mut Builder, placement: &Placement, shape: &Shape) {
    let (rank, size) = (plan.rank, plan.size);
    match *shape {
        Shape::Barrier => barrier::dissemination(plan),
        Shape::Broadcast { root, len }
            if size <= NODE && SHARED.contains(&len) && placement.is_one_node() =>
        {
            broadcast::flat(plan, root, Span::output(len))
        }
        Shape::Broadcast { root, len } => spread(plan, root, Span::output(len)),
        Shape::Gather { root, len, ref outputs, in_place } => {
            let own = (!in_place).then_some(Span::input(len));
            match *outputs {
                Sizes::Even(n) if forwards(size, n) => gather::binomial(plan, root, own, |i| i * n),
                _ => gather::direct(plan, root, own, outputs),
            }
        }
        Shape::Scatter { root, len, ref inputs, in_place } => {
            let own = (!in_place).then_some(Span::output(len));
            match *inputs {
                Sizes::Even(n) if forwards(size, n) => {
                    scatter::binomial(plan, root, own, |i| i * n)
                }
                _ => scatter::direct(plan, root, own, inputs),
            }
        }
        Shape::Allgather { ref outputs, in_place } => {
            share(plan, allgather::own(rank, outputs, in_place), outputs)
        }
        Shape::Alltoall { ref inputs, ref outputs } => match (inputs, outputs) {
            (_, &Sizes::Even(n)) if hops(size, n) => {
                let all = if inputs.is_some() { Span::input } else { Span::output };
                alltoall::bruck(plan, all(n * size), n)
            }
            (Some(inputs), _) => alltoall::direct(plan, inputs, outputs, WINDOW),
            (None, _) => alltoall::pairwise(plan, outputs),
        },
        Shape::Reduce { ref to, len, unit, in_place, .. } => {
            let vector = Vector::new(len, unit, in_place);
            match *to {
                _ if size == 1 || len > SHORT => reduce_long(plan, vector, to),
                Target::Root(root) => reduce::binomial(plan, vector, root),
                Target::All | Target::Scatter(_) => reduce::doubling(plan, vector, to),
            }
        }
        Shape::Scan { exclusive, len, unit, in_place } => {
            scan::doubling(plan, Vector::new(len, unit, in_place), exclusive)
        }
        Shape::Neighbors { ref sends, ref receives } => neighbors::direct(plan, sends, receives),
        Shape::BroadcastBetween { boundary, root, len } => {
            between::broadcast(plan, placement, boundary, root, len)
        }
        Shape::ReduceBetween { boundary, ref to, len, unit } => {
            between::reduce(plan, placement, boundary, to, len, unit)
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

/// An allgather.
pub(crate) fn share(plan: &mut Builder, own: Span, outputs: &Sizes) {
    if forwards(plan.size, outputs.total(0..plan.size).div_ceil(plan.size)) {
        allgather::bruck(plan, own, outputs)
    } else {
        share_long(plan, own, outputs)
    }
}

/// An allgather that needs no scratch.
pub(crate) fn share_long(plan: &mut Builder, own: Span, outputs: &Sizes) {
    match plan.size {
        ..=NODE => allgather::direct(plan, own, outputs),
        _ => allgather::ring(plan, own, outputs),
    }
}

/// A reduction that moves the fewest bytes. Its bracketing does not depend on the length.
pub(crate) fn reduce_long(plan: &mut Builder, vector: Vector, to: &Target) {
    match plan.size {
        1 => plan.copy(vector.data, Span::output(vector.data.len)),
        ..=NODE => reduce::sliced(plan, vector, to, |_| true),
        _ => reduce::halving(plan, vector, to),
    }
}
