//! What a library that is a guest in its process needs of Linux: threads that take no signals, a way to
//! undo other libraries' handlers, and who is at the other end of a socket.

mod limits;
mod peer;
mod signals;
mod thread;

pub use limits::naming_limit;
pub use peer::{is_own_user, peer_process};
pub use signals::as_guest;
pub use thread::spawn_quietly;
