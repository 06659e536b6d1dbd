//! The start of a send.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use weft_fabric::{Access, Registration};

use super::wire::{EAGER, Note, OFFER, Offer, SIGNED, Signed, Source, encode, encode_briefly};
use super::{EAGER_LIMIT, Envelope, MAPPED_FROM, Mode};
use crate::collective::is_internal;
use crate::core::Core;
use crate::error::{Error, Result};
use crate::network::Lent;
use crate::node::Place;
use crate::request::Whereabouts;
use crate::scratch::Scratch;
use crate::task::{Address, Mailbox};
use crate::{Buffer, Outcome, Peer, Request};

/// A short copy that takes this long is held up by more than other processes' time slices.
const STALL: Duration = Duration::from_millis(10);

/// No offer is longer, unless it tells of an error.
const OFFER_ROOM: usize = 320;

/// A send that could not go at once.
pub(super) struct Outgoing {
    pub buffer: Buffer,
    pub to: Peer,
    pub envelope: Envelope,
    pub place: Place<'static>,
    mailbox: Mailbox<'static, Note>,
}

impl Core {
    #[inline]
    pub(crate) fn send(
        &'static self,
        buffer: Buffer,
        to: Peer,
        envelope: Envelope,
        mode: Mode,
    ) -> Request {
        if mode == Mode::Standard && self.send_at_once(&buffer, to, envelope) {
            return Request::finished();
        }
        self.send_later(buffer, to, envelope, mode)
    }

    /// The same for a caller that stays in MPI until the send has ended.
    #[inline]
    pub(crate) fn send_awaited(
        &'static self,
        buffer: Buffer,
        to: Peer,
        envelope: Envelope,
        mode: Mode,
    ) -> Request {
        let is_short = !buffer.is_host() && mode == Mode::Standard && buffer.len() <= EAGER_LIMIT;
        let lent = is_short.then(|| self.lend(&buffer, to, envelope)).flatten();
        lent.unwrap_or_else(|| self.blocking(|| self.send(buffer, to, envelope, mode)))
    }

    /// Sends a short host message, unless it would have to wait.
    #[inline(always)]
    pub(crate) fn send_at_once(&self, buffer: &Buffer, to: Peer, envelope: Envelope) -> bool {
        let link = self.node.link(to);
        if !(buffer.is_short_on_host() && link.has_credit() && link.line_is_empty()) {
            return false;
        }
        let streams = link.streams_body(buffer.len());
        link.try_push(
            EAGER,
            envelope.head(),
            buffer.len(),
            #[inline(always)]
            |out| buffer.pack_for_peer(out, streams),
        )
    }

    #[inline(never)]
    fn send_later(
        &'static self,
        mut buffer: Buffer,
        to: Peer,
        envelope: Envelope,
        mode: Mode,
    ) -> Request {
        if let Err(error) = buffer.locate() {
            return self.send_loss(to, envelope, error);
        }
        let deposited = match (mode, buffer.is_host()) {
            (Mode::Standard, true) => {
                self.deposit(&buffer, &[to], envelope).map(|_| Request::finished())
            }
            (Mode::Standard, false) => self.deposit_from_gpu(&buffer, to, envelope),
            _ => None,
        };
        if let Some(request) = deposited {
            return request;
        }
        let (link, mailbox) = (self.node.link(to), self.mail.open());
        let (request, completer) = Request::pending();
        request.set_whereabouts(Whereabouts::Offered(mailbox.address()));
        let is_eager = mode == Mode::Standard && buffer.len() <= EAGER_LIMIT && link.has_credit();
        let stages_on = (!is_eager).then(|| self.gpu_to_stage_ahead_on(&buffer, to)).flatten();
        let is_offer = !is_eager && stages_on.is_none();
        if is_offer && self.offer_at_once(&buffer, to, envelope, mailbox.address()).is_some() {
            let serve = async move { self.serve(&buffer, to, envelope, mailbox, false).await };
            self.tasks.spawn_for(completer, serve);
            return request;
        }
        let send = Outgoing { buffer, to, envelope, place: link.join_line(), mailbox };
        if let Some(gpu) = stages_on {
            self.tasks.spawn_for(completer, self.send_staged_ahead(gpu, send));
        } else if is_offer && mode == Mode::Standard && self.fits_long_packet(&send) {
            self.tasks.spawn_for(completer, self.send_in_long_packet(send));
        } else if is_offer {
            self.tasks.spawn_for(completer, self.send_offer(send));
        } else if !send.buffer.is_host() && to != self.node.rank && weft_gpu::streams_may_park() {
            self.tasks.spawn_for(completer, self.send_beside_streams(send));
        } else if let Some((send, completer)) = self.send_express(send, completer) {
            self.tasks.spawn_for(completer, self.send_eagerly(send));
        }
        request
    }

    /// Offers a buffer to another rank on this node, unless something would have to be waited for.
    fn offer_at_once(
        &'static self,
        buffer: &Buffer,
        to: Peer,
        envelope: Envelope,
        mailbox: Address,
    ) -> Option<()> {
        let link = self.node.link(to);
        (to != self.node.rank && link.as_far().is_none() && link.line_is_empty()).then_some(())?;
        let is_ready = match buffer.is_host() {
            true => buffer.contents().is_none(),
            false => self.take_gpu_if_ready(buffer).is_some_and(|gpu| gpu.has_kernels()),
        };
        let source = is_ready.then(|| self.describe_nearby(buffer))?.ok()?;
        let mut room = [0; OFFER_ROOM];
        let offer = encode_briefly(&Offer { len: buffer.len(), mailbox, source }, &mut room);
        link.try_push(OFFER, envelope.head(), offer.len(), |out| out.copy_from_slice(offer))
            .then_some(())
    }

    pub(super) fn send_offer(&'static self, send: Outgoing) -> impl Future<Output = Outcome> {
        self.offer_from(None, send)
    }

    /// Offers a message's `copy` in staging memory, or else its own buffer.
    pub(super) async fn offer_from(
        &'static self,
        copy: Option<&Buffer>,
        send: Outgoing,
    ) -> Outcome {
        let Outgoing { buffer, to, envelope, place, mailbox } = send;
        let payload = copy.unwrap_or(&buffer);
        let (address, mut registration) = (mailbox.address(), None);
        let mut source = self.describe_source(payload, (to, address), &mut registration).await;
        if let Ok(Source::Gpu { is_copy, .. }) = &mut source {
            *is_copy = copy.is_some();
        }
        let offer = match source
            .map(|source| encode(&Offer { len: buffer.len(), mailbox: address, source }))
        {
            Ok(offer) => offer,
            Err(error) => return self.send_failure(place, envelope, error).await.into(),
        };
        self.offer(place, envelope, &buffer, &offer).await;
        self.serve(payload, to, envelope, mailbox, false).await
    }

    /// A short message that has to wait: for room in the ring, for earlier ones, or for the GPU.
    pub(super) async fn send_eagerly(&'static self, send: Outgoing) -> Outcome {
        let copy = match send.buffer.is_host() {
            true => Ok(None),
            false => self.copy_to_scratch(&send.buffer).await.map(Some),
        };
        self.send_copy(send, copy).await
    }

    /// Sends a short message from its copy in host memory, if it needs one. Those that were ahead of
    /// it may have used up the credit, and then it is offered after all.
    pub(super) async fn send_copy(
        &'static self,
        send: Outgoing,
        copy: Result<Option<Scratch<'_>>>,
    ) -> Outcome {
        let copy = match copy {
            Ok(copy) => copy,
            Err(error) => return self.send_failure(send.place, send.envelope, error).await.into(),
        };
        send.place.turn(&self.tasks).await;
        if !self.node.link(send.to).has_credit() {
            drop(copy);
            return Box::pin(self.send_offer(send)).await;
        }
        let payload = copy.as_ref().map_or(&send.buffer, Scratch::buffer);
        let streams = self.node.link(send.to).streams_body(payload.len());
        let fill = |out: &mut [u8]| payload.pack_for_peer(out, streams);
        self.push(send.place, (EAGER, send.envelope), &send.buffer, payload.len(), fill).await;
        Outcome::default()
    }

    /// The same from GPU memory, whose copy can stall until a stream is released. The message that
    /// leads to that may be behind this one, so an offer goes ahead of a late copy.
    async fn send_beside_streams(&'static self, send: Outgoing) -> Outcome {
        let copied = Rc::new(Cell::new(None));
        let (original, result) = (send.buffer.clone(), Rc::clone(&copied));
        let copying =
            self.start(async move { result.set(Some(self.copy_to_scratch(&original).await)) });
        let copy = || copied.take().expect("the copy has ended");
        if self.tasks.within(STALL, || copying.is_complete()).await {
            return self.send_copy(send, copy().map(Some)).await;
        }
        let (Outgoing { buffer, to, envelope, place, mailbox }, source) = (send, Source::Elsewhere);
        let offer = encode(&Offer { len: buffer.len(), mailbox: mailbox.address(), source });
        self.offer(place, envelope, &buffer, &offer).await;
        self.tasks.until(|| copying.is_complete()).await;
        let Ok(copy) = copy() else {
            return self.serve(&buffer, to, envelope, mailbox, false).await;
        };
        self.tasks.spawn(async move {
            drop(self.serve(copy.buffer(), to, envelope, mailbox, true).await)
        });
        Outcome::default()
    }

    async fn offer(&self, place: Place<'_>, envelope: Envelope, buffer: &Buffer, offer: &[u8]) {
        self.push(place, (OFFER, envelope), buffer, offer.len(), |out| out.copy_from_slice(offer))
            .await
    }

    /// Sends the frame of a message in its turn, with the type signature of `buffer` if it has one.
    async fn push(
        &self,
        place: Place<'_>,
        (kind, envelope): (u16, Envelope),
        buffer: &Buffer,
        len: usize,
        fill: impl Fn(&mut [u8]),
    ) {
        let signature = (!is_internal(envelope.context)).then(|| buffer.signature(buffer.len()));
        let (kind, prefix) = match signature.flatten() {
            Some(signature) => (SIGNED, encode(&Signed { kind, signature })),
            None => (kind, Vec::new()),
        };
        let fill = |out: &mut [u8]| {
            let (start, rest) = out.split_at_mut(prefix.len());
            start.copy_from_slice(&prefix);
            fill(rest);
        };
        place.push(&self.tasks, kind, envelope.head(), prefix.len() + len, fill).await
    }

    /// Fails the receive of a message that there is no data for.
    #[cold]
    pub(crate) fn send_loss(&'static self, to: Peer, envelope: Envelope, error: Error) -> Request {
        self.start(self.send_failure(self.node.link(to).join_line(), envelope, error))
    }

    /// A payload that cannot be read fails its receive too, which would otherwise wait for ever.
    pub(super) async fn send_failure(
        &self,
        place: Place<'_>,
        envelope: Envelope,
        error: Error,
    ) -> Result<()> {
        let offer = encode(&Offer {
            len: 0,
            mailbox: self.mail.open().address(),
            source: Source::Lost(error.clone()),
        });
        self.offer(place, envelope, &Buffer::empty(), &offer).await;
        Err(error)
    }

    /// A source that is open to the network stays so for as long as `registration` is kept.
    async fn describe_source(
        &'static self,
        buffer: &Buffer,
        (to, mailbox): (Peer, u64),
        registration: &mut Option<Registration>,
    ) -> Result<Source> {
        self.settle(buffer).await?;
        if to == self.node.rank {
            self.receiving.own_offers.borrow_mut().insert(mailbox, buffer.clone());
            return Ok(Source::Elsewhere);
        } else if let Some(far) = self.node.link(to).as_far() {
            if !buffer.is_empty() {
                *registration = self.register(far.network(), buffer, Access::Offered);
            }
            return Ok(registration
                .as_ref()
                .map_or(Source::Elsewhere, |it| Source::Registered(Lent::whole(it))));
        } else if let Some(memory) = buffer.gpu().filter(|_| buffer.len() >= MAPPED_FROM) {
            self.kernels_soon(&*self.gpu_of(memory)?).await;
        }
        self.describe_nearby(buffer)
    }

    /// The same to another process on this node, for a buffer that has settled.
    fn describe_nearby(&'static self, buffer: &Buffer) -> Result<Source> {
        if let Some(address) = buffer.as_host_block().filter(|_| self.settings.single_copy) {
            return Ok(Source::HostBlock(address as usize));
        }
        let Some(memory) = buffer.gpu().filter(|_| buffer.len() >= MAPPED_FROM) else {
            return Ok(Source::Elsewhere);
        };
        let gpu = self.gpu_of(memory)?;
        let exported = self.export(&gpu, buffer);
        let (device, has_kernels) = (gpu.uuid(), gpu.has_kernels());
        Ok(Source::Gpu { device, has_kernels, exported, is_copy: false })
    }
}
