//! Receives, and what happens when a message arrives.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::deposit::Slip;
use super::loan::Loan;
use super::matcher::Matcher;
use super::reserved::{ACCESS_TAG, PORTS};
use super::single_copy::Backlog;
use super::unmatched::Unanswered;
use super::wire::{DEPOSIT, EAGER, Note, Offer, Signed, decode, decode_start};
use super::{EAGER_LIMIT, Envelope, Pattern};
use crate::core::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::report::Counter;
use crate::request::{Completer, Whereabouts};
use crate::task::Address;
use crate::{Buffer, HostBlock, Outcome, Peer, Request, Status};

/// About what an unexpected message costs beside its payload. Counting it bounds empty ones too.
const OVERHEAD: usize = 192;

#[derive(Default)]
pub(crate) struct Receiving {
    pub(super) matcher: RefCell<Matcher<Posted, Message>>,
    /// How many posted receives will need work done when their message comes.
    laborious: Cell<usize>,
    /// The buffers that this rank has offered to itself, by their mailboxes.
    pub(super) own_offers: RefCell<FxHashMap<Address, Buffer>>,
    /// This rank's offers that it has heard nothing of.
    pub(super) unanswered: RefCell<Slab<Unanswered>>,
    pub(super) backlog: Backlog,
    /// The weight of the messages that are being fetched on a GPU that ranks take turns on.
    pub(super) queued: Cell<usize>,
}

pub(super) struct Posted {
    pub buffer: Buffer,
    pub completer: Completer,
}

/// What a receive can be posted into.
pub(crate) trait Target: Into<Buffer> {
    fn is_short_on_host(&self) -> bool;
}

impl Target for Buffer {
    #[inline(always)]
    fn is_short_on_host(&self) -> bool {
        Buffer::is_short_on_host(self)
    }
}

impl Target for HostBlock {
    #[inline(always)]
    fn is_short_on_host(&self) -> bool {
        self.len() <= EAGER_LIMIT
    }
}

/// A message that has arrived, and that no receive has yet.
pub struct Message {
    pub(crate) peer: Peer,
    pub(super) envelope: Envelope,
    pub(super) body: Body,
    /// Its type signature, in checking mode. The second box keeps every other message small.
    pub(super) signature: Option<Box<Box<str>>>,
}

pub(super) enum Body {
    Eager(SmallVec<[u8; weft_shm::INLINE]>),
    Deposited(Slip),
    Lent(Box<Loan>),
    Offered(Box<Offer>),
}

impl Message {
    /// What a receive with enough room would get.
    pub fn status(&self) -> Status {
        let len = match &self.body {
            Body::Eager(payload) => payload.len(),
            Body::Deposited(slip) => slip.len,
            Body::Lent(loan) => loan.slip.len,
            Body::Offered(offer) => offer.len,
        };
        Status { source: self.envelope.source, tag: self.envelope.tag, len, cancelled: false }
    }

    fn credit(&self) -> i64 {
        if let Body::Eager(payload) = &self.body { (payload.len() + OVERHEAD) as i64 } else { 0 }
    }
}

/// The outcome of receiving a message of `sent` bytes into `room` bytes.
#[inline(always)]
pub(super) fn outcome(
    Envelope { source, tag, .. }: Envelope,
    sent: usize,
    room: usize,
    moved: Result<()>,
) -> Outcome {
    let error = moved.err().or_else(|| (sent > room).then(|| truncated(source, sent, room)));
    Outcome {
        status: Status { source, tag, len: sent.min(room), cancelled: false },
        error: error.map(Box::new),
    }
}

#[cold]
fn truncated(source: u32, sent: usize, room: usize) -> Error {
    let message = format!(
        "the message from rank {source} has {sent} bytes, but the receive buffer holds only {room}: \
         raise the receive's count, or send less"
    );
    Error::new(ErrorKind::Truncated, message)
}

impl Receiving {
    /// Whether a message that arrived now could need more than a short copy.
    #[inline]
    pub(crate) fn expects_work(&self) -> bool {
        self.laborious.get() > 0
    }

    #[inline(always)]
    fn take_posted(
        &self,
        take: impl FnOnce(&mut Matcher<Posted, Message>) -> Option<Posted>,
    ) -> Option<Posted> {
        let posted = take(&mut self.matcher.borrow_mut())?;
        self.laborious.update(|count| count - usize::from(!posted.buffer.is_short_on_host()));
        Some(posted)
    }
}

impl Core {
    #[inline]
    pub(crate) fn receive(&'static self, mut buffer: Buffer, pattern: Pattern) -> Request {
        if !buffer.is_host() {
            // A failure comes up again with the message, which the receive must take all the same.
            let _ = buffer.locate().and_then(|()| self.prepare_for(&buffer));
        }
        self.post_receive(buffer, pattern)
    }

    /// The same for a caller that stays in MPI until the receive has ended.
    #[inline]
    pub(crate) fn receive_awaited(&'static self, buffer: Buffer, pattern: Pattern) -> Request {
        self.blocking(|| self.receive(buffer, pattern))
    }

    /// The same into a buffer that has been located. A block becomes a buffer only in its place.
    #[inline(always)]
    pub(crate) fn post_receive(&'static self, target: impl Target, pattern: Pattern) -> Request {
        if let Some(message) = self.take(pattern) {
            return self.receive_message(target.into(), message);
        }
        let (request, completer) = Request::pending();
        self.receiving.laborious.update(|count| count + usize::from(!target.is_short_on_host()));
        let posted = || Posted { buffer: target.into(), completer };
        let ticket = self.receiving.matcher.borrow_mut().post(pattern, posted);
        request.set_whereabouts(Whereabouts::Posted(ticket));
        request
    }

    /// Whether the next message for `pattern` is still to be read from a lane, and nothing needs
    /// this thread meanwhile.
    #[inline(always)]
    pub(crate) fn may_catch(&self, pattern: Pattern) -> bool {
        !self.needs_progress()
            && !self.needs_gate()
            && self.receiving.matcher.borrow_mut().peek(pattern).is_none()
    }

    /// Takes the next frame of a lane into a host buffer, if it is the whole message that a receive
    /// posted now would get. [`Core::may_catch`] holds.
    #[inline(always)]
    pub(crate) fn catch(
        &self,
        buffer: &Buffer,
        pattern: Pattern,
        (peer, lane): (Peer, usize),
    ) -> Option<Status> {
        let mut status = None;
        self.inbound.borrow_mut().pick(
            &self.node,
            lane,
            #[inline(always)]
            |frame| {
                let (envelope, len) = (Envelope::from_head(frame.head), frame.body.len());
                let is_mine = || {
                    pattern.accepts(envelope) && !self.receiving.matcher.borrow().expects(envelope)
                };
                let caught = if frame.kind == EAGER && len <= buffer.len() && is_mine() {
                    let stopwatch = self.report.stopwatch();
                    buffer.unpack(frame.body);
                    self.report.deliver(Counter::Eager, len, stopwatch);
                    Some(len)
                } else if frame.kind == DEPOSIT && is_mine() {
                    self.catch_deposit(peer, frame.body, buffer)
                } else {
                    None
                };
                let Envelope { source, tag, .. } = envelope;
                status = caught.map(|len| Status { source, tag, len, cancelled: false });
                status.is_some()
            },
        );
        status
    }

    #[inline(never)]
    fn catch_deposit(&self, peer: Peer, slip: &[u8], buffer: &Buffer) -> Option<usize> {
        let slip = Some(decode::<Slip>(slip)).filter(|slip| slip.len <= buffer.len())?;
        self.collect_at_once(peer, slip, buffer).map(|()| slip.len)
    }

    pub(crate) fn probe(&self, pattern: Pattern) -> Option<Status> {
        self.receiving.matcher.borrow_mut().peek(pattern).map(Message::status)
    }

    #[inline(always)]
    pub(crate) fn take(&self, pattern: Pattern) -> Option<Message> {
        let message = self.receiving.matcher.borrow_mut().take_message(pattern)?;
        self.node.hold_payload(message.peer, -message.credit());
        Some(message)
    }

    pub(crate) fn receive_message(&'static self, buffer: Buffer, message: Message) -> Request {
        if let Some(outcome) = self.receive_at_once(&buffer, &message) {
            return Request::ended(outcome);
        }
        let (request, completer) = Request::pending();
        self.start_receiving(Posted { buffer, completer }, message);
        request
    }

    /// Receives a message whose payload is at hand into a host buffer.
    #[inline(always)]
    fn receive_at_once(&self, buffer: &Buffer, message: &Message) -> Option<Outcome> {
        (buffer.is_host() && message.signature.is_none()).then_some(())?;
        match message.body {
            Body::Eager(ref payload) => Some(self.unpack(buffer, message.envelope, payload)),
            Body::Deposited(slip) => self
                .collect_at_once(message.peer, slip, buffer)
                .map(|()| outcome(message.envelope, slip.len, buffer.len(), Ok(()))),
            Body::Lent(_) | Body::Offered(_) => None,
        }
    }

    #[inline(always)]
    fn unpack(&self, buffer: &Buffer, envelope: Envelope, payload: &[u8]) -> Outcome {
        let stopwatch = self.report.stopwatch();
        buffer.unpack(&payload[..payload.len().min(buffer.len())]);
        self.report.deliver(Counter::Eager, payload.len(), stopwatch);
        outcome(envelope, payload.len(), buffer.len(), Ok(()))
    }

    /// Says whether a receive was waiting.
    #[inline(always)]
    pub(crate) fn eager_arrived(
        &'static self,
        peer: Peer,
        envelope: Envelope,
        payload: &[u8],
    ) -> bool {
        match self.receiving.take_posted(
            #[inline(always)]
            |matcher| matcher.take_receive(envelope),
        ) {
            Some(Posted { buffer, completer }) if buffer.as_bare_block().is_some() => {
                completer.complete(self.unpack(&buffer, envelope, payload));
                true
            }
            posted => self.place_eager(posted, peer, envelope, payload),
        }
    }

    #[inline(never)]
    fn place_eager(
        &'static self,
        posted: Option<Posted>,
        peer: Peer,
        envelope: Envelope,
        payload: &[u8],
    ) -> bool {
        let body = || Body::Eager(SmallVec::from_slice(payload));
        let message = || Message { peer, envelope, body: body(), signature: None };
        match posted {
            Some(Posted { buffer, completer }) if buffer.is_host() => {
                completer.complete(self.unpack(&buffer, envelope, payload));
            }
            Some(posted) => self.start_receiving(posted, message()),
            None => return self.keep(message()),
        }
        true
    }

    /// The same for a deposit.
    pub(crate) fn deposit_arrived(
        &'static self,
        peer: Peer,
        envelope: Envelope,
        slip: &[u8],
    ) -> bool {
        self.arrived(Message {
            peer,
            envelope,
            body: Body::Deposited(decode(slip)),
            signature: None,
        })
    }

    pub(crate) fn loan_arrived(&'static self, peer: Peer, envelope: Envelope, loan: &[u8]) -> bool {
        self.arrived(Message { peer, envelope, body: Body::Lent(decode(loan)), signature: None })
    }

    pub(crate) fn offer_arrived(&'static self, peer: Peer, envelope: Envelope, offer: Box<Offer>) {
        self.arrived(Message { peer, envelope, body: Body::Offered(offer), signature: None });
    }

    #[cold]
    pub(crate) fn signed_arrived(&'static self, peer: Peer, envelope: Envelope, body: &[u8]) {
        let (Signed { kind, signature }, rest) = decode_start(body);
        let body = match kind {
            EAGER => Body::Eager(SmallVec::from_slice(rest)),
            _ => Body::Offered(decode(rest)),
        };
        self.arrived(Message { peer, envelope, body, signature: Some(Box::new(signature.into())) });
    }

    fn arrived(&'static self, message: Message) -> bool {
        let envelope = message.envelope;
        let Some(posted) = self.receiving.take_posted(|matcher| matcher.take_receive(envelope))
        else {
            return self.keep(message);
        };
        let ended = match &message.body {
            Body::Offered(offer) if message.signature.is_none() => self
                .read_at_once(message.peer, offer, &posted.buffer)
                .map(|()| outcome(envelope, offer.len, offer.len, Ok(()))),
            _ => self.receive_at_once(&posted.buffer, &message),
        };
        match ended {
            Some(outcome) => posted.completer.complete(outcome),
            None => self.start_receiving(posted, message),
        }
        true
    }

    /// Takes a message that no receive awaits. Says whether it is a one-sided access, which needs none.
    fn keep(&'static self, message: Message) -> bool {
        let (peer, envelope) = (message.peer, message.envelope);
        let is_access = envelope.tag == ACCESS_TAG;
        if is_access {
            self.order_arrived(envelope, message);
        } else if envelope.context != PORTS || !self.turns_away(peer, envelope) {
            self.node.hold_payload(peer, message.credit());
            self.receiving.matcher.borrow_mut().keep(envelope, message);
        }
        is_access
    }

    #[inline(never)]
    fn start_receiving(&'static self, posted: Posted, message: Message) {
        if let Some((posted, message)) = self.receive_express(posted, message) {
            self.receive_as_task(posted, message);
        }
    }

    #[inline(never)]
    pub(super) fn receive_as_task(&'static self, posted: Posted, message: Message) {
        let Posted { mut buffer, completer } = posted;
        self.tasks.spawn_for(completer, async move {
            let (sent, room) = (message.status().len, buffer.len());
            if let Some(signature) = &message.signature {
                buffer.check_signature(signature, sent, message.envelope);
            }
            let mut moved = buffer.locate();
            let target = buffer.window(0..sent.min(room));
            if moved.is_ok() {
                self.spare(&buffer).await;
                moved = self.settle(&target).await;
            }
            match &message.body {
                Body::Eager(payload) if moved.is_ok() => {
                    let stopwatch = self.report.stopwatch();
                    moved = self.copy_bytes(payload, &target).await;
                    self.report.deliver(Counter::Eager, sent, stopwatch);
                }
                Body::Eager(_) => {}
                &Body::Deposited(slip) if moved.is_ok() => {
                    moved = self.collect(message.peer, slip, &target).await
                }
                &Body::Deposited(slip) => self.discard(message.peer, slip),
                Body::Lent(loan) if moved.is_ok() => {
                    moved = self.await_deposit(message.peer, loan, &target).await
                }
                Body::Lent(loan) => self.discard(message.peer, loan.slip),
                Body::Offered(offer) => {
                    if moved.is_ok() {
                        moved = self.fetch(message.peer, offer, &target).await;
                    }
                    self.post(message.peer, offer.mailbox, &Note::Finish(moved.clone().err()));
                }
            }
            outcome(message.envelope, sent, room, moved)
        });
    }

    pub(crate) fn cancel(&self, request: &Request) {
        match request.whereabouts() {
            Whereabouts::Nowhere | Whereabouts::Collective(_) => {}
            Whereabouts::Offered(mailbox) => self.mail.deliver(&self.tasks, mailbox, Note::Cancel),
            Whereabouts::Posted(ticket) => {
                if let Some(posted) = self.receiving.take_posted(|matcher| matcher.withdraw(ticket))
                {
                    posted.completer.complete(Outcome::cancelled());
                    self.tasks.note_movement();
                }
            }
        }
    }

    pub(crate) fn recall(&'static self, peer: Peer, envelope: Envelope, mailbox: Address) {
        let is_it = |message: &Message| {
            message.peer == peer
                && matches!(&message.body, Body::Offered(offer) if offer.mailbox == mailbox)
        };
        if self.receiving.matcher.borrow_mut().recall(envelope, is_it).is_some() {
            self.post(peer, mailbox, &Note::Recalled);
        }
    }
}
