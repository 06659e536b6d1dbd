//! Moves bytes: matching, routes, requests, schedules and progress.
//!
//! All state lies behind one lock. A small host message is matched and copied on the spot. Whatever
//! takes longer is a task: an `async fn` that is polled under that lock, by the application's threads
//! while they are inside MPI and by a service thread when they are not.

#![deny(unsafe_code)]

mod arena;
#[expect(unsafe_code, reason = "addresses become buffers here, and the CPU touches their bytes")]
mod buffer;
mod collective;
mod core;
mod dispatch;
mod engine;
mod errands;
mod error;
mod gamble;
#[expect(unsafe_code, reason = "hands buffers to the driver, and makes them of its memory")]
mod gpu;
mod insight;
mod message;
#[expect(unsafe_code, reason = "hands buffers to copy engines, kernels and reduction loops")]
mod mover;
#[expect(unsafe_code, reason = "hands buffers to libfabric")]
mod network;
#[expect(unsafe_code, reason = "opens and closes lanes and segments")]
mod node;
mod partitioned;
pub mod report;
#[expect(unsafe_code, reason = "an outcome is handed over without a lock")]
mod request;
#[expect(unsafe_code, reason = "makes buffers of its memory")]
mod scratch;
mod spin;
#[expect(unsafe_code, reason = "makes buffers of its memory")]
mod staging;
#[expect(unsafe_code, reason = "hands buffers and their mirrors to a stream")]
mod stream;
mod tally;
mod task;
#[expect(unsafe_code, reason = "makes buffers of the memory that a program has opened")]
mod window;

pub use buffer::{Buffer, Contents, HostBlock};
pub use collective::{Blocks, Call, Collective, Team, Turn};
pub use engine::Engine;
pub use error::{Error, ErrorKind};
pub use insight::{calls, findings};
pub use message::{Envelope, Message, Mode, Pattern};
pub use mover::Reduction;
pub use network::{FarLine, FarPort};
pub use node::{Hold, Identity};
pub use partitioned::{PartReceiver, PartSender, Parts};
pub use request::{Outcome, Request, Status};
pub use stream::{Job, Passage, Start, Stream, Usage};
pub use tally::{Change, Tally};
pub use weft_gpu::{Fence, UserStream, in_callback};
pub use weft_pmi::{LAUNCH_VARIABLES, Program, Spawn};
pub use weft_schedule::Target;
pub use weft_settings as settings;
pub use weft_shm::Region;
pub use weft_shm::{Line, Port, Sign};
pub use window::{Access, Action, Site, Update, Window};

/// A process, as this one numbers it: its rank in the job, or a higher number if it is of another job.
pub type Peer = u32;

/// Whether GPU buffers can be used here. It may be asked at any time, and never initialises CUDA.
pub fn gpu_support() -> bool {
    settings::peek().is_ok_and(|settings| settings.gpu) && weft_gpu::driver_is_installed()
}
