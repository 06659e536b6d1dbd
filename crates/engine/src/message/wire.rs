//! What ranks say to each other.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use weft_gpu::Uuid;
use weft_shm::Claim;

use super::Envelope;
use crate::Peer;
use crate::core::Core;
use crate::error::{Error, Failure};
use crate::gpu::{Remote, Work};
use crate::network::Lent;
use crate::report::Counter;
use crate::tally::Change;
use crate::task::{Address, Mailbox};

/// A frame whose head is an envelope, and whose body is the payload.
pub(crate) const EAGER: u16 = 0;
/// The head is an envelope, and the body an [`Offer`].
pub(crate) const OFFER: u16 = 1;
/// The head is a mailbox's address, and the body a [`Note`].
pub(crate) const NOTE: u16 = 2;
/// The body is a [`Notice`].
pub(super) const NOTICE: u16 = 3;
/// The head is an envelope, and the body is [`Signed`] followed by the body of another kind.
pub(crate) const SIGNED: u16 = 4;
/// A [`Notice`] that nobody misses if its receiver has exited.
pub(crate) const ASIDE: u16 = 5;
/// The head is an envelope, and the body says where the sender deposits the payload.
pub(crate) const DEPOSIT: u16 = 6;
/// The same, and names the GPU buffer that the receiver may copy from until then.
pub(crate) const LOAN: u16 = 7;

/// Only a control frame with a text or many operands is longer, and needs an allocation.
const CONTROL_ROOM: usize = 192;

/// What goes before a message in checking mode.
#[derive(Serialize, Deserialize)]
pub(super) struct Signed {
    pub kind: u16,
    pub signature: String,
}

/// A message whose payload is still with its sender.
#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    pub len: usize,
    pub mailbox: Address,
    pub source: Source,
}

/// Where an offer's payload lies.
#[derive(Serialize, Deserialize)]
pub(crate) enum Source {
    /// In one block of host memory, at this address.
    HostBlock(usize),
    /// In one allocation on a GPU. With `is_copy`, the sender has staged it there.
    Gpu {
        #[serde(with = "verbatim")]
        device: Uuid,
        has_kernels: bool,
        exported: Option<Remote>,
        is_copy: bool,
    },
    /// In one block that is open to the network.
    Registered(Lent),
    /// Where only its sender can get at it.
    Elsewhere,
    /// Nowhere: the send has failed.
    Lost(Error),
}

impl Source {
    /// The route that a message counts as if one kernel copies it from here to its receiver.
    pub(super) fn route_by_kernel(&self) -> Counter {
        match self {
            Source::Gpu { is_copy: true, .. } => Counter::GpuStaged,
            _ => Counter::Mapped,
        }
    }
}

/// From one task to another. `reply` is the mailbox for the answer.
#[derive(Serialize, Deserialize)]
pub(crate) enum Note {
    /// To a sender: write this part to `address` in my process, unless I take the claim first.
    Write { part: Range<usize>, address: usize, claim: Claim, reply: Address },
    /// To a sender: copy the payload into my GPU memory.
    Deliver { target: Box<Remote>, reply: Address },
    /// To a sender: put this part into your staging memory, on the GPU or the host.
    Stage { part: Range<usize>, on_gpu: bool, reply: Address },
    /// To a sender on another node: I have begun to read the payload.
    Reading,
    /// To a sender: the transfer is over.
    Finish(Option<Error>),
    /// To a sender, from its own rank: the application wants to cancel.
    Cancel,
    /// To a sender: the offer was still unmatched, and is gone.
    Recalled,
    /// The answer to `Stage`. The memory is the receiver's until it sends `Release` to `release`.
    Staged { place: Staged, release: Address },
    /// See `Staged`.
    Release,
    /// The answer to a `Count`: what the word held before.
    Counted(Option<usize>),
    /// The answer to a `Read`.
    Text(Option<String>),
    /// The answer to any other request, and to a `Stage` that failed.
    Reply(Result<(), Failure>),
}

/// Where a sender has put a part of its payload.
#[derive(Serialize, Deserialize)]
pub(crate) enum Staged {
    /// At this offset of the staging memory in its segment.
    Host(usize),
    Gpu(Box<Remote>),
    /// In that staging memory, for another node to read.
    Registered(Lent),
}

/// To a rank as a whole.
#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    /// Drop the offer from this mailbox, if it is still unmatched.
    Recall { envelope: [u64; 2], mailbox: Address },
    /// You used our GPU last: do this, unless I take the claim first.
    Work { device: Uuid, work: Box<Work<Remote>>, claim: Claim, reply: Address },
    /// I have mapped this export of yours: tell me when it is freed.
    Mapped { export: u64 },
    /// Close your mapping of this export of mine.
    Freed { export: u64 },
    /// In checking mode: this is what I have called.
    Version(crate::insight::Version),
    /// From another node: take or give back the lock on your part of the window in this context.
    Lock { context: u64, exclusive: bool, takes: bool, reply: Address },
    /// From another node: change your tally that has this key.
    Count { key: u64, change: Change, reply: Address },
    /// From another node: read the sign of this name on yours.
    Read { sign: String, reply: Address },
}

impl Envelope {
    #[inline]
    pub(crate) fn head(self) -> [u64; 2] {
        [self.context, u64::from(self.source) << 32 | u64::from(self.tag)]
    }

    #[inline]
    pub(crate) fn from_head([context, rest]: [u64; 2]) -> Envelope {
        Envelope { context, source: (rest >> 32) as u32, tag: rest as u32 }
    }
}

/// A field that travels as its bytes, which means something on one node only. Taking a GPU offer apart
/// number by number would be a fifth of its receiver's work.
pub(crate) mod verbatim {
    use bytemuck::{Pod, bytes_of, try_pod_read_unaligned};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(value: &impl Pod, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytes_of(value))
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>, T: Pod>(from: D) -> Result<T, D::Error> {
        try_pod_read_unaligned(<&[u8]>::deserialize(from)?).map_err(D::Error::custom)
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(256))
        .expect("every type on the wire can be encoded")
}

/// The same with no allocation, for a value that is known to fit `room`.
pub(super) fn encode_briefly<'a>(value: &impl Serialize, room: &'a mut [u8]) -> &'a [u8] {
    postcard::to_slice(value, room).expect("it fits")
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> T {
    decode_start(bytes).0
}

/// The value at the start, and the bytes after it.
pub(super) fn decode_start<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> (T, &'a [u8]) {
    postcard::take_from_bytes(bytes).expect("ranks of one version understand each other")
}

impl Core {
    pub(crate) fn post(&'static self, peer: Peer, mailbox: Address, note: &Note) {
        self.push_control(peer, NOTE, mailbox, note);
    }

    pub(crate) fn notify(&'static self, peer: Peer, notice: &Notice) {
        let is_aside = matches!(notice, Notice::Version(_) | Notice::Read { .. });
        self.push_control(peer, if is_aside { ASIDE } else { NOTICE }, 0, notice);
    }

    /// Sends a notice that names a new mailbox, which gets the answer.
    pub(crate) fn inquire(
        &'static self,
        peer: Peer,
        notice: impl FnOnce(Address) -> Notice,
    ) -> Mailbox<'static, Note> {
        let mailbox = self.mail.open();
        self.notify(peer, &notice(mailbox.address()));
        mailbox
    }

    /// Waits for `peer`'s answer to a request.
    pub(crate) async fn reply_from(
        &self,
        peer: Peer,
        mailbox: &Mailbox<'_, Note>,
    ) -> Result<(), Failure> {
        match mailbox.next(&self.tasks).await {
            Note::Reply(result) => result,
            _ => self.fail_over_nonsense(peer),
        }
    }

    /// Nothing relies on the order of control frames, so they do not wait behind messages.
    fn push_control(&'static self, peer: Peer, kind: u16, mailbox: Address, body: &impl Serialize) {
        let link = self.node.link(peer);
        let push = move |body: &[u8]| {
            link.try_push(kind, [mailbox, 0], body.len(), |out| out.copy_from_slice(body))
        };
        let mut room = [0; CONTROL_ROOM];
        let body = match postcard::to_slice(body, &mut room) {
            Ok(brief) => Cow::Borrowed(&*brief),
            Err(_) => Cow::Owned(encode(body)),
        };
        if !push(&body) {
            let body = body.into_owned();
            self.tasks.spawn(self.tasks.until(move || push(&body)));
        }
    }
}
