//! `libmpi.so.12`: Weft with the MPICH ABI. This crate holds that ABI's numbers and the exported names.

mod abi;
mod symbols;

include!(concat!(env!("OUT_DIR"), "/library.rs"));
