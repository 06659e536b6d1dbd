//! Lets the application's kernels on a shared GPU run first.
//!
//! When all ranks launch a kernel and then communicate, they come back to MPI one context switch apart.
//! A launch of Weft's in between adds two more switches. So while that goes on work waits for the last
//! rank, which then holds the GPU and does all of it.

use std::time::Duration;

use super::Gpu;
use crate::Peer;
use crate::core::Core;

/// A context switch and a short kernel. If no rank has come back for so long, the others are busy otherwise.
const TURN: Duration = Duration::from_micros(250);

impl Core {
    /// Whether another rank of the node is waiting in MPI. One that was never met counts as such,
    /// since a first contact would wait for it, however long it is stopped.
    pub(crate) fn is_blocked(&self, rank: Peer) -> bool {
        self.node.known_link(rank).is_none_or(|link| link.segment().porter().is_attended())
    }

    fn have_all_come(&self, gpu: &Gpu) -> bool {
        let mut ranks = gpu.seat.iter().flat_map(|seat| seat.ranks());
        ranks.all(|rank| rank == self.node.rank || self.is_blocked(rank))
    }

    /// Whether a rank has just come back from its turn on the GPU, and another is still away. With two
    /// ranks, that one has its part in the work behind it.
    pub(super) fn is_in_a_round(&self, gpu: &Gpu) -> bool {
        gpu.seat.is_some_and(|seat| seat.users() > 2 && seat.since_return() < TURN)
            && !self.have_all_come(gpu)
    }

    pub(super) async fn await_end_of_round(&self, gpu: &Gpu) {
        if self.is_in_a_round(gpu) && gpu.rounds.is_worth_it() {
            let longest = TURN * gpu.seat.map_or(0, |seat| seat.users());
            self.tasks.within(longest, || !self.is_in_a_round(gpu)).await;
            gpu.rounds.judge(self.have_all_come(gpu));
        }
    }
}
