//! What MPI's objects have in common.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Comm, Datatype, Window};

/// Tells an object from every other that the process has ever had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(NonZeroU64);

impl Id {
    pub(crate) fn fresh() -> Id {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Id(NonZeroU64::MIN.saturating_add(NEXT.fetch_add(1, Ordering::Relaxed)))
    }
}

/// The kinds of object that have attributes or error handlers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Communicators.
    Comm,
    /// Datatypes.
    Datatype,
    /// Files.
    File,
    /// Sessions.
    Session,
    /// Windows.
    Window,
}

impl Kind {
    /// Its name in a sentence.
    pub fn plural(self) -> &'static str {
        match self {
            Kind::Comm => "communicators",
            Kind::Datatype => "datatypes",
            Kind::File => "files",
            Kind::Session => "sessions",
            Kind::Window => "windows",
        }
    }
}

/// An object that has attributes.
#[derive(Clone, Copy)]
pub enum Object<'a> {
    /// A communicator.
    Comm(&'a Comm),
    /// A datatype.
    Datatype(&'a Datatype),
    /// A window.
    Window(&'a Window),
}

impl Object<'_> {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Object::Comm(_) => Kind::Comm,
            Object::Datatype(_) => Kind::Datatype,
            Object::Window(_) => Kind::Window,
        }
    }
}
