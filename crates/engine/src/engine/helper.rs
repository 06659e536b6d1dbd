//! Threads on which the layer above works while the application does something else.
//!
//! A helper may start operations and wait for them. It makes progress while it waits, but it is not
//! an application thread: it never opens the gate, nor runs a user's function.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;
use std::time::Duration;

use super::Engine;
use super::wait::Backoff;
use crate::error::{Error, ErrorKind, Result};

/// A helper may share a core with the application, so it soon sleeps.
const SPIN: Duration = Duration::from_micros(50);

thread_local! {
    pub(super) static IS_HELPER: Cell<bool> = const { Cell::new(false) };
}

impl Engine {
    /// Runs `body` on a new thread, which takes none of the application's signals. A panic there ends the job.
    pub(super) fn start_thread(
        &'static self,
        name: &str,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<JoinHandle<()>> {
        let guarded =
            || catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| self.fail_over_bug());
        weft_os::spawn_quietly(name, guarded).map_err(|error| {
            Error::new(ErrorKind::Other, format!("cannot start a thread: {error}"))
        })
    }

    /// Runs `body` on a new helper.
    pub fn spawn_helper(
        &'static self,
        name: &str,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let as_helper = || {
            IS_HELPER.set(true);
            body();
        };
        self.start_thread(name, as_helper).map(drop)
    }

    /// Whether the caller is neither a helper nor in a CUDA callback.
    pub fn is_on_application_thread(&self) -> bool {
        !IS_HELPER.get() && !weft_gpu::in_callback()
    }

    /// Makes every thread that is in [`Engine::wait_until`] look again.
    pub fn wake_waiters(&self) {
        self.bell.ring();
    }

    /// Has the service thread take over at once, since the caller is about to be busy elsewhere.
    pub fn hurry(&self) {
        self.service.demand();
    }

    #[cold]
    pub(super) fn block_as_helper(&self, done: &mut dyn FnMut() -> bool) {
        let mut backoff = Backoff::new(self, SPIN, false);
        loop {
            let core = self.lock();
            let round = core.round(true);
            core.leave();
            if done() {
                return;
            }
            backoff.pause(round);
        }
    }
}
