//! The result of GPU work that is under way.

use std::cell::Cell;
use std::rc::Rc;

use crate::Error;

/// How GPU work ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Its writes are visible to the CPU and to every GPU.
    Done,
    /// It touched no data and never will.
    Revoked,
    /// The context is broken, most often by a fault in a kernel of the application's.
    Failed(Error),
}

/// Shared by all the work of one batch, and settled by the queue's `poll`.
#[derive(Clone, Default)]
pub struct Pending(Rc<Cell<Option<Fate>>>);

impl Pending {
    /// `None` until the work has ended.
    pub fn fate(&self) -> Option<Fate> {
        self.0.get()
    }

    pub(crate) fn settle(&self, fate: Fate) {
        self.0.set(Some(fate));
    }
}
