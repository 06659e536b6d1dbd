//! Weft's kernels: gathers copies into batches, and has those and reductions carried out.

mod courier;
mod executors;
mod module;
mod params;
mod patronage;
mod queue;
mod tables;

use std::time::Duration;

use bytemuck::cast_slice;
use weft_layout::{Op, Scalar};

use self::executors::{Executors, Work};
pub use self::params::MAX_FOLD_OPERANDS;
use self::params::{Block, Fold, Strided};
pub(crate) use self::params::{Side, THREADS};
pub use self::queue::Share;
pub(crate) use self::tables::Tables;
use crate::driver::Error;
use crate::stream::CopyStream;
use crate::{Context, CopyQueue, Gate, Operand, Pending};

/// Up to this length, [`Kernels::put`] saves the kernel a trip over the bus.
pub const PUT_LIMIT: usize = 48;

/// Copies that wait for one launch.
struct Batch<Move> {
    moves: Vec<Move>,
    tiles: u64,
    pending: Pending,
}

impl<Move> Default for Batch<Move> {
    fn default() -> Self {
        Batch { moves: Vec::new(), tiles: 0, pending: Pending::default() }
    }
}

impl<Move: bytemuck::Pod> Batch<Move> {
    /// `make` is given the number of tiles up to and including the new move's.
    fn push(&mut self, tiles: u64, make: impl FnOnce(u64) -> Move) -> Pending {
        self.tiles += tiles;
        self.moves.push(make(self.tiles));
        self.pending.clone()
    }

    /// # Safety
    /// `work` is a batch of these moves.
    unsafe fn start(&mut self, context: &Context, executors: &mut Executors, work: (Work, Share)) {
        if !self.moves.is_empty() {
            let parts = [&[self.moves.len() as u64], cast_slice(&self.moves)];
            // SAFETY: the callers of `Kernels::copy` vouched for the memory.
            unsafe { executors.start(context, work, parts, std::mem::take(&mut self.pending)) };
            self.moves.clear();
            self.tiles = 0;
        }
    }
}

/// The kernels, loaded into one context, which is the one to pass to every method.
pub struct Kernels {
    executors: Executors,
    copies: CopyStream,
    tables: Tables,
    blocks: Batch<Block>,
    strided: Batch<Strided>,
}

impl Kernels {
    /// Has the driver compile and load the kernels, which use the stream of `copies` for their upkeep.
    pub fn load(
        context: &Context,
        copies: &CopyQueue,
        with_courier: bool,
        gate: &Gate,
    ) -> Result<Kernels, Error> {
        Ok(Kernels {
            executors: Executors::load(context, copies.stream, with_courier, gate)?,
            copies: copies.stream,
            tables: Tables::for_messages(),
            blocks: Batch::default(),
            strided: Batch::default(),
        })
    }

    /// Takes the kernels out of the context.
    pub fn unload(self, context: &Context, gate: &Gate) {
        self.executors.unload(context, gate);
    }

    /// Whether a launch now has a prospect of running.
    pub fn are_usable(&self, context: &Context) -> bool {
        self.executors.are_usable(context)
    }

    /// Whether [`Kernels::fold`] knows this operation.
    pub fn can_fold(op: Op, scalar: Scalar) -> bool {
        Fold::supports(op, scalar)
    }

    /// Adds a copy of `len` bytes, more than none, to the next launch. `None` if a layout is too
    /// irregular for the room that there is.
    ///
    /// # Safety
    /// The context can reach both ends, which are left alone until the result has a fate.
    pub unsafe fn copy(
        &mut self,
        context: &Context,
        from: Operand,
        to: Operand,
        len: usize,
    ) -> Option<Pending> {
        self.make_room(context, 1);
        if let (Some(from), Some(to)) = (from.block(), to.block()) {
            let (from, to, len) = (from as u64, to as u64, len as u64);
            let tiles = len.div_ceil(params::BLOCK_TILE_BYTES);
            return Some(self.blocks.push(tiles, |end| Block { from, to, len, end }));
        }
        if self.is_idle() && self.tables.are_in_the_way(&[from, to]) {
            self.tables.clear();
        }
        let word_size = 1 << (from.address_bits() | to.address_bits() | len | 16).trailing_zeros();
        let words = len as u64 / word_size;
        let mut side = |operand| self.tables.side(context, self.copies, operand);
        let (from, to) = (side(from)?, side(to)?);
        let tiles = words.div_ceil(params::STRIDED_TILE_WORDS);
        Some(self.strided.push(tiles, |end| Strided { from, to, words, word_size, end }))
    }

    /// Whether a copy of these operands would find room only once the work under way has ended.
    pub fn are_too_busy_for(&self, operands: &[Operand]) -> bool {
        !self.is_idle() && self.tables.are_in_the_way(operands)
    }

    /// Like [`Kernels::copy`], for up to [`PUT_LIMIT`] bytes, which travel in the launch itself. `None` if there are none.
    ///
    /// # Safety
    /// As for [`Kernels::copy`].
    pub unsafe fn put(&mut self, context: &Context, bytes: &[u8], to: usize) -> Option<Pending> {
        assert!(bytes.len() <= PUT_LIMIT);
        self.make_room(context, PUT_LIMIT / 8);
        let mut pending = None;
        for (part, to) in bytes.chunks(8).zip((to as u64..).step_by(8)) {
            let from = part.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            let len = part.len() as u64 | params::IS_VALUE;
            pending = Some(self.blocks.push(1, |end| Block { from, to, len, end }));
        }
        pending
    }

    fn make_room(&mut self, context: &Context, blocks: usize) {
        if self.blocks.moves.len() + blocks > params::MANY_BLOCKS
            || self.strided.moves.len() == params::MANY_STRIDED
        {
            self.flush(context, Share::Whole);
        }
    }

    /// Starts a reduction of `len` bytes, more than none, from left to right into every target.
    ///
    /// # Safety
    /// As for [`Kernels::copy`]. A target overlaps no source, unless it is that source.
    pub unsafe fn fold(
        &mut self,
        context: &Context,
        sources: &[usize],
        targets: &[usize],
        len: usize,
        (op, scalar): (Op, Scalar),
    ) -> Pending {
        assert!(
            Self::can_fold(op, scalar) && sources.len().max(targets.len()) <= MAX_FOLD_OPERANDS
        );
        let (fold, pending) = (Fold::new(sources, targets, len, op, scalar), Pending::default());
        let work =
            Work::Fold { steps: fold.len.div_ceil(fold.step.into()), sources: sources.len() };
        let work = (work, Share::Whole);
        // SAFETY: the argument is a reduction's, and the caller vouches for the memory.
        unsafe { self.executors.start(context, work, [fold.words(), &[]], pending.clone()) };
        pending
    }

    /// Starts the copies gathered so far.
    pub fn flush(&mut self, context: &Context, share: Share) {
        let Kernels { executors, blocks, strided, .. } = self;
        // SAFETY: each is the work of its batch, which is flushed before it outgrows its kernel.
        unsafe {
            blocks.start(context, executors, (Work::Blocks { tiles: blocks.tiles }, share));
            strided.start(context, executors, (Work::Strided { tiles: strided.tiles }, share));
        }
    }

    /// Whether the courier would take the gathered copies: now if true, and if false after the job that it has.
    #[inline]
    pub fn courier_is_free(&self, context: &Context) -> Option<bool> {
        self.strided.moves.is_empty().then_some(())?;
        self.executors.courier_is_free(context, Work::Blocks { tiles: self.blocks.tiles })
    }

    /// Whether the courier is on the GPU, so that a short copy of a block needs no launch.
    #[inline]
    pub fn have_courier(&self, context: &Context) -> bool {
        self.executors.have_courier(context)
    }

    /// Whether it is, and its last visit has paid too.
    #[inline]
    pub fn have_steady_courier(&self, context: &Context) -> bool {
        self.executors.have_steady_courier(context)
    }

    /// Such a copy has gone to a copy engine instead.
    pub fn note_short_copy(&mut self, context: &Context) {
        self.executors.note_lost_job(context);
    }

    /// Sends the courier away, and says whether it has gone in time. The kernels are idle.
    pub fn dismiss_courier(&mut self, context: &Context, patience: Duration) -> bool {
        self.executors.dismiss_courier(context, patience)
    }

    /// Settles the work that has ended or starved, and says whether there was any.
    #[inline]
    pub fn poll(&mut self, context: &Context) -> bool {
        self.executors.poll(context)
    }

    /// How many launches have no fate yet.
    pub fn in_flight(&self) -> usize {
        self.executors.launches_in_flight()
    }

    /// Whether all work has its fate.
    pub fn is_idle(&self) -> bool {
        self.executors.are_idle() && !self.has_gathered()
    }

    /// Whether several blocks wait for the next flush, of about `bytes` or more in all.
    #[inline]
    pub fn has_gathered_burst(&self, bytes: u64) -> bool {
        self.blocks.moves.len() > 1 && self.blocks.tiles * params::BLOCK_TILE_BYTES >= bytes
    }

    /// Whether there are copies for the next flush.
    #[inline]
    pub fn has_gathered(&self) -> bool {
        !(self.blocks.moves.is_empty() && self.strided.moves.is_empty())
    }
}
