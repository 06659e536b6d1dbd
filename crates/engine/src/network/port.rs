//! Where the leaders of jobs on different nodes meet, and the line over which they then talk.
//!
//! Both are ordinary messages in a context of their own. A caller knocks with its identity, and the
//! number of the line as the source. An empty message hangs up.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use bytemuck::{Pod, Zeroable};
use parking_lot::Mutex;

use super::Contact;
use crate::core::Core;
use crate::error::Result;
use crate::message::reserved::PORTS;
use crate::{Buffer, Engine, Envelope, Hold, Identity, Message, Mode, Pattern, Peer};

/// Set in the source of what a caller says on a line, since two processes may call each other.
const CALLER: u32 = 1 << 30;
/// Set in the tag of a line, and not in that of a port.
const LINE: u32 = 1 << 30;

static OPEN: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

fn fresh_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Relaxed) % LINE
}

/// The start of a port's address, which the endpoint's name follows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Owner {
    job: u64,
    node: u64,
    key: u64,
    rank: u32,
    port: u32,
}

impl Core {
    /// Hangs up if a message in the context [`PORTS`] is a knock at a port that is not open.
    #[cold]
    pub(crate) fn turns_away(&'static self, caller: Peer, knock: Envelope) -> bool {
        let is_in_vain = knock.tag & LINE == 0 && !OPEN.lock().contains(&knock.tag);
        if is_in_vain {
            let (source, tag) = (self.node.badge(self.node.rank), (knock.source % LINE) | LINE);
            self.send(Buffer::empty(), caller, Envelope { source, tag, ..knock }, Mode::Standard);
        }
        is_in_vain
    }
}

fn post(engine: &Engine, to: Peer, [source, tag]: [u32; 2], bytes: &[u8]) {
    let buffer = Buffer::owning(bytes.to_vec());
    engine.send(buffer, to, Envelope { context: PORTS, source, tag }, Mode::Standard);
}

fn read(engine: &Engine, message: Message) -> io::Result<Vec<u8>> {
    let room = Buffer::zeroed(message.status().len)?;
    let receive = engine.receive_message(room.clone(), message);
    engine.wait(receive).into_result().map_err(io::Error::other)?;
    Ok(room.try_to_vec()?)
}

/// A port that processes on other nodes can call, if they know its address.
pub struct FarPort {
    engine: &'static Engine,
    owner: Identity,
    number: u32,
}

impl FarPort {
    /// Opens one, unless no job that this one's launcher starts can be elsewhere, or there is no network.
    pub fn open(engine: &'static Engine) -> Result<Option<FarPort>> {
        let (is_demanded, is_likely) = engine.ask(|core| {
            let is_likely = core.node.network().is_some() || !core.node.launcher.is_wefts();
            (core.settings.network_ports, is_likely)
        });
        let owner = match (is_demanded, is_likely) {
            (true, _) => Some(engine.open_network()?),
            (false, true) => engine.open_network().ok(),
            (false, false) => None,
        };
        let port = owner.map(|owner| FarPort { engine, owner, number: fresh_number() });
        OPEN.lock().extend(port.as_ref().map(|port| port.number));
        Ok(port)
    }

    /// What callers need. It holds the job's key.
    pub fn address(&self) -> String {
        let Identity { job, node, rank, contact, .. } = self.owner;
        let owner = Owner { job, node, key: contact.key, rank: rank as u32, port: self.number };
        hex::encode([bytemuck::bytes_of(&owner), contact.name().unwrap_or_default()].concat())
    }

    /// Answers the next caller, if one is waiting.
    pub fn answer(&self) -> Option<FarLine> {
        let pattern = Pattern { context: PORTS, source: None, tag: Some(self.number) };
        let knock = self.engine.take(pattern)?;
        let (line, bytes) = (knock.status().source, read(self.engine, knock).ok()?);
        let caller: Identity = bytemuck::try_pod_read_unaligned(&bytes).ok()?;
        let sources = [self.owner.badge(), caller.badge() | CALLER];
        FarLine::to(self.engine, caller, sources, line % LINE).ok()
    }
}

/// Those that are waiting hear that it has closed.
impl Drop for FarPort {
    fn drop(&mut self) {
        OPEN.lock().remove(&self.number);
        while self.answer().is_some() {}
    }
}

/// A connection that carries whole messages.
pub struct FarLine {
    engine: &'static Engine,
    peer: Peer,
    _hold: Hold,
    /// What this end sends as, and what the other does.
    sources: [u32; 2],
    tag: u32,
    has_spoken: AtomicBool,
}

impl FarLine {
    fn to(
        engine: &'static Engine,
        other: Identity,
        sources: [u32; 2],
        number: u32,
    ) -> Result<FarLine> {
        let (peers, _hold) = engine.meet(vec![other])?;
        let (peer, tag, has_spoken) = (peers[0], number | LINE, AtomicBool::new(false));
        Ok(FarLine { engine, peer, _hold, sources, tag, has_spoken })
    }

    /// Calls a port, unless the address is none or is on this node. This does not wait for the answer.
    pub fn call(engine: &'static Engine, address: &str) -> Option<Result<FarLine>> {
        let bytes = hex::decode(address).ok()?;
        let (owner, name) = bytes.split_at_checked(size_of::<Owner>())?;
        let Owner { job, node, key, rank, port } = bytemuck::pod_read_unaligned(owner);
        let contact = Contact::new(key, name, "");
        let owner = Identity { job, rank: rank.into(), node, door: [0; 4], contact };
        (!owner.shares_node_with(&engine.identity()) && owner.is_on_network()).then(|| {
            let (caller, number) = (engine.open_network()?, fresh_number());
            let line =
                FarLine::to(engine, owner, [caller.badge() | CALLER, owner.badge()], number)?;
            post(engine, line.peer, [number, port % LINE], bytemuck::bytes_of(&caller));
            Ok(line)
        })
    }

    fn pattern(&self) -> Pattern {
        Pattern { context: PORTS, source: Some(self.sources[1]), tag: Some(self.tag) }
    }

    /// Whether a message has arrived, or none ever will.
    pub fn is_ready(&self) -> bool {
        let (pattern, peer) = (self.pattern(), self.peer);
        self.engine.ask(move |core| {
            core.probe(pattern).is_some()
                || core.node.link(peer).as_far().is_some_and(|far| far.is_lost())
        })
    }

    /// Sends a message that is not empty.
    pub fn send(&self, bytes: &[u8]) {
        self.has_spoken.store(true, Relaxed);
        post(self.engine, self.peer, [self.sources[0], self.tag], bytes);
    }

    /// The message, once the line is ready.
    pub fn receive(&self) -> io::Result<Vec<u8>> {
        let message = self.engine.take(self.pattern());
        let bytes = read(
            self.engine,
            message.ok_or_else(|| io::Error::other("the other end does not answer"))?,
        )?;
        if bytes.is_empty() {
            Err(io::Error::other("the other end has hung up"))
        } else {
            Ok(bytes)
        }
    }
}

/// Once an end has spoken, it goes through with the conversation.
impl Drop for FarLine {
    fn drop(&mut self) {
        if !*self.has_spoken.get_mut() {
            post(self.engine, self.peer, [self.sources[0], self.tag], &[]);
        }
    }
}
