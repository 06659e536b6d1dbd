//! The arguments of sessions, and of calls between groups.

use std::ffi::c_int;

use weft_mpi::{Comm, Data, Datatype, Group, Result, Root, Session};

use crate::registry::{Holder, Registry};
use crate::{Abi, Arg, Binding, Int, Place, Pointer, Space};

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

    /// Reads a collective's root.
    #[inline]
    pub fn root(self, arg: Arg<c_int>) -> Result<Root> {
        Ok(match arg.value.widen() {
            code if code == A::ROOT => Root::Here,
            code if code == A::PROC_NULL => Root::Null,
            _ => Root::At(arg.value),
        })
    }

    /// Reads a communicator that may not be significant.
    pub fn late_comm(self, arg: Arg<A::Handle>) -> Result<Result<&'static Comm>> {
        Ok(self.comm(arg))
    }

    /// Reads a group that may not be significant.
    pub fn late_group(self, arg: Arg<A::Handle>) -> Result<Result<&'static Group>> {
        Ok(self.group(arg))
    }

    /// Reads a datatype that may not be significant.
    #[inline(always)]
    pub fn late_datatype(self, arg: Arg<A::Handle>) -> Result<Result<&'static Datatype>> {
        Ok(self.committed(arg))
    }

    /// Reads a buffer that may not be significant.
    #[inline(always)]
    pub fn late_data(
        self,
        buffer: Arg<impl Pointer>,
        count: Arg<impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<Result<Data>> {
        Ok(self.data(buffer, count, datatype))
    }
}
