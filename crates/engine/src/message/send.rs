//! The start of a send.

use super::wire::{EAGER, OFFER, Offer, Source, encode};
use super::{EAGER_LIMIT, Envelope, Mode};
use crate::core::Core;
use crate::error::{Error, Result};
use crate::node::Place;
use crate::request::Whereabouts;
use crate::scratch::Scratch;
use crate::{Buffer, Peer, Request, Status};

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
            return Request::finished(Status::default());
        }
        self.send_later(buffer, to, envelope, mode)
    }

    /// Sends a short host message, unless it would have to wait.
    #[inline(always)]
    pub(crate) fn send_at_once(&self, buffer: &Buffer, to: Peer, envelope: Envelope) -> bool {
        let link = self.node.link(to);
        buffer.is_short_on_host()
            && link.has_credit()
            && link.line_is_empty()
            && link.try_push(
                EAGER,
                envelope.head(),
                buffer.len(),
                #[inline(always)]
                |out| buffer.pack_for_peer(out),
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
            return Request::ended(Err(error).into());
        }
        let link = self.node.link(to);
        let place = link.join_line();
        if mode == Mode::Standard && buffer.len() <= EAGER_LIMIT && link.has_credit() {
            return self.start(async move { self.send_eagerly(&buffer, place, envelope).await });
        }
        let mailbox = self.mail.open();
        let address = mailbox.address();
        let request = self.start(async move {
            let offer = self.describe_source(&buffer, to, address).await;
            let offer = match offer
                .map(|source| encode(&Offer { len: buffer.len(), mailbox: address, source }))
            {
                Ok(offer) => offer,
                Err(error) => return self.send_failure(place, envelope, error).await.into(),
            };
            self.offer(place, envelope, &offer).await;
            self.serve(&buffer, to, envelope, mailbox).await
        });
        request.set_whereabouts(Whereabouts::Offered(address));
        request
    }

    /// A short message that has to wait: for room in the ring, for earlier ones, or for the GPU.
    async fn send_eagerly(
        &'static self,
        buffer: &Buffer,
        place: Place<'_>,
        envelope: Envelope,
    ) -> Result<()> {
        let mut copy = None;
        if !buffer.is_host() {
            match self.copy_to_scratch(buffer).await {
                Ok(scratch) => copy = Some(scratch),
                Err(error) => return self.send_failure(place, envelope, error).await,
            }
        }
        let payload = copy.as_ref().map_or(buffer, Scratch::buffer);
        place
            .push(&self.tasks, EAGER, envelope.head(), payload.len(), |out| {
                payload.pack_for_peer(out)
            })
            .await;
        Ok(())
    }

    fn offer(
        &self,
        place: Place<'_>,
        envelope: Envelope,
        offer: &[u8],
    ) -> impl Future<Output = ()> {
        place.push(&self.tasks, OFFER, envelope.head(), offer.len(), |out| {
            out.copy_from_slice(offer)
        })
    }

    /// A payload that cannot be read fails its receive too, which would otherwise wait for ever.
    async fn send_failure(&self, place: Place<'_>, envelope: Envelope, error: Error) -> Result<()> {
        let offer = encode(&Offer {
            len: 0,
            mailbox: self.mail.open().address(),
            source: Source::Lost(error.clone()),
        });
        self.offer(place, envelope, &offer).await;
        Err(error)
    }

    async fn describe_source(
        &'static self,
        buffer: &Buffer,
        to: Peer,
        mailbox: u64,
    ) -> Result<Source> {
        self.settle(buffer).await?;
        if to == self.node.rank {
            self.receiving.own_offers.borrow_mut().insert(mailbox, buffer.clone());
        } else if let Some(address) = buffer.as_host_block().filter(|_| self.settings.single_copy) {
            return Ok(Source::HostBlock(address as usize));
        } else if let Some(memory) = buffer.gpu().filter(|_| buffer.len() > EAGER_LIMIT) {
            let gpu = self.gpu_of(memory)?;
            let has_kernels = self.kernels_soon(&gpu).await;
            return Ok(Source::Gpu {
                device: gpu.uuid(),
                has_kernels,
                exported: self.export(&gpu, buffer),
            });
        }
        Ok(Source::Elsewhere)
    }
}
