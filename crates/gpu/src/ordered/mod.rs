//! Work on the application's own streams, for stream-ordered MPI.
//!
//! The stream and the host meet in pinned memory alone. The stream *fills* a mirror from a GPU buffer,
//! and *signals* that it has come so far. Later it *awaits* the host's release, *drains* a mirror into
//! a GPU buffer, and *resets* the release. All of that is enqueued beforehand and holds no value that
//! changes, so a graph can replay it, and releasing a stream takes no driver call.

mod depot;
mod flags;
mod launch;
mod lifeline;
mod pinned;
mod user_stream;
mod writer;

pub use self::depot::Depot;
pub use self::flags::Flags;
pub use self::lifeline::hold_lifeline;
pub use self::pinned::Pinned;
pub use self::user_stream::{Capture, GraphLife, UserStream};
pub use self::writer::{Move, Orders, Tail, Writer};
