//! Makes sure that data from a `cudaMemcpy` that has returned is in place.
//!
//! Such a copy may still be under way on the default stream, which Weft's streams do not wait for.
//! The driver can be told to finish copies before they return, for one `cudaMalloc` allocation or
//! for a whole context. For memory that neither covered before the call, Weft waits for the default
//! stream, but only briefly: what runs there may be a kernel that waits for this very message.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashSet;
use weft_gpu::{Context, Gate, Kind};

use super::Gpu;
use crate::Buffer;
use crate::buffer::GpuMemory;
use crate::core::Core;
use crate::error::Result;

/// Enough for a copy that has to sit out the time slices of several other processes.
const PATIENCE: Duration = Duration::from_millis(20);
/// Once the stream has outlasted that, it is running kernels, and each transfer waits only this long.
const SHORT_PATIENCE: Duration = Duration::from_micros(500);

const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Flag {
    #[default]
    NotNeeded,
    Wanted,
    Set,
    Refused,
}

#[derive(Default)]
pub(super) struct Settling {
    flag: Cell<Flag>,
    /// The allocations whose copies are synchronous.
    covered: RefCell<FxHashSet<u64>>,
    stream_outlasted_us: Cell<bool>,
}

impl Settling {
    pub(super) fn wants_flag(&self) -> bool {
        self.flag.get() == Flag::Wanted
    }

    /// The gate shows that no earlier copy is under way either.
    pub(super) fn set_flag(&self, context: &Context, gate: &Gate) {
        if matches!(self.flag.get(), Flag::NotNeeded | Flag::Wanted) {
            self.flag.set(if context.make_all_copies_synchronous(gate) {
                Flag::Set
            } else {
                Flag::Refused
            });
        }
    }
}

impl Gpu {
    /// Whether `memory` is known to hold what the application last copied there.
    #[inline]
    pub(crate) fn has_settled(&self, memory: &GpuMemory) -> bool {
        self.settling.flag.get() == Flag::Set
            || memory.settled.load(Relaxed)
            || self.settling.covered.borrow().contains(&memory.allocation.id)
    }
}

impl Core {
    /// Waits until the GPU memory under `buffer` holds what the application last copied there.
    pub(crate) async fn settle(&self, buffer: &Buffer) -> Result<()> {
        if let Some(memory) = buffer.gpu() {
            return self.settle_memory(memory).await;
        }
        for part in buffer.parts().unwrap_or_default() {
            if let Some(memory) = part.gpu() {
                self.settle_memory(memory).await?;
            }
        }
        Ok(())
    }

    async fn settle_memory(&self, memory: &GpuMemory) -> Result<()> {
        if memory.settled.load(Relaxed) {
            return Ok(());
        }
        let (gpu, allocation) = (self.gpu_of(memory)?, &memory.allocation);
        let state = &gpu.settling;
        if !gpu.has_settled(memory) {
            let covers = allocation.kind == Kind::Device
                && gpu.context.make_copies_synchronous(allocation).is_ok();
            if !covers && state.flag.get() == Flag::NotNeeded {
                state.flag.set(Flag::Wanted);
            }
            let patience = if state.stream_outlasted_us.get() { SHORT_PATIENCE } else { PATIENCE };
            let mut is_busy = Ok(true);
            let has_answer = || {
                is_busy = gpu.context.default_stream_is_busy();
                is_busy != Ok(true)
            };
            self.tasks.within(patience, has_answer).await;
            state.stream_outlasted_us.set(is_busy?);
            let mut covered = state.covered.borrow_mut();
            if covered.len() == MAX_REMEMBERED {
                covered.clear();
            }
            covered.extend(covers.then_some(allocation.id));
        }
        memory.settled.store(true, Relaxed);
        Ok(())
    }
}
