//! Copies between GPU memory and pinned host memory: by the courier, a launch, a copy engine or the CPU.

use weft_gpu::{Circumstances, Direction, Kernels, Operand, PUT_LIMIT};
use weft_layout::Layout;

use crate::Buffer;
use crate::core::Core;
use crate::error::Result;
use crate::gpu::{Gpu, Job};
use crate::report::Counter;

/// Up to here the courier takes a block over the bus sooner than a copy engine.
const SHORT: usize = 32 << 10;

/// Up to here a copy engine takes longer to begin and end a copy than to move its bytes.
const BRIEF: usize = 128 << 10;
/// Of a burst's copies so many are made in a round, so that the first are passed on while the rest are made.
const COPIES_PER_ROUND: usize = 16;

// Costs in units of one call to the copy engine, which is about 2 µs.
const KERNEL_COST: usize = 3;
const SWITCH_COST: usize = 70;
/// A 2-D copy moves about this many rows in one unit.
const ROWS_PER_COST: usize = 1400;

/// A copy between a buffer on `gpu` and a block of some segment's staging memory, at `host`.
#[derive(Clone, Copy)]
pub(crate) struct Crossing<'a> {
    pub gpu: &'a Gpu,
    pub device: &'a Buffer,
    pub host: usize,
    pub direction: Direction,
}

impl Crossing<'_> {
    /// Whether the driver's own copy would be a kernel, which may starve.
    fn driver_may_starve(&self) -> bool {
        self.gpu.driver_launches_to_copy(self.device)
    }

    fn is_short(&self) -> bool {
        self.device.len() <= SHORT && self.device.address().is_some()
    }

    /// Whether a kernel would beat the copy engine. It does if it is there already, for scattered data,
    /// and for many short copies in a row, since those share a launch.
    fn kernel_is_faster(&self, foreseen: usize) -> bool {
        let Crossing { gpu, device, direction, .. } = *self;
        if self.is_short() && gpu.has_courier() {
            return true;
        }
        let must_switch = gpu.other_holder().is_some();
        let kernel_cost = KERNEL_COST + if must_switch { SWITCH_COST } else { 0 };
        let burst = foreseen.max(gpu.copies(direction).borrow().burst() + 1);
        let is_in_burst = !must_switch && device.len() <= BRIEF && burst > KERNEL_COST;
        if is_in_burst || device.address().is_some() {
            return is_in_burst;
        }
        let Operand { layout, start, .. } = device.operand();
        let tiles = layout.tiles(start..start + device.len()).take(kernel_cost + 1);
        tiles.map(|tile| 1 + tile.rows / ROWS_PER_COST).sum::<usize>() > kernel_cost
    }
}

impl Core {
    pub(super) async fn cross(&self, crossing: Crossing<'_>) -> Result<()> {
        let Crossing { gpu, device, host, direction } = crossing;
        if crossing.driver_may_starve() {
            self.kernels_soon(gpu).await;
        }
        self.await_table_room(gpu, &[device]).await;
        self.tasks.until(|| gpu.copies(direction).borrow().unmarked() < COPIES_PER_ROUND).await;
        self.await_turn(gpu, device).await;
        // SAFETY: the caller's buffers outlive the job, which is awaited.
        if let Some(job) = unsafe { self.begin_crossing(crossing, 1) }?
            && self.finish(&job).await?
        {
            return Ok(());
        } else if !crossing.driver_may_starve() {
            // SAFETY: as above.
            return self.finish(&unsafe { self.cross_by_copy_engine(crossing) }?).await.map(drop);
        }
        // SAFETY: this GPU lets the CPU use managed memory while kernels run, and the block is as long.
        let (device, host) = unsafe { (device.as_host(), Buffer::host(host as _, device.len())) };
        match direction {
            Direction::ToHost => device.copy_to(&host),
            Direction::ToGpu => host.copy_to(&device),
        }
        self.report.count(Counter::Cpu, device.len());
        Ok(())
    }

    /// Sets it going in the fastest way, as one of so many `foreseen`. `None` if only the CPU can do it.
    ///
    /// # Safety
    /// Both ends are left alone until the job has a fate.
    pub(crate) unsafe fn begin_crossing(
        &self,
        crossing: Crossing,
        foreseen: usize,
    ) -> Result<Option<Job>> {
        let needs_kernel = crossing.driver_may_starve();
        // SAFETY: the caller's promise.
        unsafe {
            let wants_kernel = needs_kernel || crossing.kernel_is_faster(foreseen);
            match wants_kernel.then(|| self.cross_by_kernel(crossing)).flatten() {
                None if !needs_kernel => self.cross_by_copy_engine(crossing).map(Some),
                job => Ok(job),
            }
        }
    }

    /// Has the courier write a few bytes that come with its job, if it is there.
    ///
    /// # Safety
    /// `to` is on `gpu`, and is left alone until the job has a fate.
    pub(crate) unsafe fn begin_put(&self, gpu: &Gpu, from: &Buffer, to: &Buffer) -> Option<Job> {
        let address = to.address().filter(|_| to.len() <= PUT_LIMIT && gpu.has_courier())?;
        let bytes = &mut [0; PUT_LIMIT][..to.len()];
        from.pack(bytes);
        // SAFETY: the caller's promise.
        gpu.begin_kernel(to.len(), |kernels| unsafe { kernels.put(&gpu.context, bytes, address) })
    }

    /// Page-locks the staging memory around `host`, and gives the address that kernels use for `host`.
    fn pin(&self, gpu: &Gpu, host: usize) -> Option<usize> {
        let staging = self.node.staging_around(host).expect("it is staging memory");
        Some(gpu.pin(staging.clone())? + (host - staging.start))
    }

    /// # Safety
    /// As for [`Core::begin_crossing`].
    unsafe fn cross_by_kernel(&self, crossing: Crossing) -> Option<Job> {
        let Crossing { gpu, device, host, direction } = crossing;
        let (len, layout) = (device.len(), Layout::block(device.len()));
        let host = Operand { base: self.pin(gpu, host)?, layout: &layout, start: 0 };
        let (from, to) = match direction {
            Direction::ToHost => (device.operand(), host),
            Direction::ToGpu => (host, device.operand()),
        };
        // SAFETY: the caller's promise, and the host's block is pinned.
        let launch = |kernels: &mut Kernels| unsafe { kernels.copy(&gpu.context, from, to, len) };
        gpu.begin_kernel(len, launch).inspect(|_| {
            if direction == Direction::ToHost {
                gpu.hurry();
            }
        })
    }

    /// # Safety
    /// As for [`Core::begin_crossing`].
    unsafe fn cross_by_copy_engine(&self, crossing: Crossing) -> Result<Job> {
        let Crossing { gpu, device, host, direction } = crossing;
        self.pin(gpu, host);
        let kind = device.gpu().expect("the buffer is on `gpu`").allocation.kind;
        let circumstances = Circumstances { time_sliced: gpu.is_time_sliced(), kind };
        let (queue, len) = (gpu.copies(direction), device.len());
        // SAFETY: the caller's promise.
        let pending = unsafe {
            queue.borrow_mut().copy(&gpu.context, device.operand(), host, len, circumstances)
        }?;
        if crossing.is_short() {
            gpu.note_short_copy();
        }
        Ok(Job::of_copy_engine(pending, len))
    }
}
