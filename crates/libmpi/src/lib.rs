//! `libmpi.so.12`: Weft with the MPICH ABI. This crate holds that ABI's numbers and the exported names.

mod abi;
mod symbols;

#[allow(
    unused,
    reason = "the table has every constant of the ABI, and C uses some that Rust does not"
)]
mod constants {
    use weft_capi::{Codes, Inquiry};
    use weft_mpi::*;

    use crate::abi::Mpich as Abi;

    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

#[allow(
    unused,
    non_snake_case,
    unsafe_op_in_unsafe_fn,
    clippy::all,
    reason = "every function comes from one template, whose safety is the standard's rules for its arguments"
)]
mod entry_points {
    use std::ffi::{c_char, c_int, c_void};

    use weft_capi::{Abi as _, *};
    use weft_mpi::*;

    use crate::abi::Mpich as Abi;

    type Handle = <Abi as weft_capi::Abi>::Handle;

    include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
}
