//! Copies from any buffer to any other.

use std::ops::Range;
use std::rc::Rc;

use weft_gpu::{Circumstances, Direction, Kernels, Operand};
use weft_layout::{Layout, streaming_pays};

use crate::Buffer;
use crate::core::Core;
use crate::error::Result;
use crate::gpu::{End, Gpu, Work};
use crate::message::EAGER_LIMIT;
use crate::report::Counter;
use crate::scratch::Scratch;
use crate::task::{each, pieces};

/// Copies through pinned memory go in parts of this size, several at a time.
const PART: usize = 512 << 10;
const DEPTH: usize = 4;

/// A host copy of this size pushes its own beginning out of the caches.
const UNCACHED: usize = 16 << 20;

// Costs in units of one call to the copy engine, which is about 2 µs.
const KERNEL_COST: usize = 3;
const SWITCH_COST: usize = 70;
/// A 2-D copy moves about this many rows in one unit.
const ROWS_PER_COST: usize = 1400;

impl Core {
    /// Both buffers have the same length, and are settled.
    pub(crate) async fn copy(&'static self, from: &Buffer, to: &Buffer) -> Result<()> {
        if from.is_host() && to.is_host() {
            from.give_to(to, is_worth_streaming(from, to));
            return Ok(());
        }
        Box::pin(self.copy_with_gpu(from, to)).await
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
        let is_staging = |buffer: &Buffer| {
            buffer.address().and_then(|at| self.node.staging_around(at)).is_some()
        };
        match (gpu_of(from)?, gpu_of(to)?) {
            (Some(gpu), Some(other)) if Rc::ptr_eq(&gpu, &other) => {
                Ok(self.work(&gpu, Work::copy(End::Own(from), End::Own(to))).await?)
            }
            (Some(gpu), None) if is_staging(to) => {
                self.cross(&gpu, from, to, Direction::ToHost).await
            }
            (None, Some(gpu)) if is_staging(from) => {
                self.cross(&gpu, to, from, Direction::ToGpu).await
            }
            _ => self.copy_through_host(from, to).await,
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
        // SAFETY: the lease outlives both copies.
        let pinned = unsafe { Buffer::host(lease.address() as *const u8, part.len()) };
        for (end, direction) in [(from, Direction::ToHost), (to, Direction::ToGpu)] {
            let end = end.window(part.clone());
            match (end.gpu(), direction) {
                (Some(memory), _) => {
                    self.cross(&*self.gpu_of(memory)?, &end, &pinned, direction).await?
                }
                (None, Direction::ToHost) => end.copy_to(&pinned),
                (None, Direction::ToGpu) => pinned.copy_to(&end),
            }
        }
        Ok(())
    }

    /// Copies between a buffer on `gpu` and a block of some segment's staging memory.
    async fn cross(
        &self,
        gpu: &Gpu,
        device: &Buffer,
        host: &Buffer,
        direction: Direction,
    ) -> Result<()> {
        let (len, address) = (device.len(), host.address().expect("staging memory is contiguous"));
        let staging = self.node.staging_around(address).expect("the caller has checked that");
        let queue = if direction == Direction::ToHost { &gpu.to_host } else { &gpu.to_gpu };
        let burst = queue.borrow().burst();
        let kind = device.gpu().expect("the buffer is on `gpu`").allocation.kind;
        let driver_may_starve = gpu.driver_launches_to_copy(kind);
        let wants_kernel = if driver_may_starve {
            self.kernels_soon(gpu).await
        } else {
            kernel_is_faster(gpu, device, burst)
        };
        if let Some(pinned) = gpu.pin(staging.clone()).filter(|_| wants_kernel) {
            let layout = Layout::block(len);
            let host =
                Operand { base: pinned + (address - staging.start), layout: &layout, start: 0 };
            let (from, to) = if direction == Direction::ToHost {
                (device.operand(), host)
            } else {
                (host, device.operand())
            };
            // SAFETY: both buffers outlive the launch, and the host's is pinned.
            let launch =
                |kernels: &mut Kernels| unsafe { kernels.copy(&gpu.context, from, to, len) };
            if self.run_kernel(gpu, len, launch).await? {
                return Ok(());
            }
        }
        if driver_may_starve {
            // SAFETY: this GPU lets the CPU use managed memory while kernels run.
            let device = unsafe { device.as_host() };
            match direction {
                Direction::ToHost => device.copy_to(host),
                Direction::ToGpu => host.copy_to(&device),
            }
            self.report.count(Counter::Cpu, len);
            return Ok(());
        }
        self.report.count(Counter::CopyEngine, len);
        let circumstances = Circumstances { time_sliced: gpu.is_time_sliced(), kind };
        // SAFETY: both buffers outlive the copy.
        let pending = unsafe {
            queue.borrow_mut().copy(&gpu.context, device.operand(), address, len, circumstances)
        }?;
        self.fate_of(&pending).await.map(drop)
    }
}

fn is_worth_streaming(from: &Buffer, to: &Buffer) -> bool {
    let is_apart = |(a, b): (usize, usize)| a.abs_diff(b) >= to.len();
    to.len() >= UNCACHED
        && from.address().zip(to.address()).is_some_and(is_apart)
        && streaming_pays()
}

/// Whether a kernel would beat the copy engine, which has been given `burst` copies in a row. It does
/// for scattered data, and for many short copies, since those share a launch.
fn kernel_is_faster(gpu: &Gpu, buffer: &Buffer, burst: usize) -> bool {
    let must_switch = gpu.other_holder().is_some();
    let kernel_cost = KERNEL_COST + if must_switch { SWITCH_COST } else { 0 };
    let is_in_burst = !must_switch && buffer.len() <= EAGER_LIMIT && burst >= KERNEL_COST;
    if is_in_burst || buffer.address().is_some() {
        return is_in_burst;
    }
    let Operand { layout, start, .. } = buffer.operand();
    let tiles = layout.tiles(start..start + buffer.len()).take(kernel_cost + 1);
    tiles.map(|tile| 1 + tile.rows / ROWS_PER_COST).sum::<usize>() > kernel_cost
}
