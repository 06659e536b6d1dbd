//! The usual GPU message or copy, which is one job for the GPU and needs nothing else waited for.
//!
//! It is begun on the spot, and ended by one task that serves them all. That spares it a deep chain of
//! futures, which would be polled in every round. It sends and accepts the same frames as the general
//! way, which it falls back on.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use weft_gpu::{Direction, Mapping};

use super::loan::Borrowing;
use super::receive::{Body, Message, Posted, outcome};
use super::send::Outgoing;
use super::wire::{EAGER, Note};
use crate::core::Core;
use crate::gpu::{Gpu, Job};
use crate::mover::Crossing;
use crate::report::{Counter, Stopwatch};
use crate::request::Completer;
use crate::staging::HostLease;
use crate::{Buffer, Outcome};

/// A longer copy between host and GPU goes in parts.
const LONGEST_CROSSING: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Express {
    /// In the order of their starts.
    underway: RefCell<Vec<(Job, Sequel)>>,
    is_served: Cell<bool>,
}

/// What follows a job.
enum Sequel {
    /// A short message has been copied to the lease, and goes from there.
    Send(Outgoing, Completer, HostLease<'static>),
    Receive(Posted, Message, Stopwatch, Between),
    Copy([Buffer; 2], Completer, Between),
}

/// What a job uses beside the application's buffer.
enum Between {
    Nothing,
    Pinned(HostLease<'static>),
    Mapped { _source: Arc<Mapping> },
    Borrowed { _source: Arc<Mapping>, borrowing: Borrowing },
}

impl Core {
    /// Whether a buffer on `gpu` can be used at once, and checking mode has nothing to say of it.
    pub(super) fn is_ready(&self, gpu: &Gpu, buffer: &Buffer) -> bool {
        let memory = buffer.gpu().filter(|_| buffer.contents().is_none());
        memory.is_some_and(|memory| gpu.has_settled(memory) && !self.is_spared(memory))
    }

    /// The GPU of such a buffer, on which this rank has the turn now if it needs one.
    pub(super) fn take_gpu_if_ready(&self, buffer: &Buffer) -> Option<Rc<Gpu>> {
        let gpu = self.gpu_of(buffer.gpu()?).ok()?;
        (self.is_ready(&gpu, buffer) && self.takes_turn(&gpu, buffer)).then_some(gpu)
    }

    /// Begins an eager send, or else gives it back.
    pub(super) fn send_express(
        &'static self,
        send: Outgoing,
        completer: Completer,
    ) -> Option<(Outgoing, Completer)> {
        let is_lone = self.is_awaited.get() || send.buffer.is_host();
        let foreseen = if is_lone { 1 } else { self.gpus.note_short_send() };
        // SAFETY: the sequel keeps the buffer and the lease until the job has ended.
        let Some((job, lease)) = (unsafe { self.begin_reading(&send.buffer, foreseen) }) else {
            return Some((send, completer));
        };
        self.follow_up(job, Sequel::Send(send, completer, lease));
        None
    }

    /// Begins a receive, or else gives it back.
    pub(super) fn receive_express(
        &'static self,
        posted: Posted,
        message: Message,
    ) -> Option<(Posted, Message)> {
        let stopwatch = self.report.stopwatch();
        let Some((job, between)) = self.begin_receiving(&posted.buffer, &message) else {
            return Some((posted, message));
        };
        self.follow_up(job, Sequel::Receive(posted, message, stopwatch, between));
        None
    }

    fn begin_receiving(
        &'static self,
        buffer: &Buffer,
        message: &Message,
    ) -> Option<(Job, Between)> {
        let len = message.status().len;
        ((1..=buffer.len()).contains(&len) && message.signature.is_none()).then_some(())?;
        let (gpu, part) =
            (self.take_gpu_if_ready(buffer)?, (len < buffer.len()).then(|| buffer.window(0..len)));
        let device = part.as_ref().unwrap_or(buffer);
        // SAFETY: the payload is only read here. The sequel keeps the buffer and what lies between until
        // the job has ended, and the sender keeps its own until it is told.
        unsafe {
            match &message.body {
                Body::Eager(payload) => {
                    self.begin_writing(&gpu, &Buffer::host(payload.as_ptr(), len), device)
                }
                Body::Offered(offer) => {
                    let source = self.source_to_pull(message.peer, offer, device, &gpu)?;
                    let job = self.begin_own_copy(&gpu, source.operand(), device)?;
                    Some((job, Between::Mapped { _source: source.mapping }))
                }
                Body::Lent(loan) => {
                    let (source, borrowing) = self.borrow_mapped(message.peer, loan, &gpu)?;
                    let job = self.begin_own_copy(&gpu, source.operand(), device)?;
                    Some((job, Between::Borrowed { _source: source.mapping, borrowing }))
                }
                Body::Deposited(_) => None,
            }
        }
    }

    /// Begins a copy between buffers of one length, or else gives it back.
    pub(crate) fn copy_express(
        &'static self,
        ends: [Buffer; 2],
        completer: Completer,
    ) -> Option<([Buffer; 2], Completer)> {
        let [from, to] = &ends;
        // SAFETY: the sequel keeps both buffers and what lies between until the job has ended.
        let begin = || unsafe {
            match (from.is_host(), to.is_host()) {
                _ if to.is_empty() => None,
                (false, false) => {
                    let (gpu, other) = (self.take_gpu_if_ready(from)?, self.take_gpu_if_ready(to)?);
                    Some((
                        Rc::ptr_eq(&gpu, &other)
                            .then(|| self.begin_own_copy(&gpu, from.operand(), to))??,
                        Between::Nothing,
                    ))
                }
                _ if to.len() > LONGEST_CROSSING => None,
                (true, _) => self.begin_writing(&*self.take_gpu_if_ready(to)?, from, to),
                (_, true) => {
                    self.begin_reading(from, 1).map(|(job, lease)| (job, Between::Pinned(lease)))
                }
            }
        };
        let Some((job, between)) = begin() else { return Some((ends, completer)) };
        self.follow_up(job, Sequel::Copy(ends, completer, between));
        None
    }

    /// Begins to copy a buffer on a GPU to pinned memory, as one of so many `foreseen`.
    ///
    /// # Safety
    /// The buffer and the lease are left alone until the job has a fate.
    unsafe fn begin_reading(
        &'static self,
        device: &Buffer,
        foreseen: usize,
    ) -> Option<(Job, HostLease<'static>)> {
        let (gpu, lease) = (&*self.take_gpu_if_ready(device)?, self.bounce.lease(device.len())?);
        let (host, direction) = (lease.address(), Direction::ToHost);
        // SAFETY: the caller's promise.
        let job =
            unsafe { self.begin_crossing(Crossing { gpu, device, host, direction }, foreseen) };
        Some((job.ok()??, lease))
    }

    /// Begins to fill a buffer on `gpu` from one on the host, which is free at once.
    ///
    /// # Safety
    /// The former and what lies between are left alone until the job has a fate.
    unsafe fn begin_writing(
        &'static self,
        gpu: &Gpu,
        from: &Buffer,
        device: &Buffer,
    ) -> Option<(Job, Between)> {
        // SAFETY: the caller's promise.
        if let Some(job) = unsafe { self.begin_put(gpu, from, device) } {
            return Some((job, Between::Nothing));
        }
        let lease = self.bounce.lease(from.len())?;
        from.copy_to(&lease.buffer());
        let (host, direction) = (lease.address(), Direction::ToGpu);
        // SAFETY: the caller's promise.
        let job = unsafe { self.begin_crossing(Crossing { gpu, device, host, direction }, 1) };
        Some((job.ok()??, Between::Pinned(lease)))
    }

    fn follow_up(&'static self, job: Job, sequel: Sequel) {
        let Express { underway, is_served } = &self.express;
        underway.borrow_mut().push((job, sequel));
        if !is_served.replace(true) {
            self.tasks.spawn(self.tasks.until(|| {
                let mut underway = underway.borrow_mut();
                for (job, sequel) in underway.extract_if(.., |(job, _)| job.has_ended()) {
                    self.go_on(sequel, self.account_for(&job) == Ok(true));
                    self.tasks.note_movement();
                }
                is_served.set(!underway.is_empty());
                underway.is_empty()
            }));
        }
    }

    /// If the job was not done, the general way begins anew, and meets the cause if that remains.
    fn go_on(&'static self, sequel: Sequel, was_done: bool) {
        match sequel {
            Sequel::Send(send, completer, lease) if was_done => {
                self.send_from(&lease, send, completer)
            }
            Sequel::Send(send, completer, _) => {
                self.tasks.spawn_for(completer, self.send_eagerly(send))
            }
            Sequel::Receive(Posted { completer, .. }, message, stopwatch, between) if was_done => {
                let len = message.status().len;
                let route = match (between, &message.body) {
                    (Between::Borrowed { borrowing, .. }, _) => {
                        borrowing.repay();
                        Counter::Mapped
                    }
                    (_, Body::Offered(offer)) => {
                        self.post(message.peer, offer.mailbox, &Note::Finish(None));
                        offer.source.route_by_kernel()
                    }
                    _ => Counter::Eager,
                };
                self.report.deliver(route, len, stopwatch);
                completer.complete(outcome(message.envelope, len, len, Ok(())));
            }
            Sequel::Receive(posted, message, ..) => self.receive_as_task(posted, message),
            Sequel::Copy([_, to], completer, between) if was_done => {
                if let (Between::Pinned(lease), true) = (between, to.is_host()) {
                    lease.buffer().copy_to(&to);
                }
                completer.complete(Outcome::default());
            }
            Sequel::Copy(ends, completer, _) => self.copy_as_task(ends, completer),
        }
    }

    /// A message that must wait for its peer leaves the pinned memory to others.
    fn send_from(&'static self, lease: &HostLease, send: Outgoing, completer: Completer) {
        let (link, len) = (self.node.link(send.to), send.buffer.len());
        let copy = lease.buffer();
        let streams = link.streams_body(len);
        let fill = |out: &mut [u8]| copy.pack_for_peer(out, streams);
        if link.has_credit()
            && send.place.try_push(&self.tasks, EAGER, send.envelope.head(), len, fill)
        {
            return completer.complete(Outcome::default());
        }
        let scratch = self.scratch.take(len).inspect(|scratch| copy.copy_to(scratch.buffer()));
        self.tasks.spawn_for(completer, self.send_copy(send, scratch.map(Some)));
    }
}
