//! Duplicating a communicator.

use weft_engine::{Collective, Team, Turn};

use super::Context;
use crate::environment::engine;
use crate::request::Task;
use crate::staging::Word;
use crate::{Attributed, Comm, Info, Outcome, Request, Result, Status, Work};

/// A nonblocking duplication, whose broadcast of the context is under way.
struct Duplication {
    broadcast: weft_engine::Request,
    context: Word,
    comm: Comm,
}

impl Task for Duplication {
    fn is_complete(&self) -> bool {
        self.broadcast.is_complete()
    }

    fn outcome(&self) -> Outcome {
        self.comm.open(Context(self.context.get()));
        Outcome {
            status: Status::EMPTY,
            error: self.broadcast.outcome().and_then(|end| Outcome::from(end).error),
        }
    }
}

impl Comm {
    /// Starts a duplication. The duplicate can be used once the request is complete.
    pub fn start_duplicate(&self, hints: Info) -> Result<(Comm, Request)> {
        self.duplicate_in(Team::nonblocking_turn, hints)
    }

    fn duplicate_in(&self, turn: fn(&Team) -> Turn, hints: Info) -> Result<(Comm, Request)> {
        let team = &self.channel()?.team;
        let remote = self.0.side.map(|side| (self.partners().clone(), side));
        let comm =
            Comm::new(self.group().clone(), remote, self.0.topology.clone(), self.handler().get());
        comm.inherit_streams(self);
        comm.set_hints(&hints)?;
        let context = Word::new(Context::fresh().0);
        let collective = Collective::Broadcast { root: 0, buffer: context.buffer() };
        let broadcast = engine().collective(team, turn(team), collective);
        self.copy_attributes(&comm)?;
        let work = Work::task(Duplication { broadcast, context, comm: comm.clone() });
        Ok((comm, Request::new(Some(self.id()), work)))
    }

    /// A communicator with the same group, topology, handler and copied attributes.
    pub fn duplicate(&self, hints: Info) -> Result<Comm> {
        let (comm, request) = self.duplicate_in(Team::next_turn, hints)?;
        request.wait().map(|()| comm)
    }
}
