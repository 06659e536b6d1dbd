//! Communicators whose ordinary calls wait for a CUDA stream.

use weft_engine::UserStream;

use super::handle;
use crate::environment::engine;
use crate::{Comm, Result, ensure, precautions};

/// The info key whose value is the stream.
pub const TIE_KEY: &str = "weft_cuda_stream";

impl Comm {
    /// Ties it to a `cudaStream_t`, or unties it.
    ///
    /// # Safety
    /// The stream lasts for as long as calls are made on this communicator or on what is made from it.
    pub unsafe fn tie(&self, stream: Option<usize>) -> Result<()> {
        if let Some(stream) = stream.filter(|&stream| !UserStream::is_default(stream)) {
            // SAFETY: the caller's promise.
            unsafe { handle::resolve(stream) }?;
        }
        stream.inspect(|_| precautions::require());
        self.attachments().lock().tie = stream;
        Ok(())
    }

    pub(crate) fn set_tie_hint(&self, value: &str) -> Result<()> {
        let is_none = value.trim().eq_ignore_ascii_case("none");
        let stream = (!is_none).then(|| handle::parse(TIE_KEY, value)).transpose()?;
        // SAFETY: a program that sets the key promises what the manual asks of it.
        unsafe { self.tie(stream) }
    }

    pub(crate) fn tie_hint(&self) -> Option<String> {
        self.attachments().lock().tie.map(|stream| format!("{stream:#x}"))
    }

    /// Waits for the work that its tied stream has now, before a call touches a buffer.
    #[inline(always)]
    pub fn await_stream(&self) -> Result<()> {
        if precautions::are_needed() { self.await_tied_stream() } else { Ok(()) }
    }

    #[inline(never)]
    fn await_tied_stream(&self) -> Result<()> {
        let Some(handle) = self.attachments().lock().tie else { return Ok(()) };
        // A callback has its place in a stream already.
        if !engine().is_on_application_thread() {
            return Ok(());
        }
        // SAFETY: whoever tied the stream keeps it.
        let stream = match unsafe { UserStream::new(handle) } {
            // There is none to wait for before the first context.
            Err(_) if UserStream::is_default(handle) => return Ok(()),
            stream => stream.map_err(weft_engine::Error::from)?,
        };
        ensure!(
            matches!(stream.capture(), Ok(None)),
            Other,
            "the stream that comm is tied to is being captured into a graph, which only the \
             MPIX_*_enqueue calls can join"
        );
        if let Some(work) = stream.work().map_err(weft_engine::Error::from)? {
            engine().wait_for_work(work)?;
        }
        Ok(())
    }
}
