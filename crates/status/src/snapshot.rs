//! One rank's account of itself.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a rank was doing when it was asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// The job's ranks on its node, if the job spans nodes.
    pub neighbours: Vec<u32>,
    /// The MPI call that it began last.
    pub last_call: Option<String>,
    /// It has finalised MPI.
    pub is_finished: bool,
    /// Several of its threads may call MPI at once.
    pub is_threaded: bool,
    /// Work that needs no other rank, and may yet lead to a message.
    pub busy_with: Option<String>,
    /// One for each thread that is blocked in MPI.
    pub waits: Vec<Wait>,
    /// Its sends and receives that have not been matched, and the messages that it has not received.
    pub unmatched: Vec<Operation>,
    /// How many more of those there are.
    pub omitted: usize,
}

/// A thread that is blocked in MPI.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    /// The call, unless the binding names none.
    pub call: Option<String>,
    /// How long it has been blocked.
    pub seconds: f64,
    /// It cannot go on before one of these has ended. With none, nothing is known.
    pub any_of: Vec<Awaited>,
}

/// The unmatched operations that one request needs. With none, it needs no match.
pub type Awaited = Vec<Operation>;

/// One end of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    /// Which end.
    pub kind: Kind,
    /// The other end.
    pub partner: Partner,
    /// `None` for a wildcard.
    pub tag: Option<u32>,
    /// Where it travels.
    pub comm: Communicator,
    /// It is the library's own, as a step of a collective is, so that its tag means nothing.
    pub is_internal: bool,
    /// The bytes of the message, or the room for them.
    pub len: usize,
    /// The kind of memory that its buffer is in, if it has one.
    pub memory: Option<String>,
}

/// Which end of a message an operation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A send that waits for its receive.
    Send,
    /// A receive that waits for a message.
    Receive,
    /// A probe that does.
    Probe,
    /// A message that has come, and waits for a receive.
    Arrived,
}

/// Who is at the other end. Ranks are those of the job, unless a field says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Partner {
    /// One rank, with its number in the communicator if that is another.
    Rank(u32, Option<u32>),
    /// Any of these.
    Any(Vec<u32>),
    /// A process of another job, or of a communicator that has been freed.
    Unknown,
}

/// A communicator, as all its ranks know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Communicator {
    /// The same on every rank.
    pub context: u64,
    /// Its name, or how it was made.
    pub name: String,
}

impl Partner {
    /// Whether `rank` would do.
    pub(crate) fn includes(&self, rank: u32) -> bool {
        match self {
            Partner::Rank(only, _) => *only == rank,
            Partner::Any(ranks) => ranks.contains(&rank),
            Partner::Unknown => false,
        }
    }
}

impl fmt::Display for Partner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Partner::Rank(rank, None) => write!(f, "rank {rank}"),
            Partner::Rank(rank, Some(inner)) => {
                write!(f, "rank {rank} ({inner} in the communicator)")
            }
            Partner::Any(_) => f.write_str("any rank"),
            Partner::Unknown => f.write_str("another process"),
        }
    }
}

impl Operation {
    pub(crate) fn tag_in_words(&self) -> String {
        self.tag.map_or_else(|| "any tag".to_owned(), |tag| format!("tag {tag}"))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Operation { kind, partner, comm, len, .. } = self;
        if self.is_internal {
            write!(f, "{partner} on {}", comm.name)?;
        } else {
            let what = match kind {
                Kind::Send => "a send to",
                Kind::Receive => "a receive from",
                Kind::Probe | Kind::Arrived => "a message from",
            };
            write!(f, "{what} {partner} with {} on {}", self.tag_in_words(), comm.name)?;
        }
        match &self.memory {
            Some(memory) if *len > 0 => write!(f, ", {len} bytes of {memory} memory"),
            None if *len > 0 => write!(f, ", {len} bytes"),
            _ => Ok(()),
        }
    }
}

impl Wait {
    pub(crate) fn call_in_words(&self) -> &str {
        self.call.as_deref().unwrap_or("MPI")
    }
}
