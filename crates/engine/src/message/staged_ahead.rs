//! Messages from managed memory that their sender copies to its GPU staging memory before it offers them.
//!
//! Only its own kernel can read that memory. Where ranks take turns on the GPU, the sender usually has the
//! turn when it sends, and has lost it by the time that the receiver asks. The send still ends only with its
//! receive, since the program may destroy its context then, and the copy with it.

use std::rc::Rc;

use weft_gpu::Kind;

use super::MAPPED_FROM;
use super::send::Outgoing;
use crate::core::Core;
use crate::gpu::Gpu;
use crate::{Buffer, Outcome, Peer};

impl Core {
    /// The GPU of `buffer`, if a send to `to` should go this way.
    #[inline]
    pub(super) fn gpu_to_stage_ahead_on(&self, buffer: &Buffer, to: Peer) -> Option<Rc<Gpu>> {
        let gpu =
            self.gpu_of(buffer.gpu().filter(|it| it.allocation.kind == Kind::Managed)?).ok()?;
        let pays = gpu.driver_launches_to_copy(buffer)
            && (MAPPED_FROM..=gpu.staging.part()).contains(&buffer.len())
            && gpu.takes_turns_with(to)
            && gpu.has_kernels();
        // A copy that stalls behind a stream must not hold up the messages after it.
        (pays && !weft_gpu::streams_may_park()).then_some(gpu)
    }

    /// If no copy can be made, it offers the buffer itself, and meets the cause again if that remains.
    pub(super) async fn send_staged_ahead(&'static self, gpu: Rc<Gpu>, send: Outgoing) -> Outcome {
        let mut staging = gpu.staging.take_ahead(&gpu.context, send.buffer.len());
        if let Some(lease) = &staging
            && (self.settle(&send.buffer).await.is_err()
                || self.copy(&send.buffer, lease.buffer()).await.is_err())
        {
            staging = None;
        }
        let copy = staging.as_ref().map(|lease| lease.buffer());
        copy.inspect(|_| self.report.explain("managed memory cannot be mapped by another rank"));
        self.offer_from(copy, send).await
    }
}
