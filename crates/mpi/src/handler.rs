//! Error handlers. This crate only keeps them and passes them on: its own calls return errors, and a
//! binding decides what to do with those.

use std::any::Any;
use std::sync::{Arc, OnceLock};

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
    /// Its function, in whatever form the binding calls it.
    pub function: usize,
    convention: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl UserHandler {
    /// What was given to [`Handler::set_convention`].
    pub fn convention<T: Any>(&self) -> Option<&T> {
        self.convention.get()?.downcast_ref()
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
    /// A new handler for one kind of object.
    pub fn user(kind: Kind, function: usize) -> Handler {
        let convention = OnceLock::new();
        Handler::User(Arc::new(UserHandler { id: Id::fresh(), kind, function, convention }))
    }

    /// Its policy, unless it is the program's own.
    pub fn policy(&self) -> Option<Policy> {
        match self {
            Handler::Predefined(policy) | Handler::Initial(policy) => Some(*policy),
            Handler::User(_) => None,
        }
    }

    /// Keeps, for as long as a user's handler lasts, a binding's note of how to call it. The first counts.
    pub fn set_convention(&self, convention: impl Any + Send + Sync) {
        if let Handler::User(user) = self {
            user.convention.get_or_init(|| Box::new(convention));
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
