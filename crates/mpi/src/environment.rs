//! Starting, ending and asking about the job.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

use weft_engine::Engine;

use crate::{Attributed, Basic, Comm, Datatype, Error, Result, ensure, error};

/// The version and subversion of the standard that Weft follows.
pub const STANDARD: (usize, usize) = (5, 0);
/// Weft's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How a program uses threads. Weft is thread-safe at every level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadLevel {
    /// It has one thread.
    Single,
    /// Only the main thread calls MPI.
    Funneled,
    /// One thread at a time calls MPI.
    Serialized,
    /// Any thread calls MPI at any time.
    Multiple,
}

pub(crate) struct Runtime {
    engine: &'static Engine,
    pub(crate) world: Comm,
    pub(crate) own: Comm,
    level: ThreadLevel,
    main_thread: libc::pthread_t,
}

const FRESH: u8 = 0;
const STARTING: u8 = 1;
const RUNNING: u8 = 2;
const FINISHED: u8 = 3;

static STATE: AtomicU8 = AtomicU8::new(FRESH);
static RUNTIME: OnceLock<Runtime> = OnceLock::new();

#[inline]
pub(crate) fn runtime() -> Result<&'static Runtime> {
    RUNTIME.get().ok_or_else(not_running)
}

/// The engine. Everything that needs it is reached through an object that `init` made.
#[inline]
pub(crate) fn engine() -> &'static Engine {
    RUNTIME.get().expect("MPI is initialised").engine
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Joins the job, and returns the level that was asked for.
pub fn init(level: ThreadLevel) -> Result<ThreadLevel> {
    let first =
        STATE.compare_exchange(FRESH, STARTING, Ordering::AcqRel, Ordering::Acquire).is_ok();
    ensure!(first, Other, "MPI has been initialised before, and a process can do that only once");
    let engine = Engine::start()?;
    let (world, own) = Comm::predefined(engine);
    RUNTIME.get_or_init(|| Runtime { engine, world, own, level, main_thread: this_thread() });
    STATE.store(RUNNING, Ordering::Release);
    Ok(level)
}

/// Leaves the job, once every rank has come to do so.
pub fn finalize() -> Result<()> {
    require_running()?;
    let runtime = runtime()?;
    runtime.own.delete_attributes()?;
    runtime.world.delete_attributes()?;
    Basic::all().try_for_each(|basic| Datatype::named(basic).delete_attributes())?;
    let finished = runtime.engine.finish();
    STATE.store(FINISHED, Ordering::Release);
    Ok(finished?)
}

/// Ends the whole job with an exit status.
pub fn abort(code: i32) -> ! {
    // SAFETY: a null stream asks for every output stream to be flushed.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    match RUNTIME.get() {
        Some(runtime) if !is_finalized() => runtime.engine.abort(code),
        // SAFETY: `_exit` has no preconditions.
        _ => unsafe { libc::_exit(code) },
    }
}

#[cold]
fn not_running() -> Error {
    match is_finalized() {
        true => error!(Other, "it was called after MPI_Finalize"),
        false => error!(Other, "it was called before MPI_Init"),
    }
}

/// Fails before `init` and after `finalize`.
#[inline]
pub fn require_running() -> Result<()> {
    if STATE.load(Ordering::Acquire) == RUNNING { Ok(()) } else { Err(not_running()) }
}

/// Whether `init` has returned, even if `finalize` has too.
pub fn is_initialized() -> bool {
    STATE.load(Ordering::Acquire) >= RUNNING
}

/// Whether `finalize` has returned.
pub fn is_finalized() -> bool {
    STATE.load(Ordering::Acquire) == FINISHED
}

/// The level given to `init`.
pub fn thread_level() -> ThreadLevel {
    RUNTIME.get().map_or(ThreadLevel::Single, |runtime| runtime.level)
}

/// Whether this thread called `init`.
pub fn is_main_thread() -> bool {
    RUNTIME.get().is_some_and(|runtime| runtime.main_thread == this_thread())
}

/// Which of the launcher's programs this process runs, if the launcher says.
pub fn appnum() -> Option<usize> {
    RUNTIME.get()?.engine.appnum()
}

/// How many processes the job could usefully have, if the launcher says.
pub fn universe_size() -> Option<usize> {
    RUNTIME.get()?.engine.universe_size()
}

/// The node's name.
pub fn processor_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes at most the length given, which leaves the last zero in place.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Seconds since the first call. They never run backwards.
pub fn time() -> f64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_secs_f64()
}

/// The resolution of [`time`], in seconds.
pub fn tick() -> f64 {
    let mut step = libc::timespec { tv_sec: 0, tv_nsec: 1 };
    // SAFETY: `step` is a valid place for the answer.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC, &mut step) };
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
