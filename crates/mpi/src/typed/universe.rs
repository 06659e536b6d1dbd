//! The start and the end of MPI.

use std::io::Write;

use super::{Communicator, named};
use crate::stream::failures;
use crate::{Attachment, Comm, Result, SendBuffer, ThreadLevel, environment};

/// Joins the job, with any thread allowed to communicate. A process can do this once.
///
/// A program that was not started by a launcher is a job of one rank.
pub fn initialize() -> Result<Universe> {
    initialize_with_threading(ThreadLevel::Multiple)
}

/// Joins the job with a stated thread level. Weft is thread-safe at every level.
pub fn initialize_with_threading(level: ThreadLevel) -> Result<Universe> {
    named("initialize", || {
        environment::init(level)?;
        SendBuffer::of_process().attach(Attachment::Automatic)?;
        Ok(Universe { world: Comm::world()?, own: Comm::own()? })
    })
}

/// This process's membership of the job.
///
/// Once it is dropped, MPI is finalised when the process exits with status 0. With any other status the
/// rank does not wait for the others, and the launcher ends the job. So a `?` or a panic in `main` on
/// one rank prints its error and leaves no rank hanging.
#[must_use = "dropping it is how a program says that it is done with MPI"]
pub struct Universe {
    world: &'static Comm,
    own: &'static Comm,
}

impl Universe {
    /// All ranks of the job: `MPI_COMM_WORLD`.
    pub fn world(&self) -> Communicator {
        Communicator(self.world.clone())
    }

    /// This rank alone: `MPI_COMM_SELF`.
    pub fn alone(&self) -> Communicator {
        Communicator(self.own.clone())
    }

    /// The level that was given at the start.
    pub fn threading(&self) -> ThreadLevel {
        environment::thread_level()
    }

    /// The name of this rank's machine.
    pub fn processor_name(&self) -> String {
        environment::processor_name()
    }

    /// Whether buffers may be in CUDA memory. Asking does not initialise CUDA.
    pub fn supports_cuda(&self) -> bool {
        environment::supports_cuda()
    }

    /// Ends MPI now, once every rank has come to do so. Wait for all requests first. Calls on objects
    /// that remain return errors afterwards.
    pub fn finalize(self) -> Result<()> {
        std::mem::forget(self);
        named("finalize", finalize)
    }
}

impl Drop for Universe {
    fn drop(&mut self) {
        if !finalize_at_exit() && !std::thread::panicking() {
            finalize_or_abort();
        }
    }
}

/// The last chance to hear of an enqueued operation's failure.
fn finalize() -> Result<()> {
    environment::finalize()?;
    failures::take(|_| true).map_or(Ok(()), |(_, error)| Err(error))
}

fn finalize_or_abort() {
    if let Err(error) = finalize() {
        eprintln!("weft: finalize: {error}");
        abort(1);
    }
}

/// A destructor cannot tell whether `main` is returning an error, but an exit handler can. Says whether
/// there now is one.
#[cfg(target_env = "gnu")]
fn finalize_at_exit() -> bool {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn handler(status: c_int, process: *mut c_void) {
        // A forked child inherits the handler, and is no rank.
        if status == 0 && process.addr() == std::process::id() as usize {
            finalize_or_abort();
        }
    }
    // SAFETY: the handler has the signature that glibc asks for, and its argument is only a number.
    unsafe { on_exit(handler, std::ptr::without_provenance_mut(std::process::id() as usize)) == 0 }
}

#[cfg(not(target_env = "gnu"))]
fn finalize_at_exit() -> bool {
    false
}

/// Ends the job, after what this rank has printed.
pub(super) fn abort(status: i32) -> ! {
    let _ = std::io::stdout().flush();
    environment::abort(status)
}

/// Runs the program's code at a place where a panic would leave other ranks waiting for ever.
pub(super) fn abort_on_panic<T>(body: impl FnOnce() -> T) -> T {
    const STATUS_OF_PANIC: i32 = 101;
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(body))
        .unwrap_or_else(|_| abort(STATUS_OF_PANIC))
}
