//! Operations of the provider's on memory that a task has to keep until they end.

use std::cell::{Cell, RefCell};

use slab::Slab;

use super::{Far, Network};
use crate::task::Tasks;

type Outcome = Result<(), weft_fabric::Error>;

#[derive(Default)]
pub(super) struct Transfers {
    /// By their tickets.
    outcomes: RefCell<Slab<Option<Outcome>>>,
    /// The [`Transfer`]s with all peers.
    count: Cell<usize>,
}

impl Transfers {
    /// The number for an operation whose end will be awaited.
    pub(super) fn issue_ticket(&self) -> u64 {
        self.outcomes.borrow_mut().insert(None) as u64
    }

    pub(super) fn complete(&self, ticket: u64, outcome: Outcome) {
        self.outcomes.borrow_mut()[ticket as usize] = Some(outcome);
    }

    pub(super) async fn end_of(&self, ticket: u64, tasks: &Tasks) -> Outcome {
        let outcome = tasks.retry(|| self.outcomes.borrow_mut()[ticket as usize].take()).await;
        self.outcomes.borrow_mut().remove(ticket as usize);
        outcome
    }
}

/// While this lasts, its end polls without a pause, since a software provider moves bytes only then.
pub(crate) struct Transfer<'a>(&'a Far);

impl Far {
    pub(crate) fn begin_transfer(&self) -> Transfer<'_> {
        self.transfers.update(|count| count + 1);
        self.network.transfers.count.update(|count| count + 1);
        Transfer(self)
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.0.transfers.update(|count| count - 1);
        self.0.network.transfers.count.update(|count| count - 1);
    }
}

impl Network {
    /// Whether a [`Transfer`] is under way.
    #[inline]
    pub(crate) fn is_carrying(&self) -> bool {
        self.transfers.count.get() > 0
    }
}
