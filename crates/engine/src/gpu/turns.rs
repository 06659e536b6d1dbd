//! Lets a rank finish its run of kernels on a shared GPU before another launches.
//!
//! Only a kernel of its owner's can reach managed memory. If two ranks launch those as they come, the GPU
//! changes hands for each. So a rank waits while another's turn goes on: through its copies, a short kernel
//! of its application's, and the copies after that, until it has to wait for someone else.

use std::time::Duration;

use super::Gpu;
use crate::Buffer;
use crate::core::Core;

/// A rank that is blocked in MPI begins its next copy within this time, if it has one.
const BLOCKED_REST: Duration = Duration::from_micros(3);
/// One that is not may be running a short kernel. This is well below the cost of a switch.
const ABSENT_REST: Duration = Duration::from_micros(60);
/// The longest wait for each other rank: a switch, and a run of short kernels.
const LONGEST_TURN: Duration = Duration::from_micros(400);

impl Gpu {
    /// Ends the announcement of this rank's kernels, if they have all ended.
    pub(super) fn rest_if_idle(&self) {
        if self.has_turn.get() && self.is_idle() {
            self.has_turn.set(false);
            self.seat.inspect(|seat| seat.rest(self.rank));
        }
    }
}

impl Core {
    /// Whether a kernel on `buffer` may be launched now. If so, the others know that one is coming.
    #[inline]
    pub(crate) fn takes_turn(&self, gpu: &Gpu, buffer: &Buffer) -> bool {
        !(gpu.driver_launches_to_copy(buffer) && gpu.is_time_sliced()) || self.take_turn(gpu, false)
    }

    /// Returns when that is so.
    pub(crate) async fn await_turn(&self, gpu: &Gpu, buffer: &Buffer) {
        let longest = || LONGEST_TURN * gpu.seat.map_or(0, |seat| seat.users().saturating_sub(1));
        if !self.takes_turn(gpu, buffer)
            && !self.tasks.within(longest(), || self.take_turn(gpu, false)).await
        {
            self.take_turn(gpu, true);
        }
    }

    fn take_turn(&self, gpu: &Gpu, insists: bool) -> bool {
        let Some(seat) = gpu.seat else { return true };
        let turn = seat.turn();
        let is_over = |rank| {
            let patience = if self.is_blocked(rank) { BLOCKED_REST } else { ABSENT_REST };
            turn.rest().is_some_and(|rest| rest >= patience)
        };
        let is_free = insists || turn.rank().is_none_or(|rank| rank == gpu.rank || is_over(rank));
        let is_taken = is_free && seat.take_turn(turn, gpu.rank);
        gpu.has_turn.update(|has_turn| has_turn || is_taken);
        is_taken
    }
}
