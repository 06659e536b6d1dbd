//! The layout type, its canonical form and its summaries.

use std::ops::Range;
use std::sync::Arc;

use crate::node::{Body, Node};

/// A layout's size, or the distance between two of its bytes, does not fit an `isize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the data's size or extent does not fit the address space")]
pub struct Overflow;

/// Where each byte of a packed stream lives, relative to a base address.
///
/// A layout is a loop over equal items, and an item is a block or a shared subtree. Adjacent blocks
/// are merged and loops are fused as the tree is built, and it is never flattened, so its memory
/// does not grow with any count. Offsets and strides may be negative or zero.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Where the stream's first byte lives; 0 when empty. Every node puts its own first byte at 0.
    pub(crate) offset: isize,
    /// At least 1, and more than 1 over a [`Body::Loop`].
    pub(crate) count: usize,
    /// 0 when `count` is 1. Never one that would let this loop fuse with its item.
    pub(crate) stride: isize,
    /// Packed bytes in one item.
    pub(crate) width: usize,
    /// The item, unless it is a block.
    pub(crate) node: Option<Arc<Node>>,
}

impl Layout {
    /// `len` contiguous bytes at the base address. Like any object's size, `len` must fit an `isize`.
    #[inline]
    pub const fn block(len: usize) -> Layout {
        Layout { offset: 0, count: 1, stride: 0, width: len, node: None }
    }

    /// The layout of one node.
    pub(crate) fn of(node: Arc<Node>) -> Layout {
        Layout { offset: 0, count: 1, stride: 0, width: node.size, node: Some(node) }
    }

    /// The same bytes, `by` further from the base.
    pub fn shifted(&self, by: isize) -> Result<Layout, Overflow> {
        if self.width == 0 {
            return Ok(Layout::block(0));
        }
        Layout { offset: self.offset.checked_add(by).ok_or(Overflow)?, ..self.clone() }.checked()
    }

    /// `count` copies, each `stride` bytes after the one before.
    #[inline]
    pub fn repeated(&self, count: usize, stride: isize) -> Result<Layout, Overflow> {
        if self.is_block() && self.offset == 0 && stride == self.width as isize {
            let len = self.width.checked_mul(count).filter(|&len| len <= isize::MAX as usize);
            return len.map(Layout::block).ok_or(Overflow);
        }
        self.looped(count, stride)
    }

    fn looped(&self, count: usize, stride: isize) -> Result<Layout, Overflow> {
        if count == 0 || self.width == 0 {
            return Ok(Layout::block(0));
        }
        if count == 1 {
            return Ok(self.clone());
        }
        let size = self.size().checked_mul(count).ok_or(Overflow)?;
        let layout = if self.is_block() && stride == self.width as isize {
            Layout { offset: self.offset, ..Layout::block(size) }
        } else if self.count == 1 {
            Layout { count, stride, ..self.clone() }
        } else if self.stride.checked_mul(self.count as isize) == Some(stride) {
            Layout { count: self.count * count, ..self.clone() }
        } else {
            let inner = Layout { offset: 0, ..self.clone() };
            let node = Node::new(Body::Loop(inner))?;
            Layout { offset: self.offset, count, stride, ..Layout::of(node) }
        };
        layout.checked()
    }

    /// Proves that the size, the bounds and their distance fit, so that no other code need check.
    pub(crate) fn checked(self) -> Result<Layout, Overflow> {
        let fit = |value: i128| isize::try_from(value).map_err(|_| Overflow);
        let size = self.width.checked_mul(self.count).ok_or(Overflow)?;
        fit(size as i128)?;
        let item = self.item_bounds();
        let reach = (self.count - 1) as i128 * self.stride as i128;
        let low = self.offset as i128 + item.start as i128 + reach.min(0);
        let high = self.offset as i128 + item.end as i128 + reach.max(0);
        fit(low).and(fit(high)).and(fit(high - low))?;
        Ok(self)
    }

    #[inline]
    pub(crate) fn is_block(&self) -> bool {
        self.count == 1 && self.node.is_none()
    }

    #[inline]
    fn item_bounds(&self) -> Range<isize> {
        self.node.as_ref().map_or(0..self.width as isize, |node| node.bounds.clone())
    }

    /// The number of packed bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.width * self.count
    }

    /// From the lowest byte to one past the highest; `0..0` when empty.
    #[inline]
    pub fn bounds(&self) -> Range<isize> {
        let item = self.item_bounds();
        let reach = (self.count - 1) as isize * self.stride;
        self.offset + item.start + reach.min(0)..self.offset + item.end + reach.max(0)
    }

    /// The offset of the data, when it is one run or empty.
    #[inline]
    pub fn as_block(&self) -> Option<isize> {
        self.is_block().then_some(self.offset)
    }

    /// An upper bound on the number of contiguous runs.
    #[inline]
    pub fn run_count(&self) -> usize {
        let per_item = self.node.as_ref().map_or(usize::from(self.width > 0), |node| node.runs);
        per_item * self.count
    }

    /// The largest power of two, up to 16, that divides every offset, stride and run length.
    #[inline]
    pub fn alignment(&self) -> usize {
        let item = self.node.as_ref().map_or(self.width, |node| node.alignment);
        1 << (item | self.offset as usize | self.stride as usize | 16).trailing_zeros()
    }
}
