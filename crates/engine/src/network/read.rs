//! Reading memory that a process on another node has registered.

use std::cell::{Cell, RefCell};

use serde::{Deserialize, Serialize};
use slab::Slab;
use weft_fabric::{Key, Registration};

use super::{Far, Network};
use crate::core::Core;
use crate::error::Failure;

/// Signs of life wait behind what is being read, so that is bounded: for one read, and for one peer.
/// Over TCP, reads of this length are also a tenth faster than those of half or four times as much.
pub(crate) const LONGEST_READ: usize = 1 << 20;
const MOST_READING: usize = 4 * LONGEST_READ;

type Outcome = Result<(), weft_fabric::Error>;

/// Bytes that a peer may read.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Lent {
    key: Key,
    offset: usize,
}

impl Lent {
    /// All of a registration.
    pub(crate) fn whole(registration: &Registration) -> Lent {
        Lent { key: registration.key(), offset: 0 }
    }

    /// The bytes from `start` on. The lender's adapter refuses what lies outside its registration.
    pub(crate) fn from(self, start: usize) -> Lent {
        Lent { offset: self.offset.saturating_add(start), ..self }
    }
}

#[derive(Default)]
pub(super) struct Reads {
    /// This process's, by their tickets.
    outcomes: RefCell<Slab<Option<Outcome>>>,
    /// The transfers with all peers.
    transfers: Cell<usize>,
}

impl Reads {
    pub(super) fn complete(&self, ticket: u64, outcome: Outcome) {
        self.outcomes.borrow_mut()[ticket as usize] = Some(outcome);
    }
}

/// While this lasts, both ends poll without a pause, since a software provider moves bytes only then.
pub(crate) struct Transfer<'a>(&'a Far);

impl Far {
    pub(crate) fn begin_transfer(&self) -> Transfer<'_> {
        self.transfers.update(|count| count + 1);
        self.network.reads.transfers.update(|count| count + 1);
        Transfer(self)
    }

    pub(crate) fn network(&self) -> &'static Network {
        self.network
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.0.transfers.update(|count| count - 1);
        self.0.network.reads.transfers.update(|count| count - 1);
    }
}

impl Network {
    /// Whether a [`Transfer`] is under way.
    #[inline]
    pub(crate) fn is_carrying(&self) -> bool {
        self.reads.transfers.get() > 0
    }

    /// The registration of the segment's staging memory.
    pub(crate) fn staging(&self) -> &Registration {
        &self.staging.1
    }

    /// Staging memory from an address on.
    pub(crate) fn lend_staging(&self, address: usize) -> Lent {
        Lent::whole(self.staging()).from(address - self.staging.0.start)
    }
}

impl Core {
    /// Reads up to [`LONGEST_READ`] bytes to `address`, which lies `within` a registration.
    ///
    /// # Safety
    /// That memory is the caller's to fill.
    pub(crate) async unsafe fn read_from(
        &self,
        far: &Far,
        source: Lent,
        (within, address): (&Registration, usize),
        len: usize,
    ) -> Result<(), Failure> {
        let Network { endpoint, reads, .. } = far.network;
        self.tasks.until(|| far.reading.get() + len <= MOST_READING).await;
        far.reading.update(|bytes| bytes + len);
        let ticket = reads.outcomes.borrow_mut().insert(None);
        // SAFETY: the caller's promise, which holds until the outcome that is awaited below.
        unsafe {
            endpoint.read(
                far.destination,
                source.key,
                source.offset,
                within,
                address,
                len,
                ticket as u64,
            )
        };
        let outcome = self.tasks.retry(|| reads.outcomes.borrow_mut()[ticket].take()).await;
        reads.outcomes.borrow_mut().remove(ticket);
        far.reading.update(|bytes| bytes - len);
        far.pulse.has_read.update(|has_read| has_read || outcome.is_ok());
        outcome.map_err(|error| {
            let peer = self.node.name_of(far.peer);
            Failure::Unavailable(format!("the network could not read from {peer}: {error}"))
        })
    }
}
