//! Sleeping until another thread or process has news.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use rustix::thread::futex;

/// A futex that costs the ringer one load while nobody sleeps. All zeros is a valid bell.
///
/// The ringer has no fence between its news and that load, because a fence would halve the message
/// rate. It can therefore miss a sleeper that arms within the nanoseconds that the news takes to
/// leave its store buffer. So every sleep is timed, and the first after arming should be short.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Bell {
    sleepers: AtomicU32,
    rings: AtomicU32,
}

impl Bell {
    /// Wakes all who are armed.
    #[inline]
    pub fn ring(&self) {
        if self.sleepers.load(Relaxed) != 0 {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        self.rings.fetch_add(1, Release);
        // Waking fails only for a bad address.
        let _ = futex::wake(&self.rings, futex::Flags::empty(), i32::MAX as u32);
    }

    /// Asks to be woken. Look for news between this and [`Armed::sleep`].
    pub fn arm(&self) -> Armed<'_> {
        self.sleepers.fetch_add(1, SeqCst);
        Armed { bell: self, seen: self.rings.load(Acquire) }
    }
}

/// A wish to be woken, which ends when this is dropped.
pub struct Armed<'a> {
    bell: &'a Bell,
    seen: u32,
}

impl Armed<'_> {
    /// Sleeps for at most `limit`, unless the bell has rung since the last sleep. Says whether it has.
    pub fn sleep(&mut self, limit: Duration) -> bool {
        let limit = timespec(limit);
        // A timeout, a signal and an earlier ring all mean the same here: look again.
        let _ = futex::wait(&self.bell.rings, futex::Flags::empty(), self.seen, Some(&limit));
        let rings = self.bell.rings.load(Acquire);
        std::mem::replace(&mut self.seen, rings) != rings
    }
}

impl Drop for Armed<'_> {
    fn drop(&mut self) {
        self.bell.sleepers.fetch_sub(1, Relaxed);
    }
}

pub(crate) fn timespec(time: Duration) -> futex::Timespec {
    futex::Timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() }
}
