//! Whether the application has work on the GPU.
//!
//! Loading kernels, closing a mapping, freeing and setting context flags all wait for every running
//! kernel, and stall other threads' copies meanwhile. If one of those kernels waits for a message,
//! that is a deadlock, so such calls need a [`Gate`].

use std::ptr;

use crate::context::{EVENT_DISABLE_TIMING, Entered};
use crate::driver::{CAPTURE_ERRORS, Error, NOT_READY, Raw, SUCCESS, call};
use crate::{Context, has_posted_calls};

const LEGACY_STREAM: Raw = ptr::without_provenance_mut(1);
const CONTEXT_SYNC_MEMOPS: u32 = 0x80;

/// Proof that calls which wait for the context's kernels have none to wait for.
pub struct Gate(());

/// Why the gate stays shut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Busy {
    /// A blocking stream has work or is being captured. Asking again is harmless.
    Blocking,
    /// A non-blocking stream has work. Asking again can destroy a graph capture, so do it seldom.
    NonBlocking,
    /// The driver is older than CUDA 12.5, and cannot say.
    Unknown,
}

impl Entered {
    /// Whether it is busy. `None` while a blocking stream is being captured, which a query would spoil.
    pub(crate) fn query_default_stream(&self) -> Result<Option<bool>, Error> {
        let mut capture = 0;
        // SAFETY: the legacy stream always exists, and `capture` is a valid place.
        let answer = unsafe {
            call!(self, cuStreamIsCapturing(LEGACY_STREAM, &mut capture))
                .and_then(|()| call!(self, cuStreamQuery(LEGACY_STREAM)))
        };
        match answer {
            Ok(()) => Ok(Some(false)),
            Err(error) if error.status == NOT_READY => Ok(Some(true)),
            Err(error) if CAPTURE_ERRORS.contains(&error.status) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Context {
    /// Whether a `cudaMemcpy` that has returned may still be under way.
    pub fn default_stream_is_busy(&self) -> Result<bool, Error> {
        match self.briefly(Entered::query_default_stream) {
            Err(error) if error.is_overdue() => Ok(true),
            answer => answer.map(|is_busy| is_busy == Some(true)),
        }
    }

    /// Whether [`Context::try_gate`] can ever succeed.
    pub fn can_test_idleness(&self) -> bool {
        self.driver.cuCtxRecordEvent.is_some()
    }

    /// Opens the gate if no stream at all has work.
    pub fn try_gate(&self) -> Result<Gate, Busy> {
        let record = self.driver.cuCtxRecordEvent.ok_or(Busy::Unknown)?;
        let gate = self.try_gate_on_trust()?;
        let id = self.id;
        // SAFETY: the event is made, used and destroyed here, in its own context.
        let idle = self.briefly(move |entered| unsafe {
            let mut event = ptr::null_mut();
            call!(entered, cuEventCreate(&mut event, EVENT_DISABLE_TIMING))?;
            let idle =
                record(id.0 as Raw, event) == SUCCESS && (entered.cuEventQuery)(event) == SUCCESS;
            (entered.cuEventDestroy_v2)(event);
            Ok(idle)
        });
        (idle == Ok(true)).then_some(gate).ok_or(Busy::NonBlocking)
    }

    /// Opens the gate if no blocking stream has work. It is for the start and the end of MPI, when
    /// no kernel on another stream should be waiting for a message.
    pub fn try_gate_on_trust(&self) -> Result<Gate, Busy> {
        (!has_posted_calls() && self.briefly(Entered::query_default_stream) == Ok(Some(false)))
            .then_some(Gate(()))
            .ok_or(Busy::Blocking)
    }

    /// Makes every later `cudaMemcpy` finish before it returns. False on drivers before CUDA 12.1.
    pub fn make_all_copies_synchronous(&self, _: &Gate) -> bool {
        let (entered, mut flags) = (self.enter(), 0);
        // SAFETY: `flags` is a valid place, and only one bit of it changes.
        entered.cuCtxSetFlags.is_some_and(|set| unsafe {
            (entered.cuCtxGetFlags)(&mut flags) == SUCCESS
                && set(flags | CONTEXT_SYNC_MEMOPS) == SUCCESS
        })
    }
}
