//! Host messages that their sender copies to shared memory unasked, right behind the offer.
//!
//! A receiver that is waiting copies them out while the rest still comes, with no word said between.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::EAGER_LIMIT;
use super::wire::Source;
use crate::arena::Lease;
use crate::core::Core;
use crate::error::Failure;
use crate::task::pieces;
use crate::{Buffer, Peer};

/// A deposit stays until it is received, so deposits have staging memory that nothing else waits for.
pub(crate) const DEPOSIT_ROOM: usize = 1 << 20;
/// Beyond this, a message's trips to ask for its parts no longer matter.
const LONGEST: usize = 256 << 10;
/// Before the payload, in cache lines of its own, lies the count of its bytes that are there.
const HEADER: usize = 256;
/// The count moves in steps of this many bytes.
const STEP: usize = 16 << 10;

/// Room for one message.
pub(super) struct Deposit<'a> {
    lease: Lease<'a>,
    streams: bool,
}

/// The count and the payload of a deposit at `start`.
///
/// # Safety
/// One of at least `len` bytes lies there for as long as they are used.
unsafe fn parts<'a>(start: usize, len: usize) -> (&'a AtomicUsize, Buffer) {
    // SAFETY: the caller's promise. A lease is aligned, and both sides use the count only atomically.
    unsafe { (AtomicUsize::from_ptr(start as _), Buffer::host((start + HEADER) as _, len)) }
}

impl Deposit<'_> {
    /// `buffer` is the one that the room was taken for.
    pub(super) fn fill(&self, buffer: &Buffer) {
        // SAFETY: the lease has room for that buffer.
        let (count, payload) = unsafe { parts(self.lease.address(), buffer.len()) };
        // Streamed stores are fenced at each step, which takes a trip to memory.
        for part in pieces(buffer.len(), if self.streams { 2 * STEP } else { STEP }) {
            let (from, to) = (buffer.window(part.clone()), payload.window(part.clone()));
            from.give_to(&to, self.streams);
            count.store(part.end, Release);
        }
    }
}

impl Core {
    /// Takes room for `buffer` and makes that its `source`, if `to` would have to ask for each part,
    /// or would be slower to read it in place.
    pub(super) fn room_to_deposit(
        &self,
        buffer: &Buffer,
        to: Peer,
        source: &mut Source,
    ) -> Option<Deposit<'_>> {
        let is_near = to != self.node.rank && self.node.link(to).as_far().is_none();
        let is_suited = buffer.is_host() && (EAGER_LIMIT + 1..=LONGEST).contains(&buffer.len());
        (is_near && is_suited).then_some(())?;
        let by_choice = matches!(source, Source::HostBlock(_)) && self.node.shares_cache_with(to);
        (by_choice || matches!(source, Source::Elsewhere)).then_some(())?;
        let lease = self.deposits.lease(HEADER + buffer.len())?;
        // SAFETY: the lease was taken just now. The offer's frame releases this store.
        unsafe { parts(lease.address(), 0) }.0.store(0, Relaxed);
        let offset = lease.address() - self.node.segment.staging().start;
        *source = Source::Deposited { offset, by_choice };
        Some(Deposit { lease, streams: self.node.link(to).streams() })
    }

    /// Fills `target` from the deposit at `offset` in `peer`'s staging memory.
    pub(super) async fn collect(
        &'static self,
        peer: Peer,
        offset: usize,
        target: &Buffer,
    ) -> Result<(), Failure> {
        let (start, len) = (self.node.link(peer).segment().staging().start + offset, target.len());
        // SAFETY: no segment is unmapped while a task exists, and the sender keeps its lease until it
        // hears of the end.
        let (count, payload) = unsafe { parts(start, len) };
        let mut done = 0;
        while done < len {
            // A copy to the GPU costs too much to be made in steps.
            let least = if target.is_host() { done + 1 } else { len };
            let arrived = || Some(count.load(Acquire).min(len)).filter(|&end| end >= least);
            let part = done..self.tasks.poll_for(arrived).await;
            done = part.end;
            self.copy(&payload.window(part.clone()), &target.window(part)).await?;
        }
        Ok(())
    }
}
