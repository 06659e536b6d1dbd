//! Items that each stand in `N` queues at once, and can leave from anywhere.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::Envelope;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Link {
    key: Envelope,
    previous: u32,
    next: u32,
}

/// The queues of one family are found by a key. An item is in one queue of each of `N` families.
pub(super) struct Lists<T, const N: usize> {
    items: Slab<(T, [Link; N])>,
    /// Each queue's first and last item. An empty queue has no entry.
    ends: [FxHashMap<Envelope, (u32, u32)>; N],
}

impl<T, const N: usize> Default for Lists<T, N> {
    fn default() -> Self {
        Lists { items: Slab::new(), ends: std::array::from_fn(|_| FxHashMap::default()) }
    }
}

impl<T, const N: usize> Lists<T, N> {
    /// Appends to the queue of each key, and gives the item's index.
    #[inline]
    pub(super) fn push(&mut self, keys: [Envelope; N], item: T) -> usize {
        let index = self.items.vacant_key() as u32;
        let links = std::array::from_fn(|family| {
            let (_, last) = self.ends[family].entry(keys[family]).or_insert((index, NONE));
            let previous = std::mem::replace(last, index);
            if previous != NONE {
                self.items[previous as usize].1[family].next = index;
            }
            Link { key: keys[family], previous, next: NONE }
        });
        self.items.insert((item, links))
    }

    #[inline]
    pub(super) fn remove(&mut self, index: usize) -> ([Envelope; N], T) {
        let (item, links) = self.items.remove(index);
        for (family, &Link { key, previous, next }) in links.iter().enumerate() {
            if previous != NONE {
                self.items[previous as usize].1[family].next = next;
            }
            if next != NONE {
                self.items[next as usize].1[family].previous = previous;
            }
            if let Entry::Occupied(mut ends) = self.ends[family].entry(key) {
                match (previous, next) {
                    (NONE, NONE) => drop(ends.remove()),
                    (NONE, _) => ends.get_mut().0 = next,
                    (_, NONE) => ends.get_mut().1 = previous,
                    _ => {}
                }
            }
        }
        (links.map(|link| link.key), item)
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.items.get(index).map(|(item, _)| item)
    }

    /// One queue from its front: each item's index, its key in the first family, and the item.
    #[inline]
    pub(super) fn queue(
        &self,
        family: usize,
        key: Envelope,
    ) -> impl Iterator<Item = (usize, Envelope, &T)> {
        let mut at = self.ends[family].get(&key).map_or(NONE, |(first, _)| *first) as usize;
        std::iter::from_fn(move || {
            let (item, links) = self.items.get(at)?;
            Some((std::mem::replace(&mut at, links[family].next as usize), links[0].key, item))
        })
    }
}
