//! Requests.

mod general;
mod operation;
mod work;

use std::any::Any;

pub use general::Callbacks;
pub use operation::{Described, Operation, Repeatable};
pub use work::Work;
pub(crate) use work::{State, Task};

use crate::check::Ticket;
use crate::stream::Start;
use crate::{Comm, Id, Outcome, Result, ensure, environment, error, precautions};

/// A nonblocking or persistent operation. Dropping it lets the operation run on.
pub struct Request {
    work: Work,
    /// The object whose error handler hears of its failure. Holding only an id keeps reference counts
    /// off the path of a message.
    owner: Option<Id>,
    restart: Option<Box<Restart>>,
    ticket: Option<Ticket>,
}

/// An operation that a persistent request begins at each start.
pub(crate) trait Recurring: Any + Send + Sync {
    fn post(&self) -> Result<Work>;

    /// What it does instead when the start is enqueued.
    fn plan(&self) -> Result<Start>;
}

/// What only a persistent request has.
pub(crate) struct Restart {
    pub(crate) comm: Comm,
    operation: Box<dyn Recurring>,
}

impl Restart {
    #[inline]
    fn begin(&self) -> Result<Work> {
        self.comm.await_stream()?;
        self.operation.post()
    }

    pub(crate) fn plan(&self) -> Result<(Comm, Start)> {
        Ok((self.comm.clone(), precautions::for_later(|| self.operation.plan())?))
    }
}

impl Request {
    #[inline(always)]
    pub(crate) fn new(owner: Option<Id>, work: Work) -> Request {
        Request { work, owner, restart: None, ticket: Ticket::issue() }
    }

    pub(crate) fn persistent(comm: Comm, operation: impl Recurring) -> Request {
        let owner = Some(comm.id());
        let restart = Some(Box::new(Restart { comm, operation: Box::new(operation) }));
        Request { work: Work(State::Idle), owner, restart, ticket: None }
    }

    /// What it begins at each start, if it is persistent and that is a `T`.
    pub(crate) fn recurring<T: Recurring>(&self) -> Option<&T> {
        (&*self.restart.as_ref()?.operation as &dyn Any).downcast_ref()
    }

    pub(crate) fn owner(&self) -> Option<Id> {
        self.owner
    }

    /// Whether it outlives its completion.
    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.restart.is_some()
    }

    /// Whether it has been started and not yet finished.
    #[inline]
    pub fn is_active(&self) -> bool {
        !matches!(self.work.0, State::Idle)
    }

    /// Whether it can be finished without waiting. This makes no progress.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.work.is_complete()
    }

    /// Lets go of all that it holds, if it is complete and finishing it would tell nothing but a status.
    /// Says whether it has, and then it need not be dropped.
    #[inline(always)]
    pub fn try_spend(&mut self) -> bool {
        !self.is_persistent()
            && self.ticket.is_none()
            && match &mut self.work.0 {
                State::Done => true,
                State::Send(request) | State::Receive(request) => request.try_spend(),
                _ => false,
            }
    }

    /// How a complete request ended. It stays active.
    #[inline(always)]
    pub fn outcome(&self) -> Outcome {
        let Outcome { status, error } = self.work.outcome();
        Outcome { status, error: error.map(|error| error.owned_by(self.owner)) }
    }

    /// How a complete request ended. It becomes inactive.
    #[inline(always)]
    pub fn finish(&mut self) -> Outcome {
        let mut outcome = self.outcome();
        if let State::General(general) = &self.work.0 {
            outcome.error = general.free().err().or(outcome.error);
        }
        self.deactivate();
        outcome
    }

    /// Waits for it to end.
    pub fn wait(mut self) -> Result<()> {
        environment::wait_until(|| self.is_complete());
        self.finish().check()
    }

    /// Starts an inactive persistent request.
    #[inline]
    pub fn start(&mut self) -> Result<()> {
        let started = self.restart().and_then(Restart::begin);
        self.activate(started.map_err(|error| error.owned_by(self.owner))?);
        Ok(())
    }

    /// How it starts, if it can be started.
    #[inline]
    pub(crate) fn restart(&self) -> Result<&Restart> {
        match &self.restart {
            None => Err(error!(Request, "request is not persistent, so it cannot be started")),
            Some(_) if self.is_active() => {
                Err(error!(Request, "request is active; wait for it first"))
            }
            Some(restart) => Ok(restart),
        }
    }

    #[inline]
    pub(crate) fn activate(&mut self, work: Work) {
        (self.work, self.ticket) = (work, Ticket::issue());
    }

    #[inline(always)]
    pub(crate) fn deactivate(&mut self) {
        (self.work, self.ticket) = (Work(State::Idle), None);
    }

    /// Starts a persistent request's operation as a request of its own. This one stays inactive.
    pub(crate) fn start_copy(&self) -> Result<Request> {
        Ok(Request::new(self.owner, self.restart()?.begin()?))
    }

    /// Its operation, if that is a `T`.
    pub(crate) fn task<T: Task>(&self) -> Option<&T> {
        let State::Task(task) = &self.work.0 else { return None };
        (&*task.0 as &dyn Any).downcast_ref()
    }

    /// Acts on its operation, which must be a `T`. `wanted` says in words what that is.
    pub(crate) fn on_task<T: Task, R>(
        &self,
        wanted: &str,
        act: impl FnOnce(&T) -> Result<R>,
    ) -> Result<R> {
        let task = self.task().ok_or_else(|| error!(Request, "request is not {wanted}"));
        task.and_then(act).map_err(|error| error.owned_by(self.owner))
    }

    /// Asks for it to be cancelled. Its status tells whether it was.
    pub fn cancel(&self) -> Result<()> {
        ensure!(self.is_active(), Request, "request is persistent and has not been started");
        self.work.cancel().map_err(|error| error.owned_by(self.owner))
    }
}
