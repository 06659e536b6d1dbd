//! Threads that the application does not notice.

use std::io;
use std::thread::{Builder, JoinHandle};

use crate::naming_limit;
use crate::signals::Blocked;

/// Starts a thread with every signal blocked, so that the application's signals go to its own threads.
pub fn spawn_quietly(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let _inherited = Blocked::all();
    Builder::new().name(name.into()).spawn(body).map_err(naming_limit)
}
