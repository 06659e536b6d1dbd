//! The form of a layout that a GPU kernel takes.

use arrayvec::ArrayVec;

use crate::Layout;
use crate::node::Body;

/// One loop of a [`Strided`] layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim {
    /// The number of repeats; at least 2.
    pub count: usize,
    /// Bytes from one repeat to the next.
    pub stride: isize,
}

/// Up to three loops around a leaf.
#[derive(Clone, Debug)]
pub struct Strided {
    /// Where the first leaf's first byte lives.
    pub offset: isize,
    /// The loops, innermost first.
    pub dims: ArrayVec<Dim, 3>,
    /// What the loops repeat.
    pub leaf: Leaf,
}

/// What the loops of a [`Strided`] layout repeat.
#[derive(Clone, Debug)]
pub enum Leaf {
    /// So many contiguous bytes.
    Block(usize),
    /// Anything else.
    Irregular {
        /// A key for caching what is derived from `layout`; never reused in the process.
        ///
        /// Shifting and repeating keep it, except that a fourth loop moves the innermost one into
        /// the leaf. So a datatype has at most two, whatever counts repeat it.
        id: u64,
        /// The leaf, with its first packed byte at offset 0. Later bytes may lie below that.
        layout: Layout,
    },
}

impl Layout {
    /// Peels off up to three outer loops. Never allocates.
    pub fn strided(&self) -> Strided {
        let mut dims = ArrayVec::new();
        let mut level = self;
        let leaf = loop {
            if level.count > 1 {
                dims.push(Dim { count: level.count, stride: level.stride });
            }
            let Some(node) = &level.node else { break Leaf::Block(level.width) };
            let layout = match &node.body {
                Body::Loop(inner) if !dims.is_full() => {
                    level = inner;
                    continue;
                }
                Body::Loop(inner) => inner.clone(),
                Body::Blocks(_) | Body::Parts(_) => Layout::of(node.clone()),
            };
            break Leaf::Irregular { id: node.id, layout };
        };
        dims.reverse();
        Strided { offset: self.offset, dims, leaf }
    }
}
