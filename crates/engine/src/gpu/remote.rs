//! How ranks describe a buffer in exported GPU memory to each other.

use std::ops::Range;
use std::sync::Arc;

use arrayvec::ArrayVec;
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use weft_gpu::{Allocation, Mapping, Operand};
use weft_layout::Layout;

use crate::message::wire::verbatim;
use crate::{Buffer, Peer};

/// A buffer in a rank's exported GPU memory.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Remote {
    #[serde(with = "verbatim")]
    pub(super) head: Head,
    /// The counts and strides that repeat its block, from the inside out.
    pub(super) loops: ArrayVec<(usize, isize), 3>,
}

/// All that a contiguous one needs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Head {
    /// Only the ranks of this job know whom `owner` stands for.
    pub job: u64,
    /// The owner never uses a number twice, so this is safe to cache by where an address is not.
    pub export: u64,
    /// From the start of the export to the layout's first byte.
    pub offset: usize,
    pub block: usize,
    /// The part of the layout's packed stream.
    pub start: usize,
    pub len: usize,
    pub owner: Peer,
    /// That of its origin on the owner's shelf.
    pub place: u16,
    /// Not 0 for virtual memory, whose descriptors are at the owner's door.
    pub is_chunked: u8,
    /// Not 0 for Weft's staging memory, which is never freed before the end.
    pub is_staging: u8,
}

/// A [`Remote`] as a kernel here sees it. Unlike a [`Buffer`] it takes no allocation.
pub(crate) struct View {
    pub mapping: Arc<Mapping>,
    base: usize,
    layout: Layout,
    start: usize,
}

impl View {
    pub(crate) fn operand(&self) -> Operand<'_> {
        Operand { base: self.base, layout: &self.layout, start: self.start }
    }
}

impl Remote {
    pub(crate) fn len(&self) -> usize {
        self.head.len
    }

    pub(crate) fn window(&self, range: Range<usize>) -> Remote {
        assert!(range.end <= self.len(), "a window lies outside its buffer");
        let head = Head { start: self.head.start + range.start, len: range.len(), ..self.head };
        Remote { head, loops: self.loops.clone() }
    }

    fn layout(&self) -> Layout {
        let repeat = |inner: Layout, &(count, stride)| {
            inner.repeated(count, stride).expect("its owner made this layout")
        };
        self.loops.iter().fold(Layout::block(self.head.block), repeat)
    }

    /// `mapping` is that of its export.
    pub(super) fn through(&self, mapping: Arc<Mapping>) -> View {
        let base = mapping.base().wrapping_add(self.head.offset);
        View { mapping, base, layout: self.layout(), start: self.head.start }
    }

    /// The buffer, where the export starts at the start of `allocation`.
    ///
    /// # Safety
    /// The export is there for as long as the buffer is used.
    pub(super) unsafe fn at(
        &self,
        allocation: Allocation,
        mapping: Option<Arc<Mapping>>,
    ) -> Buffer {
        let Head { offset, start, len, .. } = self.head;
        let (base, owner) =
            (allocation.range.start.wrapping_add(offset), mapping.map(|it| it as _));
        // SAFETY: the caller's promise.
        unsafe { Buffer::on_gpu(base, self.layout(), allocation, owner) }.window(start..start + len)
    }
}
