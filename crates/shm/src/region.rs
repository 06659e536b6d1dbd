//! Memory that several ranks map, and give back.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr;
use std::sync::atomic::AtomicUsize;

use rustix::fs::fstat;
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use weft_os::naming_limit;

use crate::file::memory_file;

/// A mapping of shared memory that starts as zeros. Pages are taken when they are first touched.
pub struct Region {
    /// The addresses that were reserved, in order to align it.
    reserved: (usize, usize),
    start: usize,
    len: usize,
}

impl Region {
    /// The file behind a new region. It fails if the node could never hold that much.
    pub fn file(len: usize) -> io::Result<OwnedFd> {
        let node = rustix::system::sysinfo();
        if len as u64 > (node.totalram + node.totalswap) * u64::from(node.mem_unit) {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        memory_file("weft-window", len)
    }

    /// Maps a file that is not empty at a multiple of `alignment`, which is a power of two.
    pub fn map(file: impl AsFd, alignment: usize) -> io::Result<Region> {
        let len = fstat(&file)?.st_size as usize;
        let room = len.saturating_add(alignment - 1);
        // SAFETY: the first call reserves fresh addresses, and the second replaces only some of those.
        unsafe {
            let base = mmap_anonymous(ptr::null_mut(), room, ProtFlags::empty(), MapFlags::PRIVATE)
                .map_err(naming_limit)?;
            let start = (base as usize).next_multiple_of(alignment);
            let region = Region { reserved: (base as usize, room), start, len };
            let access = ProtFlags::READ | ProtFlags::WRITE;
            mmap(start as *mut _, len, access, MapFlags::SHARED | MapFlags::FIXED, file, 0)?;
            Ok(region)
        }
    }

    /// The address of its first byte.
    #[inline]
    pub fn start(&self) -> usize {
        self.start
    }

    /// Its first word, for a region that holds a counter and no latches.
    pub fn counter(&self) -> &AtomicUsize {
        assert!(self.len >= size_of::<usize>());
        // SAFETY: it lies within the mapping, which starts on a page, and is used only atomically.
        unsafe { AtomicUsize::from_ptr(self.start as *mut usize) }
    }

    /// The `index`th of the latches with which it starts.
    #[inline]
    pub fn latch(&self, index: usize) -> &crate::Latch {
        assert!(index < self.len / size_of::<crate::Latch>());
        // SAFETY: it lies within the mapping, which starts on a page, and any bytes are a valid latch.
        unsafe { &*(self.start as *const crate::Latch).add(index) }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the addresses are this value's own. Unmapping them cannot fail.
        let _ = unsafe { munmap(self.reserved.0 as *mut _, self.reserved.1) };
    }
}
