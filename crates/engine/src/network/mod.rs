//! Frames to and from other nodes, over one libfabric endpoint that all peers share.

mod channel;
mod contact;
mod exit;
mod far;
mod pins;
mod port;
mod pulse;
mod read;
mod register;
mod signs;
mod transfers;

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use weft_fabric::{Access, Endpoint, Event, Memory, Registration};
use weft_shm::Frame;

use self::channel::{Garbled, Header, Purpose};
pub(crate) use self::contact::Contact;
pub(crate) use self::exit::{is_exiting, note_exit};
pub(crate) use self::far::Far;
pub(crate) use self::pins::Pins;
pub use self::port::{FarLine, FarPort};
pub(crate) use self::read::{LONGEST_READ, Lent};
use self::transfers::Transfers;
use crate::core::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::message::vet;
use crate::node::Node;
use crate::settings::Settings;
use crate::{Identity, Peer};

/// How long a process that has finished waits for a receipt from one that may have exited.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Network {
    endpoint: &'static Endpoint,
    identity: Identity,
    /// The segment's staging memory, which is registered once.
    staging: (Range<usize>, Registration),
    /// The peers that have been in contact.
    fars: RefCell<Vec<Rc<Far>>>,
    transfers: Transfers,
    is_finished: Cell<bool>,
    polls: Cell<u64>,
    last_beat: Cell<Instant>,
}

impl From<weft_fabric::Error> for Error {
    fn from(error: weft_fabric::Error) -> Error {
        Error::new(ErrorKind::Launch, error.to_string())
    }
}

impl Network {
    /// Loads libfabric and opens the endpoint, which stays open until the process exits.
    pub(crate) fn open(
        mut identity: Identity,
        key: u64,
        local_rank: usize,
        staging: Range<usize>,
        settings: &Settings,
    ) -> Result<&'static Network> {
        let endpoint = Endpoint::open(&register::wishes(local_rank, settings))?;
        let endpoint = &*Box::leak(Box::new(endpoint));
        identity.contact = Contact::new(key, endpoint.name(), endpoint.provider());
        // SAFETY: the segment stays mapped.
        let registration =
            unsafe { endpoint.register(staging.clone(), Memory::Host, Access::Both) }?;
        Ok(Box::leak(Box::new(Network {
            endpoint,
            identity,
            staging: (staging, registration),
            fars: RefCell::default(),
            transfers: Transfers::default(),
            is_finished: Cell::new(false),
            polls: Cell::new(0),
            last_beat: Cell::new(Instant::now()),
        })))
    }

    /// This process's.
    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Its provider and adapter, in words.
    pub(crate) fn describe(&self) -> String {
        format!("{} on {}", self.endpoint.provider(), self.endpoint.adapter())
    }

    /// Makes the way to a process, or says why there is none.
    pub(crate) fn meet(&'static self, peer: Peer, identity: &Identity) -> Result<Rc<Far>, String> {
        let contact = &identity.contact;
        let name = contact.name().ok_or("it could not open the network")?;
        if let Some(theirs) = contact.other_provider_than(&self.identity.contact) {
            return Err(format!(
                "it uses libfabric's provider {theirs}, but this rank uses {}. \
                 Set FI_PROVIDER to one that every node has",
                self.endpoint.provider()
            ));
        }
        let destination = self.endpoint.meet(name).map_err(|error| error.to_string())?;
        let far = Rc::new(Far::new(self, peer, destination, contact.key));
        self.fars.borrow_mut().push(Rc::clone(&far));
        if self.is_finished.get() {
            far.signal(Purpose::News);
        }
        Ok(far)
    }

    fn fars(&self) -> impl Iterator<Item = Rc<Far>> + use<> {
        self.fars.borrow().clone().into_iter()
    }

    /// Tells every peer whether this process may exit.
    pub(crate) fn set_finished(&self, finished: bool) {
        if self.is_finished.replace(finished) != finished {
            self.fars().for_each(|far| far.signal(Purpose::News));
        }
    }

    /// Whether an exit would lose nothing, for a process that has `waited` so long to find that.
    pub(crate) fn is_flushed(&self, node: &Node, waited: Duration) -> bool {
        let has_lingered = waited >= LINGER;
        let is_served = |far: &Rc<Far>| {
            let channel = far.channel.borrow();
            let may_be_gone = || {
                let is_stranger = !channel.has_heard && channel.has_delivered();
                channel.peer_is_finished || is_stranger || !node.depends_on(far.peer)
            };
            far.is_lost()
                || channel.is_settled()
                || (channel.peer_is_finished && channel.has_delivered())
                || (has_lingered && may_be_gone())
        };
        // A peer may be waiting for a receipt that the provider has not taken yet.
        (has_lingered || !self.is_sending()) && self.fars.borrow().iter().all(is_served)
    }

    /// Counts the times that it has been polled.
    pub(crate) fn polls(&self) -> u64 {
        self.polls.get()
    }

    /// Whether the provider has packets that it moves only while it is polled.
    #[inline]
    pub(crate) fn is_sending(&self) -> bool {
        !self.endpoint.is_idle()
    }
}

impl Core {
    /// Acts on what the network has brought.
    #[inline(never)]
    pub(crate) fn poll_network(&'static self, network: &Network) {
        network.polls.update(|polls| polls + 1);
        let has_moved = network.endpoint.poll(|event| match event {
            Event::Packet(packet) => drop(self.packet_arrived(network, packet)),
            Event::Read { ticket, result } => network.transfers.complete(ticket, result),
            Event::Sent { ticket } => network.transfers.complete(ticket, Ok(())),
            Event::Undelivered { to, error } => network.note_fault(to, error.to_string()),
        });
        if has_moved {
            self.tasks.note_movement();
        }
    }

    /// `None` if it is a stray one, which is dropped.
    #[inline]
    fn packet_arrived(&'static self, network: &Network, packet: &[u8]) -> Option<()> {
        let (header, mut body) = packet.split_at_checked(size_of::<Header>())?;
        let header: Header = bytemuck::pod_read_unaligned(header);
        (header.key == network.identity.contact.key).then_some(())?;
        let introduction = match header.is_introduced() {
            true => Some(body.split_off(..size_of::<Identity>())?),
            false => None,
        };
        let far = self.node.sender(header.sender, introduction)?;
        let mut handle = |frame: Frame| {
            vet::is_sound(&frame, far.eager_limit()).then_some(()).ok_or(Garbled)?;
            self.handle(far.peer, frame);
            Ok(())
        };
        if far.receive(&header, body, &mut handle).is_err() {
            self.fail_over_nonsense(far.peer);
        }
        Some(())
    }
}
