//! Decides when to make the driver calls that wait for the application's kernels.
//!
//! They are made in `MPI_Init`, `MPIX_Stream_create` and `MPI_Finalize`, and otherwise only when one
//! is due, on an application thread that is blocked in MPI, with the whole context seen idle.

use std::cell::Cell;
use std::time::{Duration, Instant};

use weft_gpu::{Busy, ContextId, Gate, Kernels};

use super::Gpu;
use super::device::Loading;
use crate::core::Core;

/// The pause after the context was found busy doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(1), Duration::from_secs(1));

/// How long a transfer waits for its thread to block in MPI and load the kernels.
const KERNEL_WAIT: Duration = Duration::from_micros(200);

/// How long the courier may take to leave: while messages may be waiting, and at the start or the end.
const FAREWELLS: (Duration, Duration) = (Duration::from_micros(200), Duration::from_millis(10));

pub(super) struct Keeper {
    /// Whether the gate can open between the start and the end.
    pub can_open: bool,
    next_try: Cell<Option<Instant>>,
    pause: Cell<Duration>,
}

impl Keeper {
    pub(super) fn new(can_open: bool) -> Keeper {
        Keeper { can_open, next_try: Cell::new(None), pause: Cell::new(PAUSES.0) }
    }

    fn is_pausing(&self) -> bool {
        self.next_try.get().is_some_and(|time| Instant::now() < time)
    }

    fn note(&self, attempt: &Result<Gate, Busy>) {
        let pause = match attempt {
            Ok(_) => return self.pause.set(PAUSES.0),
            Err(Busy::Blocking) => PAUSES.0,
            Err(_) => self.pause.replace((self.pause.get() * 2).min(PAUSES.1)),
        };
        self.next_try.set(Some(Instant::now() + pause));
    }
}

impl Gpu {
    pub(super) fn try_gate(&self) -> Result<Gate, Busy> {
        if self.dismiss_courier(FAREWELLS.0) {
            self.context.try_gate()
        } else {
            Err(Busy::Blocking)
        }
    }

    fn needs_gate(&self) -> bool {
        self.keeper.can_open
            && (self.loading.get() == Loading::Wanted
                || self.settling.wants_flag()
                || self.imports.borrow().need_closing()
                || self.station_needs_gate())
    }
}

impl Core {
    #[inline(always)]
    pub(crate) fn needs_gate(&self) -> bool {
        self.gpus.are_in_use() && self.any_needs_gate()
    }

    #[inline(never)]
    fn any_needs_gate(&self) -> bool {
        self.gpus.all.borrow().iter().any(|gpu| gpu.needs_gate())
    }

    /// Does what is due, where the context is idle. The caller is an application thread blocked in MPI.
    #[cold]
    pub(crate) fn try_gates(&self) {
        let is_due = |gpu: &Gpu| gpu.needs_gate() && gpu.is_idle() && !gpu.keeper.is_pausing();
        if self.gpus.all.borrow().iter().any(|gpu| is_due(gpu))
            && let Some(gpu) = self.gpus.find(is_due)
        {
            let attempt = gpu.try_gate();
            gpu.keeper.note(&attempt);
            if let Ok(gate) = attempt {
                self.pass_gate(&gpu, &gate);
            }
        }
    }

    pub(super) fn pass_gate(&self, gpu: &Gpu, gate: &Gate) {
        gpu.settling.set_flag(&gpu.context, gate);
        gpu.imports.borrow_mut().close_due(&gpu.context, gate);
        if gpu.loading.get() == Loading::Wanted {
            gpu.loading.set(Loading::Over);
            match Kernels::load(&gpu.context, &gpu.to_gpu.borrow(), self.settings.gpu_courier, gate)
            {
                Ok(kernels) => *gpu.kernels.borrow_mut() = Some(kernels),
                Err(error) if error.is_overdue() => gpu.loading.set(Loading::Wanted),
                Err(error) => {
                    self.report.explain(&format!("Weft's kernels could not be loaded: {error}"))
                }
            }
        }
        self.pass_gate_with_station(gpu, gate);
        self.tasks.note_movement();
    }

    /// Whether `gpu` can launch kernels, after a moment's wait if they may be about to be loaded.
    pub(crate) async fn kernels_soon(&self, gpu: &Gpu) -> bool {
        gpu.want_kernels();
        let is_decided = || {
            gpu.loading.get() == Loading::Over || !gpu.keeper.can_open || gpu.keeper.is_pausing()
        };
        self.tasks.within(KERNEL_WAIT, is_decided).await;
        gpu.has_kernels()
    }

    /// At the start and the end the gate may be tried whatever the settings and the driver.
    pub(super) fn gate_at_either_end(gpu: &Gpu) -> Option<Gate> {
        for queue in [&gpu.to_host, &gpu.to_gpu] {
            queue.borrow().drain(&gpu.context).ok()?;
        }
        gpu.dismiss_courier(FAREWELLS.1).then_some(())?;
        if gpu.keeper.can_open { gpu.context.try_gate() } else { gpu.context.try_gate_on_trust() }
            .ok()
    }

    /// Prepares the context that the application made before `MPI_Init`, if there is one.
    pub(crate) fn start_gpu(&self) {
        // A context that cannot be used is reported to the first call with a buffer in it.
        if let Some(gpu) =
            self.settings.gpu.then(ContextId::existing).flatten().and_then(|id| self.adopt(id).ok())
        {
            gpu.want_kernels();
            gpu.pin(self.node.segment.staging());
            if let Some(gate) = Self::gate_at_either_end(&gpu) {
                self.pass_gate(&gpu, &gate);
            }
        }
    }

    fn with_last_gates(&self, then: impl Fn(&Gpu, &Gate)) {
        self.gpus.bury_dead();
        for gpu in self.gpus.all.borrow().iter() {
            // Where kernels still run, what Weft holds goes with the process.
            Self::gate_at_either_end(gpu).inspect(|gate| then(gpu, gate));
        }
    }

    /// Closes every mapping of another rank's memory.
    pub(crate) fn close_mappings(&self) {
        self.with_last_gates(|gpu, gate| gpu.imports.borrow_mut().close_unused(&gpu.context, gate));
    }

    /// Frees all that Weft holds on the GPUs. The other ranks have closed their mappings of it.
    pub(crate) fn release_gpus(&self) {
        self.with_last_gates(|gpu, gate| {
            gpu.kernels.take().into_iter().for_each(|kernels| kernels.unload(&gpu.context, gate));
            gpu.close_station(gate);
            gpu.context.release(gate);
        });
        self.gpus.all.take().iter().for_each(|gpu| gpu.leave_seat());
        self.withdraw_exports();
    }
}
