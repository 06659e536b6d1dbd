//! The argument of the relay kernel, laid out as `kernels/relay.cu` declares it.

use bytemuck::{Pod, Zeroable};

use crate::kernels::Side;

const STAGES: usize = 7;
const FLAGS: usize = 40;
const MOVES: usize = 12;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Mirroring {
    pub host: u64,
    pub len: u64,
    pub word_size: u64,
    pub arrived: u64,
    pub skip: u64,
    pub block: u64,
    pub gpu: Side,
}

impl Mirroring {
    pub(super) fn words(&self) -> u64 {
        self.len / self.word_size
    }
}

/// What a launch does, in the order in which it does it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Fill,
    Signal,
    Await,
    Drain,
    Reset,
    LaterFill,
    LaterSignal,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Launch {
    lifeline: u64,
    /// How many items each stage has.
    counts: [u32; STAGES],
    /// Whether the host takes a reset as the sign that the drains are visible everywhere.
    fences_resets: u32,
    flags: [u64; FLAGS],
    moves: [Mirroring; MOVES],
}

impl Launch {
    pub(super) fn new(lifeline: usize, fences_resets: bool) -> Launch {
        let (flags, moves) = ([0; FLAGS], [Mirroring::zeroed(); MOVES]);
        Launch {
            lifeline: lifeline as u64,
            counts: [0; STAGES],
            fences_resets: fences_resets.into(),
            flags,
            moves,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.counts == [0; STAGES]
    }

    pub(super) fn clear(&mut self) {
        self.counts = [0; STAGES];
    }

    /// The stages in which more fills and signals can join it.
    pub(super) fn starting_stages(&self) -> (Stage, Stage) {
        match self.count(&[Stage::Await, Stage::Drain, Stage::Reset]) {
            0 => (Stage::Fill, Stage::Signal),
            _ => (Stage::LaterFill, Stage::LaterSignal),
        }
    }

    fn count(&self, stages: &[Stage]) -> usize {
        stages.iter().map(|&stage| self.counts[stage as usize] as usize).sum()
    }

    /// Adds a flag, unless there is no room. Stages must come in their order.
    pub(super) fn add_flag(&mut self, stage: Stage, address: usize) -> Option<()> {
        let used = self.count(&[Stage::Signal, Stage::Await, Stage::Reset, Stage::LaterSignal]);
        *self.flags.get_mut(used)? = address as u64;
        self.counts[stage as usize] += 1;
        Some(())
    }

    /// The same for a move.
    pub(super) fn add_move(&mut self, stage: Stage, mirroring: &Mirroring) -> Option<()> {
        let used = self.count(&[Stage::Fill, Stage::Drain, Stage::LaterFill]);
        *self.moves.get_mut(used)? = *mirroring;
        self.counts[stage as usize] += 1;
        Some(())
    }
}
