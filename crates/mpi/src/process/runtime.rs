//! The engine, which runs while the world model or any session does.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use weft_engine::{Engine, Identity};

use super::{names, parent, ports, world};
use crate::session::kinds;
use crate::{Error, Info, Result, check, precautions};

struct Users {
    count: usize,
    /// Why the engine could not start. That is tried only once.
    failure: Option<Error>,
}

static USERS: Mutex<Users> = Mutex::new(Users { count: 0, failure: None });
static RUNNING: AtomicBool = AtomicBool::new(false);
static RUNTIME: OnceLock<(&Engine, Identity)> = OnceLock::new();

/// The engine. Everything that needs it is reached through an object that was made after [`enter`].
#[inline]
pub(crate) fn engine() -> &'static Engine {
    RUNTIME.get().expect("MPI is initialised").0
}

/// What other processes know this one by.
pub(crate) fn identity() -> Identity {
    RUNTIME.get().expect("MPI is initialised").1
}

/// Counts one more user. The first ever joins the job, and returns when every rank has.
pub(crate) fn enter() -> Result<()> {
    let mut users = USERS.lock();
    if users.count == 0 && users.failure.is_none() {
        users.failure = RUNTIME.get().map_or_else(start, |(engine, _)| Ok(engine.resume()?)).err();
    }
    users.failure.clone().map_or(Ok(()), Err)?;
    users.count += 1;
    RUNNING.store(true, Ordering::Release);
    Ok(())
}

fn start() -> Result<()> {
    let engine = Engine::start()?;
    RUNTIME.get_or_init(|| (engine, engine.identity()));
    if engine.needs_precautions() {
        precautions::require();
    }
    let info = Info::of_job();
    // With no launcher of its own, a process may have inherited the number from another job's rank.
    let set = if engine.appnum().is_some() { Info::set_default } else { Info::set };
    set(&info, "maxprocs", &engine.size().to_string());
    // Hydra passes its `-memory-alloc-kinds` so.
    if let Some(list) = engine.launcher_says("PMI_mpi_memory_alloc_kinds") {
        info.set_default(kinds::SUPPORTED, &list);
    }
    parent::connect()
}

/// Counts one user less, and after the last one gets ready to exit. `meanwhile` runs when the last
/// has let go of other processes' memory, and has not yet freed its own.
pub(crate) fn leave(meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut users = USERS.lock();
    users.count -= 1;
    if users.count > 0 {
        return meanwhile();
    }
    engine().settle_streams();
    check::report_forgotten();
    names::unpublish_all();
    ports::close_all();
    engine().withdraw();
    let result = meanwhile().and(engine().finish().map_err(Into::into));
    RUNNING.store(false, Ordering::Release);
    result
}

/// Fails unless the world model or a session is running.
#[inline]
pub fn require_running() -> Result<()> {
    if RUNNING.load(Ordering::Acquire) { Ok(()) } else { Err(world::not_running()) }
}

/// Ends the whole job with an exit status.
pub fn abort(code: i32) -> ! {
    weft_os::flush_streams();
    match require_running() {
        Ok(()) => engine().abort(code),
        Err(_) => weft_os::exit_at_once(code),
    }
}

/// This process's rank in its job, once it has joined that.
pub fn rank() -> Option<usize> {
    Some(RUNTIME.get()?.0.rank() as usize)
}

/// Which of the launcher's programs this process runs, if the launcher says.
pub fn appnum() -> Option<usize> {
    RUNTIME.get()?.0.appnum()
}

/// How many processes the job could usefully have, if that is known.
pub fn universe_size() -> Option<usize> {
    RUNTIME.get()?.0.universe_size()
}
