//! The locks on one rank's part of a window, which other ranks take with no help from it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

const EXCLUSIVE: u32 = 1 << 31;

/// How long a newcomer lets those who were waiting go first. A strict queue could deadlock two ranks
/// that each share one lock and ask to share the other's; no courtesy at all would starve a sleeper.
const COURTESY: Duration = Duration::from_millis(2);

/// All zeros is unlocked. Nothing here blocks, since a waiter has to make progress meanwhile.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Latch {
    /// [`EXCLUSIVE`], or the number of sharers.
    holders: AtomicU32,
    waiters: AtomicU32,
    /// Counts the waiters that have got the lock.
    served: AtomicU32,
    updating: AtomicU32,
}

/// The right to update the memory atomically, until this is dropped.
pub struct Updating<'a>(&'a AtomicU32);

impl Latch {
    /// Asks for the lock of a passive epoch. Call the result until it says that the lock is taken.
    pub fn acquire(&self, exclusive: bool) -> impl FnMut() -> bool {
        let (served, mut since, mut waits) = (self.served.load(Relaxed), None, false);
        move || {
            let defers = !waits
                && self.waiters.load(Relaxed) > 0
                && self.served.load(Relaxed) == served
                && since.get_or_insert_with(Instant::now).elapsed() < COURTESY;
            if defers {
                return false;
            }
            let taken = self.try_acquire(exclusive);
            if taken && waits {
                self.waiters.fetch_sub(1, Relaxed);
                self.served.fetch_add(1, Relaxed);
            } else if !taken && !std::mem::replace(&mut waits, true) {
                self.waiters.fetch_add(1, Relaxed);
            }
            taken
        }
    }

    fn try_acquire(&self, exclusive: bool) -> bool {
        let next = |holders| match exclusive {
            true => (holders == 0).then_some(EXCLUSIVE),
            false => (holders != EXCLUSIVE).then_some(holders + 1),
        };
        self.holders.fetch_update(Acquire, Relaxed, next).is_ok()
    }

    /// Gives that lock back.
    pub fn release(&self, exclusive: bool) {
        self.holders.fetch_sub(if exclusive { EXCLUSIVE } else { 1 }, Release);
    }

    /// Takes the lock that every accumulation holds while it touches the memory, if it is free.
    #[inline]
    pub fn try_update(&self) -> Option<Updating<'_>> {
        let taken = self.updating.load(Relaxed) == 0 && self.updating.swap(1, Acquire) == 0;
        taken.then(|| Updating(&self.updating))
    }
}

impl Drop for Updating<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_goes_before_a_holder_that_comes_straight_back() {
        let latch = Latch::default();
        assert!(latch.acquire(true)());
        let mut waiter = latch.acquire(false);
        assert!(!waiter());
        latch.release(true);
        let mut again = latch.acquire(true);
        assert!(waiter() && !again());
        latch.release(false);
        assert!(again());
    }

    #[test]
    fn a_waiting_writer_delays_sharers_but_does_not_stop_them() {
        let latch = Latch::default();
        assert!(latch.acquire(false)());
        let (mut writer, mut sharer) = (latch.acquire(true), latch.acquire(false));
        assert!(!writer());
        while !sharer() {}
        latch.release(false);
        assert!(!writer());
        latch.release(false);
        assert!(writer());
    }
}
