//! A way into a lock for one thread, that takes no atomic read-modify-write.
//!
//! It is Dekker's protocol with all the fencing on one side: the thread that takes the bias away has
//! the kernel fence every other (`membarrier`).

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicU32, heavy_fence, light_fence};

/// It goes with an ordinary lock. That one's holder calls [`Bias::grant`] and [`Bias::revoke`], and has
/// the data to itself only while the bias is revoked and not [`Bias::is_in_use`].
///
/// Only one thread, always the same, may call [`Bias::enter`].
#[derive(Default)]
pub struct Bias {
    is_granted: AtomicU32,
    /// Its store of zero releases the data.
    is_in_use: AtomicU32,
}

impl Bias {
    /// One that is not granted.
    #[cfg(not(loom))]
    pub const fn new() -> Bias {
        Bias { is_granted: AtomicU32::new(0), is_in_use: AtomicU32::new(0) }
    }

    /// Says whether a bias can be granted in this process. It is quick only while that has one thread.
    pub fn prepare() -> bool {
        use rustix::thread::{MembarrierCommand, membarrier};
        membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok()
    }

    /// Takes the data, if the bias is granted and this thread does not have the data already.
    #[inline(always)]
    pub fn enter(&self) -> bool {
        if self.is_granted.load(Relaxed) == 0 || self.is_in_use.load(Relaxed) != 0 {
            return false;
        }
        self.is_in_use.store(1, Relaxed);
        light_fence();
        let has_entered = self.is_granted.load(Relaxed) != 0;
        if !has_entered {
            self.leave();
        }
        has_entered
    }

    /// Gives the data back.
    #[inline(always)]
    pub fn leave(&self) {
        self.is_in_use.store(0, Release);
    }

    /// Lets the caller enter from the time that it lets the ordinary lock go.
    pub fn grant(&self) {
        self.is_granted.store(1, Relaxed);
    }

    /// Lets nobody enter any more.
    #[inline]
    pub fn revoke(&self) {
        if self.is_granted.load(Relaxed) != 0 {
            self.is_granted.store(0, Relaxed);
            heavy_fence();
        }
    }

    /// Whether the thread has entered and not left.
    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(Acquire) != 0
    }
}
