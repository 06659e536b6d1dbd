//! Threads that the application does not notice.

use std::cell::Cell;
use std::io;
use std::thread::{Builder, JoinHandle};

use crate::naming_limit;
use crate::signals::{Blocked, unblock_faults};

thread_local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
}

/// Starts a thread that blocks every signal but its own faults, so that the application's signals go to its own threads.
pub fn spawn_quietly(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let _inherited = Blocked::all();
    let body = || {
        IS_OURS.set(true);
        unblock_faults();
        body()
    };
    Builder::new().name(name.into()).spawn(body).map_err(naming_limit)
}

/// Whether the calling thread was started so.
pub fn is_quiet_thread() -> bool {
    IS_OURS.get()
}
