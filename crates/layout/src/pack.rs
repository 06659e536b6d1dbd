//! Moving bytes between layouts and packed streams on the host. Nothing here allocates.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::Layout;
use crate::blocks::copy_blocks;
use crate::node::{Block, Body};
use crate::rows::{copy_rows, copy_run};
use crate::seek::{Grain, Piece, Rows};

/// The buffer between two fragmented layouts: small enough to stay in the first-level cache.
const BOUNCE: usize = 8 << 10;
/// From this mean run length on, a call to `memcpy` per run costs less than a second pass.
const LONG_RUN: usize = 256;

impl Layout {
    /// Gathers the packed bytes of `window` from the data at `base` into `out`.
    ///
    /// # Safety
    /// The window's bytes are readable at their offsets from `base`, which may be null if the offsets
    /// are addresses. `out` is writable for the window's length, and overlaps none of them.
    ///
    /// # Panics
    /// If the window passes the end of the stream.
    #[inline]
    pub unsafe fn pack(&self, base: *const u8, window: Range<usize>, out: *mut u8) {
        // SAFETY: the caller's promise is `Stream`'s; packing never writes through `base`.
        unsafe { Stream::<true>(out).window(self, base.cast_mut(), window) }
    }

    /// Scatters the bytes at `from` to where `window` lives in the data at `base`. Where the layout
    /// overlaps itself, the later byte of the stream wins.
    ///
    /// # Safety
    /// As for [`pack`](Layout::pack), with reading and writing exchanged.
    ///
    /// # Panics
    /// If the window passes the end of the stream.
    #[inline]
    pub unsafe fn unpack(&self, base: *mut u8, window: Range<usize>, from: *const u8) {
        // SAFETY: the caller's promise is `Stream`'s; unpacking never writes through `from`.
        unsafe { Stream::<false>(from.cast_mut()).window(self, base, window) }
    }
}

/// Copies `len` packed bytes between two layouts, each given with its base and its packed start.
///
/// # Safety
/// The source's bytes are readable, the destination's are writable, and the two are disjoint.
///
/// # Panics
/// If either window passes the end of its stream.
pub unsafe fn copy(from: (&Layout, *const u8, usize), to: (&Layout, *mut u8, usize), len: usize) {
    let ((source, from_base, from_start), (target, to_base, to_start)) = (from, to);
    let (from_window, to_window) = (from_start..from_start + len, to_start..to_start + len);
    source.check_window(&from_window);
    target.check_window(&to_window);
    let has_long_runs = |layout: &Layout| layout.size() / LONG_RUN >= layout.run_count();

    if let Some(offset) = source.as_block() {
        let packed = from_base.wrapping_offset(offset).wrapping_add(from_start);
        // SAFETY: the source's window is the `len` contiguous bytes at `packed`.
        unsafe { target.unpack(to_base, to_window, packed) }
    } else if target.is_block() || (has_long_runs(source) && has_long_runs(target)) {
        let mut at = from_start;
        for run in target.runs(to_window) {
            // SAFETY: the run is a contiguous part of the target's window, as long as what is packed.
            unsafe { source.pack(from_base, at..at + run.len, to_base.wrapping_offset(run.offset)) }
            at += run.len;
        }
    } else {
        let mut bounce = MaybeUninit::<[u8; BOUNCE]>::uninit();
        let bounce = bounce.as_mut_ptr().cast();
        for start in (0..len).step_by(BOUNCE) {
            let end = len.min(start + BOUNCE);
            // SAFETY: these are parts of the caller's windows, and fit the buffer, which is ours.
            unsafe {
                source.pack(from_base, from_start + start..from_start + end, bounce);
                target.unpack(to_base, to_start + start..to_start + end, bounce);
            }
        }
    }
}

/// The next byte of a packed stream, which is written if `PACK` and read otherwise.
///
/// Each method moves some data and advances. It requires that data, and as many bytes of the stream,
/// to be valid for the direction and disjoint.
struct Stream<const PACK: bool>(*mut u8);

impl<const PACK: bool> Stream<PACK> {
    #[inline]
    unsafe fn window(mut self, layout: &Layout, base: *mut u8, window: Range<usize>) {
        // SAFETY: either way, exactly the window's bytes move.
        unsafe {
            if let Some(offset) = layout.as_block() {
                layout.check_window(&window);
                self.run(base.wrapping_offset(offset).wrapping_add(window.start), window.len());
            } else {
                self.pieces(layout, base, window);
            }
        }
    }

    unsafe fn pieces(mut self, layout: &Layout, base: *mut u8, window: Range<usize>) {
        for piece in layout.pieces(window, Grain::Items) {
            // SAFETY: the pieces cover the window exactly once.
            unsafe {
                match piece {
                    Piece::Rows(Rows { offset, width, stride, count }) => {
                        self.rows(base.wrapping_offset(offset), width, stride, count)
                    }
                    Piece::Blocks { offset, start, blocks } => {
                        self.blocks(base.wrapping_offset(offset), start, blocks)
                    }
                    Piece::Items { offset, count, layout } => {
                        self.items(base.wrapping_offset(offset), count, layout)
                    }
                }
            }
        }
    }

    /// Moves `count` whole items of `layout`, the first at `data`.
    unsafe fn items(&mut self, mut data: *mut u8, count: usize, layout: &Layout) {
        let Some(node) = &layout.node else {
            // SAFETY: items without a node are rows.
            return unsafe { self.rows(data, layout.width, layout.stride, count) };
        };
        for _ in 0..count {
            // SAFETY: a node's members are the bytes of one item, placed relative to its start.
            unsafe {
                match &node.body {
                    Body::Loop(inner) => self.items(data, inner.count, inner),
                    Body::Blocks(blocks) => self.blocks(data, 0, blocks),
                    Body::Parts(parts) => {
                        for part in parts.iter().map(|part| &part.layout) {
                            self.items(data.wrapping_offset(part.offset), part.count, part);
                        }
                    }
                }
            }
            data = data.wrapping_offset(layout.stride);
        }
    }

    #[inline(always)]
    unsafe fn blocks(&mut self, list: *mut u8, start: usize, blocks: &[Block]) {
        // SAFETY: the blocks are the caller's data, and the stream has room for them.
        unsafe { copy_blocks::<PACK>(list, self.0, start, blocks) };
        self.0 = self.0.wrapping_add(blocks.last().map_or(0, |last| last.end - start));
    }

    #[inline]
    unsafe fn rows(&mut self, data: *mut u8, width: usize, stride: isize, count: usize) {
        let (data, packed) = ((data, stride), (self.0, width as isize));
        let (from, to) = if PACK { (data, packed) } else { (packed, data) };
        // SAFETY: the rows are the caller's data, and the stream has room for them end to end.
        unsafe { copy_rows(from, to, width, count) };
        self.0 = self.0.wrapping_add(width * count);
    }

    #[inline(always)]
    unsafe fn run(&mut self, data: *mut u8, len: usize) {
        let (from, to) = if PACK { (data, self.0) } else { (self.0, data) };
        // SAFETY: the run is the caller's data, and the stream has room for it.
        unsafe { copy_run(from, to, len) };
        self.0 = self.0.wrapping_add(len);
    }
}
