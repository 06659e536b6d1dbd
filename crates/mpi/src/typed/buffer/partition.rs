//! Buffers with a block of its own length for each rank.

use std::ops::Range;
use std::sync::Arc;

use super::span::Shape;
use super::{Buffer, BufferMut, Span};
use crate::{Result, ensure};

/// A contiguous buffer with a block for each rank or neighbour, for the `_varcount` collectives.
///
/// The call checks that the blocks lie within the buffer and, if it writes them, that none overlap.
///
/// ```
/// use weft_mpi::buffer::Partition;
/// # let universe = weft_mpi::initialize()?;
/// # let world = universe.world();
/// let counts: Vec<usize> = (1..=world.size()).collect();
/// let mut all = vec![0; counts.iter().sum()];
/// let own = vec![7; counts[world.rank()]];
/// world.all_gather_varcount(&own, Partition::new(&mut all, &counts))?;
/// assert!(all.iter().all(|&value| value == 7));
/// # weft_mpi::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Partition<B> {
    buffer: B,
    blocks: Arc<[Range<usize>]>,
}

impl<B: Buffer> Partition<B> {
    /// Blocks of these numbers of elements, one after another.
    pub fn new(buffer: B, counts: &[usize]) -> Partition<B> {
        let blocks = counts.iter().scan(0usize, |end, &count| {
            let start = std::mem::replace(end, end.saturating_add(count));
            Some(start..*end)
        });
        Partition::with_ranges(buffer, blocks)
    }

    /// Blocks that are these ranges of elements, in any order and with any gaps.
    pub fn with_ranges(buffer: B, ranges: impl IntoIterator<Item = Range<usize>>) -> Partition<B> {
        Partition { buffer, blocks: ranges.into_iter().collect() }
    }

    /// The whole buffer.
    pub fn get_ref(&self) -> &B {
        &self.buffer
    }

    /// The whole buffer, to write.
    pub fn get_mut(&mut self) -> &mut B {
        &mut self.buffer
    }

    /// Gives the buffer back.
    pub fn into_inner(self) -> B {
        self.buffer
    }

    fn divide(&self, mut span: Span) -> Result<Span> {
        span.contiguous()?;
        span.shape = Shape::Blocks(self.blocks.clone());
        Ok(span)
    }

    pub(crate) fn span(&self) -> Result<Span> {
        self.divide(self.buffer.span()?)
    }

    #[cfg(feature = "cudarc")]
    pub(crate) fn span_on(&self, stream: &super::SharedStream) -> Result<Span> {
        self.divide(self.buffer.span_on(stream)?)
    }
}

impl<B: BufferMut> Partition<B> {
    fn check_disjoint(&self) -> Result<()> {
        let mut blocks = Vec::from_iter(self.blocks.iter().filter(|block| block.start < block.end));
        blocks.sort_unstable_by_key(|block| block.start);
        for pair in blocks.windows(2) {
            let (one, two) = (pair[0], pair[1]);
            ensure!(one.end <= two.start, Buffer, "the blocks {one:?} and {two:?} overlap");
        }
        Ok(())
    }

    pub(crate) fn span_mut(&mut self) -> Result<Span> {
        self.check_disjoint()?;
        let span = self.buffer.span_mut()?;
        self.divide(span)
    }

    #[cfg(feature = "cudarc")]
    pub(crate) fn span_mut_on(&mut self, stream: &super::SharedStream) -> Result<Span> {
        self.check_disjoint()?;
        let span = self.buffer.span_mut_on(stream)?;
        self.divide(span)
    }
}
