//! An operation that has been checked and not yet begun, and its forms.

use weft_engine::{Buffer, Usage};

use super::Recurring;
use crate::stream::{Plan, Start};
use crate::{Comm, Data, Id, Outcome, Request, Result, Work, environment};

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

/// An operation on one buffer, which it can be given a stand-in for.
pub trait Described: Clone + Send + Sync + 'static {
    /// Its communicator, its buffer, and what it does with that.
    fn parts(&self) -> (&Comm, &Data, Usage);

    /// Begins it on a buffer, which it asks for only if it needs one.
    fn post_on(&self, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Work>;
}

/// Such an operation, which has a persistent form too.
#[must_use]
pub struct Repeatable<D>(pub(crate) D);

impl<D: Described> Repeatable<D> {
    fn once(self) -> Operation<impl FnOnce() -> Result<Work>> {
        Operation::new(self.0.parts().0.id(), move || {
            let (comm, data, _) = self.0.parts();
            comm.await_stream()?;
            self.0.post_on(|| data.buffer())
        })
    }

    /// Runs it to its end, and tells how it ended.
    pub fn run(self) -> Result<Outcome> {
        self.once().run()
    }

    /// Runs it to its end.
    pub fn complete(self) -> Result<()> {
        self.once().complete()
    }

    /// Begins it.
    pub fn start(self) -> Result<Request> {
        self.once().start()
    }

    /// An inactive request that can begin it many times.
    pub fn persist(self) -> Request {
        Request::persistent(self.0.parts().0.clone(), self)
    }
}

impl<D: Described> Recurring for Repeatable<D> {
    fn post(&self) -> Result<Work> {
        self.0.post_on(|| self.0.parts().1.buffer())
    }

    fn plan(&self) -> Result<Start> {
        let ((_, data, usage), run) = (self.0.parts(), self.0.clone());
        let post = move |buffer| run.post_on(|| Ok(buffer));
        Ok(Start::Whole(Plan::new(Some((data.buffer()?, usage)), post)))
    }
}
