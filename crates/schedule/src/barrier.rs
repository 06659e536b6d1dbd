//! The dissemination barrier.

use crate::builder::Builder;

/// After the round at distance `d`, a rank has heard, at some remove, from the `2d - 1` below it.
pub(crate) fn dissemination(plan: &mut Builder) {
    for distance in plan.distances() {
        plan.signal(plan.above(distance), plan.below(distance));
        plan.fence();
    }
}
