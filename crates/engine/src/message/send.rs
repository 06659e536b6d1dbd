//! The start of a send.

use super::wire::{EAGER, OFFER, Offer, Source, encode};
use super::{EAGER_LIMIT, Envelope, Mode};
use crate::core::Core;
use crate::error::{Error, Result};
use crate::node::Place;
use crate::request::Whereabouts;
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
        let link = self.node.link(to);
        let is_eager = mode == Mode::Standard && buffer.len() <= EAGER_LIMIT && link.has_credit();
        if is_eager
            && buffer.is_host()
            && link.line_is_empty()
            && link.try_push(EAGER, envelope.head(), buffer.len(), |out| buffer.pack(out))
        {
            return Request::finished(Status::default());
        }
        self.send_later(buffer, to, envelope, is_eager)
    }

    #[inline(never)]
    fn send_later(
        &'static self,
        mut buffer: Buffer,
        to: Peer,
        envelope: Envelope,
        is_eager: bool,
    ) -> Request {
        if let Err(error) = buffer.locate() {
            return Request::ended(Err(error).into());
        }
        let place = self.node.link(to).join_line();
        if is_eager {
            return self
                .start(async move { self.send_eagerly(buffer, place, envelope).await.into() });
        }
        let mailbox = self.mail.open();
        let address = mailbox.address();
        let request = self.start(async move {
            match self.describe_source(&buffer, to, address).await {
                Ok(source) => {
                    self.offer(
                        place,
                        envelope,
                        Offer { len: buffer.len(), mailbox: address, source },
                    )
                    .await;
                    self.serve(&buffer, to, envelope, mailbox).await
                }
                Err(error) => self.send_failure(place, envelope, error).await.into(),
            }
        });
        request.set_whereabouts(Whereabouts::Offered(address));
        request
    }

    /// A short message that has to wait: for room in the ring, for earlier ones, or for the GPU.
    async fn send_eagerly(
        &'static self,
        mut buffer: Buffer,
        place: Place<'_>,
        envelope: Envelope,
    ) -> Result<()> {
        let _copy;
        if !buffer.is_host() {
            match Box::pin(self.copy_to_scratch(&buffer)).await {
                Ok(scratch) => (buffer, _copy) = (scratch.buffer().clone(), scratch),
                Err(error) => return self.send_failure(place, envelope, error).await,
            }
        }
        place.push(&self.tasks, EAGER, envelope.head(), buffer.len(), |out| buffer.pack(out)).await;
        Ok(())
    }

    async fn offer(&self, place: Place<'_>, envelope: Envelope, offer: Offer) {
        let body = encode(&offer);
        place
            .push(&self.tasks, OFFER, envelope.head(), body.len(), |out| out.copy_from_slice(&body))
            .await;
    }

    /// A payload that cannot be read fails its receive too, which would otherwise wait for ever.
    async fn send_failure(&self, place: Place<'_>, envelope: Envelope, error: Error) -> Result<()> {
        let offer = Offer {
            len: 0,
            mailbox: self.mail.open().address(),
            source: Source::Lost(error.clone()),
        };
        self.offer(place, envelope, offer).await;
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
