//! The fixed memory of an endpoint: a context for each operation, and a buffer for each packet.

use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::ptr::null_mut;

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};

use super::{MAX_OPERATIONS, RECEIVES, SENDS};
use crate::MAX_PACKET;
use crate::abi::fi_context2;

/// The mapping holds the contexts, then the sends' buffers, and then the receives'.
const SENDS_AT: usize = (MAX_OPERATIONS * size_of::<fi_context2>()).next_multiple_of(4096);
const RECEIVES_AT: usize = SENDS_AT + SENDS * MAX_PACKET;

fn mapping_len(receive_len: usize) -> usize {
    RECEIVES_AT + RECEIVES * receive_len
}

/// The number of an operation: receives come first, then sends, and then reads, which have no buffer.
pub(super) type Slot = usize;

/// One mapping, whose pages are touched only on use.
pub(super) struct Pool {
    start: *mut u8,
    receive_len: usize,
}

impl Pool {
    pub(super) fn new(receive_len: usize) -> io::Result<Pool> {
        let (len, access) = (mapping_len(receive_len), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the mapping is new, and nobody else's.
        unsafe {
            let start = mmap_anonymous(null_mut(), len, access, MapFlags::PRIVATE)?;
            // After a fork, older kernels would leave the adapter with the child's copy of a page.
            let _ = madvise(start, len, Advice::LinuxDontFork);
            // Short packets would make all of the long buffers resident.
            let _ = madvise(start, len, Advice::LinuxNoHugepage);
            Ok(Pool { start: start.cast(), receive_len })
        }
    }

    pub(super) fn buffers(&self) -> Range<usize> {
        let start = self.start.addr();
        start + SENDS_AT..start + mapping_len(self.receive_len)
    }

    /// The length of a receive's buffer. A send's has [`MAX_PACKET`].
    #[inline]
    pub(super) fn receive_len(&self) -> usize {
        self.receive_len
    }

    #[inline]
    pub(super) fn buffer(&self, slot: Slot) -> *mut u8 {
        self.start.wrapping_add(match slot.checked_sub(RECEIVES) {
            Some(send) => SENDS_AT + send * MAX_PACKET,
            None => RECEIVES_AT + slot * self.receive_len,
        })
    }

    /// The provider owns this from the start of the slot's operation to its completion.
    #[inline]
    pub(super) fn context(&self, slot: Slot) -> *mut c_void {
        self.start.wrapping_add(slot * size_of::<fi_context2>()).cast()
    }

    /// `None` for the context of an injected packet, which is null or the provider's own.
    #[inline]
    pub(super) fn slot(&self, context: *mut c_void) -> Option<Slot> {
        let slot = context.addr().wrapping_sub(self.context(0).addr()) / size_of::<fi_context2>();
        (slot < MAX_OPERATIONS).then_some(slot)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: a pool is dropped only if the provider was never given any of it.
        let _ = unsafe { munmap(self.start.cast(), mapping_len(self.receive_len)) };
    }
}
