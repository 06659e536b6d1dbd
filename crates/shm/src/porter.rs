//! Parking a thread so that other processes can wake it too.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use rustix::thread::futex;

const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;
/// The next sleep returns at once.
const WOKEN: u32 = 2;

/// Where the one thread sleeps that serves a rank while its application computes. Unlike a
/// [`Bell`](crate::Bell), messages do not wake it, and no wake-up is lost. All zeros is valid.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Porter {
    state: AtomicU32,
    summoned: AtomicBool,
    attended: AtomicBool,
}

impl Porter {
    /// Sleeps until woken, or for at most `limit`. It may return early.
    pub fn sleep(&self, limit: Option<Duration>) {
        if self.state.compare_exchange(AWAKE, ASLEEP, Acquire, Acquire).is_ok() {
            let limit = limit.map(crate::bell::timespec);
            // A timeout, a signal and an earlier wake-up all mean the same here: look again.
            let _ = futex::wait(&self.state, futex::Flags::empty(), ASLEEP, limit.as_ref());
        }
        self.state.swap(AWAKE, Acquire);
    }

    /// Ends the sleep, or else the next one. The sleeper sees what was written before.
    pub fn wake(&self) {
        if self.state.swap(WOKEN, Release) == ASLEEP {
            // Waking fails only for a bad address.
            let _ = futex::wake(&self.state, futex::Flags::empty(), 1);
        }
    }

    /// Records that a thread of the application's has begun or ceased to wait in MPI.
    #[inline]
    pub fn set_attended(&self, attended: bool) {
        self.attended.store(attended, Relaxed);
    }

    /// Whether the rank would probably answer at once by itself. This steers speed only.
    pub fn is_attended(&self) -> bool {
        self.attended.load(Relaxed)
    }

    /// Asks for a round of progress now.
    pub fn summon(&self) {
        self.summoned.store(true, SeqCst);
        self.wake();
    }

    /// Whether a summons is waiting.
    pub fn is_summoned(&self) -> bool {
        self.summoned.load(Relaxed)
    }

    /// Takes the summons, and says whether there was one.
    pub fn answer(&self) -> bool {
        self.summoned.swap(false, SeqCst)
    }
}
