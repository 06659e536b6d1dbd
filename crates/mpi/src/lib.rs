//! The meaning of MPI, chapter by chapter, as a Rust API.
