//! The one buffer type under every call.

mod about;
mod block;
mod host;
mod locate;
mod owned;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use weft_gpu::{Allocation, Operand};
use weft_layout::Layout;

pub use self::about::Contents;
pub use self::block::HostBlock;
use crate::error::Result;
use crate::message::EAGER_LIMIT;

/// A layout at an address, with the place where it lives. Only the engine reaches the bytes.
#[derive(Clone)]
pub struct Buffer {
    /// Where the bytes that take part begin: in the layout's packed stream, or else in the address space.
    start: usize,
    len: usize,
    /// `None` for a block of host memory, which therefore costs nothing to make, cut or drop.
    detail: Option<Arc<Detail>>,
}

struct Detail {
    base: usize,
    layout: Layout,
    home: Home,
    contents: Option<Arc<Contents>>,
    _owner: Option<Arc<dyn Any + Send + Sync>>,
}

enum Home {
    Host,
    Gpu(GpuMemory),
    /// Parts of the packed stream, in order, that each live in one place.
    Mixed(Vec<(Range<usize>, Arc<Detail>)>),
    /// Made on a callback thread, where the driver does not say.
    Unknown,
}

/// The GPU memory under a buffer, for the time of one MPI call.
pub(crate) struct GpuMemory {
    pub allocation: Allocation,
    /// No `cudaMemcpy` from before the call is still under way.
    pub settled: AtomicBool,
    /// Kernels from before the call may still use it, until the application has waited so often.
    pub spared_until: AtomicU64,
}

impl GpuMemory {
    fn home(allocation: Allocation, settled: bool) -> Home {
        Home::Gpu(GpuMemory { allocation, settled: settled.into(), spared_until: 0.into() })
    }
}

impl Detail {
    fn new(base: usize, layout: Layout, home: Home) -> Arc<Detail> {
        Arc::new(Detail { base, layout, home, contents: None, _owner: None })
    }
}

/// The layout in whose packed stream a byte's place is its address.
static ADDRESS_SPACE: Layout = Layout::block(isize::MAX as usize);

impl Buffer {
    /// Finds out where the memory lives. It is an error if it runs off the end of a GPU allocation.
    ///
    /// # Safety
    /// The memory stays valid, and is used only as MPI allows, until each operation on it is complete.
    #[inline]
    pub unsafe fn new(base: *const u8, layout: Layout) -> Result<Buffer> {
        locate::buffer(base as usize, layout)
    }

    /// The same for a block of `len` bytes, which fit an `isize`.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline(always)]
    pub unsafe fn block(base: *const u8, len: usize) -> Result<Buffer> {
        let base = base as usize;
        let detail = if locate::may_be_gpu(len) { locate::block(base, len)? } else { None };
        Ok(Buffer { start: if detail.is_some() { 0 } else { base }, len, detail })
    }

    /// A block that is known to be host memory.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline]
    pub unsafe fn host(base: *const u8, len: usize) -> Buffer {
        Buffer { start: base as usize, len, detail: None }
    }

    /// A layout that is known to lie in host memory.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline]
    pub(crate) unsafe fn on_host(base: usize, layout: &Layout) -> Buffer {
        let len = layout.size();
        match layout.as_block() {
            Some(offset) => Buffer { start: base.wrapping_add_signed(offset), len, detail: None },
            None => Buffer {
                start: 0,
                len,
                detail: Some(Detail::new(base, layout.clone(), Home::Host)),
            },
        }
    }

    /// GPU memory that Weft allocated or mapped itself, and that `owner` keeps so.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    pub(crate) unsafe fn on_gpu(
        base: usize,
        layout: Layout,
        allocation: Allocation,
        owner: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Buffer {
        let (len, home) = (layout.size(), GpuMemory::home(allocation, true));
        Buffer {
            start: 0,
            len,
            detail: Some(Arc::new(Detail { base, layout, home, contents: None, _owner: owner })),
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
    #[inline(always)]
    pub fn window(&self, range: Range<usize>) -> Buffer {
        assert!(
            range.start <= range.end && range.end <= self.len,
            "a window lies outside its buffer"
        );
        let (start, len) = (self.start + range.start, range.end - range.start);
        match &self.detail {
            None => Buffer { start, len, detail: None },
            Some(detail) => Buffer::window_of(detail, start, len),
        }
    }

    fn window_of(mut detail: &Arc<Detail>, start: usize, len: usize) -> Buffer {
        if len == 0 {
            return Buffer::empty();
        } else if let Home::Mixed(regions) = &detail.home {
            let (region, its_detail) =
                &regions[regions.partition_point(|(region, _)| region.end <= start)];
            if start + len <= region.end {
                detail = its_detail;
            }
        }
        Buffer { start, len, detail: Some(Arc::clone(detail)) }
    }

    /// Keeps `owner` alive for as long as any operation uses this buffer, which is in host memory.
    pub fn keeping(self, owner: Arc<dyn Any + Send + Sync>) -> Buffer {
        assert!(self.is_host(), "only the library's own host memory has an owner");
        let Operand { base, layout, .. } = self.operand();
        let detail = Detail {
            base,
            layout: layout.clone(),
            home: Home::Host,
            contents: None,
            _owner: Some(owner),
        };
        Buffer { detail: Some(Arc::new(detail)), ..self }
    }

    /// The first byte, if the buffer is contiguous and known to be host memory.
    #[inline]
    pub fn as_host_block(&self) -> Option<*mut u8> {
        self.address().filter(|_| self.is_host()).map(|address| address as *mut u8)
    }

    /// The first byte's address, in whatever memory, if the buffer is contiguous.
    #[inline]
    pub(crate) fn address(&self) -> Option<usize> {
        let Some(detail) = &self.detail else { return Some(self.start) };
        Some(detail.base.wrapping_add_signed(detail.layout.as_block()?) + self.start)
    }

    #[inline]
    fn home(&self) -> &Home {
        self.detail.as_ref().map_or(&Home::Host, |detail| &detail.home)
    }

    /// Whether all of it is known to be host memory.
    #[inline]
    pub fn is_host(&self) -> bool {
        self.detail.as_ref().is_none_or(|detail| matches!(detail.home, Home::Host))
    }

    /// Whether it can travel with its bare envelope, with no help from a GPU.
    #[inline(always)]
    pub(crate) fn is_short_on_host(&self) -> bool {
        self.len <= EAGER_LIMIT && self.is_host() && self.contents().is_none()
    }

    /// The GPU memory, if the whole buffer lies in one allocation.
    #[inline]
    pub(crate) fn gpu(&self) -> Option<&GpuMemory> {
        if let Home::Gpu(memory) = self.home() { Some(memory) } else { None }
    }

    /// Finds out, on an ordinary thread, what a callback thread could not.
    #[inline]
    pub(crate) fn locate(&mut self) -> Result<()> {
        if let Home::Unknown = self.home() {
            let Operand { base, layout, start } = self.operand();
            let located = locate::buffer(base, layout.clone())?.described_like(self);
            *self = located.window(start..start + self.len);
        }
        Ok(())
    }

    /// Takes it for GPU memory if it is neither that nor host memory yet. A graph that is being captured
    /// may allocate it, and the driver knows no such address before the graph has run.
    pub(crate) fn foresee(&mut self, allocation: impl FnOnce() -> Allocation) {
        let first = self.runs().next().filter(|_| self.is_host());
        if first.is_some_and(|run| !weft_gpu::is_readable(run.start)) {
            let Operand { base, layout, start } = self.operand();
            let detail = Detail::new(base, layout.clone(), GpuMemory::home(allocation(), true));
            *self = Buffer { start, len: self.len, detail: Some(detail) }.described_like(self);
        }
    }

    /// The buffer in parts that each live in one place, if it lives in several.
    pub(crate) fn parts(&self) -> Option<Vec<Buffer>> {
        let Home::Mixed(regions) = self.home() else { return None };
        let end = self.start + self.len;
        let first = regions.partition_point(|(range, _)| range.end <= self.start);
        let parts = regions[first..].iter().take_while(|(range, _)| range.start < end).map(
            |(range, detail)| {
                let start = range.start.max(self.start);
                Buffer { start, len: range.end.min(end) - start, detail: Some(Arc::clone(detail)) }
            },
        );
        Some(parts.collect())
    }

    #[inline]
    pub(crate) fn operand(&self) -> Operand<'_> {
        let (base, layout) = self
            .detail
            .as_ref()
            .map_or((0, &ADDRESS_SPACE), |detail| (detail.base, &detail.layout));
        Operand { base, layout, start: self.start }
    }

    /// The addresses from the lowest byte to the highest, or some more.
    pub fn span(&self) -> Range<usize> {
        let Operand { base, layout, .. } = self.operand();
        self.address().map_or_else(|| locate::span(base, layout), |start| start..start + self.len)
    }
}
