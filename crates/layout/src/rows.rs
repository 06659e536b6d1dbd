//! The innermost copy loops. A call to `memcpy` costs more than a short row does, so short rows
//! move as one or two fixed-size words.

use std::ptr::copy_nonoverlapping;

/// One end of a strided copy: the first row, and the distance to each next one.
pub(crate) type End = (*mut u8, isize);

/// Copies `count` rows of `width` bytes, in order.
///
/// # Safety
/// Every row of `from` is readable, every row of `to` is writable, and the two ends are disjoint.
#[inline]
pub(crate) unsafe fn copy_rows(from: End, to: End, width: usize, count: usize) {
    // SAFETY: each arm moves exactly `width` bytes of each row, which the caller vouches for.
    unsafe {
        match width {
            1 => each(from, to, count, |from, to| copy_nonoverlapping(from, to, 1)),
            2 => each(from, to, count, |from, to| copy_nonoverlapping(from, to, 2)),
            4 => each(from, to, count, |from, to| copy_nonoverlapping(from, to, 4)),
            8 => each(from, to, count, |from, to| copy_nonoverlapping(from, to, 8)),
            16 => each(from, to, count, |from, to| copy_nonoverlapping(from, to, 16)),
            _ => each(from, to, count, |from, to| copy_run(from, to, width)),
        }
    }
}

#[inline(always)]
fn each(mut from: End, mut to: End, count: usize, copy: impl Fn(*const u8, *mut u8)) {
    for _ in 0..count {
        copy(from.0, to.0);
        from.0 = from.0.wrapping_offset(from.1);
        to.0 = to.0.wrapping_offset(to.1);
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
