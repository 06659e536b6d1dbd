//! Copies whose stores go past the caches, straight to memory, and hints to the caches.

use std::ptr::copy_nonoverlapping;

pub(crate) const LINE: usize = 64;

/// Has a line brought to the second-level cache, where that can be asked for. Any address will do.
#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    }
}

/// Whether data reaches another core faster through memory than from cache to cache.
///
/// AMD's cores share a last-level cache only in small groups. Between two groups of an EPYC 9004, a
/// buffer that both ends keep in their caches carries 1.5 GB/s each way, and a streamed one 7 GB/s.
pub fn streaming_pays() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        // The question is slow in a virtual machine.
        static IS_AMD: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            #[allow(unused_unsafe, reason = "the function is safe in newer versions of Rust")]
            // SAFETY: every x86-64 processor answers this.
            let vendor = unsafe { std::arch::x86_64::__cpuid(0) };
            vendor.ebx.to_le_bytes() == *b"Auth"
        });
        *IS_AMD
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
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
    const PAGE: usize = 4096;
    // SAFETY: each word lies within a line of the caller's. The fence orders these stores like others.
    unsafe {
        for line in (0..len).step_by(LINE) {
            // The processor's own prefetching stops at the end of each page. This starts it on a later one.
            if line % PAGE < 2 * LINE && line + 4 * PAGE < len {
                prefetch(from.add(line + 4 * PAGE));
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
