//! Collective communication.

mod between;
mod movement;
mod neighbor;
mod reduce;

use std::sync::Arc;

use weft_engine::{Buffer, Call, Team, Turn, findings};

pub use reduce::{Operands, Scan};

use crate::environment::engine;
use crate::request::{Recurring, State};
use crate::stream::{Plan, Start};
use crate::{Comm, Data, Error, Request, Result, Work, check, error, precautions};

/// A collective's root as a program gives it. The call that takes it checks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// This rank, of the remote group if there is one.
    At(i32),
    /// `MPI_ROOT`.
    Here,
    /// `MPI_PROC_NULL`: another process of the local group.
    Null,
}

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
    Ok(match data {
        Some(data) => Some(data.buffer()?),
        None => None,
    })
}

/// Makes the engine's description of a collective, whose buffers are classified anew at each start.
pub trait Describe: Fn() -> Result<weft_engine::Collective> + Send + Sync + 'static {}

impl<F: Fn() -> Result<weft_engine::Collective> + Send + Sync + 'static> Describe for F {}

/// A collective operation that has been checked and not yet begun.
#[must_use]
pub struct Collective<'a, F> {
    comm: &'a Comm,
    /// A barrier has no buffer, and so no stream to wait for.
    has_data: bool,
    team: &'a Arc<Team>,
    describe: Description<F>,
}

/// Boxing what happens between groups lets a call's two meanings share one type.
enum Description<F> {
    Within(F),
    Between(Box<dyn Describe>),
}

impl<F: Describe> Description<F> {
    #[inline(always)]
    fn get(&self) -> Result<weft_engine::Collective> {
        match self {
            Description::Within(describe) => describe(),
            Description::Between(describe) => describe(),
        }
    }
}

fn post(team: &Arc<Team>, turn: Turn, collective: weft_engine::Collective) -> Work {
    post_call(team, turn, Call::new(collective, team))
}

fn plan(team: &Arc<Team>, turn: Turn, collective: weft_engine::Collective) -> Plan {
    let (call, team) = (Call::new(collective, team), team.clone());
    let buffers = call.usage(&team);
    let post = move |buffers: &[Buffer]| Ok(post_call(&team, turn, call.on(buffers)));
    Plan { buffers, post: Box::new(post) }
}

fn post_call(team: &Arc<Team>, turn: Turn, call: Call) -> Work {
    let post = |call| Work(State::Collective(engine().start_call(team, turn, call)));
    match findings::are_wanted() {
        true => check::watch(call.buffers(team), || post(call.clone())),
        false => post(call),
    }
}

impl<F: Describe> Collective<'_, F> {
    #[inline(always)]
    fn describe_now(&self) -> Result<weft_engine::Collective> {
        if self.has_data {
            self.comm.await_stream()?;
        }
        self.describe.get()
    }

    /// Runs it to its end.
    #[inline(always)]
    pub fn complete(self) -> Result<()> {
        let collective = self.describe_now()?;
        if precautions::are_needed() && findings::are_wanted() {
            return post(self.team, self.team.next_turn(), collective).wait().check();
        }
        Ok(engine().run_collective(self.team, self.team.next_turn(), collective)?)
    }

    /// Begins it.
    pub fn start(self) -> Result<Request> {
        let collective = self.describe_now()?;
        Ok(Request::new(
            Some(self.comm.id()),
            post(self.team, self.team.nonblocking_turn(), collective),
        ))
    }

    /// An inactive request that can begin it many times.
    pub fn persist(self) -> Request {
        let Collective { comm, team, describe, .. } = self;
        let (team, turn) = (team.clone(), team.persistent_turn());
        Request::persistent(comm.clone(), PersistentCollective { team, turn, describe })
    }

    /// Has its communicator's stream run it to its end. It matches only collectives enqueued so.
    pub fn enqueue(self) -> Result<()> {
        self.comm.enqueue(|| Ok(plan(self.team, Turn::ENQUEUED, self.describe.get()?)), None)
    }
}

struct PersistentCollective<F> {
    team: Arc<Team>,
    turn: Turn,
    describe: Description<F>,
}

impl<F: Describe> Recurring for PersistentCollective<F> {
    fn post(&self) -> Result<Work> {
        Ok(post(&self.team, self.turn, self.describe.get()?))
    }

    fn plan(&self) -> Result<Start> {
        Ok(Start::Whole(plan(&self.team, self.turn, self.describe.get()?)))
    }
}

impl Comm {
    #[inline(always)]
    fn collective<F: Describe>(&self, describe: F) -> Result<Collective<'_, F>> {
        let describe = Description::Within(describe);
        Ok(Collective { comm: self, has_data: true, team: &self.channel()?.team, describe })
    }

    /// Checks a root that must be a rank.
    #[inline]
    pub(crate) fn root(&self, root: Root) -> Result<usize> {
        let size = self.partners().size();
        match root {
            Root::At(root) if (root as usize) < size => Ok(root as usize),
            Root::At(root) => {
                Err(error!(Root, "root is {root}, but must be at least 0 and below {size}"))
            }
            Root::Here | Root::Null => Err(error!(
                Root,
                "root is MPI_ROOT or MPI_PROC_NULL, which only an intercommunicator takes"
            )),
        }
    }
}
