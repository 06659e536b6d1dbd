//! One node: segments, rings, wake-ups, descriptor passing and single-copy reads.
//!
//! Each rank owns one [`Segment`], which holds all that others write to it. They get its descriptor
//! at the rank's [`Door`], on first contact. Nothing here has a name in the file system.

mod address;
mod bell;
mod bias;
mod board;
mod claims;
mod door;
mod file;
mod keeper;
mod latch;
mod memory;
mod porch;
mod port;
mod porter;
mod region;
mod ring;
mod seat;
mod segment;
mod shelf;
mod sign;
mod sync;

pub use address::Address;
pub use bell::{Armed, Bell};
pub use bias::Bias;
pub use board::{Board, Entry};
pub use claims::{Claim, Claims};
pub use door::{Door, Parcel};
pub use latch::{Latch, Updating};
pub use memory::{Process, Shortfall};
pub use port::{Line, Port};
pub use porter::Porter;
pub use region::Region;
pub use ring::{Arrival, Consumer, Frame, INLINE, Producer, Ring};
pub use seat::{GpuSeat, GpuTurn};
pub use segment::{Doorbell, Lane, LaneReader, LaneWriter, MAX_FRAME, MAX_LANES, STAGING, Segment};
pub use shelf::{Label, SHELF_PLACES, Shelf};
pub use sign::Sign;
