//! Error handlers. This crate only keeps them and passes them on: its own calls return errors, and a
//! binding decides what to do with those.

use parking_lot::Mutex;

use crate::{Id, Kind, Result, ensure};

/// A predefined error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Ends the job.
    AreFatal,
    /// Returns the error.
    Return,
    /// Aborts the object's processes, which also ends the job.
    Abort,
}

/// An error handler that the program made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UserHandler {
    /// Its identity.
    pub id: Id,
    /// The objects that it is for.
    pub kind: Kind,
    /// Its function, in whatever form the binding calls it.
    pub function: usize,
}

/// What to do when a call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handler {
    /// Follow a policy.
    Predefined(Policy),
    /// Call the program.
    User(UserHandler),
}

impl Handler {
    /// A new handler for one kind of object.
    pub fn user(kind: Kind, function: usize) -> Handler {
        Handler::User(UserHandler { id: Id::fresh(), kind, function })
    }
}

/// Where an object keeps its error handler.
pub struct HandlerSlot {
    kind: Kind,
    handler: Mutex<Handler>,
}

impl HandlerSlot {
    pub(crate) const fn new(kind: Kind, handler: Handler) -> HandlerSlot {
        HandlerSlot { kind, handler: Mutex::new(handler) }
    }

    /// The handler.
    pub fn get(&self) -> Handler {
        *self.handler.lock()
    }

    /// Replaces the handler.
    pub fn set(&self, handler: Handler) -> Result<()> {
        if let Handler::User(UserHandler { kind, .. }) = handler {
            ensure!(
                kind == self.kind,
                Arg,
                "errhandler is for {}, not {}",
                kind.plural(),
                self.kind.plural()
            );
        }
        *self.handler.lock() = handler;
        Ok(())
    }
}
