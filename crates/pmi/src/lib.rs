//! PMI-1, the protocol between a launcher and the ranks it starts.
//!
//! The launcher hands each rank one end of a socket, over which the two exchange lines of
//! `key=value` words in lock step. [`Client`] is the rank's side. [`Server`] is the launcher's
//! side, as a state machine that does no I/O.

mod client;
mod server;
mod wire;

pub use client::{Client, Error};
pub use server::{Failure, Reply, Server};
