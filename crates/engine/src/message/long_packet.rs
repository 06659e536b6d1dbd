//! Messages to another node that are not short, and travel with their envelopes all the same.
//!
//! That spares them the three trips of a read. The provider takes the payload from where it lies, so the
//! send ends only when it has.

use super::EAGER_LIMIT;
use super::send::Outgoing;
use super::wire::EAGER;
use crate::Outcome;
use crate::core::Core;
use crate::scratch::Scratch;

impl Core {
    /// Whether a standard send should go this way.
    pub(super) fn fits_long_packet(&'static self, Outgoing { buffer, to, .. }: &Outgoing) -> bool {
        let Some(far) = self.node.link(*to).as_far() else { return false };
        // A copy from the GPU that stalls behind a stream must not hold up the messages after it.
        let may_stall = !buffer.is_host() && weft_gpu::streams_may_park();
        (EAGER_LIMIT + 1..=far.eager_limit()).contains(&buffer.len())
            && buffer.contents().is_none()
            && !may_stall
    }

    pub(super) async fn send_in_long_packet(&'static self, send: Outgoing) -> Outcome {
        let far = self.node.link(send.to).as_far().expect("its receiver is on another node");
        // A copy is made only in its turn, so that a burst takes no more memory than is under way.
        send.place.turn(&self.tasks).await;
        if !(far.has_credit() && self.fits_long_packet(&send)) {
            return Box::pin(self.send_offer(send)).await;
        }
        let Outgoing { buffer, envelope, place, .. } = send;
        let copy = match buffer.as_host_block() {
            Some(_) => None,
            None => match Box::pin(self.copy_to_scratch(&buffer)).await {
                Ok(copy) => Some(copy),
                Err(error) => return self.send_failure(place, envelope, error).await.into(),
            },
        };
        let payload = copy.as_ref().map_or(&buffer, Scratch::buffer);
        far.push_in_place((place, &self.tasks), EAGER, envelope.head(), payload).await;
        Outcome::default()
    }
}
