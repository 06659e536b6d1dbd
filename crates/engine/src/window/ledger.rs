//! The accesses that an origin has asked for and not yet seen the end of.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct Ledger {
    /// The number of entries. Its store releases what the ended accesses have written.
    open: AtomicUsize,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    /// Each access's target, by its number.
    entries: BTreeMap<u64, usize>,
    next: u64,
    /// The first failure that no flush has reported.
    failure: Option<Error>,
}

impl Ledger {
    /// Open entries, and an unreported failure.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.open.load(Acquire)
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Book) -> T) -> T {
        let mut book = self.book.lock();
        let result = change(&mut book);
        self.open.store(book.entries.len() + usize::from(book.failure.is_some()), Release);
        result
    }

    /// Enters an access, and gives its number.
    pub(super) fn enter(&self, rank: usize) -> u64 {
        self.edit(|book| {
            book.entries.insert(book.next, rank);
            book.next += 1;
            book.next - 1
        })
    }

    pub(super) fn settle(&self, number: u64, result: &Result<()>) {
        self.edit(|book| {
            book.entries.remove(&number);
            book.failure = book.failure.take().or_else(|| result.clone().err());
        });
    }

    /// The number that the next access will get.
    pub(super) fn mark(&self) -> u64 {
        self.book.lock().next
    }

    /// Whether all accesses before `mark` have ended, to one rank or to any.
    #[inline]
    pub(super) fn is_clear(&self, rank: Option<usize>, mark: u64) -> bool {
        let is_other = |(_, &to)| rank.is_some_and(|rank| rank != to);
        self.len() == 0 || self.book.lock().entries.range(..mark).all(is_other)
    }

    pub(super) fn take_failure(&self) -> Result<()> {
        self.edit(|book| book.failure.take()).map_or(Ok(()), Err)
    }
}
