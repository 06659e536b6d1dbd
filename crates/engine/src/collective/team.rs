//! A communicator as the engine sees it, and the turns of its collectives.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weft_schedule::Placement;

use crate::message::reserved::COLLECTIVE_CONTEXT;
use crate::node::{all_are_near, node_of};
use crate::request::Whereabouts;
use crate::{Envelope, Pattern, Peer};

/// The bits by which the contexts of the library's own messages differ from their communicator's.
const INTERNAL: u64 = COLLECTIVE_CONTEXT | 1;
/// Set in the tag of a persistent collective, which may be started in any order.
const PERSISTENT_TAG: u32 = 1 << 30;
/// Set in the tag of a nonblocking one. Programs get away with ranks that order those differently
/// among the blocking ones, as mpi4py's tests do.
const NONBLOCKING_TAG: u32 = 1 << 29;

/// Every team, by its communicator's context.
static TEAMS: LazyLock<Mutex<FxHashMap<u64, Weak<Team>>>> = LazyLock::new(Mutex::default);

/// A communicator, as collectives see it.
pub struct Team {
    context: u64,
    rank: usize,
    peers: Arc<[Peer]>,
    placement: Placement,
    /// The ranks that the program's own messages name, from zero.
    partners: Range<usize>,
    name: Mutex<String>,
    turns: AtomicU32,
    nonblocking_turns: AtomicU32,
    persistent_turns: AtomicU32,
}

/// Tells one collective's messages from those of others that are under way in the same team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn(u32);

impl Turn {
    /// The turn of every enqueued all-reduce. A stream runs those one at a time, and a graph may replay
    /// one any number of times, or be captured anew on some ranks only.
    pub const ENQUEUED: Turn = Turn(PERSISTENT_TAG | NONBLOCKING_TAG);
}

/// Whether the messages of a context are the library's own.
pub(crate) fn is_internal(context: u64) -> bool {
    context & INTERNAL != 0
}

/// Those of the collective that a send or a receive is a step of, if it is one.
pub(crate) fn whereabouts_of_step(Pattern { context, tag, .. }: Pattern) -> Option<Whereabouts> {
    let key = context.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 2 ^ u64::from(tag?);
    (context & COLLECTIVE_CONTEXT != 0).then_some(Whereabouts::Collective(key))
}

impl Team {
    /// The team of `peers`, in which this process is `rank`. `context` is the communicator's own.
    pub fn new(context: u64, rank: usize, peers: Arc<[Peer]>, partners: Range<usize>) -> Arc<Team> {
        let placement = match all_are_near() {
            true => Placement::ONE_NODE,
            false => Placement::new(peers.iter().map(|&peer| node_of(peer))),
        };
        let team = Arc::new(Team {
            context: context | COLLECTIVE_CONTEXT,
            rank,
            peers,
            placement,
            partners,
            name: Mutex::default(),
            turns: AtomicU32::new(0),
            nonblocking_turns: AtomicU32::new(0),
            persistent_turns: AtomicU32::new(0),
        });
        TEAMS.lock().insert(context & !INTERNAL, Arc::downgrade(&team));
        team
    }

    /// The team that messages in `context` belong to.
    pub(crate) fn with_context(context: u64) -> Option<Arc<Team>> {
        TEAMS.lock().get(&(context & !INTERNAL))?.upgrade()
    }

    /// Sets what reports call it.
    pub fn set_name(&self, name: String) {
        *self.name.lock() = name;
    }

    pub(crate) fn name(&self) -> String {
        self.name.lock().clone()
    }

    pub(crate) fn partners(&self) -> &[Peer] {
        &self.peers[self.partners.clone()]
    }

    /// This process's rank in it.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.peers.len()
    }

    /// Whether all its members share a node.
    pub fn is_one_node(&self) -> bool {
        self.placement.is_one_node()
    }

    #[inline]
    pub(crate) fn placement(&self) -> &Placement {
        &self.placement
    }

    #[inline]
    pub(crate) fn peer(&self, rank: usize) -> Peer {
        self.peers[rank]
    }

    #[inline]
    pub(crate) fn envelope(&self, turn: Turn) -> Envelope {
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
        Turn((self.persistent_turns.fetch_add(1, Relaxed) % NONBLOCKING_TAG) | PERSISTENT_TAG)
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        let (mut teams, key) = (TEAMS.lock(), self.context & !INTERNAL);
        // A newer team may have taken the context over.
        if teams.get(&key).is_some_and(|team| team.strong_count() == 0) {
            teams.remove(&key);
        }
    }
}
