//! The way to one process on another node.

use std::cell::{Cell, RefCell};

use weft_fabric::{Destination, MAX_PACKET};
use weft_shm::Frame;

use super::Network;
use super::channel::{Channel, Garbled, Header, Purpose, Step};
use super::pulse::Pulse;
use crate::message::EAGER_LIMIT;
use crate::message::wire::ASIDE;
use crate::node::Place;
use crate::task::Tasks;
use crate::{Buffer, Identity, Peer};

/// The most of a frame that a packet without a tail holds. Only a long note or type signature takes several.
const MAX_BODY: usize = MAX_PACKET - size_of::<Header>() - size_of::<Identity>();
/// What a packet has room for beside a message.
const SPARE: usize = MAX_PACKET - EAGER_LIMIT;
const _: () = assert!(EAGER_LIMIT <= MAX_BODY);

pub(crate) struct Far {
    pub(super) network: &'static Network,
    pub(crate) peer: Peer,
    pub(super) destination: Destination,
    pub(super) channel: RefCell<Channel>,
    pub(super) pulse: Pulse,
    /// Reads by either process from the other, and packets for the peer whose tails are still in use.
    pub(super) transfers: Cell<usize>,
    /// The bytes that are being read from it.
    pub(super) reading: Cell<usize>,
    key: u64,
}

impl Far {
    pub(super) fn new(
        network: &'static Network,
        peer: Peer,
        destination: Destination,
        key: u64,
    ) -> Far {
        let (channel, pulse, transfers, reading) = Default::default();
        Far { network, peer, destination, channel, pulse, transfers, reading, key }
    }

    pub(crate) fn network(&self) -> &'static Network {
        self.network
    }

    /// The longest message that travels with its envelope, either way.
    #[inline]
    pub(crate) fn eager_limit(&self) -> usize {
        self.network.endpoint.longest_packet() - SPARE
    }

    /// Sends a frame, unless too much is under way. One for a process that has gone is dropped.
    #[inline(never)]
    pub(crate) fn try_push(
        &self,
        kind: u16,
        head: [u64; 2],
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let matters = kind != ASIDE;
        if !self.channel.borrow().has_room() {
            return self.is_lost();
        } else if len <= MAX_BODY {
            self.send(Purpose::Frame { len, is_last: true, matters }, (kind, head), fill);
            return true;
        }
        let mut whole = vec![0; len];
        fill(&mut whole);
        let mut pieces = whole.chunks(MAX_BODY).peekable();
        while let Some(piece) = pieces.next() {
            let purpose =
                Purpose::Frame { len: piece.len(), is_last: pieces.peek().is_none(), matters };
            self.send(purpose, (kind, head), |out| out.copy_from_slice(piece));
        }
        true
    }

    /// Sends a frame in its turn, and returns once the provider is done with its body: a block of host
    /// memory that is too long for [`Far::try_push`] to send in one packet.
    pub(crate) async fn push_in_place(
        &self,
        (place, tasks): (Place<'_>, &Tasks),
        kind: u16,
        head: [u64; 2],
        body: &Buffer,
    ) {
        let (Network { endpoint, transfers, .. }, len) = (self.network, body.len());
        let address = body.as_host_block().expect("the body is such a block").addr();
        place.turn(tasks).await;
        tasks.until(|| self.channel.borrow().has_room() || self.is_lost()).await;
        place.give_up(tasks);
        if self.is_lost() {
            return;
        }
        let (header, introduction) =
            self.begin_packet(Purpose::Frame { len, is_last: true, matters: true }, (kind, head));
        let start = [bytemuck::bytes_of(&header), introduction].concat().into();
        let (ticket, _transfer) = (transfers.issue_ticket(), self.begin_transfer());
        // SAFETY: the body is borrowed until the end that is awaited below, and no task is ever cut short.
        unsafe { endpoint.send_with_tail(self.destination, start, address..address + len, ticket) };
        // A loss is told apart from this, as that of any packet.
        let _ = transfers.end_of(ticket, tasks).await;
    }

    /// The header of the next packet, and what goes between that and its body.
    #[inline]
    fn begin_packet(&self, purpose: Purpose, (kind, head): (u16, [u64; 2])) -> (Header, &[u8]) {
        let identity = &self.network.identity;
        let mut header = self.channel.borrow_mut().stamp(purpose, self.network.is_finished.get());
        (header.key, header.sender, header.kind, header.head) =
            (self.key, identity.serial(), kind, head);
        (header, if header.is_introduced() { bytemuck::bytes_of(identity) } else { &[] })
    }

    #[inline]
    fn send(&self, purpose: Purpose, frame: (u16, [u64; 2]), fill: impl FnOnce(&mut [u8])) {
        if self.is_lost() {
            return;
        }
        let (endpoint, (header, introduction)) =
            (self.network.endpoint, self.begin_packet(purpose, frame));
        let len = if let Purpose::Frame { len, .. } = purpose { len } else { 0 };
        endpoint.send(self.destination, size_of::<Header>() + introduction.len() + len, |out| {
            let (start, rest) = out.split_at_mut(size_of::<Header>());
            let (middle, body) = rest.split_at_mut(introduction.len());
            start.copy_from_slice(bytemuck::bytes_of(&header));
            middle.copy_from_slice(introduction);
            fill(body);
        });
    }

    /// Sends a packet that holds no frame.
    #[inline(never)]
    pub(super) fn signal(&self, purpose: Purpose) {
        self.send(purpose, (0, [0; 2]), |_| ());
    }

    #[inline]
    fn pay_receipt(&self) {
        if self.channel.borrow().owes_receipt() {
            self.signal(Purpose::Receipt);
        }
    }

    /// Takes in a packet, and gives `handle` the frames whose turn has come.
    #[inline]
    pub(super) fn receive(
        &self,
        header: &Header,
        body: &[u8],
        handle: &mut impl FnMut(Frame) -> Result<(), Garbled>,
    ) -> Result<(), Garbled> {
        let mut follow = |step, &Header { kind, head, .. }: &Header, body: &[u8]| match step {
            Step::Nothing => Ok(()),
            Step::Deliver => handle(Frame { kind, head, body }),
            Step::DeliverJoined(whole) => handle(Frame { kind, head, body: &whole }),
        };
        if self.is_lost() && !self.revive() {
            return Ok(());
        }
        let step = self.channel.borrow_mut().accept(header, body)?;
        follow(step, header, body)?;
        while let Some((header, body, step)) = { self.channel.borrow_mut().overdue() } {
            follow(step?, &header, &body)?;
        }
        self.pay_receipt();
        Ok(())
    }

    /// Whether the peer has room for payload that it has not asked for.
    #[inline]
    pub(crate) fn has_credit(&self) -> bool {
        self.channel.borrow().has_credit()
    }

    /// Records that `change` bytes more of its payload are kept here unmatched.
    pub(crate) fn hold(&self, change: i64) {
        self.channel.borrow_mut().hold(change);
        self.pay_receipt();
    }

    /// Whether it may exit, or has gone.
    pub(crate) fn is_finished(&self) -> bool {
        self.channel.borrow().peer_is_finished || self.is_lost()
    }

    /// Whether it has been given up.
    #[inline]
    pub(crate) fn is_lost(&self) -> bool {
        self.pulse.is_lost()
    }
}
