//! Items that each stand in `N` queues at once, and can leave from anywhere.

use super::Envelope;
use super::places::Places;

const NONE: u32 = u32::MAX;
const FIRST_BUCKETS: usize = 256;

#[derive(Clone, Copy)]
struct Link {
    key: Envelope,
    previous: u32,
    next: u32,
}

/// The queues of one family are found by a key. An item is in one queue of each of `N` families.
pub(super) struct Lists<T, const N: usize> {
    items: Places<(T, [Link; N])>,
    /// Each bucket's first and last item. A bucket holds the queues whose keys hash to it, merged
    /// in order of arrival, so an empty queue costs nothing to make or remove.
    buckets: [Vec<(u32, u32)>; N],
    /// Only the first `linked` families are kept up. That is `usual` again once small lists are empty.
    linked: usize,
    usual: usize,
}

impl<T, const N: usize> Lists<T, N> {
    /// The families from `usual` on cost next to nothing until [`Lists::link_all`].
    pub(super) fn new(usual: usize) -> Self {
        let buckets = std::array::from_fn(|_| vec![(NONE, NONE); FIRST_BUCKETS]);
        Lists { items: Places::default(), buckets, linked: usual, usual }
    }

    #[inline(always)]
    fn is_linked(&self, family: usize) -> bool {
        family == 0 || family < self.linked
    }

    /// Makes every family searchable. Each of their queues must be part of one of `whole`'s.
    pub(super) fn link_all(&mut self, whole: usize) {
        for family in self.linked..N {
            self.buckets[family].resize(self.buckets[0].len(), (NONE, NONE));
            for bucket in 0..self.buckets[whole].len() {
                let mut at = self.buckets[whole][bucket].0 as usize;
                while let Some(&(_, links)) = self.items.get(at) {
                    self.items[at].1[family] = self.append(family, links[family].key, at);
                    at = links[whole].next as usize;
                }
            }
        }
        self.linked = N;
    }

    #[inline]
    fn bucket(&self, family: usize, key: Envelope) -> usize {
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let [context, rest] = key.head();
        let hash = (context.wrapping_mul(SPREAD) ^ rest).wrapping_mul(SPREAD);
        (hash >> (u64::BITS - self.buckets[family].len().trailing_zeros())) as usize
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.items.len() == 0
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    /// Appends an item to the queue of each key, and gives its index.
    #[inline(always)]
    pub(super) fn push(&mut self, keys: [Envelope; N], make: impl FnOnce() -> T) -> usize {
        if self.items.len() == self.buckets[0].len() {
            self.grow();
        }
        let index = self.items.next_index();
        let links = std::array::from_fn(|family| match self.is_linked(family) {
            true => self.append(family, keys[family], index),
            false => Link { key: keys[family], previous: NONE, next: NONE },
        });
        self.items.insert(|| (make(), links))
    }

    #[inline]
    fn append(&mut self, family: usize, key: Envelope, index: usize) -> Link {
        let bucket = self.bucket(family, key);
        let (first, last) = &mut self.buckets[family][bucket];
        let previous = std::mem::replace(last, index as u32);
        match previous {
            NONE => *first = index as u32,
            _ => self.items[previous as usize].1[family].next = index as u32,
        }
        Link { key, previous, next: NONE }
    }

    #[cold]
    fn grow(&mut self) {
        for family in 0..self.linked {
            let larger = vec![(NONE, NONE); 4 * self.buckets[family].len()];
            for (mut at, _) in std::mem::replace(&mut self.buckets[family], larger) {
                while at != NONE {
                    let Link { key, next, .. } = self.items[at as usize].1[family];
                    self.items[at as usize].1[family] = self.append(family, key, at as usize);
                    at = next;
                }
            }
        }
    }

    /// Gives the item with its key in the first family.
    #[inline(always)]
    pub(super) fn remove(&mut self, index: usize) -> (Envelope, T) {
        let links = self.items[index].1;
        for (family, &Link { key, previous, next }) in links.iter().enumerate() {
            if !self.is_linked(family) {
                break;
            }
            let bucket = self.bucket(family, key);
            match previous {
                NONE => self.buckets[family][bucket].0 = next,
                _ => self.items[previous as usize].1[family].next = next,
            }
            match next {
                NONE => self.buckets[family][bucket].1 = previous,
                _ => self.items[next as usize].1[family].previous = previous,
            }
        }
        // Linking visits every bucket, so large tables are not linked over and over.
        if N > 1 && self.items.len() == 1 && self.buckets[0].len() == FIRST_BUCKETS {
            self.linked = self.usual;
        }
        // Last, so that no panic could have to drop it, which would take it through the stack.
        (links[0].key, self.items.remove(index).0)
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.items.get(index).map(|(item, _)| item)
    }

    /// Every item in no order, with its index and its key in the first family.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, Envelope, &T)> {
        self.items.iter().map(|(index, (item, links))| (index, links[0].key, item))
    }

    /// The first item in one queue that `wanted` accepts, given its key in the first family.
    #[inline]
    pub(super) fn find(
        &self,
        family: usize,
        key: Envelope,
        wanted: impl Fn(Envelope, &T) -> bool,
    ) -> Option<(usize, &T)> {
        let mut at = self.buckets[family][self.bucket(family, key)].0 as usize;
        while let Some((item, links)) = self.items.get(at) {
            if links[family].key == key && wanted(links[0].key, item) {
                return Some((at, item));
            }
            at = links[family].next as usize;
        }
        None
    }
}
