//! The sender's side of an offered message: it does what the receiver asks for.

use std::ops::Range;

use super::Envelope;
use super::fetch::HOST_PART;
use super::unmatched::Unanswered;
use super::wire::{Note, Notice, Staged};
use crate::core::Core;
use crate::error::Failure;
use crate::gpu::{End, Remote, Work};
use crate::mover::HostCopy;
use crate::network::Far;
use crate::task::{Address, Mailbox};
use crate::{Buffer, Outcome, Peer};

impl Core {
    /// A send that the application has seen complete is past cancelling.
    pub(super) async fn serve(
        &'static self,
        buffer: &Buffer,
        peer: Peer,
        envelope: Envelope,
        mailbox: Mailbox<'_, Note>,
        is_complete: bool,
    ) -> Outcome {
        let link = self.node.link(peer);
        let (counts, mut transfer) = ([&link.offers, &self.receiving.backlog.offers], None);
        counts.iter().for_each(|offers| offers.update(|count| count + 1));
        let unanswered = &self.receiving.unanswered;
        let offer =
            Unanswered { to: peer, envelope, mailbox: mailbox.address(), buffer: buffer.clone() };
        let mut listed = Some(unanswered.borrow_mut().insert(offer));
        let outcome = loop {
            let note = mailbox.next(&self.tasks).await;
            if let Some(index) = listed.take() {
                unanswered.borrow_mut().remove(index);
            }
            if transfer.is_none() && matches!(note, Note::Reading | Note::Stage { .. }) {
                transfer = link.as_far().map(Far::begin_transfer);
            }
            match note {
                Note::Reading => {}
                Note::Finish(error) => break error.map_or(Ok(()), Err).into(),
                Note::Recalled => break Outcome::cancelled(),
                Note::Cancel if is_complete => {}
                Note::Cancel => {
                    self.notify(
                        peer,
                        &Notice::Recall { envelope: envelope.head(), mailbox: mailbox.address() },
                    );
                }
                Note::Write { part, address, claim, reply } => {
                    if link.segment().claims().take(claim) {
                        self.post(
                            peer,
                            reply,
                            &Note::Reply(self.write_part(&buffer.window(part), peer, address)),
                        );
                    }
                }
                Note::Deliver { target, reply } => {
                    let result = Box::pin(self.deliver(buffer, &target)).await;
                    self.post(peer, reply, &Note::Reply(result));
                }
                Note::Stage { part, on_gpu, reply } => {
                    let is_within = part.start <= part.end && part.end <= buffer.len();
                    if !is_within || (!on_gpu && part.len() > HOST_PART.end) {
                        self.fail_over_nonsense(peer);
                    }
                    self.tasks.spawn(self.stage(buffer.clone(), part, on_gpu, peer, reply));
                }
                Note::Staged { .. }
                | Note::Release
                | Note::Reply(_)
                | Note::Counted(_)
                | Note::Text(_) => self.fail_over_nonsense(peer),
            }
        };
        counts.iter().for_each(|offers| offers.update(|count| count - 1));
        if peer == self.node.rank {
            self.receiving.own_offers.borrow_mut().remove(&mailbox.address());
        }
        outcome
    }

    fn write_part(&self, from: &Buffer, peer: Peer, address: usize) -> Result<(), Failure> {
        let own = from.as_host_block().map(|own| own as usize);
        let ends = self.node.link(peer).process.get().zip(own);
        let (process, own) =
            ends.ok_or_else(|| Failure::unavailable("single-copy access is denied"))?;
        // SAFETY: the receiver has asked for exactly these bytes to be written.
        let write = move |part: Range<usize>| unsafe {
            process.write(address + part.start, own + part.start, part.len())
        };
        let copy = HostCopy { len: from.len(), effort: from.len(), target: None };
        self.copy_in_parts(copy, write).map_err(Failure::unavailable)
    }

    async fn deliver(&'static self, buffer: &Buffer, target: &Remote) -> Result<(), Failure> {
        let gpu = self.gpu_of(buffer.gpu().expect("only a GPU buffer is offered as one"))?;
        self.work(&gpu, Work::copy(End::Own(buffer), End::Far(target))).await
    }

    async fn stage(
        &'static self,
        buffer: Buffer,
        part: Range<usize>,
        on_gpu: bool,
        peer: Peer,
        reply: Address,
    ) {
        let part = buffer.window(part);
        let staged = if on_gpu {
            self.stage_on_gpu(&part, peer, reply).await
        } else {
            self.stage_on_host(&part, peer, reply).await
        };
        if staged.is_err() {
            self.post(peer, reply, &Note::Reply(staged));
        }
    }

    async fn stage_on_host(
        &'static self,
        part: &Buffer,
        peer: Peer,
        reply: Address,
    ) -> Result<(), Failure> {
        let lease = self.tasks.retry(|| self.transit.lease_in_turn(part.len())).await;
        let (staging, link) = (lease.buffer(), self.node.link(peer));
        if part.is_host() && link.streams() {
            self.copy_on_host(part, &staging, true);
        } else {
            self.copy(part, &staging).await?;
        }
        let place = match link.as_far() {
            Some(far) => Staged::Registered(far.network().lend_staging(lease.address())),
            None => Staged::Host(lease.address() - self.node.segment.staging().start),
        };
        self.show(place, peer, reply).await;
        Ok(())
    }

    async fn stage_on_gpu(
        &'static self,
        part: &Buffer,
        peer: Peer,
        reply: Address,
    ) -> Result<(), Failure> {
        let gpu = self.gpu_of(part.gpu().expect("only a GPU buffer is offered as one"))?;
        let staging = gpu.staging.wait_for(&gpu.context, &self.tasks, part.len()).await;
        let staging = staging.ok_or_else(|| {
            Failure::unavailable("the GPU has no memory left for staging, within WEFT_GPU_STAGING")
        })?;
        let exported = self.export(&gpu, staging.buffer());
        let exported = exported
            .ok_or_else(|| Failure::unavailable("the driver does not export staging memory"))?;
        // The receiver has judged this worth a context switch.
        gpu.hold();
        self.copy(part, staging.buffer()).await?;
        self.show(Staged::Gpu(Box::new(exported)), peer, reply).await;
        Ok(())
    }

    /// Returns when the receiver has copied the part out.
    async fn show(&'static self, place: Staged, peer: Peer, reply: Address) {
        let mailbox = self.mail.open();
        self.post(peer, reply, &Note::Staged { place, release: mailbox.address() });
        mailbox.next(&self.tasks).await;
    }
}
