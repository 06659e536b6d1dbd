//! The MPICH ABI.

use std::ffi::c_int;

use weft_capi::StatusWords;
use weft_mpi::environment;

use crate::symbols;

/// The ABI of MPICH and the libraries derived from it.
pub(crate) struct Abi;

impl weft_capi::Abi for Abi {
    type Handle = c_int;

    /// This is not the standard ABI.
    const VERSION: (isize, isize) = (-1, -1);
    const STATUS: StatusWords =
        StatusWords { len: 5, low: 0, high: 1, source: 2, tag: 3, error: 4 };
    const FIRST_KEYVAL: isize = 0x6700_0000;
    const FORTRAN_KEYVAL_OFFSET: isize = 1;
    const DUP_SENTINEL: Option<usize> = None;
    /// The standard does not say so, but MPICH does it, and programs depend on that.
    const DEFERS_TO_WORLD: bool = true;
    /// MPICH's mark of an object that was made at run time.
    const HANDLE_MARK: u32 = 0b11;

    weft_capi::take_constants!(crate::constants);

    fn weight_sentinels() -> (usize, usize) {
        symbols::weight_sentinels()
    }

    fn all_probes() -> isize {
        symbols::all_probes()
    }

    /// mpi4py and MPI.jl choose the ABI by the first line, which must be in MPICH's words.
    fn library_version() -> String {
        let (weft, (major, minor)) = (environment::VERSION, environment::STANDARD);
        format!(
            "MPICH Version: 5.0.2\n\
             This is Weft {weft}, not MPICH: a CUDA-aware library for MPI {major}.{minor} with MPICH's ABI.\n"
        )
    }
}
