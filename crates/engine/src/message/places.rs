//! Items at indices that do not change, as in a slab.
//!
//! Here an item is made where it will lie. `Slab::insert` has it written to the stack in words and read
//! back in vectors, and those stalls were a sixth of a short receive's time.

use std::ops::{Index, IndexMut};

pub(super) struct Places<T> {
    items: Vec<Option<T>>,
    /// The empty ones among them.
    vacant: Vec<u32>,
}

impl<T> Default for Places<T> {
    fn default() -> Self {
        Places { items: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Places<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.items.len() - self.vacant.len()
    }

    /// The index that the next item will get.
    #[inline(always)]
    pub(super) fn next_index(&self) -> usize {
        self.vacant.last().map_or(self.items.len(), |&index| index as usize)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, make: impl FnOnce() -> T) -> usize {
        let index = self.next_index();
        if self.vacant.pop().is_none() {
            self.extend();
        }
        // The place is empty, so there is nothing to drop.
        std::mem::forget(self.items[index].replace(make()));
        index
    }

    #[cold]
    fn extend(&mut self) {
        self.items.push(None);
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, index: usize) -> T {
        self.vacant.push(index as u32);
        self.items[index].take().expect("the place holds an item")
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.items.get(index)?.as_ref()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.items.iter().enumerate().filter_map(|(index, item)| Some((index, item.as_ref()?)))
    }
}

impl<T> Index<usize> for Places<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.get(index).expect("the place holds an item")
    }
}

impl<T> IndexMut<usize> for Places<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.items[index].as_mut().expect("the place holds an item")
    }
}
