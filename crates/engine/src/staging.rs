//! The staging memory of this rank's segment, which other ranks, GPUs and the network can reach.

use std::ops::Range;

use weft_shm::Segment;

use crate::Buffer;
use crate::arena::{Arena, Lease};

/// One part of it.
pub(crate) struct HostStaging(Arena);

/// A block with any contents, which goes back when this is dropped.
pub(crate) struct HostLease<'a> {
    lease: Lease<'a>,
    len: usize,
}

impl HostStaging {
    /// `part` gives offsets in the staging memory. The segment is this rank's own, which stays mapped.
    pub(crate) fn of(segment: &Segment, part: Range<usize>) -> HostStaging {
        let all = segment.staging();
        assert!(part.end <= all.len(), "it is a part of the staging memory");
        HostStaging(Arena::of(all.start + part.start..all.start + part.end))
    }

    /// See [`Arena::lease`].
    pub(crate) fn lease(&self, len: usize) -> Option<HostLease<'_>> {
        Some(HostLease { lease: self.0.lease(len)?, len })
    }

    /// See [`Arena::lease_in_turn`].
    pub(crate) fn lease_in_turn(&self, len: usize) -> Option<HostLease<'_>> {
        Some(HostLease { lease: self.0.lease_in_turn(len)?, len })
    }
}

impl HostLease<'_> {
    pub(crate) fn address(&self) -> usize {
        self.lease.address()
    }

    /// Every operation on it must end before the lease is dropped.
    #[inline]
    pub(crate) fn buffer(&self) -> Buffer {
        // SAFETY: the bytes lie in a segment that stays mapped, and no other lease has them.
        unsafe { Buffer::host(self.address() as *const u8, self.len) }
    }
}
