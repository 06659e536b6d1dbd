//! What a library that is a guest in its process needs of Linux: threads that take no signals, a way to
//! undo other libraries' handlers, who is at the other end of a socket, locks on files, and ways to end.

mod limits;
mod output;
mod peer;
mod process;
mod signals;
mod storage;
mod thread;

pub use limits::naming_limit;
pub use output::{await_readers, flush_streams};
pub use peer::{is_own_user, peer_process};
pub use process::{ancestry, exit_at_once, online_cores, run_at_exit, this_thread};
pub use signals::as_guest;
pub use storage::{Locking, lock_range, reserve};
pub use thread::{is_quiet_thread, spawn_quietly};
