//! The innermost copy loops. A call to `memcpy` costs more than a short row does, so short rows
//! move as one or two fixed-size words.

use std::ptr::copy_nonoverlapping;

use crate::caches::{LINE, is_amd, prefetch, prefetch_to_write};

/// The processor does not foresee short rows that lie this many bytes apart. Asking for each some rows
/// early moves them about twice as fast on an EPYC 9004.
const FAR: usize = 256;
const AHEAD: usize = 32;
/// A Xeon is a sixth slower when it is asked for more rows than it has buffers to fill.
const AHEAD_ON_INTEL: usize = 12;

/// One end of a strided copy: the first row, and the distance to each next one.
pub(crate) type End = (*mut u8, isize);

/// Copies `count` rows of `width` bytes, in order.
///
/// # Safety
/// Every row of `from` is readable, every row of `to` is writable, and the two ends are disjoint.
#[inline]
pub(crate) unsafe fn copy_rows(from: End, to: End, width: usize, count: usize) {
    if count > AHEAD && width <= LINE && from.1.unsigned_abs().max(to.1.unsigned_abs()) >= FAR {
        // SAFETY: the caller's promise.
        return unsafe { copy_plainly::<true>(from, to, width, count) };
    }
    #[cfg(target_arch = "x86_64")]
    if count >= 8 && suits_vectors(to, width) && is_x86_feature_detected!("avx2") {
        // SAFETY: the caller's promise, and the CPU has AVX2.
        return unsafe { copy_rows_avx2(from, to, width, count) };
    }
    // SAFETY: the caller's promise.
    unsafe { copy_plainly::<false>(from, to, width, count) }
}

/// # Safety
/// As for [`copy_rows`].
#[inline]
unsafe fn copy_plainly<const FETCHES: bool>(from: End, to: End, width: usize, count: usize) {
    let rows = Rows::<FETCHES> { from, to, count };
    // SAFETY: each arm moves exactly `width` bytes of each row, which the caller vouches for.
    unsafe {
        match width {
            1 => rows.each(|from, to| copy_nonoverlapping(from, to, 1)),
            2 => rows.each(|from, to| copy_nonoverlapping(from, to, 2)),
            4 => rows.each(|from, to| copy_nonoverlapping(from, to, 4)),
            8 => rows.each(|from, to| copy_nonoverlapping(from, to, 8)),
            16 => rows.each(|from, to| copy_nonoverlapping(from, to, 16)),
            _ => rows.each(|from, to| copy_run(from, to, width)),
        }
    }
}

/// With its data in the first-level cache, a Xeon moves these rows about 1.3 times as fast in 32-byte
/// vectors. Other short rows gain nothing, and for long ones `memcpy` picks its own instructions.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn suits_vectors(to: End, width: usize) -> bool {
    matches!((width, to.1), (4, 4) | (8, 8) | (33..=128, _))
}

/// # Safety
/// As for [`copy_rows`], and [`suits_vectors`] holds.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn copy_rows_avx2(from: End, to: End, width: usize, count: usize) {
    use std::mem::MaybeUninit;
    let rows = Rows::<false> { from, to, count };
    // SAFETY: each arm moves exactly `width` bytes of each row, and the first two have adjacent targets.
    unsafe {
        match width {
            4 => gather::<MaybeUninit<u32>, 8>(from, to.0, count),
            8 => gather::<MaybeUninit<u64>, 4>(from, to.0, count),
            ..=64 => rows.each(|from, to| copy_ends::<32>(from, to, width)),
            _ => rows.each(|from, to| copy_ends::<64>(from, to, width)),
        }
    }
}

/// Puts rows of one `Word` side by side, `LANES` of them with each store.
///
/// # Safety
/// As for [`copy_rows`].
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn gather<Word: Copy, const LANES: usize>(from: End, to: *mut u8, count: usize) {
    let row = |index: usize| from.0.wrapping_offset(index as isize * from.1).cast::<Word>();
    let (to, whole) = (to.cast::<Word>(), count - count % LANES);
    // SAFETY: every index is below `count`.
    unsafe {
        for first in (0..whole).step_by(LANES) {
            let mut lanes = [row(first).read_unaligned(); LANES];
            for (lane, word) in lanes.iter_mut().enumerate().skip(1) {
                *word = row(first + lane).read_unaligned();
            }
            to.add(first).cast::<[Word; LANES]>().write_unaligned(lanes);
        }
        (whole..count).for_each(|index| to.add(index).write_unaligned(row(index).read_unaligned()));
    }
}

/// With `FETCHES`, each row of the more widely spaced end is asked for some rows early.
struct Rows<const FETCHES: bool> {
    from: End,
    to: End,
    count: usize,
}

impl<const FETCHES: bool> Rows<FETCHES> {
    #[inline(always)]
    fn each(self, copy: impl Fn(*const u8, *mut u8)) {
        let Rows { mut from, mut to, count } = self;
        let ahead = if FETCHES && !is_amd() { AHEAD_ON_INTEL } else { AHEAD };
        let gathers = from.1.unsigned_abs() > to.1.unsigned_abs();
        let later = |(row, stride): End| row.wrapping_offset(ahead as isize * stride);
        for row in 0..count {
            if FETCHES && row + ahead < count {
                if gathers { prefetch(later(from)) } else { prefetch_to_write(later(to)) }
            }
            copy(from.0, to.0);
            from.0 = from.0.wrapping_offset(from.1);
            to.0 = to.0.wrapping_offset(to.1);
        }
    }
}

/// Copies `len` bytes, with no call if they are few.
///
/// # Safety
/// As for [`copy_nonoverlapping`], except that any pointers will do when `len` is 0.
#[inline(always)]
pub unsafe fn copy_run(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: no arm's word is longer than `len`, so every access is within the caller's bytes.
    unsafe {
        match len {
            0 => {}
            1 => copy_nonoverlapping(from, to, 1),
            2..4 => copy_ends::<2>(from, to, len),
            4..8 => copy_ends::<4>(from, to, len),
            8..=16 => copy_ends::<8>(from, to, len),
            17..=32 => copy_ends::<16>(from, to, len),
            33..=64 => copy_ends::<32>(from, to, len),
            _ => copy_nonoverlapping(from, to, len),
        }
    }
}

/// Copies the first and the last `WORD` of `len` bytes: all of them, up to twice `WORD`.
///
/// # Safety
/// As for [`copy_nonoverlapping`], and `len` is at least `WORD`.
#[inline(always)]
unsafe fn copy_ends<const WORD: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both words lie within the `len` bytes.
    unsafe {
        copy_nonoverlapping(from, to, WORD);
        copy_nonoverlapping(from.add(len - WORD), to.add(len - WORD), WORD);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_every_width_arrive_and_nothing_else_changes() {
        let mut source = Vec::from_iter((0..40_000).map(|index| (index % 251 + 1) as u8));
        for (width, count) in (1..=140).flat_map(|width| [7, 8, 19, 40].map(|count| (width, count)))
        {
            for (gap, direction, apart) in
                [(0, 1, 3), (0, -1, 3), (5, 1, 3), (0, -1, 300), (300, 1, 0)]
            {
                let (stride, pitch) = (direction * (width as isize + apart), width + gap);
                let (mut found, mut wanted) = (vec![0; 18_000], vec![0; 18_000]);
                for row in 0..count {
                    let from = (20_001 + row as isize * stride) as usize;
                    wanted[1 + row * pitch..][..width].copy_from_slice(&source[from..][..width]);
                }
                let from = (source.as_mut_ptr().wrapping_add(20_001), stride);
                let to = (found.as_mut_ptr().wrapping_add(1), pitch as isize);
                // SAFETY: the same rows have just been reached by index.
                unsafe { copy_rows(from, to, width, count) };
                assert_eq!(found, wanted, "{count} rows of {width}");
            }
        }
    }
}
