//! Collective communication.

mod movement;
mod neighbor;
mod reduce;

use std::sync::Arc;

use weft_engine::{Buffer, Team, Turn};

pub use reduce::{Operands, Scan};

use crate::environment::engine;
use crate::request::State;
use crate::{Comm, Data, Error, Id, Request, Result, Work, ensure};

/// One buffer for each of a number of peers.
pub enum Parts {
    /// Buffers of this size, one after another.
    Even(Data),
    /// A list of buffers.
    Each(Vec<Data>),
}

/// Gives the buffers for a number of peers. It is not called where the standard says that the
/// arguments are not significant, except with no peers, to learn which kind of [`Parts`] it gives.
pub trait Blocks: Fn(usize) -> Result<Parts> {}

impl<F: Fn(usize) -> Result<Parts>> Blocks for F {}

impl Parts {
    #[inline(always)]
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

    #[inline(always)]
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
#[inline(always)]
fn optional(data: &Option<Data>) -> Result<Option<Buffer>> {
    data.as_ref().map(Data::buffer).transpose()
}

/// Makes the engine's description of a collective, whose buffers are classified anew at each start.
pub trait Describe: Fn() -> Result<weft_engine::Collective> + Send + Sync + 'static {}

impl<F: Fn() -> Result<weft_engine::Collective> + Send + Sync + 'static> Describe for F {}

/// A collective operation that has been checked and not yet begun.
#[must_use]
pub struct Collective<'a, F> {
    owner: Id,
    team: &'a Arc<Team>,
    describe: F,
}

fn post(team: &Arc<Team>, turn: Turn, collective: weft_engine::Collective) -> Work {
    Work(State::Collective(engine().collective(team, turn, collective)))
}

impl<F: Describe> Collective<'_, F> {
    /// Runs it to its end.
    #[inline(always)]
    pub fn complete(self) -> Result<()> {
        let collective = (self.describe)()?;
        Ok(engine().run_collective(self.team, self.team.next_turn(), collective)?)
    }

    /// Begins it.
    pub fn start(self) -> Result<Request> {
        let collective = (self.describe)()?;
        Ok(Request::new(Some(self.owner), post(self.team, self.team.next_turn(), collective)))
    }

    /// An inactive request that can begin it many times.
    pub fn persist(self) -> Request {
        let (team, turn, describe) =
            (self.team.clone(), self.team.persistent_turn(), self.describe);
        Request::persistent(self.owner, Box::new(move || Ok(post(&team, turn, describe()?))))
    }
}

impl Comm {
    #[inline(always)]
    fn collective<F: Describe>(&self, describe: F) -> Result<Collective<'_, F>> {
        Ok(Collective { owner: self.id(), team: &self.channel()?.team, describe })
    }

    #[inline]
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
