//! `libmpi_abi.so.1`: Weft with MPI 5.0's standard ABI. This crate holds that ABI's numbers and the
//! exported names.

mod abi;

include!(concat!(env!("OUT_DIR"), "/library.rs"));
