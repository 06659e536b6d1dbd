//! Packets and remote reads between nodes, on a libfabric that is loaded at run time.
//!
//! An [`Endpoint`] is one reliable-datagram endpoint with a fixed pool of buffers for all its peers.
//! It promises no order, and knows nothing of ranks, jobs or flow control.

mod abi;
mod choice;
mod endpoint;
mod error;
mod guest;
mod library;
mod objects;
mod offers;
mod registration;
mod survey;
#[cfg(test)]
mod tests;
mod traffic;

pub use endpoint::Endpoint;
pub use error::Error;
pub use registration::{Access, Key, Memory, Registration};
pub use survey::{Provider, Survey, survey};

/// The longest address of an endpoint.
pub const MAX_NAME: usize = 64;

/// The longest packet that is sent from a copy, and the longest that every provider takes.
pub const MAX_PACKET: usize = 17 << 10;

/// What a rank would like of its endpoint.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    /// Whether to ask for `FI_HMEM`, for which libfabric may initialise CUDA.
    pub gpu: bool,
    /// The PCI bus id of the rank's GPU, such as `0000:3b:00.0`.
    pub near: Option<String>,
    /// Spreads the ranks of a node over equally near adapters.
    pub local_rank: usize,
}

/// Another endpoint, as [`Endpoint::meet`] returned it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Destination(u32);

/// What [`Endpoint::poll`] found.
#[derive(Debug)]
pub enum Event<'a> {
    /// A packet, from anyone who knows this endpoint's address.
    Packet(&'a [u8]),
    /// The end of an [`Endpoint::read`].
    Read {
        /// The number that the read was given.
        ticket: u64,
        /// Whether all bytes have landed.
        result: Result<(), Error>,
    },
    /// The tail of an [`Endpoint::send_with_tail`] is its owner's again, whatever became of the packet.
    Sent {
        /// The number that the packet was given.
        ticket: u64,
    },
    /// A packet is lost. Providers do not report every loss, least of all that of a short packet.
    Undelivered {
        /// Where it should have gone.
        to: Destination,
        /// What the provider said.
        error: Error,
    },
}
