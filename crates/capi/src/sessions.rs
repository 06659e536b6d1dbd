//! Session handles.

use weft_mpi::{Result, Session};

use crate::registry::{Holder, Registry};
use crate::{Abi, Arg, Binding, Int, Place, Space};

static SESSIONS: Registry<Session> = Registry::new();

impl<A: Abi> Binding<A> {
    /// Reads a session.
    pub fn session(self, arg: Arg<impl Int>) -> Result<&'static Session> {
        self.lookup(Space::Session, &SESSIONS, arg)
    }

    /// Writes a new session.
    pub fn put_session(self, session: Session) -> Result<A::Handle> {
        self.issue(Space::Session, SESSIONS.hold(session.id(), session, Holder::Program))
    }

    /// Ends a session. Its handle is freed even if that fails, since it cannot be tried again.
    pub fn free_session(self, place: Place<A::Handle>) -> Result<()> {
        let session = self.session(place.get())?.clone();
        session.finalize().and(self.release(Space::Session, &SESSIONS, session.id(), place))
    }
}
