//! The single-copy route, on which the receiver shares the copying with a sender that is at hand.

use std::cell::Cell;
use std::ops::Range;

use super::route::{Facts, Memory, Route, choose};
use super::wire::{Note, Offer, Source};
use crate::core::Core;
use crate::error::Failure;
use crate::mover::HostCopy;
use crate::report::Counter;
use crate::{Buffer, Peer};

/// From here a second core saves more than it costs to ask for it.
const SHARED_FROM: usize = 24 << 10;
/// A message that comes alone has to make up for two more trips between the cores.
const SPLIT_FROM: usize = 48 << 10;
/// The receiver copies about this much while its request and the answer are on their way.
const HEAD_START: usize = 8 << 10;
/// Up to here the system call itself matters, so messages of a burst are not cut in two.
const WHOLE_UP_TO: usize = 512 << 10;
/// Beyond this the cost of a task is lost in that of the copy.
const AT_ONCE_UP_TO: usize = 256 << 10;

/// The messages that are about to be copied, from any rank.
#[derive(Default)]
pub(super) struct Backlog {
    waiting: Cell<usize>,
    /// The last message of a burst went whole to its sender, so this rank owes it one.
    owes: Cell<bool>,
    /// This rank's own offers, to anyone, that are not finished.
    pub offers: Cell<usize>,
}

impl Backlog {
    /// Whether this rank sends while it receives. Then its senders most likely do too, as in a ring or an
    /// all-to-all, and have no core to spare.
    fn is_an_exchange(&self) -> bool {
        self.offers.get() > 0
    }

    /// How much of a message of `len` bytes the receiver keeps for itself.
    fn share(&self, len: usize) -> usize {
        if len < SHARED_FROM || self.owes.take() {
            len
        } else if self.waiting.get() > 0 && len <= WHOLE_UP_TO {
            self.owes.set(true);
            0
        } else if len < SPLIT_FROM {
            len
        } else {
            ((len + HEAD_START) / 2).next_multiple_of(64)
        }
    }
}

impl Core {
    /// Reads a message of a short exchange as it arrives. After a failure the general way begins anew,
    /// and meets the cause.
    pub(super) fn read_at_once(
        &'static self,
        peer: Peer,
        offer: &Offer,
        to: &Buffer,
    ) -> Option<()> {
        let (link, len) = (self.node.link(peer), offer.len);
        let Source::HostBlock(from) = offer.source else { return None };
        let is_short = len <= to.len().min(AT_ONCE_UP_TO);
        (is_short && self.receiving.backlog.is_an_exchange()).then_some(())?;
        let two_copies_pay = self.node.shares_cache_with(peer);
        let facts = Facts { two_copies_pay, ..self.host_facts(peer, Memory::HostBlock, to) };
        (choose(facts, &[]).0 == Route::SingleCopy).then_some(())?;
        let stopwatch = self.report.stopwatch();
        // SAFETY: that route is only for a block of host memory, and the message fits it.
        unsafe { link.process.get()?.read(from, to.address()?, len) }.ok()?;
        self.post(peer, offer.mailbox, &Note::Finish(None));
        self.report.deliver(Counter::SingleCopy, len, stopwatch);
        Some(())
    }

    /// Reads its own share, and the rest too unless the sender has begun to write that by then.
    pub(super) async fn single_copy(
        &'static self,
        peer: Peer,
        offer: &Offer,
        from: usize,
        to: &Buffer,
    ) -> Result<(), Failure> {
        let (link, len) = (self.node.link(peer), to.len());
        let (Some(process), Some(own)) = (link.process.get(), to.address()) else {
            // Another message's read has failed since the route was chosen.
            return Err(Failure::unavailable("single-copy access is denied"));
        };
        let read = |Range { start, end }: Range<usize>| {
            let (from, own) = (from + start, own + start);
            let copy = HostCopy { len: end - start, effort: end - start, target: Some(own) };
            // SAFETY: the part lies within the receive buffer.
            let read = move |part: Range<usize>| unsafe {
                process.read(from + part.start, own + part.start, part.len())
            };
            self.copy_in_parts(copy, read).map_err(|error| {
                link.process.set(None);
                Failure::Unavailable(format!("process_vm_readv failed: {error}"))
            })
        };
        // This rank's own offers go out before it is busy copying.
        let backlog = &self.receiving.backlog;
        backlog.waiting.update(|count| count + 1);
        self.tasks.next_round().await;
        backlog.waiting.update(|count| count - 1);
        let share = if backlog.is_an_exchange() { len } else { backlog.share(len) };
        let claims = self.node.segment.claims();
        let Some(claim) = (share < len).then(|| claims.open()).flatten() else {
            return read(0..len);
        };
        let mailbox = self.mail.open();
        let (part, reply) = (share..len, mailbox.address());
        self.post(peer, offer.mailbox, &Note::Write { part, address: own + share, claim, reply });
        let first = read(0..share);
        if share == 0 {
            self.tasks.next_round().await;
        }
        let written = !claims.take(claim) && self.reply_from(peer, &mailbox).await.is_ok();
        if written { first } else { first.and_then(|()| read(share..len)) }
    }
}
