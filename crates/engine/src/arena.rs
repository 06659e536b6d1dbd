//! Parcels out staging memory.

use std::cell::RefCell;
use std::ops::Range;

/// Every lease starts at a multiple of this, which suits any copy or kernel.
const ALIGNMENT: usize = 256;

/// Hands out parts of some ranges of addresses, lowest first, so that few pages are ever touched.
#[derive(Default)]
pub(crate) struct Arena {
    /// In order. Neighbours are merged, unless they came from different calls of `add`.
    free: RefCell<Vec<Range<usize>>>,
    starts: RefCell<Vec<usize>>,
}

/// A part of an arena, which goes back when this is dropped.
pub(crate) struct Lease<'a> {
    arena: &'a Arena,
    range: Range<usize>,
}

impl Arena {
    pub(crate) fn of(range: Range<usize>) -> Arena {
        let arena = Arena::default();
        arena.add(range);
        arena
    }

    /// Adds memory. No lease spans two such ranges.
    pub(crate) fn add(&self, range: Range<usize>) {
        self.starts.borrow_mut().push(range.start);
        self.give_back(range);
    }

    /// How many ranges have been added.
    pub(crate) fn ranges(&self) -> usize {
        self.starts.borrow().len()
    }

    pub(crate) fn lease(&self, len: usize) -> Option<Lease<'_>> {
        let (len, mut free) = (len.max(1).next_multiple_of(ALIGNMENT), self.free.borrow_mut());
        let index = free.iter().position(|range| range.len() >= len)?;
        let start = free[index].start;
        free[index].start += len;
        if free[index].is_empty() {
            free.remove(index);
        }
        Some(Lease { arena: self, range: start..start + len })
    }

    fn give_back(&self, mut range: Range<usize>) {
        let (mut free, starts) = (self.free.borrow_mut(), self.starts.borrow());
        let index = free.partition_point(|other| other.start < range.start);
        if free
            .get(index)
            .is_some_and(|next| next.start == range.end && !starts.contains(&next.start))
        {
            range.end = free.remove(index).end;
        }
        match free[..index].last_mut() {
            Some(last) if last.end == range.start && !starts.contains(&range.start) => {
                last.end = range.end
            }
            _ => free.insert(index, range),
        }
    }
}

impl Lease<'_> {
    pub(crate) fn address(&self) -> usize {
        self.range.start
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.arena.give_back(self.range.clone());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn leases_never_overlap_and_all_come_back(steps in prop::collection::vec((0..3000usize, any::<bool>()), 0..200)) {
            let arena = Arena::of(8192..16384);
            arena.add(0..8192);
            let mut held: Vec<Lease> = Vec::new();
            for (number, give_back) in steps {
                if give_back && !held.is_empty() {
                    held.swap_remove(number % held.len());
                } else if let Some(new) = arena.lease(number) {
                    let Range { start, end } = new.range;
                    prop_assert!(end - start >= number && start / 8192 == (end - 1) / 8192);
                    prop_assert!(held.iter().all(|old| old.range.end <= start || end <= old.range.start));
                    held.push(new);
                }
            }
            drop(held);
            prop_assert_eq!(arena.free.take(), [0..8192, 8192..16384]);
        }
    }
}
