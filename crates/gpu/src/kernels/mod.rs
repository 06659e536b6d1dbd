//! Weft's kernels: gathers copies into batches, and launches those and reductions.

mod module;
mod params;
mod queue;
mod tables;

use bytemuck::cast_slice;
use weft_layout::{Op, Scalar};

pub use self::params::MAX_FOLD_OPERANDS;
use self::params::{Block, Fold, Strided};
pub(crate) use self::params::{Side, THREADS};
use self::queue::LaunchQueue;
pub(crate) use self::tables::Tables;
use crate::driver::{Error, Raw};
use crate::stream::CopyStream;
use crate::{Context, CopyQueue, Gate, Operand, Pending};

const PTX: &str = concat!(include_str!("../../kernels/kernels.ptx"), "\0");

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
    /// `function` takes a batch of these moves, and has room for as many.
    unsafe fn launch(&mut self, context: &Context, queue: &mut LaunchQueue, function: Raw) {
        if !self.moves.is_empty() {
            let parts = [&[self.moves.len() as u64], cast_slice(&self.moves)];
            let (tiles, pending) =
                (std::mem::take(&mut self.tiles), std::mem::take(&mut self.pending));
            // SAFETY: the callers of `Kernels::copy` vouched for the memory.
            unsafe { queue.launch(context, function, tiles, parts, pending) };
            self.moves.clear();
        }
    }
}

/// The kernels, loaded into one context, which is the one to pass to every method.
pub struct Kernels {
    module: Raw,
    copy_few: Raw,
    copy_many: Raw,
    copy_strided: Raw,
    fold: Raw,
    queue: LaunchQueue,
    copies: CopyStream,
    tables: Tables,
    blocks: Batch<Block>,
    strided: Batch<Strided>,
}

impl Kernels {
    /// Has the driver compile and load the kernels, which use the stream of `copies` for their upkeep.
    pub fn load(context: &Context, copies: &CopyQueue, gate: &Gate) -> Result<Kernels, Error> {
        let (entered, queue) = (context.enter(), LaunchQueue::new(context, copies.stream)?);
        let module = entered.load(PTX, gate)?;
        // SAFETY: the module was loaded just now.
        let function = |name| unsafe { entered.function(module, name) };
        Ok(Kernels {
            module,
            copy_few: function(c"weft_copy_few")?,
            copy_many: function(c"weft_copy_many")?,
            copy_strided: function(c"weft_copy_strided")?,
            fold: function(c"weft_fold")?,
            queue,
            copies: copies.stream,
            tables: Tables::default(),
            blocks: Batch::default(),
            strided: Batch::default(),
        })
    }

    /// Takes the kernels out of the context.
    pub fn unload(self, context: &Context, _: &Gate) {
        // SAFETY: the module was loaded in this context, and the gate shows that nothing runs.
        unsafe { (context.enter().cuModuleUnload)(self.module) };
    }

    /// Whether a launch now has a prospect of running.
    pub fn are_usable(&self, context: &Context) -> bool {
        self.queue.is_usable(context)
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
        if self.blocks.moves.len() == params::MANY_BLOCKS
            || self.strided.moves.len() == params::MANY_STRIDED
        {
            self.flush(context);
        }
        if let (Some(from), Some(to)) = (from.block(), to.block()) {
            let (from, to, len) = (from as u64, to as u64, len as u64);
            let tiles = len.div_ceil(params::BLOCK_TILE_BYTES);
            return Some(self.blocks.push(tiles, |end| Block { from, to, len, end }));
        }
        if self.is_idle() {
            self.tables.recycle();
        }
        let word_size = 1 << (from.address_bits() | to.address_bits() | len | 16).trailing_zeros();
        let words = len as u64 / word_size;
        let mut side = |operand| self.tables.side(context, self.copies, operand);
        let (from, to) = (side(from)?, side(to)?);
        let tiles = words.div_ceil(params::STRIDED_TILE_WORDS);
        Some(self.strided.push(tiles, |end| Strided { from, to, words, word_size, end }))
    }

    /// Launches a reduction of `len` bytes, more than none, from left to right into every target.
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
        let tiles = fold.len.div_ceil((fold.step * params::THREADS).into());
        let parts = [cast_slice(std::slice::from_ref(&fold)), &[]];
        // SAFETY: the argument is this kernel's, and the caller vouches for the memory.
        unsafe { self.queue.launch(context, self.fold, tiles, parts, pending.clone()) };
        pending
    }

    /// Launches the copies gathered so far.
    pub fn flush(&mut self, context: &Context) {
        let few = self.blocks.moves.len() <= params::FEW_BLOCKS;
        // SAFETY: `copy` flushes before a batch outgrows its kernel.
        unsafe {
            self.blocks.launch(
                context,
                &mut self.queue,
                if few { self.copy_few } else { self.copy_many },
            );
            self.strided.launch(context, &mut self.queue, self.copy_strided);
        }
    }

    /// Settles the launches that have ended or starved, and says whether there were any.
    pub fn poll(&mut self, context: &Context) -> bool {
        self.queue.poll(context)
    }

    /// How many launches have no fate yet.
    pub fn in_flight(&self) -> usize {
        self.queue.in_flight()
    }

    /// Whether all work has its fate.
    pub fn is_idle(&self) -> bool {
        self.in_flight() == 0 && !self.has_gathered()
    }

    /// Whether there are copies for the next flush.
    #[inline]
    pub fn has_gathered(&self) -> bool {
        !(self.blocks.moves.is_empty() && self.strided.moves.is_empty())
    }
}
