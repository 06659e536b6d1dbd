//! An operation that has been checked and not yet begun, and its three forms.

use crate::{Id, Outcome, Request, Result, Work, environment};

/// Begins an operation, as often as it is asked to.
pub trait Post: Fn() -> Result<Work> + Send + Sync + 'static {}

impl<F: Fn() -> Result<Work> + Send + Sync + 'static> Post for F {}

/// An operation that has been checked and not yet begun.
#[must_use]
pub struct Operation<F> {
    owner: Id,
    post: F,
}

impl<F> Operation<F> {
    #[inline(always)]
    pub(crate) fn new(owner: Id, post: F) -> Operation<F> {
        Operation { owner, post }
    }
}

impl<F: FnOnce() -> Result<Work>> Operation<F> {
    /// Runs it to its end, and tells how it ended.
    #[inline(always)]
    pub fn run(self) -> Result<Outcome> {
        Ok(environment::batch(|| (self.post)().map(Work::wait))?.owned_by(self.owner))
    }

    /// Runs it to its end.
    #[inline(always)]
    pub fn complete(self) -> Result<()> {
        self.run()?.check()
    }

    /// Begins it.
    #[inline(always)]
    pub fn start(self) -> Result<Request> {
        Ok(Request::new(Some(self.owner), (self.post)()?))
    }
}

impl<F: Post> Operation<F> {
    /// An inactive request that can begin it many times.
    pub fn persist(self) -> Request {
        Request::persistent(self.owner, Box::new(self.post))
    }
}
