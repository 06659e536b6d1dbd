//! Opens the application's buffers to the network adapter.

use std::ops::Range;

use weft_fabric::{Access, Endpoint, Memory, Registration, Wishes};
use weft_gpu::Kind;

use super::Network;
use crate::Buffer;
use crate::buffer::GpuMemory;
use crate::core::Core;
use crate::settings::{ExportPolicy, Settings, Switch};

const OUT_OF_REACH: &str = "the network adapter does not reach GPU memory";

pub(super) fn wishes(local_rank: usize, settings: &Settings) -> Wishes {
    let is_wanted = match settings.network_gpu {
        Switch::Off => false,
        Switch::On => true,
        Switch::Auto => weft_gpu::driver_is_loaded(),
    };
    let near = settings.gpu.then(|| weft_gpu::likely_bus_id(local_rank)).flatten();
    Wishes { gpu: settings.gpu && is_wanted, near, local_rank }
}

impl Core {
    /// Registers a settled buffer, or tells the report why it has to be staged.
    pub(crate) fn register(
        &self,
        network: &Network,
        buffer: &Buffer,
        access: Access,
    ) -> Option<Registration> {
        self.try_to_register(network, buffer, access)
            .inspect_err(|why| self.report.explain(why))
            .ok()
    }

    fn try_to_register(
        &self,
        network: &Network,
        buffer: &Buffer,
        access: Access,
    ) -> Result<Registration, String> {
        let start =
            buffer.address().ok_or("a buffer that crosses the network is not contiguous")?;
        let range = start..start + buffer.len();
        if buffer.is_host() {
            // SAFETY: the caller keeps the buffer for as long as the registration.
            return unsafe { network.endpoint.register(range, Memory::Host, access) }
                .map_err(|error| error.to_string());
        }
        let memory = buffer.gpu().ok_or("a buffer that crosses the network spans allocations")?;
        // SAFETY: as above.
        unsafe { self.register_on_gpu(network.endpoint, range, memory, access) }
    }

    /// Settling has set `SYNC_MEMOPS` where the driver allows it, as GPUDirect RDMA demands.
    ///
    /// # Safety
    /// `range` lies in `memory`, which outlives the caller's use of the registration.
    unsafe fn register_on_gpu(
        &self,
        endpoint: &'static Endpoint,
        range: Range<usize>,
        memory: &GpuMemory,
        access: Access,
    ) -> Result<Registration, String> {
        if !endpoint.takes_gpu_memory() {
            let cause = endpoint.gpu_failure().map(|error| format!(": {error}"));
            return Err(OUT_OF_REACH.to_owned() + &cause.unwrap_or_default());
        } else if memory.allocation.kind == Kind::Managed {
            return Err("a network adapter cannot pin managed memory".into());
        }
        let gpu = self.gpu_of(memory).map_err(|error| error.to_string())?;
        let context = &gpu.context;
        // A kernel that is waiting for this message could otherwise read what was there before.
        if access != Access::Offered && !context.orders_remote_writes() {
            return Err("this GPU does not order a network adapter's writes".into());
        }
        let pins = &self.gpus.pins;
        if let Some(registration) = pins.find(&range, access) {
            return Ok(registration);
        }
        let attempt = || {
            let dmabuf = endpoint.wants_dmabuf().then(|| context.dmabuf(range.clone())).flatten();
            let memory = Memory::Gpu { device: context.device(), dmabuf };
            // SAFETY: the caller's promise. One that is kept is used again only for the same memory.
            context.while_current(|| unsafe { endpoint.register(range.clone(), memory, access) })
        };
        let mut outcome = attempt();
        // Those that are kept may have taken all the room. Pool memory fails in any case.
        if outcome.is_err() && memory.allocation.kind != Kind::Private && !pins.is_empty() {
            pins.clear();
            outcome = attempt();
        }
        let registration = outcome.map_err(|error| error.to_string())?;
        if self.settings.gpu_export == ExportPolicy::All {
            let backing = context.backing(&memory.allocation, range.clone());
            pins.keep(range, access, backing, registration.clone());
        }
        Ok(registration)
    }
}
