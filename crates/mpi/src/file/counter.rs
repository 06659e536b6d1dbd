//! The word that holds a shared file pointer.
//!
//! It lies in memory that every rank maps. So it leaves no file behind, and a rank moves it with one
//! atomic operation, whatever the others are doing.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use weft_engine::Region;

use crate::{Comm, Error, Result, error};

/// The word on every rank, or on each the reason that there is none. Most programs never use it, so
/// its absence fails only the calls that do.
pub(super) struct Counter(Result<Region>);

impl Counter {
    /// Makes one that is 0.
    pub(super) fn new(comm: &Comm) -> Counter {
        let absent =
            |cause: Error| error!(UnsupportedOperation, "fh has no shared pointer: {cause}");
        Counter(
            comm.share_region(size_of::<AtomicUsize>(), align_of::<AtomicUsize>()).map_err(absent),
        )
    }

    fn word(&self) -> Result<&AtomicUsize> {
        let start = self.0.as_ref().map_err(Clone::clone)?.start();
        // SAFETY: the region is one aligned word, lasts as long as `self`, and is used only atomically.
        Ok(unsafe { AtomicUsize::from_ptr(start as *mut usize) })
    }

    pub(super) fn get(&self) -> Result<usize> {
        Ok(self.word()?.load(SeqCst))
    }

    /// Sets it, if it exists.
    pub(super) fn set(&self, value: usize) {
        if let Ok(word) = self.word() {
            word.store(value, SeqCst);
        }
    }

    /// Adds to it, and returns what it was.
    pub(super) fn add(&self, amount: usize) -> Result<usize> {
        Ok(self.word()?.fetch_add(amount, SeqCst))
    }
}
