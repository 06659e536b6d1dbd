//! The shared subtrees of a layout.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Layout, Overflow};

/// An item that is not a block, with its summaries. Its first packed byte lives at offset 0.
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) id: u64,
    pub(crate) size: usize,
    pub(crate) bounds: Range<isize>,
    pub(crate) runs: usize,
    pub(crate) alignment: usize,
    pub(crate) body: Body,
}

/// What a node holds. A list has at least two members, and none is empty.
#[derive(Debug)]
pub(crate) enum Body {
    /// An inner loop.
    Loop(Layout),
    /// A list of plain blocks, at 16 bytes each: the form of a large indexed type.
    Blocks(Box<[Block]>),
    /// Any other list.
    Parts(Box<[Part]>),
}

/// A member of [`Body::Blocks`]. In the packed stream it begins where the one before it ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) offset: isize,
    pub(crate) end: usize,
}

/// A member of [`Body::Parts`], and where it ends in the packed stream.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) layout: Layout,
    pub(crate) end: usize,
}

impl Node {
    /// Summarises `body` and gives it an identity.
    pub(crate) fn new(body: Body) -> Result<Arc<Node>, Overflow> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);

        let (mut size, mut bounds, mut runs, mut alignment) = (0, 0..0, 0, 16);
        let mut include = |member: &Layout| {
            let reach = member.bounds();
            bounds = reach.start.min(bounds.start)..reach.end.max(bounds.end);
            size += member.size();
            runs += member.run_count();
            alignment = member.alignment().min(alignment);
        };
        match &body {
            Body::Loop(inner) => include(inner),
            Body::Parts(parts) => parts.iter().for_each(|part| include(&part.layout)),
            Body::Blocks(blocks) => {
                let mut start = 0;
                for block in blocks {
                    include(&Layout { offset: block.offset, ..Layout::block(block.end - start) });
                    start = block.end;
                }
            }
        }
        bounds.end.checked_sub(bounds.start).ok_or(Overflow)?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Arc::new(Node { id, size, bounds, runs, alignment, body }))
    }
}
