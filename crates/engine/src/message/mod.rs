//! Point-to-point messages.
//!
//! A short message travels with its envelope, and a longer one that the receiver had better not fetch
//! may be deposited beside it. In dense traffic a short one in GPU memory may be lent. Any other is offered:
//! once it is matched, the receiver picks a route and drives the transfer, and the sender does what it is
//! asked to.

#[expect(unsafe_code, reason = "has the network fill buffers")]
mod afar;
#[expect(unsafe_code, reason = "shares a deposit's words with its readers")]
mod deposit;
#[expect(unsafe_code, reason = "keeps buffers for GPU jobs that no task awaits")]
mod express;
mod fetch;
mod lists;
mod loan;
mod long_packet;
mod matcher;
mod places;
mod receive;
pub(crate) mod reserved;
mod route;
mod send;
#[expect(unsafe_code, reason = "writes to another process's buffer")]
mod serve;
#[expect(unsafe_code, reason = "reads another process's buffer")]
mod single_copy;
mod staged_ahead;
mod unmatched;
pub(crate) mod vet;
pub(crate) mod wire;

pub(crate) use self::deposit::{DEPOSIT_ROOM, Deposits, SHORTEST_DEPOSIT};
pub(crate) use self::express::Express;
pub(crate) use self::loan::Lending;
pub use self::receive::Message;
pub(crate) use self::receive::Receiving;
pub(crate) use self::unmatched::Unmatched;
use crate::Request;
use crate::core::Core;
use crate::error::Result;

/// The longest message that travels with its envelope. Up to here two copies beat a system call on
/// the host, and two turns of a copy engine are about level with a kernel on the GPU.
pub(crate) const EAGER_LIMIT: usize = 16 << 10;

/// From this length on, one kernel between two mapped GPU buffers takes less time than two trips over
/// the bus. A standard send is still eager up to the limit above, since programs count on that.
pub(crate) const MAPPED_FROM: usize = 4 << 10;

impl Core {
    /// Waits in a task until a send or a receive is over.
    pub(crate) async fn end_of(&self, message: Request) -> Result<()> {
        self.tasks.retry(|| message.outcome()).await.into_result().map(drop)
    }
}

/// What a message is matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    /// A communicator's is even, and the next is for the library's own messages. `reserved` has the rest.
    pub context: u64,
    /// The sender's rank in the communicator.
    pub source: u32,
    /// Below 2^31, unless it is `reserved`'s.
    pub tag: u32,
}

/// Which envelopes a receive accepts. `None` accepts any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// The communicator's.
    pub context: u64,
    /// The sender's rank in the communicator.
    pub source: Option<u32>,
    /// The tag.
    pub tag: Option<u32>,
}

impl Pattern {
    #[inline(always)]
    fn accepts(self, envelope: Envelope) -> bool {
        self.context == envelope.context
            && self.source.is_none_or(|source| source == envelope.source)
            && self.tag.is_none_or(|tag| tag == envelope.tag)
    }
}

/// When a send may complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// As soon as its buffer is free.
    Standard,
    /// Not before it has been matched.
    Synchronous,
}
