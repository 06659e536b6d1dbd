//! The C entry points of MPI, generic over the ABI.
