//! Fitting any number of ranks to a power of two, in rank order.

use super::Partial;
use crate::builder::Builder;
use crate::{Span, Target};

/// The corners of a hypercube. The first few each stand for two adjacent ranks, of which one works.
pub(super) struct Hypercube {
    /// The number of corners: the largest power of two up to the number of ranks.
    pub(super) corners: usize,
    /// How many corners stand for two ranks.
    pairs: usize,
    /// A rank that works even if it is the second of a pair.
    root: usize,
}

impl Hypercube {
    pub(super) fn new(size: usize, to: &Target) -> Hypercube {
        let corners = 1 << size.ilog2();
        let root = if let Target::Root(root) = to { *root } else { 0 };
        Hypercube { corners, pairs: size - corners, root }
    }

    pub(super) fn corner(&self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The rank that works at `corner`.
    pub(super) fn rank(&self, corner: usize) -> usize {
        if corner == self.corner(self.root) { self.root } else { corner + corner.min(self.pairs) }
    }

    /// The other rank of this one's pair, if it has one.
    pub(super) fn twin(&self, rank: usize) -> Option<usize> {
        (rank < 2 * self.pairs).then_some(rank ^ 1)
    }

    /// The bit of each dimension. Rising order joins adjacent ranges of ranks.
    pub(super) fn dimensions(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.corners.ilog2()).map(|level| 1 << level)
    }

    /// Combines each pair's vectors. Returns this rank's corner, if it is the one that works there.
    pub(super) fn enter(&self, plan: &mut Builder, partial: &mut Partial) -> Option<usize> {
        let corner = self.corner(plan.rank);
        if self.rank(corner) != plan.rank {
            plan.send(self.rank(corner), partial.value);
            plan.fence();
            return None;
        }
        if let Some(twin) = self.twin(plan.rank) {
            partial.absorb(plan, twin);
        }
        Some(corner)
    }

    /// Passes the whole result from each rank that worked to its twin.
    pub(super) fn leave(&self, plan: &mut Builder, result: Span) {
        match self.twin(plan.rank) {
            Some(twin) if self.rank(self.corner(twin)) == twin => plan.receive(twin, result),
            Some(twin) => plan.send(twin, result),
            None => {}
        }
    }
}
