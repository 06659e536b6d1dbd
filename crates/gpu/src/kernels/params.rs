//! The kernels' arguments, laid out as the sources in `kernels/` declare them.

use bytemuck::{Pod, Zeroable};
use weft_layout::{Op, Scalar};

/// The most sources, and the most targets, of one reduction.
pub const MAX_FOLD_OPERANDS: usize = 16;

pub(crate) const THREADS: u32 = 256;
pub(super) const FEW_BLOCKS: usize = 4;
pub(super) const MANY_BLOCKS: usize = 120;
pub(super) const MANY_STRIDED: usize = 16;
pub(super) const BLOCK_TILE_BYTES: u64 = 2048;
pub(super) const STRIDED_TILE_WORDS: u64 = 64;
/// A warp takes one tile at a time.
pub(super) const TILES_PER_BLOCK: u64 = THREADS as u64 / 32;
/// With this in a [`Block`]'s length, its source holds the bytes themselves.
pub(super) const IS_VALUE: u64 = 1 << 63;

/// The largest argument that every GPU accepts, in words.
pub(super) const MAX_WORDS: usize = 512;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Block {
    pub from: u64,
    pub to: u64,
    pub len: u64,
    pub end: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Side {
    pub base: u64,
    pub start: u64,
    pub leaf: u64,
    pub table: u64,
    pub runs: u32,
    pub guide_shift: u32,
    pub counts: [u64; 2],
    pub strides: [i64; 3],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Strided {
    pub from: Side,
    pub to: Side,
    pub words: u64,
    pub word_size: u64,
    pub end: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Fold {
    pub len: u64,
    op: u32,
    scalar: u32,
    pub step: u32,
    word_size: u32,
    source_count: u32,
    target_count: u32,
    operands: [u64; 2 * MAX_FOLD_OPERANDS],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub mailbox: u64,
    pub status: u64,
    pub first_job: u32,
    pub last_job: u32,
    pub patience: u64,
}

const _: () = assert!(4 + MANY_BLOCKS * size_of::<Block>() / 8 <= MAX_WORDS);
const _: () = assert!(4 + MANY_STRIDED * size_of::<Strided>() / 8 <= MAX_WORDS);

impl Fold {
    pub(super) fn supports(op: Op, scalar: Scalar) -> bool {
        op as u8 <= Op::MaxLoc as u8 && scalar as u8 <= Scalar::F64F64 as u8
    }

    pub(super) fn new(
        sources: &[usize],
        targets: &[usize],
        len: usize,
        op: Op,
        scalar: Scalar,
    ) -> Fold {
        let step = if 16 % scalar.size() == 0 { 16 } else { scalar.size() };
        let bits = sources.iter().chain(targets).fold(step, |bits, address| bits | address);
        let mut operands = sources.iter().chain(targets);
        Fold {
            len: len as u64,
            op: op as u32,
            scalar: scalar as u32,
            step: step as u32,
            word_size: [16, 4].into_iter().find(|&size| bits % size as usize == 0).unwrap_or(1),
            source_count: sources.len() as u32,
            target_count: targets.len() as u32,
            operands: std::array::from_fn(|_| operands.next().map_or(0, |&it| it as u64)),
        }
    }

    /// Its words, up to the last operand.
    pub(super) fn words(&self) -> &[u64] {
        let unused = self.operands.len() - (self.source_count + self.target_count) as usize;
        let words = bytemuck::cast_slice(std::slice::from_ref(self));
        &words[..words.len() - unused]
    }
}
