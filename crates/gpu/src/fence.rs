//! Tells when the application's GPU work of some moment has ended, without waiting for it.

use std::ptr;

use crate::ContextId;
use crate::context::{EVENT_DISABLE_TIMING, Entered};
use crate::driver::{Driver, Error, NOT_READY, Raw, SUCCESS, call};

/// Work that was under way when this was made.
pub struct Fence {
    context: ContextId,
    /// `None` stands for the default stream, which is asked instead. An event there would make each
    /// blocking stream wait for all the others.
    event: Option<Raw>,
}

impl Fence {
    fn enter(context: ContextId) -> Entered {
        Entered::new(Driver::get().expect("a context comes from a driver"), context)
    }

    /// `None` if there is no such work.
    pub(crate) fn recorded(
        context: ContextId,
        record: impl FnOnce(Raw) -> Result<(), Error>,
    ) -> Result<Option<Fence>, Error> {
        let (entered, mut event) = (Fence::enter(context), ptr::null_mut());
        // SAFETY: `event` is a valid place for the result.
        unsafe { call!(entered, cuEventCreate(&mut event, EVENT_DISABLE_TIMING)) }?;
        let fence = Fence { context, event: Some(event) };
        record(event)?;
        Ok((!fence.is_passed()?).then_some(fence))
    }

    /// The work of the default stream, and of the blocking streams, which that waits for.
    pub fn after_default_stream(context: ContextId) -> Option<Fence> {
        Some(Fence { context, event: None }).filter(|fence| fence.is_passed() != Ok(true))
    }

    /// The work of every stream, as far as the driver can tell. This destroys a graph capture on a
    /// non-blocking stream.
    pub fn after_everything(context: ContextId) -> Option<Fence> {
        let entered = Fence::enter(context);
        entered.query_default_stream().ok()??;
        let Some(record) = entered.cuCtxRecordEvent else {
            return Fence::after_default_stream(context);
        };
        // SAFETY: the event was made in this context.
        let record = |event| match unsafe { record(context.0 as Raw, event) } {
            SUCCESS => Ok(()),
            status => Err(Error { call: "cuCtxRecordEvent", status }),
        };
        Fence::recorded(context, record).ok()?
    }

    /// Whether the work has ended.
    pub fn is_passed(&self) -> Result<bool, Error> {
        let entered = Fence::enter(self.context);
        let Some(event) = self.event else {
            return Ok(entered.query_default_stream()? != Some(true));
        };
        // SAFETY: the event was made in this context.
        match unsafe { call!(entered, cuEventQuery(event)) } {
            Err(error) if error.status == NOT_READY => Ok(false),
            answer => answer.map(|()| true),
        }
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        if let Some(event) = self.event {
            // SAFETY: the event is this fence's. The driver frees it once its work has ended.
            unsafe { (Fence::enter(self.context).cuEventDestroy_v2)(event) };
        }
    }
}
