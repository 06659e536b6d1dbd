//! Weft's own GPU memory, for messages that cannot be mapped and for collectives' scratch space.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use weft_gpu::{Allocation, Context, classify};
use weft_layout::Layout;

use crate::Buffer;
use crate::arena::{Arena, Lease};
use crate::settings::Size;
use crate::task::Tasks;

/// It is allocated a block at a time, when needed, and kept until the end.
const BLOCK: usize = 32 << 20;
/// The driver's own unit. A smaller block would share its pages with the application's memory.
const GRANULE: usize = 2 << 20;

/// A failed allocation is slow, so a full GPU is asked again only after this long.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Staging {
    /// The most that all blocks may have.
    bound: usize,
    arena: Arena,
    blocks: RefCell<Vec<Allocation>>,
    failed_at: Cell<Option<Instant>>,
    /// The bytes of parts of messages. They come back soon, whereas scratch space may not.
    passing: Cell<usize>,
    /// Those of messages that may not have been matched yet.
    ahead: Cell<usize>,
}

/// A part of the staging memory, which goes back when this is dropped.
pub(crate) struct StagingLease<'a> {
    buffer: Buffer,
    /// The count that its bytes are in.
    tally: Option<&'a Cell<usize>>,
    _lease: Lease<'a>,
}

impl Staging {
    pub(crate) fn new(Size(bound): Size) -> Staging {
        Staging { bound: bound / GRANULE * GRANULE, ..Staging::default() }
    }

    /// How much of a message to stage at a time, so that one part is filled while another is emptied.
    pub(crate) fn part(&self) -> usize {
        self.bound.clamp(GRANULE, BLOCK) / 2
    }

    /// `len` bytes, if they are to be had now.
    pub(crate) fn take(&self, context: &Context, len: usize) -> Option<StagingLease<'_>> {
        let lease = self
            .arena
            .lease(len)
            .or_else(|| self.grow(context, len).and_then(|()| self.arena.lease(len)))?;
        let block = self
            .blocks
            .borrow()
            .iter()
            .find(|block| block.range.contains(&lease.address()))?
            .clone();
        // SAFETY: the lease lies in the block, and `StagingLease::buffer` says how long it lasts.
        let buffer = unsafe { Buffer::on_gpu(lease.address(), Layout::block(len), block, None) };
        Some(StagingLease { buffer, tally: None, _lease: lease })
    }

    /// `len` bytes for a part of a message. It waits for other such parts to pass, but for nothing else.
    pub(crate) async fn wait_for(
        &self,
        context: &Context,
        tasks: &Tasks,
        len: usize,
    ) -> Option<StagingLease<'_>> {
        let attempt = || match self.take(context, len) {
            None if self.passing.get() > 0 => None,
            result => Some(result),
        };
        Some(tasks.retry(attempt).await?.counted_in(&self.passing))
    }

    /// `len` bytes for a message that may wait long for its receive. All such together get one part.
    pub(crate) fn take_ahead(&self, context: &Context, len: usize) -> Option<StagingLease<'_>> {
        (self.ahead.get() + len <= self.part()).then_some(())?;
        Some(self.take(context, len)?.counted_in(&self.ahead))
    }

    fn grow(&self, context: &Context, len: usize) -> Option<()> {
        let failed_lately =
            || self.failed_at.get().is_some_and(|time| time.elapsed() < RETRY_PAUSE);
        let block = self.bound.saturating_sub(self.arena.ranges() * BLOCK).min(BLOCK);
        if len.max(1) > block || failed_lately() {
            return None;
        }
        let start = context
            .allocate(block)
            .inspect_err(|_| self.failed_at.set(Some(Instant::now())))
            .ok()?;
        self.blocks.borrow_mut().push(classify(start).ok()??);
        self.arena.add(start..start + block);
        Some(())
    }

    /// Whether `allocation` is one of the blocks.
    pub(super) fn owns(&self, allocation: &Allocation) -> bool {
        self.blocks.borrow().contains(allocation)
    }
}

impl<'a> StagingLease<'a> {
    fn counted_in(mut self, tally: &'a Cell<usize>) -> Self {
        tally.update(|bytes| bytes + self.buffer.len());
        self.tally = Some(tally);
        self
    }

    /// Every operation on it must end before this is dropped.
    pub(crate) fn buffer(&self) -> &Buffer {
        &self.buffer
    }
}

impl Drop for StagingLease<'_> {
    fn drop(&mut self) {
        self.tally.inspect(|tally| tally.update(|bytes| bytes - self.buffer.len()));
    }
}
