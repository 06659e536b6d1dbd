//! The CUDA driver: pointer kinds, contexts, copies, kernels, export and import.
//!
//! Nothing here loads or initialises the driver or synchronises a context, and only `ordered` puts work
//! on a stream of the application's.
//! The driver calls that wait for the application's kernels all take a [`Gate`], which exists only
//! while the context has been seen idle. For the same reason no type frees GPU memory on drop.

mod aside;
mod batch;
mod context;
mod copies;
mod driver;
mod fence;
mod gate;
mod kernels;
mod loader;
mod marks;
mod ordered;
mod outbox;
mod pending;
mod pointer;
mod ranges;
mod rdma;
mod search;
mod share;
mod stream;
mod whereabouts;

pub use aside::{Parking, streams_may_park};
pub use context::{Context, ContextId, Uuid};
pub use copies::{Circumstances, CopyQueue};
pub use driver::Error;
pub use fence::Fence;
pub use gate::{Busy, Gate};
pub use kernels::{Kernels, MAX_FOLD_OPERANDS, PUT_LIMIT, Share};
pub use ordered::{
    Capture, Depot, Flags, GraphLife, Move, Orders, Pinned, Tail, UserStream, Writer, hold_lifeline,
};
pub use outbox::{has_posted_calls, make_posted_calls};
pub use pending::{Fate, Pending};
pub use pointer::{
    Allocation, BLOCK, Kind, Unanswered, classify, has_shut_down, in_callback, is_readable,
    pinned_by,
};
pub use ranges::Ranges;
pub use rdma::Backing;
pub use search::{driver_is_installed, driver_is_loaded, gpu_memory_can_exist};
pub use share::{Export, Handle, IpcHandle, Mapping};
pub use stream::Direction;
pub use whereabouts::likely_bus_id;

use weft_layout::Layout;

/// One end of a copy: the packed stream of `layout` at the GPU address `base`, from byte `start`.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// The address that the layout's offsets count from.
    pub base: usize,
    /// Where the bytes lie.
    pub layout: &'a Layout,
    /// The first packed byte that takes part.
    pub start: usize,
}

impl Operand<'_> {
    /// The address of the first byte, if all of them are adjacent.
    fn block(&self) -> Option<usize> {
        Some(self.base.wrapping_add_signed(self.layout.as_block()?) + self.start)
    }

    /// A number whose lowest set bit is a word size that suits every run.
    fn address_bits(&self) -> usize {
        self.block().unwrap_or(self.base | self.start | self.layout.alignment())
    }
}
