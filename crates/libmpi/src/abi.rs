//! The MPICH ABI.

use std::ffi::c_int;

use weft_capi::{Abi, Space, StatusWords};
use weft_mpi::environment;

use crate::{constants, symbols};

/// The ABI of MPICH and the libraries derived from it.
pub(crate) struct Mpich;

const KEY_BITS: u32 = 26;

/// The bits above a handle's key: two that mark an object made at run time, and four for its type.
const fn marker(space: Space) -> u32 {
    let kind = match space {
        Space::Comm => 0x1,
        Space::Group => 0x2,
        Space::Datatype => 0x3,
        Space::File => 0x4,
        Space::Handler => 0x5,
        Space::Op => 0x6,
        Space::Info => 0x7,
        Space::Window => 0x8,
        Space::Request => 0xb,
        Space::Message => 0xc,
        Space::Session => 0xe,
    };
    0b11 << 4 | kind
}

macro_rules! constants {
    ($($name:ident = $constant:ident),* $(,)?) => { $(const $name: isize = constants::$constant;)* };
}

impl Abi for Mpich {
    type Handle = c_int;

    /// This is not the standard ABI.
    const VERSION: (isize, isize) = (-1, -1);
    const STATUS: StatusWords =
        StatusWords { len: 5, low: 0, high: 1, source: 2, tag: 3, error: 4 };
    const FIRST_KEYVAL: isize = 0x6700_0000;

    constants! {
        ANY_SOURCE = MPI_ANY_SOURCE,
        ANY_TAG = MPI_ANY_TAG,
        BUFFER_AUTOMATIC = MPI_BUFFER_AUTOMATIC,
        COMM_SELF = MPI_COMM_SELF,
        COMM_WORLD = MPI_COMM_WORLD,
        DISPLACEMENT_CURRENT = MPI_DISPLACEMENT_CURRENT,
        DISTRIBUTE_DFLT_DARG = MPI_DISTRIBUTE_DFLT_DARG,
        ERR_LASTCODE = MPI_ERR_LASTCODE,
        GROUP_EMPTY = MPI_GROUP_EMPTY,
        INFO_ENV = MPI_INFO_ENV,
        IN_PLACE = MPI_IN_PLACE,
        KEYVAL_INVALID = MPI_KEYVAL_INVALID,
        MAX_DATAREP_STRING = MPI_MAX_DATAREP_STRING,
        MAX_ERROR_STRING = MPI_MAX_ERROR_STRING,
        MAX_INFO_KEY = MPI_MAX_INFO_KEY,
        MAX_INFO_VAL = MPI_MAX_INFO_VAL,
        MAX_LIBRARY_VERSION_STRING = MPI_MAX_LIBRARY_VERSION_STRING,
        MAX_OBJECT_NAME = MPI_MAX_OBJECT_NAME,
        MAX_PORT_NAME = MPI_MAX_PORT_NAME,
        MAX_PROCESSOR_NAME = MPI_MAX_PROCESSOR_NAME,
        MAX_PSET_NAME_LEN = MPI_MAX_PSET_NAME_LEN,
        MAX_STRINGTAG_LEN = MPI_MAX_STRINGTAG_LEN,
        MESSAGE_NO_PROC = MPI_MESSAGE_NO_PROC,
        MODE_NOPRECEDE = MPI_MODE_NOPRECEDE,
        MODE_NOPUT = MPI_MODE_NOPUT,
        MODE_NOSTORE = MPI_MODE_NOSTORE,
        MODE_NOSUCCEED = MPI_MODE_NOSUCCEED,
        MODE_NOCHECK = MPI_MODE_NOCHECK,
        PROC_NULL = MPI_PROC_NULL,
        ROOT = MPI_ROOT,
        STATUS_IGNORE = MPI_STATUS_IGNORE,
        UNDEFINED = MPI_UNDEFINED,
        WIN_UNIFIED = MPI_WIN_UNIFIED,
    }

    #[inline]
    fn null(space: Space) -> isize {
        match space {
            Space::Comm => constants::MPI_COMM_NULL,
            Space::Datatype => constants::MPI_DATATYPE_NULL,
            Space::File => constants::MPI_FILE_NULL,
            Space::Group => constants::MPI_GROUP_NULL,
            Space::Handler => constants::MPI_ERRHANDLER_NULL,
            Space::Info => constants::MPI_INFO_NULL,
            Space::Message => constants::MPI_MESSAGE_NULL,
            Space::Op => constants::MPI_OP_NULL,
            Space::Request => constants::MPI_REQUEST_NULL,
            Space::Session => constants::MPI_SESSION_NULL,
            Space::Window => constants::MPI_WIN_NULL,
        }
    }

    /// Every handle is an `int`, extended if it is a file's, so that it equals its Fortran value.
    #[inline]
    fn handle(space: Space, key: u32) -> isize {
        (marker(space) << KEY_BITS | key) as c_int as isize
    }

    #[inline]
    fn key(space: Space, handle: isize) -> Option<u32> {
        let key = handle as u32 % (1 << KEY_BITS);
        (Mpich::handle(space, key) == handle).then_some(key)
    }

    fn weight_sentinels() -> (usize, usize) {
        symbols::weight_sentinels()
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
