//! The usual GPU message, which is one job for the GPU and needs nothing else waited for.
//!
//! It is begun on the spot, and ended by one task that serves them all. That spares it two thirds of the
//! CPU's time. It sends and accepts the same frames as the general way, which it falls back on.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use weft_gpu::Direction;

use super::receive::{Body, Message, Posted, outcome};
use super::send::Outgoing;
use super::wire::{EAGER, Note};
use crate::arena::Lease;
use crate::core::Core;
use crate::gpu::{Gpu, Job};
use crate::mover::Crossing;
use crate::report::{Counter, Stopwatch};
use crate::request::Completer;
use crate::{Buffer, Outcome};

#[derive(Default)]
pub(crate) struct Express {
    /// In the order of their starts.
    underway: RefCell<Vec<(Job, Sequel)>>,
    is_served: Cell<bool>,
}

/// What follows a job, with the memory that it uses.
enum Sequel {
    /// A short message has been copied to the lease, and goes from there.
    Send(Outgoing, Completer, Lease<'static>),
    Receive(Posted, Message, Stopwatch, #[expect(dead_code, reason = "it is only kept")] Origin),
}

/// Where a job reads a message.
#[expect(dead_code, reason = "it is only kept")]
enum Origin {
    InTheJob,
    Pinned(Lease<'static>),
    Mapped(Buffer),
}

impl Core {
    /// The GPU of a buffer that can be used at once, and that checking mode has nothing to say of.
    pub(super) fn gpu_if_ready(&self, buffer: &Buffer) -> Option<Rc<Gpu>> {
        let memory = buffer.gpu().filter(|_| buffer.contents().is_none())?;
        self.gpu_of(memory).ok().filter(|gpu| gpu.has_settled(memory) && !self.is_spared(memory))
    }

    /// Begins an eager send, or else gives it back.
    pub(super) fn send_express(
        &'static self,
        send: Outgoing,
        completer: Completer,
    ) -> Option<(Outgoing, Completer)> {
        let begin = |device: &Buffer| {
            let (gpu, lease) = (self.gpu_if_ready(device)?, self.bounce.lease(device.len())?);
            let (host, direction) = (lease.address(), Direction::ToHost);
            // SAFETY: the sequel keeps the buffer and the lease until the job has ended.
            let job =
                unsafe { self.begin_crossing(Crossing { gpu: &gpu, device, host, direction }) };
            Some((job.ok()??, lease))
        };
        let Some((job, lease)) = begin(&send.buffer) else { return Some((send, completer)) };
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
        let Some((job, origin)) = self.begin_receiving(&posted.buffer, &message) else {
            return Some((posted, message));
        };
        self.follow_up(job, Sequel::Receive(posted, message, stopwatch, origin));
        None
    }

    fn begin_receiving(&'static self, buffer: &Buffer, message: &Message) -> Option<(Job, Origin)> {
        let len = message.status().len;
        ((1..=buffer.len()).contains(&len) && message.signature.is_none()).then_some(())?;
        let (gpu, part) =
            (&*self.gpu_if_ready(buffer)?, (len < buffer.len()).then(|| buffer.window(0..len)));
        let device = part.as_ref().unwrap_or(buffer);
        // SAFETY: the payload is only read here. The sequel keeps the buffer and the origin until the job
        // has ended, and the sender keeps its own until it is told.
        unsafe {
            match &message.body {
                Body::Eager(payload) => {
                    let payload = Buffer::host(payload.as_ptr(), len);
                    if let Some(job) = self.begin_put(gpu, &payload, device) {
                        return Some((job, Origin::InTheJob));
                    }
                    let (lease, direction) = (self.bounce.lease(len)?, Direction::ToGpu);
                    let host = lease.address();
                    payload.copy_to(&Buffer::host(host as _, len));
                    let job = self.begin_crossing(Crossing { gpu, device, host, direction });
                    Some((job.ok()??, Origin::Pinned(lease)))
                }
                Body::Offered(offer) => {
                    let source = self.source_to_pull(message.peer, offer, device, gpu)?;
                    Some((gpu.begin_own_copy(&source, device)?, Origin::Mapped(source)))
                }
                Body::Deposited(_) => None,
            }
        }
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
            Sequel::Receive(Posted { completer, .. }, message, stopwatch, _) if was_done => {
                let len = message.status().len;
                let route = if let Body::Offered(offer) = &message.body {
                    self.post(message.peer, offer.mailbox, &Note::Finish(None));
                    Counter::Mapped
                } else {
                    Counter::Eager
                };
                self.report.deliver(route, len, stopwatch);
                completer.complete(outcome(message.envelope, len, len, Ok(())));
            }
            Sequel::Receive(posted, message, ..) => self.receive_as_task(posted, message),
        }
    }

    /// A message that must wait for its peer leaves the pinned memory to others.
    fn send_from(&'static self, lease: &Lease, send: Outgoing, completer: Completer) {
        let (link, len) = (self.node.link(send.to), send.buffer.len());
        // SAFETY: the job has filled so much of the lease, which outlives this call.
        let copy = unsafe { Buffer::host(lease.address() as _, len) };
        let fill = |out: &mut [u8]| copy.pack_for_peer(out, link.streams_body(len));
        if link.has_credit()
            && send.place.try_push(&self.tasks, EAGER, send.envelope.head(), len, fill)
        {
            return completer.complete(Outcome::default());
        }
        let scratch = self.scratch.take(len).inspect(|scratch| copy.copy_to(scratch.buffer()));
        self.tasks.spawn_for(completer, self.send_copy(send, scratch.map(Some)));
    }
}
