//! Copies between buffers that are known to be host memory.

use weft_gpu::Operand;
use weft_layout::{copy_run, stream};

use super::Buffer;
use crate::task::pieces;

impl Buffer {
    /// The same bytes, taken for host memory.
    ///
    /// # Safety
    /// The CPU can use them.
    pub(crate) unsafe fn as_host(&self) -> Buffer {
        let Operand { base, layout, start } = self.operand();
        // SAFETY: the caller's promise, and that of whoever made this buffer.
        unsafe { Buffer::on_host(base, layout) }.window(start..start + self.len)
    }

    /// About how many bytes of cache lines a copy from or to it touches.
    #[inline]
    pub(crate) fn effort(&self) -> usize {
        let Some(detail) = &self.detail else { return self.len };
        let mean_run = detail.layout.size() / detail.layout.run_count().max(1);
        self.len.saturating_add((self.len / mean_run.max(1)).saturating_mul(64))
    }

    /// Packs the first bytes of a host buffer into `out`.
    #[inline(always)]
    pub(crate) fn pack(&self, out: &mut [u8]) {
        // SAFETY: `out` is host memory that only this call uses.
        unsafe {
            if self.detail.is_none() && out.len() <= self.len {
                return copy_run(self.start as *const u8, out.as_mut_ptr(), out.len());
            }
            self.copy_start(&Buffer::host(out.as_mut_ptr(), out.len()), out.len())
        }
    }

    /// Packs a whole host buffer into memory that another process will read.
    #[inline(always)]
    pub(crate) fn pack_for_peer(&self, out: &mut [u8], streams: bool) {
        if streams {
            // SAFETY: `out` is host memory that only this call uses.
            return self.stream_to(&unsafe { Buffer::host(out.as_mut_ptr(), out.len()) });
        }
        self.pack(out);
    }

    /// Copies a host buffer to a block, past the caches or not.
    pub(crate) fn give_to(&self, to: &Buffer, streams: bool) {
        if streams { self.stream_to(to) } else { self.copy_to(to) }
    }

    /// Unpacks `bytes` into the first bytes of a host buffer.
    #[inline(always)]
    pub(crate) fn unpack(&self, bytes: &[u8]) {
        // SAFETY: `bytes` is host memory of the library's own, and is only read.
        unsafe {
            if self.detail.is_none() && bytes.len() <= self.len {
                return copy_run(bytes.as_ptr(), self.start as *mut u8, bytes.len());
            }
            Buffer::host(bytes.as_ptr(), bytes.len()).copy_start(self, bytes.len())
        }
    }

    /// Copies one host buffer to another of the same length.
    #[inline]
    pub fn copy_to(&self, to: &Buffer) {
        self.copy_start(to, to.len);
    }

    /// The same into a block, which is left in no cache.
    #[inline(never)]
    pub(crate) fn stream_to(&self, to: &Buffer) {
        let to = to.as_host_block().filter(|_| to.len == self.len).expect("it is such a block");
        const CACHED: usize = 16 << 10;
        let mut packed = std::mem::MaybeUninit::<[u8; CACHED]>::uninit();
        let packed = packed.as_mut_ptr().cast();
        // SAFETY: both ends hold `len` bytes, and each part fits `packed`.
        unsafe {
            if let Some(from) = self.as_host_block() {
                return stream(from, to, self.len);
            }
            for part in pieces(self.len, CACHED) {
                self.window(part.clone()).copy_to(&Buffer::host(packed, part.len()));
                stream(packed, to.add(part.start), part.len());
            }
        }
    }

    fn copy_start(&self, to: &Buffer, len: usize) {
        assert!(self.is_host() && to.is_host() && len <= self.len.min(to.len));
        // SAFETY: both are valid host memory, as whoever made them promised, and hold `len` bytes.
        unsafe {
            if self.detail.is_none() && to.detail.is_none() {
                return std::ptr::copy(self.start as *const u8, to.start as *mut u8, len);
            }
            let (from, to) = (self.operand(), to.operand());
            weft_layout::copy(
                (from.layout, from.base as *const u8, from.start),
                (to.layout, to.base as *mut u8, to.start),
                len,
            );
        }
    }
}
