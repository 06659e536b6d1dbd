//! Allgather in one round: every rank sends its block to every other.

use crate::builder::Builder;
use crate::{Algorithm, Sizes, Span};

pub(crate) fn direct(plan: &mut Builder, own: Span, outputs: &Sizes) {
    plan.note(Algorithm::AllgatherDirect);
    plan.others().for_each(|peer| plan.send(peer, own));
    plan.others().for_each(|peer| plan.receive(peer, outputs.output(peer)));
    plan.copy(own, outputs.output(plan.rank));
}
