//! Who uses one GPU. All that it says steers speed only, never a result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// Further users are counted, but not named.
const NAMED: usize = 16;
const TIME_BITS: u32 = 32;
const BUSY: u64 = (1 << TIME_BITS) - 1;

/// All zeros is a free seat. A rank is stored as its number plus 1.
#[derive(Default)]
#[repr(C, align(128))]
pub struct GpuSeat {
    device: AtomicU64,
    users: AtomicU32,
    holder: AtomicU32,
    /// In nanoseconds of the monotonic clock.
    last_return: AtomicU64,
    /// A rank above `TIME_BITS` bits, which say in microseconds when its kernels ended, or are `BUSY`.
    turn: AtomicU64,
    ranks: [AtomicU32; NAMED],
}

/// The last run of kernels that a rank has announced.
#[derive(Clone, Copy)]
pub struct GpuTurn(u64);

impl GpuTurn {
    fn new(rank: u32, time: u64) -> GpuTurn {
        GpuTurn(u64::from(rank + 1) << TIME_BITS | time & BUSY)
    }

    /// Whose it is.
    pub fn rank(self) -> Option<u32> {
        ((self.0 >> TIME_BITS) as u32).checked_sub(1)
    }

    /// How long ago its last kernel ended, if it has.
    pub fn rest(self) -> Option<Duration> {
        let since = Some(self.0 & BUSY).filter(|&since| since != BUSY)?;
        Some(Duration::from_micros((now() / 1000).wrapping_sub(since) & BUSY))
    }
}

fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl GpuSeat {
    /// Whether it is that of the GPU with this key, which it becomes if it is free. No key is zero.
    pub(crate) fn is_for(&self, key: u64) -> bool {
        let taken = self.device.compare_exchange(0, key, Relaxed, Relaxed);
        taken.is_ok() || taken == Err(key)
    }

    /// Counts one more context on the GPU, which is `rank`'s.
    pub fn join(&self, rank: u32) {
        self.users.fetch_add(1, Relaxed);
        self.rename(0, rank + 1);
    }

    /// Undoes [`GpuSeat::join`].
    pub fn leave(&self, rank: u32) {
        self.users.fetch_sub(1, Relaxed);
        self.rename(rank + 1, 0);
    }

    fn rename(&self, old: u32, new: u32) {
        let _ = self.ranks.iter().any(|it| it.compare_exchange(old, new, Relaxed, Relaxed).is_ok());
    }

    /// How many contexts use the GPU.
    pub fn users(&self) -> u32 {
        self.users.load(Relaxed)
    }

    /// Whether more than one does.
    pub fn is_shared(&self) -> bool {
        self.users() > 1
    }

    /// The ranks of the first sixteen.
    pub fn ranks(&self) -> impl Iterator<Item = u32> {
        self.ranks.iter().filter_map(|rank| rank.load(Relaxed).checked_sub(1))
    }

    /// The rank that is thought to have run the last kernel.
    pub fn holder(&self) -> Option<u32> {
        self.holder.load(Relaxed).checked_sub(1)
    }

    /// Records that `rank` has run a kernel.
    pub fn hold(&self, rank: u32) {
        if self.holder() != Some(rank) {
            self.holder.store(rank + 1, Relaxed);
        }
    }

    /// The current turn.
    pub fn turn(&self) -> GpuTurn {
        GpuTurn(self.turn.load(Relaxed))
    }

    /// Announces kernels of `rank`'s, unless the turn has changed since it was `seen`.
    pub fn take_turn(&self, seen: GpuTurn, rank: u32) -> bool {
        self.turn.compare_exchange(seen.0, GpuTurn::new(rank, BUSY).0, Relaxed, Relaxed).is_ok()
    }

    /// Says that they have ended, if the turn is still that rank's.
    pub fn rest(&self, rank: u32) {
        let [busy, resting] = [BUSY, now() / 1000].map(|time| GpuTurn::new(rank, time).0);
        let _ = self.turn.compare_exchange(busy, resting, Relaxed, Relaxed);
    }

    /// Records that a rank has come back to MPI, probably from a kernel of its own.
    pub fn note_return(&self) {
        self.last_return.store(now(), Relaxed);
    }

    /// The time since a rank last did.
    pub fn since_return(&self) -> Duration {
        Duration::from_nanos(now().abs_diff(self.last_return.load(Relaxed)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_each_context_until_that_leaves() {
        let seat = GpuSeat::default();
        [0, 7, 7, 3].into_iter().for_each(|rank| seat.join(rank));
        [7, 0].into_iter().for_each(|rank| seat.leave(rank));
        assert_eq!((seat.users(), Vec::from_iter(seat.ranks())), (2, vec![7, 3]));
    }

    #[test]
    fn one_rank_gets_a_turn_and_only_that_one_ends_it() {
        let seat = GpuSeat::default();
        let free = seat.turn();
        assert_eq!([0, 5].map(|rank| seat.take_turn(free, rank)), [true, false]);
        seat.rest(5);
        assert_eq!((free.rank(), seat.turn().rank(), seat.turn().rest()), (None, Some(0), None));
        seat.rest(0);
        std::thread::sleep(Duration::from_millis(2));
        assert!(seat.turn().rest().is_some_and(|rest| (2..60_000).contains(&rest.as_millis())));
    }
}
