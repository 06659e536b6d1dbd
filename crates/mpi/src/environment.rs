//! Starting, ending and asking about the job.

use std::sync::LazyLock;
use std::time::Instant;

use weft_engine::Engine;
pub use weft_engine::calls;

pub use crate::process::runtime::*;
pub use crate::process::world::*;
use crate::{Handler, Info, Policy, Result};

/// The version and subversion of the standard that Weft follows.
pub const STANDARD: (usize, usize) = (5, 0);
/// Weft's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The handler that communicators start with, and that hears of errors outside the world model.
pub fn initial_handler() -> Handler {
    let name = Info::of_job().get("mpi_initial_errhandler").unwrap_or_default();
    Handler::Initial(match name.to_ascii_lowercase().as_str() {
        "mpi_errors_return" => Policy::Return,
        "mpi_errors_abort" => Policy::Abort,
        _ => Policy::AreFatal,
    })
}

/// The node's name.
pub fn processor_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Seconds since the first call. They never run backwards.
pub fn time() -> f64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_secs_f64()
}

/// The resolution of [`time`], in seconds.
pub fn tick() -> f64 {
    let step = rustix::time::clock_getres(rustix::time::ClockId::Monotonic);
    step.tv_sec as f64 + step.tv_nsec as f64 * 1e-9
}

/// Whether this process can pass CUDA memory to MPI.
pub fn supports_cuda() -> bool {
    weft_engine::gpu_support()
}

/// Does one round of whatever work is waiting.
#[inline]
pub fn progress() {
    engine().poll();
}

/// Makes progress until `done` says to stop.
#[inline]
pub fn wait_until(done: impl FnMut() -> bool) {
    engine().wait_until(done);
}

/// Lets the GPU work of everything that `post` starts go in one launch.
#[inline(always)]
pub fn batch<T>(post: impl FnOnce() -> T) -> T {
    engine().batch(post)
}

/// Posts one request of the library's own, and waits for it.
pub(crate) fn run(post: impl FnOnce(&Engine) -> weft_engine::Request) -> Result<()> {
    batch(|| wait(post(engine())))
}

pub(crate) fn wait(request: weft_engine::Request) -> Result<()> {
    engine().wait(request).error.map_or(Ok(()), |error| Err((*error).into()))
}
