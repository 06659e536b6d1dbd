//! Generalised requests, whose work is the program's own.
//!
//! Each is a receive of an empty message that the process sends to itself on completion. That wakes a
//! sleeping waiter by the means that any message would.

use std::any::Any;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use weft_engine::{Buffer, Envelope, Mode, Pattern};

use super::State;
use crate::comm::{Context, source::SIGNAL};
use crate::environment::{self, engine};
use crate::{Outcome, Request, Result, Work, ensure, error};

/// What a program supplies for a generalised request.
pub trait Callbacks: Any + Send + Sync {
    /// Tells how the work ended.
    fn query(&self) -> Outcome;
    /// Releases what the work used.
    fn free(&self) -> Result<()>;
    /// Tries to stop the work, which may be complete already.
    fn cancel(&self, complete: bool) -> Result<()>;
}

const COMPLETED: u8 = 1;
const ABANDONED: u8 = 2;

pub(crate) struct General {
    callbacks: Box<dyn Callbacks>,
    signal: weft_engine::Request,
    tag: u32,
    events: AtomicU8,
}

impl General {
    pub(super) fn is_complete(&self) -> bool {
        self.signal.is_complete()
    }

    pub(super) fn query(&self) -> Outcome {
        self.callbacks.query()
    }

    pub(super) fn free(&self) -> Result<()> {
        self.callbacks.free()
    }

    pub(super) fn cancel(&self) -> Result<()> {
        self.callbacks.cancel(self.events.load(Ordering::Acquire) & COMPLETED != 0)
    }
}

impl Request {
    /// A request that is complete when the program says so.
    pub fn general(callbacks: Box<dyn Callbacks>) -> Request {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let tag = NEXT.fetch_add(1, Ordering::Relaxed) & i32::MAX as u32;
        let pattern =
            Pattern { context: Context::OWN.private(), source: Some(SIGNAL), tag: Some(tag) };
        let signal = engine().receive(Buffer::empty(), pattern);
        let general = General { callbacks, signal, tag, events: AtomicU8::new(0) };
        Request::new(None, Work(State::General(Box::new(general))))
    }

    /// The callbacks of a generalised request, if they have this type.
    pub fn callbacks<T: Callbacks>(&self) -> Option<&T> {
        let State::General(general) = &self.work.0 else { return None };
        (&*general.callbacks as &dyn Any).downcast_ref()
    }

    /// Declares a generalised request complete. If it had been abandoned it should now be dropped, and
    /// the result is that of its free callback.
    pub fn declare_complete(&self) -> Result<Option<Result<()>>> {
        let State::General(general) = &self.work.0 else {
            return Err(error!(Request, "request did not come from MPI_Grequest_start"));
        };
        let envelope =
            Envelope { context: Context::OWN.private(), source: SIGNAL, tag: general.tag };
        // From here another thread may drop the request, unless it has been abandoned.
        let before = general.events.fetch_or(COMPLETED, Ordering::AcqRel);
        ensure!(before & COMPLETED == 0, Request, "request has been declared complete before");
        let freed = (before & ABANDONED != 0).then(|| general.free());
        environment::run(|engine| {
            engine.send(Buffer::empty(), engine.rank(), envelope, Mode::Standard)
        })?;
        Ok(freed)
    }

    /// Gives a request up. It should be dropped if there is a result, which is that of any free
    /// callback. A generalised request that is not complete must be kept until it is.
    pub fn abandon(&self) -> Option<Result<()>> {
        let State::General(general) = &self.work.0 else { return Some(Ok(())) };
        (general.events.fetch_or(ABANDONED, Ordering::AcqRel) & COMPLETED != 0)
            .then(|| general.free())
    }
}
