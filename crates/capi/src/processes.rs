//! The arguments of sessions, spawning and ports.

use weft_mpi::{Result, Session};

use crate::registry::Registry;
use crate::{Abi, Arg, Binding, Int, Space};

static SESSIONS: Registry<Session> = Registry::new();

impl<A: Abi> Binding<A> {
    /// Reads a session.
    pub fn session(self, arg: Arg<impl Int>) -> Result<&'static Session> {
        self.lookup(Space::Session, &SESSIONS, arg)
    }
}
