//! Error handlers. This crate only keeps them and passes them on: its own calls return errors, and a
//! binding decides what to do with those.

use std::any::Any;
use std::sync::Arc;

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
    /// Returns the error, which MPICH's C++ library then throws.
    ThrowExceptions,
}

/// An error handler that the program made.
#[derive(Debug)]
pub struct UserHandler {
    /// Its identity.
    pub id: Id,
    /// The objects that it is for.
    pub kind: Kind,
    function: Box<dyn Any + Send + Sync>,
}

impl UserHandler {
    /// What was given to [`Handler::user`], if it has this type.
    pub fn function<T: Any>(&self) -> Option<&T> {
        self.function.downcast_ref()
    }
}

impl PartialEq for UserHandler {
    fn eq(&self, other: &UserHandler) -> bool {
        self.id == other.id
    }
}

/// What to do when a call fails.
#[derive(Clone, Debug, PartialEq)]
pub enum Handler {
    /// Follow a policy.
    Predefined(Policy),
    /// Follow the policy that objects start with, since the program has chosen none.
    Initial(Policy),
    /// Call the program.
    User(Arc<UserHandler>),
}

impl Handler {
    /// A new handler for one kind of object. It keeps `function`, in whatever form the binding calls it.
    pub fn user(kind: Kind, function: impl Any + Send + Sync) -> Handler {
        Handler::User(Arc::new(UserHandler { id: Id::fresh(), kind, function: Box::new(function) }))
    }

    /// Its policy, unless it is the program's own.
    pub fn policy(&self) -> Option<Policy> {
        match self {
            Handler::Predefined(policy) | Handler::Initial(policy) => Some(*policy),
            Handler::User(_) => None,
        }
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
        self.handler.lock().clone()
    }

    /// Replaces the handler.
    pub fn set(&self, handler: Handler) -> Result<()> {
        if let Handler::User(user) = &handler {
            ensure!(
                user.kind == self.kind,
                Arg,
                "errhandler is for {}, not {}",
                user.kind.plural(),
                self.kind.plural()
            );
        }
        *self.handler.lock() = handler;
        Ok(())
    }
}
