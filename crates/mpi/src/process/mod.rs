//! A process's life in MPI, and its dealings with other jobs.

pub(crate) mod runtime;
pub(crate) mod world;
