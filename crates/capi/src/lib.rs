//! What stands between a C caller and `weft-mpi`, for any ABI.
//!
//! The entry points are generated from the table in `weft-api`, and are made of calls to [`Binding`]:
//! one to read each argument, one to write each result, and [`Binding::enter`] around them all. An
//! [`Abi`] supplies the numbers.
//!
//! A C pointer enters through [`Arg::new`], which is where its validity is promised. Null pointers,
//! stale handles and values out of range are all errors, not crashes.

mod abi;
mod arg;
mod attributes;
mod buffers;
mod callbacks;
mod codes;
mod completion;
mod contents;
mod files;
mod fortran;
mod general;
mod handlers;
mod handles;
mod keyvals;
mod late;
mod operations;
mod raise;
mod registry;
mod requests;
mod scalars;
mod sessions;
mod slots;
mod spawning;
mod state;
mod status;
mod streams;
mod text;
mod tools;
mod windows;

pub use abi::{Abi, Binding, Codes, Inquiry, Space, StatusWords};
pub use arg::{Arg, Int, Number, Place, Places, Pointer, array, peek};
pub use attributes::PointerPlace;
pub use buffers::{Detachment, Weights};
pub use completion::{Look, Requests};
pub use contents::Contents;
pub use fortran::Logicals;
pub use operations::UserOp;
pub use raise::Blame;
pub use requests::{Pending, RequestSlot, Watched};
pub use state::State;
pub use status::{CStatus, Report, StatusPlace};
pub use text::TextPlace;
pub use tools::Cell;
