//! Reduction of a long vector on a few ranks: rank `i` folds slice `i` of all, from left to right.
//!
//! That is also the order of the GPU kernel that reads all inputs at once, so any slice can be done
//! either way with the same result.

use std::ops::Range;

use smallvec::SmallVec;

use super::Vector;
use crate::builder::Builder;
use crate::segment::{ALIGNMENT, grain, segment_len, segments};
use crate::{Algorithm, Slot, Span, Target};

/// Each rank's slice: its share of a scattered result, and otherwise a nearly equal part.
pub(crate) fn cut(vector: Vector, to: &Target, size: usize) -> Vec<Range<usize>> {
    if let Target::Scatter(lens) = to {
        let mut end = 0;
        return lens
            .iter()
            .map(|len| {
                end += len;
                end - len..end
            })
            .collect();
    }
    let Vector { data: Span { len, .. }, unit } = vector;
    let step = if len / size >= grain(unit) { grain(unit) } else { unit };
    let (each, spare) = (len / step / size, len / step % size);
    let start = |i: usize| if i == size { len } else { (i * each + i.min(spare)) * step };
    (0..size).map(|i| start(i)..start(i + 1)).collect()
}

/// Reduces the slices for which `pending` holds, one segment of each in every round.
pub(crate) fn sliced(
    plan: &mut Builder,
    vector: Vector,
    to: &Target,
    pending: impl Fn(usize) -> bool,
) {
    plan.note(Algorithm::ReduceSliced);
    let (rank, size) = (plan.rank, plan.size);
    let mut slices = cut(vector, to, size);
    (0..size).filter(|&owner| !pending(owner)).for_each(|owner| slices[owner] = 0..0);
    let segment = segment_len(plan.room, vector.unit, size + 1);
    let group = (plan.room / segment.next_multiple_of(ALIGNMENT)).saturating_sub(1).clamp(2, size);
    let lane = segment.min(slices[rank].len()).next_multiple_of(ALIGNMENT);
    let whole = vector.result(to, rank);

    for bytes in segments(slices.iter().map(Range::len).max().unwrap_or(0), segment) {
        let clipped = |owner: usize| {
            let len = slices[owner].len();
            bytes.start.min(len)..bytes.end.min(len)
        };
        let of = |span: Span, owner: usize| span.part(slices[owner].clone()).part(clipped(owner));
        let result = match to {
            // In place, every byte up to the end of this span has been sent before it is written: no
            // byte is further into its slice than it is into the vector.
            Target::Scatter(lens) => Some(Span::output(lens[rank]).part(clipped(rank))),
            _ => whole.map(|whole| of(whole, rank)),
        };
        let folded = fold_round(plan, |owner| of(vector.data, owner), result, group, lane);

        // These share a fence with the next round's first messages.
        match *to {
            Target::All => plan.others().for_each(|peer| plan.send(peer, folded)),
            Target::Root(root) if root != rank => plan.send(root, folded),
            _ => {}
        }
        if let Some(whole) = whole {
            plan.others().for_each(|owner| plan.receive(owner, of(whole, owner)));
        }
    }
}

/// Sends each owner its `operand`, and folds this rank's into `result`, or else into scratch.
/// Returns where the result is.
///
/// The ranks take turns in groups of `group`. That is all of them at once, unless elements are so
/// large that the scratch cannot hold one from each. Operands lie `lane` bytes apart in scratch.
fn fold_round(
    plan: &mut Builder,
    operand: impl Fn(usize) -> Span,
    result: Option<Span>,
    group: usize,
    lane: usize,
) -> Span {
    let own = operand(plan.rank);
    let nth_lane = |n: usize| Span::scratch(n * lane, own.len);
    // An output that holds no operand can take the first one, and the running total.
    let mut vacant = result.filter(|_| own.slot == Slot::Input(0));
    let total = vacant.unwrap_or(nth_lane(0));
    let result = result.unwrap_or(total);
    let total_in_scratch = total.slot == Slot::Scratch && (total == result || group < plan.size);

    let mut sources = SmallVec::<[Span; 16]>::new();
    for peers in segments(plan.size, group) {
        let into = if peers.end == plan.size { result } else { total };
        let mut lanes = (usize::from(total_in_scratch)..).map(nth_lane);
        let mut free = || vacant.take().or_else(|| lanes.next()).expect("lanes never run out");
        for peer in peers.clone() {
            let is_usable = peer == plan.rank && (own == into || !own.overlaps(into));
            let source = if is_usable { own } else { free() };
            if peer == plan.rank {
                plan.copy(own, source);
            } else {
                plan.receive(peer, source);
            }
            sources.push(source);
        }
        if peers.contains(&plan.rank) {
            plan.others().for_each(|owner| plan.send(owner, operand(owner)));
        }
        plan.fold(&sources, into);
        sources.clear();
        sources.push(into);
    }
    result
}
