//! The result of GPU work that is under way.

use std::sync::{Arc, OnceLock};

use crate::Error;

/// How GPU work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Its writes are visible to the CPU and to every GPU.
    Done,
    /// The same, and it was the courier that did it.
    Delivered,
    /// It touched no data and never will.
    Revoked,
    /// The context is broken, most often by a fault in a kernel of the application's.
    Failed(Error),
}

/// Shared by all the work of one batch, and settled by the queue's `poll`.
#[derive(Clone, Default)]
pub struct Pending(Arc<OnceLock<Fate>>);

impl Pending {
    /// `None` until the work has ended.
    pub fn fate(&self) -> Option<Fate> {
        self.0.get().copied()
    }

    /// The first fate stands.
    pub(crate) fn settle(&self, fate: Fate) {
        self.0.get_or_init(|| fate);
    }

    /// What settles it when a posted call fails.
    pub(crate) fn on_failure(&self) -> impl FnOnce(Error) + use<> {
        let pending = self.clone();
        move |error| pending.settle(Fate::Failed(error))
    }
}
