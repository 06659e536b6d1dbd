//! Sets up what a context's streams share, and sees to the parts of that which need the gate.

use std::rc::Rc;
use std::sync::Arc;

use weft_gpu::{ContextId, Depot, Gate, streams_may_park};

use super::Gpu;
use super::device::Loading;
use crate::core::Core;
use crate::error::Result;
use crate::stream::{Station, refused};

/// Pinning is slow, so this much pinned memory may lie unused between enqueued operations.
const KEPT_BYTES: usize = 512 << 20;

impl Gpu {
    pub(super) fn station_needs_gate(&self) -> bool {
        self.station.borrow().as_ref().is_some_and(|station| {
            self.relay_loading.get() == Loading::Wanted || station.depot.surplus() > KEPT_BYTES
        })
    }

    /// Frees all that the streams held, unless one is left.
    pub(super) fn close_station(&self, gate: &Gate) {
        match self.station.take().map(Arc::try_unwrap) {
            Some(Ok(station)) => station.depot.release(gate),
            Some(Err(station)) => station.depot.trim(gate),
            None => {}
        }
    }
}

impl Core {
    fn gpu_in(&self, context: ContextId) -> Option<Rc<Gpu>> {
        self.gpus.find(|gpu| gpu.context.id() == context)
    }

    /// The station of a context, and whether it has just been made.
    pub(crate) fn station(&self, context: ContextId) -> Result<(Arc<Station>, bool)> {
        let gpu = self.gpu_in(context).map_or_else(|| self.adopt(context), Ok)?;
        if let Some(station) = gpu.station.borrow().clone() {
            return Ok((station, false));
        }
        // The gate may never open once the streams are busy.
        gpu.want_kernels();
        gpu.pin(self.node.segment.staging());
        let depot = Depot::new(context).map_err(refused)?;
        if !depot.has_memory_operations() {
            self.report
                .explain("the driver has no stream memory operations, so streams wait more slowly");
        }
        let station = Arc::new(Station::new(depot, gpu.seat));
        gpu.station.replace(Some(Arc::clone(&station)));
        Ok((station, true))
    }

    /// Loads the kernels if the context is idle. Says whether there is nothing left to load.
    pub(crate) fn equip_station(&self, context: ContextId) -> bool {
        let Some(gpu) = self.gpu_in(context) else { return true };
        let is_done = || gpu.relay_loading.get() == Loading::Over;
        // Without the idle test, the gate does not see a stream that waits for this very engine.
        if is_done() || (!gpu.keeper.can_open && streams_may_park()) {
            return true;
        }
        if let Some(gate) = gpu.is_idle().then(|| Self::gate_at_either_end(&gpu)).flatten() {
            self.pass_gate(&gpu, &gate);
        }
        is_done()
    }

    pub(super) fn pass_gate_with_station(&self, gpu: &Gpu, gate: &Gate) {
        let Some(station) = gpu.station.borrow().clone() else { return };
        if gpu.relay_loading.replace(Loading::Over) == Loading::Wanted
            && let Err(error) = station.depot.load_kernel(gate)
        {
            self.report.explain(&format!("the kernel for streams could not be loaded: {error}"));
        }
        if station.depot.surplus() > KEPT_BYTES {
            station.depot.trim(gate);
        }
    }

    /// Frees the pinned memory that no stream of a context uses, if the context is idle.
    pub(crate) fn trim_station(&self, context: ContextId) {
        if let Some(gpu) = self.gpu_in(context).filter(|gpu| gpu.keeper.can_open && gpu.is_idle())
            && let Some(station) = gpu.station.borrow().as_ref().filter(|it| it.depot.surplus() > 0)
            && let Ok(gate) = gpu.try_gate()
        {
            station.depot.trim(&gate);
        }
    }
}
