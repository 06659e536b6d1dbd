//! Collective algorithms as pure functions from a shape to steps. All sizes are packed bytes.
//!
//! Every schedule keeps these promises:
//!
//! - It completes even if each send waits for its receive.
//! - It never writes an input, and no step writes what another between the same fences touches.
//! - A reduction combines in rank order and gives every rank the same bits. Its bracketing depends
//!   only on the number of ranks, the length and the target.
//! - Scratch is at most 32 MiB, or three units (each rounded up to 256 bytes) if that is more.
//!   Folded scratch spans start at multiples of 16, and of 256 in vectors over 8 KiB.
//!
//! ```
//! use weft_schedule::{Shape, Step, Target, plan};
//!
//! let sum = Shape::Reduce { to: Target::All, len: 8, unit: 8, in_place: false };
//! let steps = plan(0, 2, &sum).steps;
//! assert!(matches!(
//!     steps[..],
//!     [Step::Send { to: 1, .. }, Step::Receive { from: 1, .. }, Step::Fence, Step::Fold { .. }]
//! ));
//! ```

#![forbid(unsafe_code)]

mod allgather;
mod alltoall;
mod barrier;
mod between;
mod broadcast;
mod builder;
mod gather;
mod neighbors;
mod reduce;
mod scan;
mod scatter;
mod segment;
mod select;
mod shape;
mod step;
mod tree;

pub use select::{SHORT, plan, plan_slices, slices};
pub use shape::{Shape, Sizes, Target};
pub use step::{Schedule, Slot, Span, Step};
