//! What the ABI's calls say of Fortran.

use std::ffi::{c_int, c_void};

use weft_mpi::fortran::{self, Logical};
use weft_mpi::{Info, Result};

use crate::{Abi, Arg, Binding};

/// The places of both values of one size of `LOGICAL`.
pub struct Logicals {
    logical: Logical,
    /// That of `.TRUE.` comes first.
    places: [*mut u8; 2],
}

impl Logicals {
    /// Stores Weft's values, and says that they are known.
    pub fn store(self) -> bool {
        for (place, bytes) in self.places.into_iter().zip(self.logical.values()) {
            // SAFETY: the pointer is not null, so `Arg::new` was promised a `LOGICAL` of this size.
            unsafe { place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        true
    }

    /// Tells Weft of the program's values.
    pub fn declare(self) -> Result<()> {
        // SAFETY: as for `store`.
        let read = |place| unsafe { std::slice::from_raw_parts(place, self.logical.size()) };
        self.logical.declare(self.places.map(|place| read(place.cast_const())))
    }
}

impl<A: Abi> Binding<A> {
    /// The Fortran info. In MPICH's ABI the optional types depend on the release whose header a program
    /// was built with, so no answer suits every program, and there is none until a binding has set it.
    pub fn fortran_info(self) -> Option<Info> {
        (A::VERSION.0 > 0 || fortran::is_declared()).then(fortran::info)
    }

    /// Reads a size of `LOGICAL`, and the places of its values.
    pub fn logicals(
        self,
        size: Arg<c_int>,
        truth: Arg<*mut c_void>,
        falsehood: Arg<*mut c_void>,
    ) -> Result<Logicals> {
        let logical = Logical::of_size(self.size(size)?)?;
        Ok(Logicals { logical, places: [truth.non_null()?.cast(), falsehood.non_null()?.cast()] })
    }
}
