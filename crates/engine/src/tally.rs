//! A number that the processes of a group change atomically, wherever they are.
//!
//! It lies in memory that those on its keeper's node share. The others ask the keeper.

use std::cell::RefCell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use weft_shm::Region;

use crate::message::wire::{Note, Notice};
use crate::{Engine, Peer};

/// What is done to a [`Tally`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Change {
    /// This is added.
    Add(usize),
    /// It becomes this.
    Set(usize),
}

/// One process's way to the number, which starts as 0.
pub enum Tally {
    /// It is the word at the start of this region.
    Near(Arc<Region>),
    /// It is kept on another node.
    Far {
        /// The process that keeps it.
        keeper: Peer,
        /// What that knows it by.
        key: u64,
    },
}

/// The tallies that this process keeps for other nodes.
#[derive(Default)]
pub(crate) struct Tallies(RefCell<FxHashMap<u64, Weak<Region>>>);

fn apply(region: &Region, change: Change) -> usize {
    let word = region.counter();
    match change {
        Change::Add(amount) => word.fetch_add(amount, SeqCst),
        Change::Set(value) => word.swap(value, SeqCst),
    }
}

impl Tallies {
    pub(crate) fn change(&self, key: u64, change: Change) -> Option<usize> {
        Some(apply(&*self.0.borrow().get(&key)?.upgrade()?, change))
    }
}

impl Tally {
    /// The tally in `region`, which other nodes can change under `key` until it is dropped.
    pub fn keep(engine: &Engine, key: u64, region: Region) -> Tally {
        let region = Arc::new(region);
        let kept = Arc::downgrade(&region);
        engine.tell(move |core| {
            let mut tallies = core.tallies.0.borrow_mut();
            tallies.retain(|_, region| region.strong_count() > 0);
            tallies.insert(key, kept);
        });
        Tally::Near(region)
    }

    /// Returns what it was before, unless its keeper has dropped it.
    pub fn change(&self, engine: &Engine, change: Change) -> Option<usize> {
        let (keeper, key) = match *self {
            Tally::Near(ref region) => return Some(apply(region, change)),
            Tally::Far { keeper, key } => (keeper, key),
        };
        engine.perform(async move |core| {
            let answer = core.inquire(keeper, |reply| Notice::Count { key, change, reply });
            match answer.next(&core.tasks).await {
                Note::Counted(before) => before,
                _ => core.fail_over_nonsense(keeper),
            }
        })
    }
}
