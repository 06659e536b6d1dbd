//! The world model: `MPI_Init`, `MPI_Finalize` and the predefined communicators.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use weft_engine::{calls, findings};

use super::runtime::{engine, enter, leave};
use crate::{Attributed, Basic, Comm, Datatype, Error, Info, Result, ensure, error};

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

impl ThreadLevel {
    /// The name of its constant, by which info objects know it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            ThreadLevel::Single => "MPI_THREAD_SINGLE",
            ThreadLevel::Funneled => "MPI_THREAD_FUNNELED",
            ThreadLevel::Serialized => "MPI_THREAD_SERIALIZED",
            ThreadLevel::Multiple => "MPI_THREAD_MULTIPLE",
        }
    }

    pub(crate) fn named(name: &str) -> Result<ThreadLevel> {
        let levels = [Self::Single, Self::Funneled, Self::Serialized, Self::Multiple];
        levels.into_iter().find(|level| level.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            error!(InfoValue, "thread_level is \"{name}\", which is no MPI_THREAD_ constant")
        })
    }
}

pub(crate) struct WorldModel {
    pub(crate) world: Comm,
    pub(crate) own: Comm,
    level: ThreadLevel,
    main_thread: usize,
}

const FRESH: u8 = 0;
const STARTING: u8 = 1;
const RUNNING: u8 = 2;
const FINISHED: u8 = 3;

static STATE: AtomicU8 = AtomicU8::new(FRESH);
static MODEL: OnceLock<WorldModel> = OnceLock::new();

#[inline]
pub(crate) fn world_model() -> Result<&'static WorldModel> {
    MODEL
        .get()
        .ok_or_else(|| error!(Comm, "the predefined communicators exist only after MPI_Init"))
}

/// Begins the world model, and returns the level that was asked for.
pub fn init(level: ThreadLevel) -> Result<ThreadLevel> {
    let first =
        STATE.compare_exchange(FRESH, STARTING, Ordering::AcqRel, Ordering::Acquire).is_ok();
    ensure!(first, Other, "MPI has been initialised before, and a process can do that only once");
    enter()?;
    if level == ThreadLevel::Multiple {
        calls::expect_threads();
    }
    Info::of_job().set("thread_level", level.name());
    let (world, own) = Comm::predefined();
    MODEL.get_or_init(|| WorldModel { world, own, level, main_thread: weft_os::this_thread() });
    STATE.store(RUNNING, Ordering::Release);
    Ok(level)
}

/// Ends the world model, once every rank has come to do so.
pub fn finalize() -> Result<()> {
    let model = MODEL.get().filter(|_| !is_finalized()).ok_or_else(not_running)?;
    model.own.delete_attributes()?;
    model.world.delete_attributes()?;
    Basic::all().try_for_each(|basic| Datatype::named(basic).delete_attributes())?;
    engine().settle_streams();
    if findings::are_wanted() {
        engine().declare_end(&model.world.channel()?.team);
    }
    let rally = || engine().rally().map_err(Error::from);
    let finished = rally().and(leave(rally));
    STATE.store(FINISHED, Ordering::Release);
    finished
}

#[cold]
pub(super) fn not_running() -> Error {
    match is_finalized() {
        true => error!(Other, "it was called after MPI_Finalize"),
        false => error!(Other, "it was called before MPI_Init"),
    }
}

/// Whether `init` has returned, even if `finalize` has too.
pub fn is_initialized() -> bool {
    STATE.load(Ordering::Acquire) >= RUNNING
}

/// Whether `finalize` has returned.
pub fn is_finalized() -> bool {
    STATE.load(Ordering::Acquire) == FINISHED
}

/// The level given to `init`. Sessions alone allow the highest.
pub fn thread_level() -> ThreadLevel {
    MODEL.get().map_or(ThreadLevel::Multiple, |model| model.level)
}

/// Whether this thread called `init`.
pub fn is_main_thread() -> bool {
    MODEL.get().is_some_and(|model| model.main_thread == weft_os::this_thread())
}
