//! The primitives under the rings and claims, which loom replaces in order to check them.

use std::sync::atomic::Ordering::SeqCst;
#[cfg(not(loom))]
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{cell::UnsafeCell, ops::Range};

#[cfg(loom)]
pub(crate) use loom::sync::atomic::{AtomicU32, AtomicU64};

/// With a [`heavy_fence`] on another thread, it acts as a full fence on both.
#[inline(always)]
pub(crate) fn light_fence() {
    #[cfg(not(loom))]
    std::sync::atomic::compiler_fence(SeqCst);
    #[cfg(loom)]
    loom::sync::atomic::fence(SeqCst);
}

/// Fences every thread of a process that has registered for that.
#[cold]
pub(crate) fn heavy_fence() {
    #[cfg(not(loom))]
    if rustix::thread::membarrier(rustix::thread::MembarrierCommand::PrivateExpedited).is_err() {
        // A filter has come since. No processor keeps a store to itself for anything like this long.
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    #[cfg(loom)]
    loom::sync::atomic::fence(SeqCst);
}

/// Bytes that two processes take turns with. Loom sees every byte's accesses.
#[repr(C)]
pub(crate) struct Bytes<const N: usize> {
    bytes: UnsafeCell<[u8; N]>,
    #[cfg(loom)]
    trace: [loom::cell::UnsafeCell<()>; N],
}

impl<const N: usize> Bytes<N> {
    #[cfg(loom)]
    pub(crate) fn new() -> Self {
        Bytes {
            bytes: UnsafeCell::new([0; N]),
            trace: std::array::from_fn(|_| loom::cell::UnsafeCell::new(())),
        }
    }

    #[inline]
    fn at(&self, range: &Range<usize>) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= N, "a frame lies outside its ring");
        self.bytes.get().cast::<u8>().wrapping_add(range.start)
    }

    /// # Safety
    /// Nobody writes to the range while the result lives.
    #[inline]
    pub(crate) unsafe fn read(&self, range: Range<usize>) -> &[u8] {
        #[cfg(loom)]
        self.trace[range.clone()].iter().for_each(|byte| byte.with(|_| ()));
        // SAFETY: `at` checks the bounds, and the caller rules out writers.
        unsafe { std::slice::from_raw_parts(self.at(&range), range.len()) }
    }

    /// # Safety
    /// Nobody else uses the range while the result lives.
    #[inline]
    #[allow(clippy::mut_from_ref)]
    pub(crate) unsafe fn write(&self, range: Range<usize>) -> &mut [u8] {
        #[cfg(loom)]
        self.trace[range.clone()].iter().for_each(|byte| byte.with_mut(|_| ()));
        // SAFETY: `at` checks the bounds, and the caller rules out other users.
        unsafe { std::slice::from_raw_parts_mut(self.at(&range), range.len()) }
    }
}
