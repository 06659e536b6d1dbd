//! Gives kernels that were launched before a receive was posted the time to be done with its buffer.
//!
//! MPI does not allow them to use it. But programs such as PyFR post the next step's receives while the
//! last step's kernels still read the halo, and get away with it where data moves only during a wait.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Gpu;
use crate::Buffer;
use crate::buffer::GpuMemory;
use crate::core::Core;

/// What runs there may be a kernel that waits for this very message, with no thread in MPI.
const PATIENCE: Duration = Duration::from_millis(500);

/// No launch is over this soon, so none lies between two receives that are posted so closely.
const QUICKER_THAN_A_LAUNCH: Duration = Duration::from_nanos(1200);

impl Gpu {
    /// Asking the driver takes longer than posting a receive, so a run of them shares one answer.
    fn has_earlier_work(&self) -> bool {
        let last = self.seen_idle.replace(Some(Instant::now()));
        if last
            .zip(self.seen_idle.get())
            .is_some_and(|(then, now)| now - then < QUICKER_THAN_A_LAUNCH)
        {
            return false;
        }
        let is_busy = self.context.default_stream_is_busy() == Ok(true);
        self.seen_idle.set((!is_busy).then(Instant::now));
        is_busy
    }
}

impl Core {
    /// A receive into `buffer` is being posted by a call that does not wait for it.
    pub(crate) fn note_earlier_work(&self, buffer: &Buffer) {
        // With enqueued operations the query could be held up, and such a program has its own order.
        if let Some(memory) = buffer.gpu().filter(|_| !weft_gpu::streams_may_park()) {
            let is_busy = self.gpu_of(memory).is_ok_and(|gpu| gpu.has_earlier_work());
            memory.spared_until.store(if is_busy { self.gpus.waits.get() + 1 } else { 0 }, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn is_spared(&self, memory: &GpuMemory) -> bool {
        self.gpus.waits.get() < memory.spared_until.load(Relaxed)
    }

    /// Waits until that work has ended, or the application asks for progress.
    pub(crate) async fn spare(&self, buffer: &Buffer) {
        let Some(memory) = buffer.gpu() else { return };
        let is_wanted = || !self.is_spared(memory);
        if !is_wanted()
            && let Ok(gpu) = self.gpu_of(memory)
        {
            let has_ended =
                || weft_gpu::streams_may_park() || gpu.context.default_stream_is_busy() != Ok(true);
            self.tasks.within(PATIENCE, || is_wanted() || has_ended()).await;
        }
    }
}
