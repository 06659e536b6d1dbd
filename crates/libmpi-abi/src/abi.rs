//! The standard ABI.

use weft_capi::StatusWords;
use weft_mpi::environment;

use crate::constants;

/// The ABI that MPI 5.0 defines.
pub(crate) struct Abi;

impl weft_capi::Abi for Abi {
    type Handle = isize;

    const VERSION: (isize, isize) = (constants::MPI_ABI_VERSION, constants::MPI_ABI_SUBVERSION);
    const STATUS: StatusWords =
        StatusWords { len: 8, source: 0, tag: 1, error: 2, low: 3, high: 4 };
    const FIRST_KEYVAL: isize = 0x1000;
    const FORTRAN_KEYVAL_OFFSET: isize = 0;
    const DUP_SENTINEL: Option<usize> = Some(1);
    const DEFERS_TO_WORLD: bool = false;
    const HANDLE_MARK: u32 = 0;

    weft_capi::take_constants!(crate::constants);

    fn weight_sentinels() -> (usize, usize) {
        (constants::MPI_UNWEIGHTED as usize, constants::MPI_WEIGHTS_EMPTY as usize)
    }

    fn all_probes() -> isize {
        constants::MPI_T_PVAR_ALL_HANDLES
    }

    /// It must not begin as MPICH's does, or MPI.jl would take it for that ABI.
    fn library_version() -> String {
        let (weft, (major, minor)) = (environment::VERSION, environment::STANDARD);
        format!(
            "Weft {weft}: a CUDA-aware library for MPI {major}.{minor} with the standard ABI.\n"
        )
    }
}
