//! Packets on their way out.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::null_mut;

use super::pool::Slot;
use super::{State, Traffic};
use crate::abi::FI_EAGAIN;
use crate::objects::{call, status};
use crate::{Destination, Event, MAX_PACKET};

/// The longest packet that is built on the stack and injected, if the provider allows as much.
const MAX_INJECTED: usize = 256;

/// What a send's slot is doing.
pub(super) struct Sending {
    to: Destination,
    /// That of the packet's tail.
    ticket: Option<u64>,
    pub is_abandoned: bool,
}

/// The end of a packet, which stays in its owner's memory.
pub(crate) struct Tail {
    pub bytes: Range<usize>,
    pub ticket: u64,
}

/// A packet that the provider has not taken yet.
pub(super) struct Waiting {
    start: Box<[u8]>,
    tail: Option<Tail>,
}

impl Traffic {
    #[inline]
    pub(crate) fn send(&self, to: Destination, len: usize, fill: impl FnOnce(&mut [u8])) {
        assert!(len <= MAX_PACKET, "a packet of {len} bytes is too long");
        let is_next = self.state.borrow_mut().peer(to).packets.is_empty();
        if is_next && self.injects(len) {
            #[repr(align(16))]
            struct Room([u8; MAX_INJECTED]);
            let packet = &mut Room([0; _]).0[..len];
            fill(packet);
            let state = &mut *self.state.borrow_mut();
            if !self.inject(state, to, packet) {
                state.keep(to, packet.into());
            }
        } else if let Some(slot) =
            is_next.then(|| self.state.borrow_mut().slot_for(to, None)).flatten()
        {
            // SAFETY: the slot is ours, and its buffer holds any packet.
            let packet = unsafe { std::slice::from_raw_parts_mut(self.pool.buffer(slot), len) };
            fill(packet);
            let state = &mut *self.state.borrow_mut();
            if !self.post(state, to, slot, len, None) {
                // SAFETY: the provider has not taken the buffer, and nothing has reused it yet.
                state.keep(
                    to,
                    unsafe { std::slice::from_raw_parts(self.pool.buffer(slot), len) }.into(),
                );
            }
        } else {
            let mut packet = vec![0; len].into_boxed_slice();
            fill(&mut packet);
            self.state.borrow_mut().keep(to, packet);
        }
    }

    pub(crate) fn send_with_tail(&self, to: Destination, start: Box<[u8]>, tail: Tail) {
        let (len, longest) = (start.len() + tail.bytes.len(), self.objects.terms.longest_packet);
        assert!(longest > MAX_PACKET, "this provider takes no tail");
        assert!(start.len() <= MAX_PACKET && len <= longest, "a packet of {len} bytes is too long");
        let state = &mut *self.state.borrow_mut();
        state.peer(to).packets.push_back(Waiting { start, tail: Some(tail) });
        self.send_waiting(state, to);
        if !state.peer(to).packets.is_empty() {
            state.fall_behind(to);
        }
    }

    /// Sends what waits for `to` until the provider or the pool refuses, and says whether any went.
    pub(super) fn send_waiting(&self, state: &mut State, to: Destination) -> bool {
        let mut moved = false;
        while let Some(packet) = state.peer(to).packets.pop_front() {
            let (start, tail) = (&*packet.start, packet.tail.as_ref());
            let is_gone = if tail.is_none() && self.injects(start.len()) {
                self.inject(state, to, start)
            } else {
                state.slot_for(to, tail.map(|tail| tail.ticket)).is_some_and(|slot| {
                    let buffer = self.pool.buffer(slot);
                    // SAFETY: the slot is ours, and its buffer holds the start of any packet.
                    unsafe { buffer.copy_from_nonoverlapping(start.as_ptr(), start.len()) };
                    self.post(state, to, slot, start.len(), tail)
                })
            };
            if !is_gone {
                state.peer(to).packets.push_front(packet);
                break;
            }
            moved = true;
        }
        moved
    }

    #[inline]
    fn injects(&self, len: usize) -> bool {
        len <= self.objects.terms.inject_size.min(MAX_INJECTED)
    }

    /// False if the packet must be tried again.
    #[inline]
    fn inject(&self, state: &mut State, to: Destination, packet: &[u8]) -> bool {
        let address = state.peer(to).address;
        // SAFETY: the packet is within the inject size, and the provider is done with it on return.
        let result = status(unsafe {
            call!(self.objects.endpoint, msg.inject(packet.as_ptr(), packet.len(), address))
        });
        match result {
            Ok(()) => {}
            Err(status) if status == -FI_EAGAIN => return false,
            Err(status) => self.report_loss(state, to, status),
        }
        true
    }

    /// Sends a slot's buffer. False if the packet must be tried again, in which case the slot is free.
    fn post(
        &self,
        state: &mut State,
        to: Destination,
        slot: Slot,
        len: usize,
        tail: Option<&Tail>,
    ) -> bool {
        let (buffer, context) = (self.pool.buffer(slot), self.pool.context(slot));
        let (descriptor, address) = (self.registration.descriptor, state.peer(to).address);
        let endpoint = &self.objects.endpoint;
        // SAFETY: the buffer, the tail and the context are left alone until the completion. The two lists
        // are read during the call only, since Weft does not accept `FI_ASYNC_IOV`.
        let result = status(unsafe {
            match tail {
                None => call!(endpoint, msg.send(buffer, len, descriptor, address, context)),
                Some(Tail { bytes, .. }) => {
                    let parts = [(buffer.cast(), len), (bytes.start as *mut c_void, bytes.len())]
                        .map(|(iov_base, iov_len)| libc::iovec { iov_base, iov_len });
                    let mut descriptors = [descriptor, null_mut()];
                    let (parts, descriptors) = (parts.as_ptr(), descriptors.as_mut_ptr());
                    call!(endpoint, msg.sendv(parts, descriptors, 2, address, context))
                }
            }
        });
        match result {
            Ok(()) => {}
            Err(status) if status == -FI_EAGAIN => drop(state.free_send(slot)),
            Err(_) => self.complete_send(state, slot, result),
        }
        result != Err(-FI_EAGAIN)
    }

    pub(super) fn complete_send(&self, state: &mut State, slot: Slot, result: Result<(), c_int>) {
        let Some(Sending { to, ticket, is_abandoned }) = state.free_send(slot) else { return };
        if let (Err(status), false) = (result, is_abandoned) {
            self.report_loss(state, to, status);
        }
        state.news.extend(ticket.map(|ticket| Event::Sent { ticket }));
    }

    #[cold]
    fn report_loss(&self, state: &mut State, to: Destination, status: c_int) {
        let error = self.objects.origin.failure("sending", status);
        state.news.push_back(Event::Undelivered { to, error });
    }
}

impl State {
    #[inline]
    fn slot_for(&mut self, to: Destination, ticket: Option<u64>) -> Option<Slot> {
        let held = &mut self.peers[to.0 as usize].sends_in_flight;
        self.sends.take(held, Sending { to, ticket, is_abandoned: false })
    }

    fn free_send(&mut self, slot: Slot) -> Option<Sending> {
        let sending = self.sends.give_back(slot)?;
        self.peer(sending.to).sends_in_flight -= 1;
        Some(sending)
    }

    #[cold]
    fn keep(&mut self, to: Destination, packet: Box<[u8]>) {
        self.peer(to).packets.push_back(Waiting { start: packet, tail: None });
        self.fall_behind(to);
    }

    /// The provider may still read the tails that it has taken, so their events wait for it.
    pub(super) fn abandon_sends(&mut self, to: Destination) {
        let tails = std::mem::take(&mut self.peer(to).packets).into_iter().filter_map(|it| it.tail);
        self.news.extend(tails.map(|Tail { ticket, .. }| Event::Sent { ticket }));
        self.sends.in_use().filter(|send| send.to == to).for_each(|send| send.is_abandoned = true);
    }
}
