//! Copies and reductions within this process, between any kinds of memory.

mod copier;
mod copy;
mod cross;
mod fold;

use smallvec::SmallVec;

pub(crate) use self::copier::{Copier, HostCopy};
pub(crate) use self::cross::Crossing;
pub use self::fold::Reduction;
pub(crate) use self::fold::{fold_host_blocks, fold_onto_host};
use crate::core::Core;
use crate::error::Result;
use crate::request::Completer;
use crate::{Buffer, Request};

/// A longer copy on the host waits its turn as a task, so that messages posted with it go first.
const AT_ONCE: usize = crate::message::EAGER_LIMIT;

impl Core {
    /// Starts a copy between buffers of one length.
    #[inline]
    pub(crate) fn start_copy(&'static self, from: Buffer, to: Buffer) -> Request {
        if from.is_host() && to.is_host() && from.len() <= AT_ONCE {
            from.copy_to(&to);
            return Request::finished();
        }
        let (request, completer) = Request::pending();
        if let Some((ends, completer)) = self.copy_express([from, to], completer) {
            self.copy_as_task(ends, completer);
        }
        request
    }

    pub(crate) fn copy_as_task(&'static self, mut ends: [Buffer; 2], completer: Completer) {
        self.tasks.spawn_for(completer, async move {
            self.make_ready(&mut ends).await?;
            self.copy(&ends[0], &ends[1]).await
        })
    }

    /// Starts to combine two or more sources from left to right. `into` may be one of them.
    #[inline]
    pub(crate) fn start_fold(
        &'static self,
        mut sources: SmallVec<[Buffer; 2]>,
        into: Buffer,
        reduction: &Reduction,
    ) -> Request {
        if into.is_empty() || fold_host_blocks(&sources, &into, reduction).is_some() {
            return Request::finished();
        }
        let (mut into, reduction) = ([into], reduction.clone());
        self.start(async move {
            self.make_ready(&mut sources).await?;
            self.make_ready(&mut into).await?;
            self.fold(&sources, &into[0], &reduction).await
        })
    }

    /// Locates and settles buffers that have come from the application.
    pub(crate) async fn make_ready(&self, buffers: &mut [Buffer]) -> Result<()> {
        for buffer in buffers {
            buffer.locate()?;
            self.settle(buffer).await?;
        }
        Ok(())
    }
}
