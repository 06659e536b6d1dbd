//! Reduction of a short vector by recursive doubling: every rank computes all of the result.

use super::hypercube::Hypercube;
use super::{Partial, Vector};
use crate::builder::Builder;
use crate::{Span, Target};

/// Both ranks of an exchange fold the same operands in the same order, and so get the same bits.
pub(crate) fn doubling(plan: &mut Builder, vector: Vector, to: &Target) {
    let cube = Hypercube::new(plan.size, to);
    let mut partial = Partial::new(vector.data, vector.result(to, plan.rank));
    if let Some(corner) = cube.enter(plan, &mut partial) {
        for bit in cube.dimensions() {
            let peer = cube.rank(corner ^ bit);
            plan.send(peer, partial.value);
            partial.absorb(plan, peer);
        }
    }
    cube.leave(plan, partial.home);

    if let Target::Scatter(lens) = to {
        let (start, len) = (lens[..plan.rank].iter().sum(), lens[plan.rank]);
        plan.fence();
        plan.copy(partial.home.part(start..start + len), Span::output(len));
    }
}
