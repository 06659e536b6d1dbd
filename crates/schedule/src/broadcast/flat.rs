//! Broadcast straight from the root: one round, which a GPU does in one launch.

use crate::Span;
use crate::builder::Builder;

pub(crate) fn flat(plan: &mut Builder, root: usize, data: Span) {
    if plan.rank == root {
        plan.others().for_each(|peer| plan.send(peer, data));
    } else {
        plan.receive(root, data);
    }
}
