//! Copies from any buffer to any other.

use std::convert::Infallible;
use std::ops::Range;
use std::rc::Rc;

use weft_gpu::Direction;
use weft_layout::streaming_pays;

use super::{Crossing, HostCopy};
use crate::Buffer;
use crate::core::Core;
use crate::error::Result;
use crate::gpu::{End, Work};
use crate::scratch::Scratch;
use crate::task::{each, pieces};

/// Copies through pinned memory go in parts of this size, several at a time.
const PART: usize = 512 << 10;
const DEPTH: usize = 4;

/// A host copy of this size pushes its own beginning out of the caches.
const UNCACHED: usize = 16 << 20;

impl Core {
    /// Both buffers have the same length, and are settled.
    pub(crate) async fn copy(&'static self, from: &Buffer, to: &Buffer) -> Result<()> {
        if from.is_host() && to.is_host() {
            self.copy_on_host(from, to, is_worth_streaming(from, to));
            return Ok(());
        }
        Box::pin(self.copy_with_gpu(from, to)).await
    }

    /// The same in host memory. With `streams`, `to` is a block that is left in no cache.
    pub(crate) fn copy_on_host(&self, from: &Buffer, to: &Buffer, streams: bool) {
        let (len, effort, target) = (to.len(), from.effort().max(to.effort()), to.address());
        if from.address().zip(target).is_some_and(|(from, to)| from.abs_diff(to) < len) {
            return from.copy_to(to);
        }
        let (from, to) = (from.clone(), to.clone());
        let Ok(()) = self.copy_in_parts(HostCopy { len, effort, target }, move |part| {
            from.window(part.clone()).give_to(&to.window(part), streams);
            Ok::<(), Infallible>(())
        });
    }

    /// Fills a settled buffer with the first of `bytes`.
    pub(crate) async fn copy_bytes(&'static self, bytes: &[u8], to: &Buffer) -> Result<()> {
        // SAFETY: the bytes outlive the copy, which only reads them.
        let from = unsafe { Buffer::host(bytes.as_ptr(), bytes.len()) };
        self.copy(&from.window(0..to.len()), to).await
    }

    /// A settled copy of `buffer`'s packed bytes in host memory.
    pub(crate) async fn copy_to_scratch(
        &'static self,
        buffer: &Buffer,
    ) -> Result<Scratch<'static>> {
        self.settle(buffer).await?;
        let scratch = self.scratch.take(buffer.len())?;
        self.copy(buffer, scratch.buffer()).await?;
        Ok(scratch)
    }

    async fn copy_with_gpu(&'static self, from: &Buffer, to: &Buffer) -> Result<()> {
        if let Some(parts) = from.parts().or_else(|| to.parts()) {
            let mut done = 0;
            let copies = parts.iter().map(|part| {
                done += part.len();
                let (from, to) =
                    (from.window(done - part.len()..done), to.window(done - part.len()..done));
                async move { self.copy(&from, &to).await }
            });
            return each(DEPTH, copies).await;
        }
        let gpu_of = |buffer: &Buffer| buffer.gpu().map(|memory| self.gpu_of(memory)).transpose();
        let staging =
            |buffer: &Buffer| buffer.address().filter(|&at| self.node.staging_around(at).is_some());
        let (gpu, device, host, direction) = match (gpu_of(from)?, gpu_of(to)?) {
            (Some(gpu), Some(other)) if Rc::ptr_eq(&gpu, &other) => {
                return Ok(self.work(&gpu, Work::copy(End::Own(from), End::Own(to))).await?);
            }
            (Some(gpu), None) => (gpu, from, staging(to), Direction::ToHost),
            (None, Some(gpu)) => {
                self.await_turn(&gpu, to).await;
                // SAFETY: the job is awaited.
                if let Some(job) = unsafe { self.begin_put(&gpu, from, to) }
                    && self.finish(&job).await?
                {
                    return Ok(());
                }
                (gpu, to, staging(from), Direction::ToGpu)
            }
            _ => return self.copy_through_host(from, to).await,
        };
        match host {
            Some(host) => self.cross(Crossing { gpu: &gpu, device, host, direction }).await,
            None => self.copy_through_host(from, to).await,
        }
    }

    /// Fills `to` by way of pinned memory, which needs no kernel. Each buffer lives in one place.
    pub(crate) async fn copy_through_host(&'static self, from: &Buffer, to: &Buffer) -> Result<()> {
        if to.len() <= PART {
            return self.bounce_part(from, to, 0..to.len()).await;
        }
        each(DEPTH, pieces(to.len(), PART).map(|part| self.bounce_part(from, to, part))).await
    }

    async fn bounce_part(&self, from: &Buffer, to: &Buffer, part: Range<usize>) -> Result<()> {
        let lease = self.tasks.retry(|| self.bounce.lease(part.len())).await;
        let pinned = lease.buffer();
        for (end, direction) in [(from, Direction::ToHost), (to, Direction::ToGpu)] {
            let end = end.window(part.clone());
            match (end.gpu(), direction) {
                (Some(memory), _) => {
                    let (gpu, host) = (&*self.gpu_of(memory)?, lease.address());
                    self.cross(Crossing { gpu, device: &end, host, direction }).await?
                }
                (None, Direction::ToHost) => end.copy_to(&pinned),
                (None, Direction::ToGpu) => pinned.copy_to(&end),
            }
        }
        Ok(())
    }
}

fn is_worth_streaming(from: &Buffer, to: &Buffer) -> bool {
    to.len() >= UNCACHED && from.address().and(to.address()).is_some() && streaming_pays()
}
