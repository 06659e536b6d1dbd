//! Collective communication.

mod movement;
mod neighbor;
mod reduce;

use std::sync::Arc;

use weft_engine::{Buffer, Team, Turn};

pub use reduce::{Operands, Scan};

use crate::environment::engine;
use crate::request::State;
use crate::{Comm, Data, Error, Id, Operation, Request, Result, Work, ensure};

/// One buffer for each of a number of peers.
pub enum Parts {
    /// Buffers of this size, one after another.
    Even(Data),
    /// A list of buffers.
    Each(Vec<Data>),
}

/// Gives the buffers for a number of peers. It is not called where the standard says that the
/// arguments are not significant, except with no peers, to learn which kind of [`Parts`] it gives.
pub type Blocks<'a> = Box<dyn Fn(usize) -> Result<Parts> + 'a>;

impl Parts {
    fn get(&self, index: usize) -> Result<Data> {
        match self {
            Parts::Even(first) => {
                let items = isize::try_from(first.count.saturating_mul(index)).ok();
                let bytes = items.and_then(|items| items.checked_mul(first.datatype.extent()));
                Ok(Data {
                    address: first.address.offset(bytes.ok_or_else(Error::overflow)?),
                    ..first.clone()
                })
            }
            Parts::Each(list) => Ok(list[index].clone()),
        }
    }

    fn blocks(&self, peers: usize) -> Result<weft_engine::Blocks> {
        Ok(match self {
            Parts::Even(_) if peers == 0 => weft_engine::Blocks::Even(Buffer::empty()),
            Parts::Even(first) => weft_engine::Blocks::Even(first.repeated(peers)?.buffer()?),
            Parts::Each(list) => {
                weft_engine::Blocks::Each(list.iter().map(Data::buffer).collect::<Result<_>>()?)
            }
        })
    }
}

/// A buffer, unless it is `MPI_IN_PLACE`.
fn optional(data: &Option<Data>) -> Result<Option<Buffer>> {
    data.as_ref().map(Data::buffer).transpose()
}

type Describe = Box<dyn Fn() -> Result<weft_engine::Collective> + Send + Sync>;

/// A collective operation that has been checked and not yet begun.
#[must_use]
pub struct Collective {
    owner: Id,
    team: Arc<Team>,
    /// Makes the engine's description, whose buffers are classified anew at each start.
    describe: Describe,
}

impl Collective {
    fn post(&self, turn: Option<Turn>) -> Result<Work> {
        let collective = (self.describe)()?;
        let turn = turn.unwrap_or_else(|| self.team.next_turn());
        Ok(Work(State::Collective(engine().collective(&self.team, turn, collective))))
    }

    /// Runs it to its end.
    pub fn complete(self) -> Result<()> {
        Operation::new(self.owner, || self.post(None)).complete()
    }

    /// Begins it.
    pub fn start(self) -> Result<Request> {
        Ok(Request::new(Some(self.owner), self.post(None)?))
    }

    /// An inactive request that can begin it many times.
    pub fn persist(self) -> Request {
        let turn = self.team.persistent_turn();
        Request::persistent(self.owner, Box::new(move || self.post(Some(turn))))
    }
}

impl Comm {
    fn collective(
        &self,
        describe: impl Fn() -> Result<weft_engine::Collective> + Send + Sync + 'static,
    ) -> Result<Collective> {
        Ok(Collective {
            owner: self.id(),
            team: self.channel()?.team.clone(),
            describe: Box::new(describe),
        })
    }

    fn root(&self, root: i32) -> Result<usize> {
        let size = self.size();
        ensure!(
            (root as usize) < size,
            Root,
            "root is {root}, but must be at least 0 and below {size}"
        );
        Ok(root as usize)
    }
}
