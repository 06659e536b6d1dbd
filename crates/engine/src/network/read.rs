//! Reading memory that a process on another node has registered.

use serde::{Deserialize, Serialize};
use weft_fabric::{Key, Registration};

use super::{Far, Network};
use crate::core::Core;
use crate::error::Failure;

/// Signs of life wait behind what is being read, so that is bounded: for one read, and for one peer.
/// Over TCP, reads of this length are also a tenth faster than those of half or four times as much.
pub(crate) const LONGEST_READ: usize = 1 << 20;
const MOST_READING: usize = 4 * LONGEST_READ;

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

impl Network {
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
        let Network { endpoint, transfers, .. } = far.network;
        self.tasks.until(|| far.reading.get() + len <= MOST_READING).await;
        far.reading.update(|bytes| bytes + len);
        let ticket = transfers.issue_ticket();
        // SAFETY: the caller's promise, which holds until the outcome that is awaited below.
        unsafe {
            endpoint.read(far.destination, source.key, source.offset, within, address, len, ticket)
        };
        let outcome = transfers.end_of(ticket, &self.tasks).await;
        far.reading.update(|bytes| bytes - len);
        far.pulse.has_read.update(|has_read| has_read || outcome.is_ok());
        outcome.map_err(|error| {
            let peer = self.node.name_of(far.peer);
            Failure::Unavailable(format!("the network could not read from {peer}: {error}"))
        })
    }
}
