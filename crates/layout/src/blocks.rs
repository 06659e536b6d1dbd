//! The copy loop for a list of blocks. If their lengths differ, choosing a way for each is most of its time.

use crate::caches::{prefetch, prefetch_to_write};
use crate::node::Block;
use crate::rows::copy_run;

/// A shorter list is a struct's or the like, whose lengths the processor learns.
#[cfg(target_arch = "x86_64")]
const LONG_LIST: usize = 64;
/// Each block is asked for this many blocks early.
const AHEAD: usize = 32;

/// Copies the blocks of the list at `list` to `packed` if `PACK`, and otherwise back. The first one
/// begins at `start` in the list's own stream.
///
/// # Safety
/// The blocks and as many bytes at `packed` are valid for the direction, and disjoint.
#[inline(always)]
pub(crate) unsafe fn copy_blocks<const PACK: bool>(
    list: *mut u8,
    packed: *mut u8,
    start: usize,
    blocks: &[Block],
) {
    #[cfg(target_arch = "x86_64")]
    if blocks.len() >= LONG_LIST && is_x86_feature_detected!("avx512bw") {
        // SAFETY: the caller's promise, and the CPU has those instructions.
        return unsafe { copy_masked::<PACK>(list, packed, start, blocks) };
    }
    // SAFETY: the caller's promise.
    each::<PACK, false>(list, packed, start, blocks, |from, to, len| unsafe {
        copy_run(from, to, len)
    })
}

/// # Safety
/// As for [`copy_blocks`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw")]
unsafe fn copy_masked<const PACK: bool>(
    list: *mut u8,
    packed: *mut u8,
    start: usize,
    blocks: &[Block],
) {
    use std::arch::x86_64::{_mm512_mask_storeu_epi8, _mm512_maskz_loadu_epi8};
    // SAFETY: no block is empty, and bytes outside the mask are neither read nor written.
    each::<PACK, true>(list, packed, start, blocks, |from, to, len| unsafe {
        if len > 64 {
            return std::ptr::copy_nonoverlapping(from, to, len);
        }
        let mask = u64::MAX >> (64 - len);
        _mm512_mask_storeu_epi8(to.cast(), mask, _mm512_maskz_loadu_epi8(mask, from.cast()));
    })
}

#[inline(always)]
fn each<const PACK: bool, const FETCHES: bool>(
    list: *mut u8,
    packed: *mut u8,
    mut start: usize,
    blocks: &[Block],
    copy: impl Fn(*const u8, *mut u8, usize),
) {
    let origin = packed.wrapping_sub(start);
    let ends = |block: &Block, start: usize| {
        let (data, packed) = (list.wrapping_offset(block.offset), origin.wrapping_add(start));
        if PACK { (data, packed) } else { (packed, data) }
    };
    for (index, block) in blocks.iter().enumerate() {
        if let Some(later) = blocks.get(index + AHEAD).filter(|_| FETCHES) {
            let (from, to) = ends(later, later.end);
            prefetch(from);
            prefetch_to_write(to);
            prefetch(blocks.as_ptr().wrapping_add(index + 4 * AHEAD));
        }
        let (from, to) = ends(block, start);
        copy(from, to, block.end - start);
        start = block.end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_lists_move_their_bytes_and_no_others() {
        for count in [3, 200] {
            let (mut blocks, mut places) = (Vec::new(), Vec::new());
            for index in 0..count {
                let (offset, len) = (100 * (index * 7 % count) + index % 5, 1 + index * 13 % 90);
                places.extend(offset..offset + len);
                blocks.push(Block { offset: offset as isize, end: 10 + places.len() });
            }
            let mut data = Vec::from_iter((0..100 * count).map(|at| (at % 251 + 1) as u8));
            let (mut packed, mut back) = (vec![0; places.len() + 64], vec![0; data.len()]);
            // SAFETY: each block lies within `data` and `back`, and `packed` holds them all.
            unsafe {
                copy_blocks::<true>(data.as_mut_ptr(), packed.as_mut_ptr(), 10, &blocks);
                copy_blocks::<false>(back.as_mut_ptr(), packed.as_mut_ptr(), 10, &blocks);
            }
            let mut wanted = vec![0; data.len()];
            places.iter().for_each(|&at| wanted[at] = data[at]);
            assert!(packed.into_iter().eq(places.iter().map(|&at| data[at]).chain([0; 64])));
            assert_eq!(back, wanted);
        }
    }
}
