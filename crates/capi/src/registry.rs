//! The objects that the program has handles to.

use std::collections::hash_map::Entry;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use weft_mpi::{Id, Result};

use crate::slots::{MOST_HANDLES, Slots};

/// Who keeps a handle valid.
#[derive(Clone, Copy)]
pub(crate) enum Holder {
    /// The program, which will free it.
    Program,
    /// The library, for a callback that is given the handle.
    Library,
}

struct Holds {
    key: u32,
    counts: [usize; 2],
}

/// One type of handle. An object that has an identity keeps one handle however often it is handed out,
/// so that programs can compare handles.
pub(crate) struct Registry<T> {
    slots: Slots<T>,
    holds: Mutex<FxHashMap<Id, Holds>>,
}

impl<T: Send + Sync> Registry<T> {
    pub(crate) const fn new() -> Registry<T> {
        Registry::of_at_most(MOST_HANDLES)
    }

    pub(crate) const fn of_at_most(most: usize) -> Registry<T> {
        Registry {
            slots: Slots::new(most),
            holds: Mutex::new(FxHashMap::with_hasher(FxBuildHasher)),
        }
    }

    /// The object that has a key, for the length of one call.
    #[inline]
    pub(crate) fn get(&self, key: u32) -> Option<&T> {
        // SAFETY: `Arg::new` was promised that no other thread frees a handle during a call on it.
        self.slots.get(key).map(|entry| unsafe { entry.value().as_ref() })
    }

    /// Adds an object that has no identity.
    pub(crate) fn insert(&self, value: T) -> Result<u32> {
        Ok(self.slots.fill(self.slots.reserve()?, value))
    }

    /// Removes what `insert` added.
    pub(crate) fn remove(&self, key: u32) -> Option<T> {
        // SAFETY: as for `get`; the call that frees a handle is done with the object by now.
        let (value, vacancy) = unsafe { self.slots.take(key) }?;
        self.slots.recycle([vacancy]);
        Some(value)
    }

    /// The key of an object that has an identity, which is added if it is not there.
    pub(crate) fn hold(&self, id: Id, value: T, holder: Holder) -> Result<u32> {
        let mut holds = self.holds.lock();
        let holds = match holds.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Holds { key: self.insert(value)?, counts: [0; 2] })
            }
        };
        holds.counts[holder as usize] += 1;
        Ok(holds.key)
    }

    /// Undoes one `hold`.
    pub(crate) fn release(&self, id: Id, holder: Holder) {
        let mut holds = self.holds.lock();
        let Entry::Occupied(mut entry) = holds.entry(id) else { return };
        let count = &mut entry.get_mut().counts[holder as usize];
        *count = count.saturating_sub(1);
        if entry.get().counts == [0; 2] {
            let key = entry.remove().key;
            // Dropping an object may call the engine, which no lock may be held for.
            drop(holds);
            self.remove(key);
        }
    }

    /// How many times the program must yet free an object.
    pub(crate) fn program_holds(&self, id: Id) -> usize {
        self.holds.lock().get(&id).map_or(0, |holds| holds.counts[Holder::Program as usize])
    }

    /// The key of an object, if it has one.
    pub(crate) fn find(&self, id: Id) -> Option<u32> {
        self.holds.lock().get(&id).map(|holds| holds.key)
    }
}
