//! The one buffer type under every call.

mod locate;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use weft_gpu::{Allocation, Operand};
use weft_layout::Layout;

use crate::error::Result;

/// A layout at an address, with the place where it lives. Only the engine reaches the bytes.
#[derive(Clone)]
pub struct Buffer {
    base: usize,
    layout: Layout,
    /// The part of the layout's packed stream that takes part.
    start: usize,
    len: usize,
    home: Home,
    _owner: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone)]
enum Home {
    Host,
    Gpu(Arc<GpuMemory>),
    /// Parts of the packed stream, in order, that are each `Host` or `Gpu`.
    Mixed(Arc<Vec<(Range<usize>, Home)>>),
    /// Made on a callback thread, where the driver does not say.
    Unknown,
}

/// The GPU memory under a buffer, for the time of one MPI call.
pub(crate) struct GpuMemory {
    pub allocation: Allocation,
    /// No `cudaMemcpy` from before the call is still under way.
    pub settled: AtomicBool,
}

impl GpuMemory {
    fn home(allocation: Allocation, settled: bool) -> Home {
        Home::Gpu(Arc::new(GpuMemory { allocation, settled: settled.into() }))
    }
}

impl Buffer {
    /// Finds out where the memory lives. It is an error if it runs off the end of a GPU allocation.
    ///
    /// # Safety
    /// The memory stays valid, and is used only as MPI allows, until each operation on it is complete.
    #[inline]
    pub unsafe fn new(base: *const u8, layout: Layout) -> Result<Buffer> {
        let (base, len) = (base as usize, layout.size());
        Ok(Buffer { home: locate::home(base, &layout)?, base, layout, start: 0, len, _owner: None })
    }

    /// A block that is known to be host memory.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline]
    pub unsafe fn host(base: *const u8, len: usize) -> Buffer {
        Buffer {
            base: base as usize,
            layout: Layout::block(len),
            start: 0,
            len,
            home: Home::Host,
            _owner: None,
        }
    }

    /// GPU memory that Weft allocated or mapped itself.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    pub(crate) unsafe fn on_gpu(base: usize, layout: Layout, allocation: Allocation) -> Buffer {
        Buffer {
            base,
            start: 0,
            len: layout.size(),
            layout,
            home: GpuMemory::home(allocation, true),
            _owner: None,
        }
    }

    /// No bytes at all.
    #[inline]
    pub fn empty() -> Buffer {
        // SAFETY: there is no memory to keep valid.
        unsafe { Buffer::host(std::ptr::dangling(), 0) }
    }

    /// The number of packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A part of the packed stream.
    #[inline]
    pub fn window(&self, range: Range<usize>) -> Buffer {
        assert!(
            range.start <= range.end && range.end <= self.len,
            "a window lies outside its buffer"
        );
        if range.is_empty() {
            return Buffer::empty();
        }
        let mut window =
            Buffer { start: self.start + range.start, len: range.len(), ..self.clone() };
        if let Home::Mixed(regions) = &self.home {
            let (region, home) =
                &regions[regions.partition_point(|(region, _)| region.end <= window.start)];
            if window.start + window.len <= region.end {
                window.home = home.clone();
            }
        }
        window
    }

    /// Keeps `owner` alive for as long as any operation uses the buffer.
    pub fn keeping(self, owner: Arc<dyn Any + Send + Sync>) -> Buffer {
        Buffer { _owner: Some(owner), ..self }
    }

    /// The first byte, if the buffer is contiguous and known to be host memory.
    #[inline]
    pub fn as_host_block(&self) -> Option<*mut u8> {
        self.address().filter(|_| self.is_host()).map(|address| address as *mut u8)
    }

    /// The first byte's address, in whatever memory, if the buffer is contiguous.
    #[inline]
    pub(crate) fn address(&self) -> Option<usize> {
        Some(self.base.wrapping_add_signed(self.layout.as_block()?) + self.start)
    }

    #[inline]
    pub(crate) fn is_host(&self) -> bool {
        matches!(self.home, Home::Host)
    }

    /// The GPU memory, if the whole buffer lies in one allocation.
    #[inline]
    pub(crate) fn gpu(&self) -> Option<&GpuMemory> {
        if let Home::Gpu(memory) = &self.home { Some(memory) } else { None }
    }

    /// Finds out, on an ordinary thread, what a callback thread could not.
    #[inline]
    pub(crate) fn locate(&mut self) -> Result<()> {
        if let Home::Unknown = self.home {
            self.home = locate::home(self.base, &self.layout)?;
        }
        Ok(())
    }

    /// The buffer in parts that each live in one place, if it lives in several.
    pub(crate) fn parts(&self) -> Option<Vec<Buffer>> {
        let Home::Mixed(regions) = &self.home else { return None };
        let end = self.start + self.len;
        let first = regions.partition_point(|(range, _)| range.end <= self.start);
        let parts = regions[first..].iter().take_while(|(range, _)| range.start < end).map(
            |(range, home)| {
                let start = range.start.max(self.start);
                Buffer {
                    start,
                    len: range.end.min(end) - start,
                    home: home.clone(),
                    ..self.clone()
                }
            },
        );
        Some(parts.collect())
    }

    pub(crate) fn operand(&self) -> Operand<'_> {
        Operand { base: self.base, layout: &self.layout, start: self.start }
    }

    /// The addresses from the lowest byte to the highest, or some more.
    pub(crate) fn span(&self) -> Range<usize> {
        self.address()
            .map_or_else(|| locate::span(self.base, &self.layout), |start| start..start + self.len)
    }

    /// Packs the first bytes of a host buffer into `out`.
    #[inline]
    pub(crate) fn pack(&self, out: &mut [u8]) {
        assert!(self.is_host() && out.len() <= self.len);
        // SAFETY: the bytes are valid host memory, as whoever made the buffer promised.
        unsafe {
            self.layout.pack(
                self.base as *const u8,
                self.start..self.start + out.len(),
                out.as_mut_ptr(),
            )
        }
    }

    /// Unpacks `bytes` into the first bytes of a host buffer.
    #[inline]
    pub(crate) fn unpack(&self, bytes: &[u8]) {
        assert!(self.is_host() && bytes.len() <= self.len);
        // SAFETY: as in `pack`.
        unsafe {
            self.layout.unpack(
                self.base as *mut u8,
                self.start..self.start + bytes.len(),
                bytes.as_ptr(),
            )
        }
    }

    /// Copies one host buffer to another of the same length.
    pub(crate) fn copy_to(&self, to: &Buffer) {
        assert!(self.is_host() && to.is_host() && self.len == to.len);
        let from = (&self.layout, self.base as *const u8, self.start);
        // SAFETY: as in `pack`, for both.
        unsafe { weft_layout::copy(from, (&to.layout, to.base as *mut u8, to.start), self.len) }
    }
}
