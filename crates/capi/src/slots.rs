//! The table behind one type of handle. A lookup takes no lock and writes nothing.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::num::NonZeroU64;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use parking_lot::Mutex;
use weft_mpi::{Result, ensure};

/// A key is a generation above an index, in what MPICH's handles leave for it. The generation catches
/// most stale handles.
pub(crate) const KEY_BITS: u32 = 26;
const INDEX_BITS: u32 = 22;
pub(crate) const MOST_HANDLES: usize = 1 << INDEX_BITS;
const KEY_MASK: u32 = (1 << KEY_BITS) - 1;
const CHUNK: usize = 1024;
const CHUNKS: usize = MOST_HANDLES / CHUNK;
/// Set in a slot's stamp while it holds a value.
const LIVE: u32 = 1 << 31;

struct Slot<T> {
    stamp: AtomicU32,
    value: UnsafeCell<MaybeUninit<T>>,
}

/// The sole right to fill one empty slot. It has a whole word with a spare value, so that an option or a
/// result of it stays in registers.
pub(crate) struct Vacancy(NonZeroU64);

impl Vacancy {
    #[inline(always)]
    fn of(key: u32) -> Vacancy {
        Vacancy(const { NonZeroU64::new(1 << 32).unwrap() } | u64::from(key))
    }
}

/// A slot that has been seen to hold the value of a key.
pub(crate) struct Entry<'a, T> {
    slot: &'a Slot<T>,
    key: u32,
}

impl<T> Entry<'_, T> {
    #[inline(always)]
    fn is_live(&self) -> bool {
        // Pairs with the release in `fill`.
        self.slot.stamp.load(Ordering::Acquire) == self.key | LIVE
    }

    #[inline(always)]
    pub(crate) fn value(&self) -> NonNull<T> {
        NonNull::from(&self.slot.value).cast()
    }

    /// Ends the key, unless that has happened meanwhile. The value is then the caller's to move or drop.
    #[inline(always)]
    pub(crate) fn vacate(&self) -> Option<Vacancy> {
        self.is_live().then(|| self.slot.stamp.store(0, Ordering::Relaxed))?;
        Some(Vacancy::of((self.key + (1 << INDEX_BITS)) & KEY_MASK))
    }
}

/// Values at addresses that never change. Chunks are made on demand and never freed.
pub(crate) struct Slots<T> {
    chunks: [AtomicPtr<Slot<T>>; CHUNKS],
    /// The oldest vacancy first, so that a stale handle stays invalid for long; and the chunks made.
    vacant: Mutex<(VecDeque<Vacancy>, usize)>,
    most: usize,
}

impl<T: Send + Sync> Slots<T> {
    /// A table for `most` values, which is a number of whole chunks.
    pub(crate) const fn new(most: usize) -> Slots<T> {
        assert!(most <= MOST_HANDLES && most.is_multiple_of(CHUNK));
        Slots {
            chunks: [const { AtomicPtr::new(null_mut()) }; CHUNKS],
            vacant: Mutex::new((VecDeque::new(), 0)),
            most,
        }
    }

    #[inline]
    fn slot(&self, key: u32) -> Option<&Slot<T>> {
        let index = key as usize % (1 << INDEX_BITS);
        // Pairs with the release in `reserve`.
        let chunk = NonNull::new(self.chunks[index / CHUNK].load(Ordering::Acquire))?;
        // SAFETY: a published chunk has `CHUNK` slots, and is never freed.
        Some(unsafe { chunk.add(index % CHUNK).as_ref() })
    }

    /// Takes an empty slot.
    pub(crate) fn reserve(&self) -> Result<Vacancy> {
        let (vacant, made) = &mut *self.vacant.lock();
        if vacant.is_empty() {
            let most = self.most;
            ensure!(
                *made * CHUNK < most,
                NoMem,
                "{most} handles of one type are in use; free some"
            );
            let slot = |_| Slot::<T> {
                stamp: AtomicU32::new(0),
                value: UnsafeCell::new(MaybeUninit::uninit()),
            };
            let chunk: Vec<_> = (0..CHUNK).map(slot).collect();
            self.chunks[*made].store(chunk.leak().as_mut_ptr(), Ordering::Release);
            vacant.extend((*made * CHUNK..).take(CHUNK).map(|index| Vacancy::of(index as u32)));
            *made += 1;
        }
        Ok(vacant.pop_front().expect("a chunk was added"))
    }

    /// Gives empty slots back.
    pub(crate) fn recycle(&self, vacancies: impl IntoIterator<Item = Vacancy>) {
        self.vacant.lock().0.extend(vacancies);
    }

    /// Stores a value, and returns its key.
    #[inline(always)]
    pub(crate) fn fill(&self, vacancy: Vacancy, value: T) -> u32 {
        // What a panic would have to drop needs an address, and so cannot stay in registers.
        let (key, value) = (vacancy.0.get() as u32, ManuallyDrop::new(value));
        let slot = self.slot(key).expect("a vacancy is in a chunk");
        // SAFETY: the vacancy is the only way to this slot until its stamp is stored.
        unsafe { (*slot.value.get()).write(ManuallyDrop::into_inner(value)) };
        slot.stamp.store(key | LIVE, Ordering::Release);
        key
    }

    /// The value that has a key. It stays there until it is taken.
    #[inline]
    pub(crate) fn get(&self, key: u32) -> Option<Entry<'_, T>> {
        Some(Entry { slot: self.slot(key)?, key }).filter(Entry::is_live)
    }

    /// Removes the value that has a key.
    ///
    /// # Safety
    /// Nothing else may be using or taking that value.
    #[inline(always)]
    pub(crate) unsafe fn take(&self, key: u32) -> Option<(T, Vacancy)> {
        let entry = self.get(key)?;
        let vacancy = entry.vacate()?;
        // SAFETY: the slot was live, so it has a value, and the caller is alone with it.
        Some((unsafe { entry.value().read() }, vacancy))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_slot_refuses_its_old_key() {
        static SLOTS: Slots<u8> = Slots::new(CHUNK);
        let old = SLOTS.fill(SLOTS.reserve().unwrap(), 7);
        // SAFETY: only this test has the key.
        let (value, vacancy) = unsafe { SLOTS.take(old) }.unwrap();
        let new = SLOTS.fill(vacancy, 8);
        assert_eq!((value, old % (1 << INDEX_BITS)), (7, new % (1 << INDEX_BITS)));
        assert!(
            SLOTS.get(old).is_none() && SLOTS.get(new).is_some() && SLOTS.get(KEY_MASK).is_none()
        );
    }
}
