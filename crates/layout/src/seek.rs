//! Cutting a window of the packed stream into regular pieces.
//!
//! Each piece is found by a fresh descent from the root, so a walk needs no stack.

use std::ops::Range;

use crate::Layout;
use crate::node::{Block, Body};

/// `count` blocks of `width` bytes, `stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub(crate) offset: isize,
    pub(crate) width: usize,
    pub(crate) stride: isize,
    pub(crate) count: usize,
}

impl Rows {
    pub(crate) fn one(offset: isize, width: usize) -> Rows {
        Rows { offset, width, stride: 0, count: 1 }
    }
}

/// Consecutive bytes of the packed stream.
pub(crate) enum Piece<'a> {
    Rows(Rows),
    /// Whole members of a list at `offset`; the first begins at `start` in the list's stream.
    Blocks {
        offset: isize,
        start: usize,
        blocks: &'a [Block],
    },
    /// `count` whole items of `layout`, the first at `offset`. Only with [`Grain::Items`].
    Items {
        offset: isize,
        count: usize,
        layout: &'a Layout,
    },
}

/// How far a descent goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Grain {
    /// It stops at the first whole item.
    Items,
    /// It goes down to blocks.
    Blocks,
}

impl Layout {
    /// The pieces of `window`, in stream order.
    pub(crate) fn pieces(
        &self,
        mut window: Range<usize>,
        grain: Grain,
    ) -> impl Iterator<Item = Piece<'_>> {
        self.check_window(&window);
        std::iter::from_fn(move || {
            if window.is_empty() {
                return None;
            }
            let (piece, len) = self.seek(window.start, window.len(), grain);
            window.start += len;
            Some(piece)
        })
    }

    #[inline]
    pub(crate) fn check_window(&self, window: &Range<usize>) {
        assert!(window.end <= self.size(), "{window:?} passes the {} packed bytes", self.size());
    }

    /// The piece that begins at packed byte `at`, and its length: from 1 to `limit`.
    fn seek(&self, mut at: usize, limit: usize, grain: Grain) -> (Piece<'_>, usize) {
        let (mut layout, mut offset) = (self, 0);
        loop {
            let Layout { width, stride, .. } = *layout;
            let index = at / width;
            at %= width;
            offset += layout.offset;
            offset += index as isize * stride;
            let count = if at == 0 { (layout.count - index).min(limit / width) } else { 0 };

            let Some(node) = &layout.node else {
                return match count {
                    0 => partial(offset, at..width, limit),
                    _ => (Piece::Rows(Rows { offset, width, stride, count }), count * width),
                };
            };
            if count > 0 && grain == Grain::Items {
                return (Piece::Items { offset, count, layout }, count * width);
            }
            layout = match &node.body {
                Body::Loop(inner) => inner,
                Body::Blocks(blocks) => return seek_blocks(blocks, offset, at, limit),
                Body::Parts(parts) => {
                    let part = &parts[parts.partition_point(|part| part.end <= at)];
                    at -= part.end - part.layout.size();
                    &part.layout
                }
            };
        }
    }
}

fn seek_blocks(list: &[Block], offset: isize, at: usize, limit: usize) -> (Piece<'_>, usize) {
    let (before, rest) = list.split_at(list.partition_point(|block| block.end <= at));
    let start = before.last().map_or(0, |block| block.end);
    let blocks = &rest[..rest.partition_point(|block| block.end <= at + limit)];
    match blocks.last() {
        Some(last) if at == start => (Piece::Blocks { offset, start, blocks }, last.end - start),
        _ => partial(offset + rest[0].offset, at - start..rest[0].end - start, limit),
    }
}

/// At most `limit` of the given bytes of the block at `offset`.
fn partial(offset: isize, bytes: Range<usize>, limit: usize) -> (Piece<'static>, usize) {
    let len = bytes.len().min(limit);
    (Piece::Rows(Rows::one(offset + bytes.start as isize, len)), len)
}
