//! Collectives: a call becomes a shape, the shape a schedule, and a task runs that.

mod across;
mod call;
mod direct;
mod plans;
mod run;
mod shadow;
mod steps;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub(crate) use self::call::Call;
pub use self::call::{Blocks, Collective};
pub(crate) use self::plans::Plans;
pub(crate) use self::steps::{Running, Steps, judge};
use crate::{Envelope, Pattern, Peer};

/// Set in the context of a collective's messages, so that they match no others.
const COLLECTIVE_CONTEXT: u64 = 1 << 63;
/// Set in the tag of a persistent collective, which may be started in any order.
const PERSISTENT_TAG: u32 = 1 << 30;
/// Set in the tag of a nonblocking one. Programs get away with ranks that order those differently
/// among the blocking ones, as mpi4py's tests do.
const NONBLOCKING_TAG: u32 = 1 << 29;

/// A communicator, as collectives see it.
pub struct Team {
    context: u64,
    rank: usize,
    peers: Arc<[Peer]>,
    turns: AtomicU32,
    nonblocking_turns: AtomicU32,
    persistent_turns: AtomicU32,
}

/// Tells one collective's messages from those of others that are under way in the same team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn(u32);

impl Team {
    /// The team of `peers`, in which this process is `rank`. `context` is the communicator's own.
    pub fn new(context: u64, rank: usize, peers: Arc<[Peer]>) -> Arc<Team> {
        let context = context | COLLECTIVE_CONTEXT;
        Arc::new(Team {
            context,
            rank,
            peers,
            turns: AtomicU32::new(0),
            nonblocking_turns: AtomicU32::new(0),
            persistent_turns: AtomicU32::new(0),
        })
    }

    /// This process's rank in it.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.peers.len()
    }

    #[inline]
    pub(crate) fn peer(&self, rank: usize) -> Peer {
        self.peers[rank]
    }

    #[inline]
    fn envelope(&self, turn: Turn) -> Envelope {
        Envelope { context: self.context, source: self.rank as u32, tag: turn.0 }
    }

    #[inline]
    pub(crate) fn pattern(&self, turn: Turn, from: usize) -> Pattern {
        Pattern { context: self.context, source: Some(from as u32), tag: Some(turn.0) }
    }

    /// The turn of the next blocking call. A program makes those on one communicator one at a time.
    #[inline]
    pub fn next_turn(&self) -> Turn {
        let turn = self.turns.load(Relaxed);
        self.turns.store((turn + 1) % NONBLOCKING_TAG, Relaxed);
        Turn(turn)
    }

    /// The turn of the next nonblocking call.
    pub fn nonblocking_turn(&self) -> Turn {
        Turn((self.nonblocking_turns.fetch_add(1, Relaxed) % NONBLOCKING_TAG) | NONBLOCKING_TAG)
    }

    /// The turn for every start of the next persistent collective.
    pub fn persistent_turn(&self) -> Turn {
        Turn((self.persistent_turns.fetch_add(1, Relaxed) % PERSISTENT_TAG) | PERSISTENT_TAG)
    }
}
