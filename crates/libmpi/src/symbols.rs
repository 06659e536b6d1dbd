//! What the ABI exports besides MPI's functions.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicPtr};

/// Sentinels are known by their addresses. Each has room for a status, in case a program stores one.
type Sentinel = [AtomicI32; 5];

static SENTINELS: [Sentinel; 5] = [const { [const { AtomicI32::new(0) }; 5] }; 5];

// A program that uses `mpi_f08` has its own copies of these, to which the loader points all references.
#[unsafe(no_mangle)]
static MPIR_F08_MPI_STATUS_IGNORE_OBJ: Sentinel = [const { AtomicI32::new(0) }; 5];
#[unsafe(no_mangle)]
static MPIR_F08_MPI_STATUSES_IGNORE_OBJ: Sentinel = [const { AtomicI32::new(0) }; 5];

macro_rules! pointers {
    ($($name:ident = $sentinel:expr),* $(,)?) => {$(
        // Writable, since MPICH's Fortran library sets some of them.
        #[unsafe(no_mangle)]
        static $name: AtomicPtr<c_int> = AtomicPtr::new($sentinel[0].as_ptr());
    )*};
}

pointers! {
    MPI_UNWEIGHTED = SENTINELS[0],
    MPI_WEIGHTS_EMPTY = SENTINELS[1],
    MPI_T_PVAR_ALL_HANDLES = SENTINELS[2],
    MPI_F_STATUS_IGNORE = SENTINELS[3],
    MPI_F_STATUSES_IGNORE = SENTINELS[4],
    MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ,
    MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ,
}

/// The values that MPICH's Fortran library gives to `.TRUE.` and `.FALSE.`.
#[unsafe(no_mangle)]
static MPIR_fortran_true: AtomicI32 = AtomicI32::new(1);
#[unsafe(no_mangle)]
static MPIR_fortran_false: AtomicI32 = AtomicI32::new(0);

pub(crate) fn weight_sentinels() -> (usize, usize) {
    (SENTINELS[0].as_ptr() as usize, SENTINELS[1].as_ptr() as usize)
}

pub(crate) fn all_probes() -> isize {
    SENTINELS[2].as_ptr() as isize
}

/// The copy callback behind `MPI_COMM_DUP_FN` and its kin.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Dup_fn(
    _object: c_int,
    _keyval: c_int,
    _state: *mut c_void,
    value: *mut c_void,
    copy: *mut *mut c_void,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: whoever calls a copy callback gives it these two places to write.
    unsafe { (*copy, *flag) = (value, 1) };
    0
}
