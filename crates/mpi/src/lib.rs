//! MPI for Rust: safe, typed and CUDA-aware. The whole library is Rust, so it needs no C MPI, clang,
//! bindgen or CUDA toolkit.
//!
//! ```
//! use weft_mpi::ops::Sum;
//!
//! fn main() -> weft_mpi::Result<()> {
//!     let universe = weft_mpi::initialize()?;
//!     let world = universe.world();
//!     let (rank, size) = (world.rank(), world.size());
//!
//!     let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
//!     let mut theirs = [0.0; 3];
//!     world.send_receive(&[rank as f64; 3], &mut theirs, (next, 0), (previous, 0))?;
//!     assert_eq!(theirs, [previous as f64; 3]);
//!
//!     assert_eq!(world.all_reduce_value(1, Sum)?, size);
//!     Ok(())
//! }
//! ```
//!
//! Start it with `mpiexec -n 4 target/release/program`. The package `weft-cli` has that launcher.
//!
//! [`initialize`] gives a [`Universe`], and that a [`Communicator`], whose methods are the sends, receives
//! and collectives. A call takes its counts from its [`buffer`]s, so none can overrun one, and a
//! [`nonblocking`] call keeps its buffers until it has ended. Every failure is an [`Error`].
//!
//! As in any MPI, all ranks must make the same collective calls in the same order. No type can check
//! that across processes, and what this crate promises about memory assumes it.
//!
//! # GPU memory
//!
//! With the feature `cudarc`, that crate's slices and views are buffers like any other, and its
//! `DriverError` converts to [`Error`]. A call first waits for the slice's own stream, and for the work on
//! other streams that cudarc tracks for the slice. When the operation is complete, any stream may use it.
//! The module `streams` enqueues operations instead, with no wait on the host.
//!
//! ```no_run
//! # #[cfg(feature = "cudarc")]
//! # fn f(world: &weft_mpi::Communicator) -> weft_mpi::Result<()> {
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let mut field = stream.clone_htod(&[1.0f32; 1024])?;
//! world.all_reduce_in_place(&mut field, weft_mpi::ops::Sum)?;
//! # Ok(()) }
//! ```

mod attribute;
mod check;
mod collective;
mod comm;
mod data;
mod datatype;
#[doc(hidden)]
pub mod environment;
mod error;
mod file;
#[doc(hidden)]
pub mod fortran;
mod group;
mod handler;
mod info;
#[doc(hidden)]
pub mod memory;
mod object;
mod op;
mod point;
mod precautions;
mod process;
mod request;
#[doc(hidden)]
pub mod section;
mod session;
mod staging;
mod status;
#[doc(hidden)]
pub mod stream;
#[doc(hidden)]
pub mod tool;
mod topology;
mod typed;
mod window;

pub use environment::ThreadLevel;
pub use error::{Class, Error, Result};
pub use group::Comparison;
#[doc(no_inline)]
pub use typed::nonblocking::scope;
#[cfg(feature = "cudarc")]
pub use typed::streams;
pub use typed::{Any, Communicator, Universe, initialize, initialize_with_threading};
pub use typed::{buffer, groups, io, nonblocking, one_sided, ops, point_to_point, topologies};

// The rest is the untyped layer: the meaning of MPI, chapter by chapter, under both `typed` and the C
// entry points. It is hidden from the documentation, and may change in any release.
//
// It checks arguments, keeps MPI's objects and turns each call into requests to `weft-engine`.
// It knows no ABI: handles, sentinels and error codes belong to `weft-capi`. User memory enters
// through `Address::new` alone, and nothing here dereferences it unless the engine says that it is
// host memory. The other thing taken on trust is the stream that an info key names (`Comm::tie`).
//
// A call that has blocking, nonblocking and persistent forms is one method here. It returns a
// `Transfer`, an `Operation` or a `Collective`, which can be run, started or made persistent.
//
// The engine takes none of this layer's locks, so one may be held across a call into it. None is held
// across a user's callback, except an atomic file's across its data conversions.

#[doc(hidden)]
pub use data::{Address, Data};
#[doc(hidden)]
pub use datatype::{
    Argument, Basic, Combiner, Datatype, Distribution, Grid, Lengths, Order, Recipe,
    Representation, TypeClass, Unit, Width,
};
#[doc(hidden)]
pub use group::Group;
#[doc(hidden)]
pub use info::Info;
#[doc(hidden)]
pub use object::{Id, Kind, Object};
#[doc(hidden)]
pub use op::{Builtin, Op, UserFunction};
#[doc(hidden)]
pub use process::{Launch, names, ports};
#[doc(hidden)]
pub use request::{Callbacks, Described, Operation, Repeatable, Request, Work};
#[doc(hidden)]
pub use status::{Outcome, Rank, Status, Tag};
#[doc(hidden)]
pub use topology::{Cartesian, DistributedGraph, Graph, TopologyKind, balance_dimensions};

// Rustdoc would list what a glob re-exports even if that is hidden, so it is not told that they are public.
#[cfg(not(doc))]
#[doc(hidden)]
pub use {
    attribute::*, collective::*, comm::*, file::*, handler::*, point::*, session::*, window::*,
};
#[cfg(doc)]
use {attribute::*, collective::*, comm::*, file::*, handler::*, point::*, session::*, window::*};
