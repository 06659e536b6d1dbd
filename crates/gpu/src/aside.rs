//! Driver calls that a parked stream can hold up, and whose result is needed at once.
//!
//! Behind a parked stream, the first launch of a kernel stalls every copy, and a launch into a full
//! queue stalls every other call. Only the engine can release that stream, so its lock must not be
//! held through such a wait. While streams are in use, these calls run on a thread of their own, and
//! the caller takes a slower route if one is overdue.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use crate::Context;
use crate::context::Entered;
use crate::driver::{Error, NOT_READY};

/// Far longer than any of them takes by itself. What an overdue call allocates is never freed.
const PATIENCE: Duration = Duration::from_millis(200);

const OVERDUE: Error = Error { call: "a call behind a parked stream", status: NOT_READY };

static PARKINGS: AtomicUsize = AtomicUsize::new(0);
/// The thread of the last call that was overdue. While it runs, another call would fare no better.
static STRAGGLER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

/// While one exists, a stream of the application's may be waiting for Weft.
pub struct Parking(());

impl Parking {
    /// Announces such a stream.
    pub fn begin() -> Parking {
        PARKINGS.fetch_add(1, Relaxed);
        Parking(())
    }
}

impl Drop for Parking {
    fn drop(&mut self) {
        PARKINGS.fetch_sub(1, Relaxed);
    }
}

/// Whether there is a [`Parking`].
#[inline]
pub fn streams_may_park() -> bool {
    PARKINGS.load(Relaxed) > 0
}

impl Context {
    /// Makes `calls` in this context, and gives up on them after a while if a stream may be parked.
    pub(crate) fn briefly<T: Send + 'static>(
        &self,
        calls: impl FnOnce(&Entered) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if !streams_may_park() {
            return calls(&self.enter());
        } else if STRAGGLER.lock().as_ref().is_some_and(|thread| !thread.is_finished()) {
            return Err(OVERDUE);
        }
        let ((reply, answer), driver, id) = (mpsc::channel(), self.driver, self.id);
        let body = move || drop(reply.send(calls(&Entered::new(driver, id))));
        let thread = weft_os::spawn_quietly("weft-aside", body);
        answer.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            *STRAGGLER.lock() = thread.ok();
            Err(OVERDUE)
        })
    }
}
