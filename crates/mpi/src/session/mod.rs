//! Sessions.

pub(crate) mod kinds;

use std::ops::Range;
use std::sync::Arc;

use weft_engine::Peer;

use crate::environment::{self, engine};
use crate::{Group, Handler, HandlerSlot, Id, Info, Kind, Result, SendBuffer, ThreadLevel, error};

const WORLD: &str = "mpi://WORLD";
const OWN: &str = "mpi://SELF";
const PROCESS_SETS: [&str; 2] = [WORLD, OWN];

/// A session. Clones are the same session.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    id: Id,
    level: ThreadLevel,
    requested_kinds: Option<String>,
    handler: HandlerSlot,
    send_buffer: SendBuffer,
}

/// The members of the process set that has this name, in any case.
pub(crate) fn process_set(name: &str) -> Result<Range<Peer>> {
    if name.eq_ignore_ascii_case(WORLD) {
        Ok(0..engine().size() as Peer)
    } else if name.eq_ignore_ascii_case(OWN) {
        Ok(engine().rank()..engine().rank() + 1)
    } else {
        Err(error!(Arg, "pset_name is \"{name}\", but the process sets are {WORLD} and {OWN}"))
    }
}

impl Session {
    /// Begins a session.
    pub fn init(info: &Info, handler: Handler) -> Result<Session> {
        let level = info.get("thread_level").map(|name| ThreadLevel::named(&name)).transpose()?;
        let session = Inner {
            id: Id::fresh(),
            level: level.unwrap_or(ThreadLevel::Multiple),
            requested_kinds: info.get(kinds::SUPPORTED),
            handler: HandlerSlot::new(Kind::Session, environment::initial_handler()),
            send_buffer: SendBuffer::default(),
        };
        session.handler.set(handler)?;
        environment::enter()?;
        environment::calls::expect_threads();
        Ok(Session(Arc::new(session)))
    }

    /// Ends it, once its buffered messages are sent.
    pub fn finalize(&self) -> Result<()> {
        let flushed = self.send_buffer().detach().map(drop);
        flushed.and(environment::leave(|| Ok(())))
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.0.id
    }

    /// Its error handler.
    pub fn handler(&self) -> &HandlerSlot {
        &self.0.handler
    }

    /// The buffer for buffered sends on its communicators.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.0.send_buffer
    }

    pub(crate) fn requested_kinds(&self) -> Option<&str> {
        self.0.requested_kinds.as_deref()
    }

    /// The hints in force.
    pub fn hints(&self) -> Info {
        let hints = Info::default();
        hints.set("thread_level", self.0.level.name());
        hints.set(kinds::SUPPORTED, &kinds::supported(self.requested_kinds()));
        hints
    }

    /// The number of process sets.
    pub fn pset_count(&self) -> usize {
        PROCESS_SETS.len()
    }

    /// The name of a process set.
    pub fn pset_name(&self, n: usize) -> Result<String> {
        let beyond = || error!(Arg, "n is {n}, but there are {} process sets", self.pset_count());
        PROCESS_SETS.get(n).map(ToString::to_string).ok_or_else(beyond)
    }

    /// What is known of a process set.
    pub fn pset_info(&self, name: &str) -> Result<Info> {
        let info = Info::default();
        info.set("mpi_size", &process_set(name)?.len().to_string());
        Ok(info)
    }

    /// A process set as a group.
    pub fn group(&self, name: &str) -> Result<Group> {
        Ok(Group::new(Some(self), process_set(name)?))
    }
}
