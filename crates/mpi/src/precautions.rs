//! What a few programs have asked to be done before a buffer is used. The others pay one load for it.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use weft_engine::{Buffer, findings};

use crate::environment::engine;
use crate::{Datatype, Result, check};

static ARE_NEEDED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_FOR_LATER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `describe`, whose buffers will be touched in a stream's order and so need not be at rest now.
pub(crate) fn for_later<T>(describe: impl FnOnce() -> T) -> T {
    IS_FOR_LATER.set(true);
    let described = describe();
    IS_FOR_LATER.set(false);
    described
}

/// Turns them on, for the rest of the process.
pub(crate) fn require() {
    ARE_NEEDED.store(true, Relaxed);
}

#[inline(always)]
pub(crate) fn are_needed() -> bool {
    ARE_NEEDED.load(Relaxed)
}

/// Gets a buffer ready that has just been made for the argument `name`.
pub(crate) fn with_buffer(
    buffer: Buffer,
    name: &'static str,
    datatype: &Datatype,
) -> Result<Buffer> {
    if !IS_FOR_LATER.get() {
        before_touching(&buffer, name)?;
    }
    Ok(if findings::are_wanted() { check::describe(buffer, name, datatype) } else { buffer })
}

/// Waits for the GPU work that the settings say to wait for, and looks for other work that writes there.
pub(crate) fn before_touching(buffer: &Buffer, name: &str) -> Result<()> {
    if let Some(work) = buffer.work_to_await() {
        engine().wait_for_work(work)?;
    }
    if findings::are_wanted() {
        check::is_at_rest(buffer, name);
    }
    Ok(())
}
