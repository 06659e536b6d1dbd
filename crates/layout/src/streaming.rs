//! Copies whose stores go past the caches, straight to memory.

use std::ptr::copy_nonoverlapping;

use crate::caches::{LINE, is_amd};

/// Whether data reaches another core faster through memory than from cache to cache.
///
/// AMD's cores share a last-level cache only in small groups. Between two groups of an EPYC 9004, a
/// buffer that both ends keep in their caches carries 1.5 GB/s each way, and a streamed one 7 GB/s.
pub fn streaming_pays() -> bool {
    is_amd()
}

/// Copies `len` bytes, and leaves the whole lines of the destination in no cache.
///
/// # Safety
/// As for [`copy_nonoverlapping`].
pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    let head = to.align_offset(LINE).min(len);
    let tail = len - (len - head) % LINE;
    // SAFETY: the three parts are the caller's bytes, and the second is whole lines.
    unsafe {
        copy_nonoverlapping(from, to, head);
        stream_lines(from.add(head), to.add(head), tail - head);
        copy_nonoverlapping(from.add(tail), to.add(tail), len - tail);
    }
}

#[cfg(not(target_arch = "x86_64"))]
use copy_nonoverlapping as stream_lines;

/// # Safety
/// As for [`copy_nonoverlapping`], and the destination is whole lines.
#[cfg(target_arch = "x86_64")]
unsafe fn stream_lines(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    use crate::caches::prefetch_far;
    const PAGE: usize = 4096;
    // SAFETY: each word lies within a line of the caller's. The fence orders these stores like others.
    unsafe {
        for line in (0..len).step_by(LINE) {
            // The processor's own prefetching stops at the end of each page. This starts it on a later one.
            if line % PAGE < 2 * LINE && line + 4 * PAGE < len {
                prefetch_far(from.add(line + 4 * PAGE));
            }
            for at in [line, line + 16, line + 32, line + 48] {
                _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
        }
        _mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_bytes_asked_for_move_at_any_alignment() {
        let source: Vec<u8> = (1..=255).collect();
        for (start, len) in (0..LINE).flat_map(|start| (0..200).map(move |len| (start, len))) {
            let (mut target, mut expected) = ([0; 300], [0; 300]);
            expected[start..][..len].copy_from_slice(&source[3..][..len]);
            // SAFETY: both arrays are long enough.
            unsafe { stream(source[3..].as_ptr(), target[start..].as_mut_ptr(), len) };
            assert_eq!(target, expected);
        }
    }
}
