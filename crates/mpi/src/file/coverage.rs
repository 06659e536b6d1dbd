//! Which bytes of an aggregator's domain the ranks access.

use std::ops::Range;

const BITS: usize = u64::BITS as usize;

/// A set of bytes, with a bit for each.
pub(super) struct Coverage(Vec<u64>);

impl Coverage {
    /// None of `len` bytes.
    pub(super) fn new(len: usize) -> Coverage {
        Coverage(vec![0; len.div_ceil(BITS)])
    }

    /// Adds some bytes, of which there is at least one.
    #[inline]
    pub(super) fn add(&mut self, bytes: Range<usize>) {
        let (first, last) = (bytes.start / BITS, (bytes.end - 1) / BITS);
        let (head, tail) = (!0 << (bytes.start % BITS), !0 >> (BITS - 1 - (bytes.end - 1) % BITS));
        if first == last {
            self.0[first] |= head & tail;
        } else {
            self.0[first] |= head;
            self.0[first + 1..last].fill(!0);
            self.0[last] |= tail;
        }
    }

    /// The first byte from `start` on that is in the set, or that is not.
    fn find(&self, start: usize, present: bool) -> Option<usize> {
        let (flip, mut mask) = (if present { 0 } else { !0 }, !0 << (start % BITS));
        self.0.iter().enumerate().skip(start / BITS).find_map(|(index, word)| {
            let bits = (word ^ flip) & std::mem::replace(&mut mask, !0);
            (bits != 0).then(|| index * BITS + bits.trailing_zeros() as usize)
        })
    }

    /// Its ranges in order, joined across holes of up to `hole` bytes.
    pub(super) fn ranges(&self, hole: usize) -> impl Iterator<Item = Range<usize>> {
        let end_from = |start| self.find(start, false).unwrap_or(self.0.len() * BITS);
        let mut next = self.find(0, true);
        std::iter::from_fn(move || {
            let start = next?;
            let mut end = start;
            while let Some(near) = next.filter(|&next| next - end <= hole) {
                end = end_from(near);
                next = self.find(end, true);
            }
            Some(start..end)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_join_and_keep_their_holes() {
        let mut coverage = Coverage::new(320);
        for bytes in [3..5, 5..64, 60..70, 71..72, 128..320] {
            coverage.add(bytes);
        }
        assert_eq!(coverage.ranges(0).collect::<Vec<_>>(), [3..70, 71..72, 128..320]);
        assert_eq!(coverage.ranges(1).collect::<Vec<_>>(), [3..72, 128..320]);
        assert_eq!(Coverage::new(100).ranges(9).count(), 0);
    }
}
