//! The operations in flight and those that wait, and the loop that completes them.

mod pool;
mod reads;
mod sends;
mod slots;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::c_int;
use std::mem::{ManuallyDrop, MaybeUninit};

use slab::Slab;

use crate::abi::*;
use crate::objects::{Objects, call, status};
use crate::registration::Registrar;
use crate::{Destination, Error, Event, Memory, Registration};
use pool::{Pool, Slot};
pub(crate) use reads::Read;
pub(crate) use sends::Tail;
use sends::{Sending, Waiting};
use slots::Slots;

const RECEIVES: usize = 64;
const SENDS: usize = 128;
const READS: usize = 128;
pub(crate) const MAX_OPERATIONS: usize = RECEIVES + SENDS + READS;
/// How many completions one `poll` takes.
const BATCH: usize = 16;

pub(crate) struct Traffic {
    /// These three are never released: the provider holds receives in the pool.
    pub objects: ManuallyDrop<Objects>,
    pool: ManuallyDrop<Pool>,
    registration: ManuallyDrop<Registration>,
    /// Never borrowed while the caller's code runs.
    state: RefCell<State>,
}

struct State {
    peers: Vec<Peer>,
    /// The peers that have packets or reads waiting.
    behind: VecDeque<Destination>,
    /// Receive buffers that the provider does not hold.
    unposted: Vec<Slot>,
    sends: Slots<Sending>,
    /// The parts of reads in flight, each with its place in `reads`.
    parts: Slots<usize>,
    reads: Slab<Read>,
    /// What the next `poll` reports.
    news: VecDeque<Event<'static>>,
    is_broken: bool,
}

#[derive(Default)]
struct Peer {
    /// The provider's number for it.
    address: u64,
    sends_in_flight: usize,
    parts_in_flight: usize,
    packets: VecDeque<Waiting>,
    reads: VecDeque<usize>,
    is_behind: bool,
}

impl State {
    #[inline]
    fn peer(&mut self, peer: Destination) -> &mut Peer {
        &mut self.peers[peer.0 as usize]
    }

    fn fall_behind(&mut self, peer: Destination) {
        if !std::mem::replace(&mut self.peer(peer).is_behind, true) {
            self.behind.push_back(peer);
        }
    }
}

impl Traffic {
    pub(crate) fn new(objects: Objects, registrar: &Registrar) -> Result<Traffic, Error> {
        let pool = Pool::new(objects.terms.longest_packet)
            .map_err(|error| Error::new(format!("there is no memory for packets: {error}")))?;
        // SAFETY: the pool and the objects stay for as long as the registration.
        let registration = unsafe {
            registrar.register(&objects, pool.buffers(), Memory::Host, FI_SEND | FI_RECV)
        }
        .map_err(|status| {
            objects.origin.failure_to_open("registering the packet buffers", status)
        })?;
        // Sends and reads share the provider's transmit queue.
        let half = (objects.terms.transmit_depth / 2).max(1);
        let state = State {
            peers: Vec::new(),
            behind: VecDeque::new(),
            unposted: (0..objects.terms.receive_depth.clamp(1, RECEIVES)).collect(),
            sends: Slots::new(RECEIVES..RECEIVES + SENDS.min(half)),
            parts: Slots::new(RECEIVES + SENDS..RECEIVES + SENDS + READS.min(half)),
            reads: Slab::new(),
            news: VecDeque::new(),
            is_broken: false,
        };
        let traffic = Traffic {
            objects: ManuallyDrop::new(objects),
            pool: ManuallyDrop::new(pool),
            registration: ManuallyDrop::new(registration),
            state: RefCell::new(state),
        };
        let posted = traffic.post_receives(&mut traffic.state.borrow_mut());
        posted.map_err(|status| traffic.objects.origin.failure_to_open("fi_recv", status))?;
        Ok(traffic)
    }

    pub(crate) fn add_peer(&self, address: u64) -> Destination {
        let peers = &mut self.state.borrow_mut().peers;
        peers.push(Peer { address, ..Peer::default() });
        Destination(peers.len() as u32 - 1)
    }

    pub(crate) fn abandon(&self, peer: Destination) {
        let state = &mut *self.state.borrow_mut();
        state.abandon_sends(peer);
        state.abandon_reads(peer);
        state.peer(peer).is_behind = false;
        state.behind.retain(|&other| other != peer);
    }

    pub(crate) fn is_idle(&self) -> bool {
        let state = &mut *self.state.borrow_mut();
        state.behind.is_empty()
            && state.news.is_empty()
            && state.reads.iter().all(|(_, read)| read.is_abandoned)
            && state.sends.in_use().all(|send| send.is_abandoned)
    }

    #[inline]
    pub(crate) fn poll(&self, mut handle: impl FnMut(Event)) -> bool {
        // The last round's buffers go back only now, so that an answer to their packets went first.
        if let state = &mut *self.state.borrow_mut()
            && let Err(status) = self.post_receives(state)
        {
            self.break_down(state, "fi_recv", status);
        }
        let mut room = [MaybeUninit::uninit(); BATCH];
        let mut happened = match self.objects.completed(&mut room) {
            Ok(entries) => {
                for entry in entries {
                    let Some(slot) = self.pool.slot(entry.op_context) else { continue };
                    if slot < RECEIVES {
                        // SAFETY: the provider has filled this buffer, and gets it back only afterwards.
                        handle(Event::Packet(unsafe {
                            std::slice::from_raw_parts(
                                self.pool.buffer(slot),
                                entry.len.min(self.pool.receive_len()),
                            )
                        }));
                    }
                    self.complete(slot, Ok(()));
                }
                !entries.is_empty()
            }
            Err(status) if status == -FI_EAGAIN => false,
            Err(status) => self.take_failure(status),
        };
        if !self.state.borrow().behind.is_empty() {
            happened |= self.catch_up();
        }
        // What the handler adds waits for the next round, so that this one ends.
        let count = self.state.borrow().news.len();
        for _ in 0..count {
            let event = self.state.borrow_mut().news.pop_front();
            event.into_iter().for_each(&mut handle);
        }
        happened || count > 0
    }

    #[inline]
    fn post_receives(&self, state: &mut State) -> Result<(), c_int> {
        while let Some(&slot) = state.unposted.last() {
            let (buffer, context) = (self.pool.buffer(slot), self.pool.context(slot));
            let (len, descriptor) = (self.pool.receive_len(), self.registration.descriptor);
            // SAFETY: the slot's buffer and context are unused, and stay for ever.
            match status(unsafe {
                call!(
                    self.objects.endpoint,
                    msg.recv(buffer, len, descriptor, FI_ADDR_UNSPEC, context)
                )
            }) {
                Ok(()) => state.unposted.pop(),
                Err(status) if status == -FI_EAGAIN => break,
                Err(status) => return Err(status),
            };
        }
        Ok(())
    }

    fn complete(&self, slot: Slot, result: Result<(), c_int>) {
        let state = &mut *self.state.borrow_mut();
        if slot < RECEIVES {
            // A receive fails if a stranger's packet is too long, or if its sender dies half way.
            state.unposted.push(slot);
        } else if slot < RECEIVES + SENDS {
            self.complete_send(state, slot, result);
        } else {
            self.complete_part(state, slot, result);
        }
    }

    #[cold]
    fn take_failure(&self, status: c_int) -> bool {
        match -status {
            FI_EAVAIL => {
                let Some((context, error)) = self.objects.failed() else { return false };
                if let Some(slot) = self.pool.slot(context) {
                    self.complete(slot, Err(error));
                }
                return true;
            }
            FI_EINTR => {}
            _ => self.break_down(&mut self.state.borrow_mut(), "fi_cq_read", status),
        }
        false
    }

    /// The endpoint itself has failed, so nothing can be trusted to reach anyone.
    #[cold]
    fn break_down(&self, state: &mut State, call: &str, status: c_int) {
        if !state.is_broken && !state.peers.is_empty() {
            state.is_broken = true;
            let error = self.objects.origin.failure(call, status);
            let everyone = (0..state.peers.len() as u32).map(Destination);
            state.news.extend(everyone.map(|to| Event::Undelivered { to, error: error.clone() }));
        }
    }

    /// Gives each peer that is behind a turn, and says whether the provider took anything.
    fn catch_up(&self) -> bool {
        let state = &mut *self.state.borrow_mut();
        let mut moved = false;
        for _ in 0..state.behind.len() {
            let Some(to) = state.behind.pop_front() else { break };
            moved |= self.send_waiting(state, to) | self.read_waiting(state, to);
            let peer = state.peer(to);
            peer.is_behind = !peer.packets.is_empty() || !peer.reads.is_empty();
            if peer.is_behind {
                state.behind.push_back(to);
            }
        }
        // Another peer has the first choice of slots next time.
        state.behind.rotate_left(state.behind.len().min(1));
        moved
    }
}
