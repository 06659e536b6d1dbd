//! An operation in flight.

use std::any::Any;

use super::general::General;
use crate::environment::{self, engine};
use crate::{Outcome, Result, Status, error};

/// An operation that is more than one request to the engine.
pub(crate) trait Task: Any + Send + Sync {
    fn is_complete(&self) -> bool;

    /// How it ended, once it is complete.
    fn outcome(&self) -> Outcome;

    fn cancel(&self) -> Result<()> {
        Err(error!(Request, "request is of a kind that cannot be cancelled"))
    }
}

/// An operation in flight. It is a tag and a pointer, so that it travels in registers.
pub struct Work(pub(crate) State);

/// A task behind a thin pointer.
pub(crate) struct Boxed(pub(crate) Box<dyn Task>);

pub(crate) enum State {
    Idle,
    Done,
    FromNull,
    Send(weft_engine::Request),
    Receive(weft_engine::Request),
    Collective(weft_engine::Request),
    Task(Box<Boxed>),
    General(Box<General>),
}

impl Work {
    /// One that is over, with nothing to report.
    pub(crate) const DONE: Work = Work(State::Done);
    /// A receive from `MPI_PROC_NULL`.
    pub(crate) const FROM_NULL: Work = Work(State::FromNull);

    pub(crate) fn task(task: impl Task + 'static) -> Work {
        Work(State::Task(Box::new(Boxed(Box::new(task)))))
    }

    #[inline(always)]
    pub(crate) fn is_complete(&self) -> bool {
        match &self.0 {
            State::Idle | State::Done | State::FromNull => true,
            State::Send(request) | State::Receive(request) | State::Collective(request) => {
                request.is_complete()
            }
            State::Task(task) => task.0.is_complete(),
            State::General(general) => general.is_complete(),
        }
    }

    #[inline(always)]
    pub(crate) fn outcome(&self) -> Outcome {
        match &self.0 {
            State::Idle | State::Done => Status::EMPTY.into(),
            State::FromNull => Status::FROM_NULL.into(),
            State::Receive(request) => ended(request).into(),
            State::Send(request) | State::Collective(request) => without_envelope(ended(request)),
            State::Task(task) => task.0.outcome(),
            State::General(general) => general.query(),
        }
    }

    #[inline(always)]
    pub(crate) fn wait(self) -> Outcome {
        match self.0 {
            State::Receive(request) => engine().wait(request).into(),
            State::Send(request) | State::Collective(request) => {
                without_envelope(engine().wait(request))
            }
            _ => self.wait_for_task(),
        }
    }

    fn wait_for_task(self) -> Outcome {
        if !self.is_complete() {
            environment::wait_until(|| self.is_complete());
        }
        self.outcome()
    }

    pub(crate) fn cancel(&self) -> Result<()> {
        match &self.0 {
            State::Idle | State::Done | State::FromNull => {}
            State::Send(request) | State::Receive(request) => engine().cancel(request),
            State::Collective(_) => {
                return Err(error!(
                    Request,
                    "request is a collective or one-sided, which cannot be cancelled"
                ));
            }
            State::Task(task) => task.0.cancel()?,
            State::General(general) => general.cancel()?,
        }
        Ok(())
    }
}

#[inline(always)]
fn ended(request: &weft_engine::Request) -> weft_engine::Outcome {
    request.outcome().expect("the request is complete")
}

#[inline(always)]
fn without_envelope(outcome: weft_engine::Outcome) -> Outcome {
    let Outcome { status, error } = outcome.into();
    Outcome { status: Status { cancelled: status.cancelled, ..Status::EMPTY }, error }
}
