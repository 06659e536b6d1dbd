//! What the ABI exports besides MPI's functions.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicPtr};

/// Sentinels are known by their addresses. Each has room for a status, in case a program stores one.
static SENTINELS: [[AtomicI32; 5]; 7] = [const { [const { AtomicI32::new(0) }; 5] }; 7];

macro_rules! sentinels {
    ($($name:ident = $index:literal),* $(,)?) => {$(
        // Writable, since MPICH's Fortran library sets some of them.
        #[unsafe(no_mangle)]
        static $name: AtomicPtr<c_int> = AtomicPtr::new(SENTINELS[$index][0].as_ptr());
    )*};
}

sentinels! {
    MPI_UNWEIGHTED = 0,
    MPI_WEIGHTS_EMPTY = 1,
    MPI_F_STATUS_IGNORE = 2,
    MPI_F_STATUSES_IGNORE = 3,
    MPI_F08_STATUS_IGNORE = 4,
    MPI_F08_STATUSES_IGNORE = 5,
    MPI_T_PVAR_ALL_HANDLES = 6,
}

pub(crate) fn weight_sentinels() -> (usize, usize) {
    (SENTINELS[0].as_ptr() as usize, SENTINELS[1].as_ptr() as usize)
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
