//! The protocols between a launcher and the ranks it starts: PMI-1 and PMIx. [`contact`] finds out
//! which this process is offered.
//!
//! With PMI-1 the launcher hands each rank one end of a socket, over which the two exchange lines
//! of `key=value` words in lock step. [`Client`] is the rank's side. [`Server`] is the launcher's
//! side, as a state machine that does no I/O.

mod client;
mod error;
#[cfg(test)]
mod fuzz;
mod mapping;
mod pmix;
mod protocol;
mod server;
mod spawn;
mod wire;

pub use client::Client;
pub use error::Error;
pub use protocol::{
    APPNUM_VARIABLE, Contact, Protocol, Seat, UNIVERSE_VARIABLE, contact, slurm_tasks,
};
pub use server::{Failure, Reply, Server};
pub use spawn::{Program, Spawn};

/// What a launcher tells a process before it speaks PMI: keys of `MPI_INFO_ENV`, and the variables
/// that carry them.
pub const LAUNCH_VARIABLES: [(&str, &str); 4] = [
    ("maxprocs", "MPIEXEC_MAXPROCS"),
    ("soft", "MPIEXEC_SOFT"),
    ("mpi_initial_errhandler", "MPIEXEC_INITIAL_ERRHANDLER"),
    ("mpi_memory_alloc_kinds", "MPIEXEC_MEMORY_ALLOC_KINDS"),
];
