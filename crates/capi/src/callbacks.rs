//! How the program's functions come in, and the handles that they are lent.

use std::ffi::{c_int, c_void};

use weft_mpi::{Object, Result};

use crate::handles::{COMMS, DATATYPES, WINDOWS};
use crate::registry::Holder;
use crate::{Abi, Arg, Binding, Int};

/// The type of a callback. A row of the table chooses it by the method that it hands the callback to.
///
/// # Safety
/// Any address but null is a value of it.
pub unsafe trait Function: Copy {}

macro_rules! functions {
    ($(($($parameter:ident),*))*) => {$(
        // SAFETY: it is a pointer to a function, and nothing can call it safely.
        unsafe impl<R, $($parameter),*> Function for unsafe extern "C-unwind" fn($($parameter),*) -> R {}
    )*};
}
functions! {
    (A) (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E) (A, B, C, D, E, F) (A, B, C, D, E, F, G, H)
}

// SAFETY: as for the others.
unsafe impl<H> Function for unsafe extern "C-unwind" fn(*mut H, *mut c_int, ...) {}

/// An object's handle, kept valid for a callback even if the program frees it or has never seen it.
pub(crate) struct Lent {
    handle: isize,
    id: weft_mpi::Id,
    release: fn(weft_mpi::Id),
}

impl Lent {
    pub(crate) fn handle<H: Int>(&self) -> H {
        H::narrow(self.handle)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        (self.release)(self.id);
    }
}

impl<A: Abi> Binding<A> {
    /// Reads a function that must be there.
    pub fn function<F: Function>(self, arg: Arg<*mut c_void>) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the address is not null, which is all that a `Function` asks.
        Ok(unsafe { std::mem::transmute_copy(&arg.non_null()?) })
    }

    /// Reads a function that may be null.
    pub fn callback<F: Function>(self, arg: Arg<*mut c_void>) -> Result<Option<F>> {
        (!arg.value.is_null()).then(|| self.function(arg)).transpose()
    }

    pub(crate) fn lend(self, object: Object) -> Result<Lent> {
        const LIBRARY: Holder = Holder::Library;
        let (handle, id, release): (_, _, fn(_)) = match object {
            Object::Comm(comm) => {
                (self.hold_comm(comm, LIBRARY)?, comm.id(), |id| COMMS.release(id, LIBRARY))
            }
            Object::Datatype(datatype) => {
                (self.hold_datatype(datatype, LIBRARY)?, datatype.id(), |id| {
                    DATATYPES.release(id, LIBRARY)
                })
            }
            Object::Window(window) => {
                (self.hold_window(window, LIBRARY)?, window.id(), |id| WINDOWS.release(id, LIBRARY))
            }
        };
        Ok(Lent { handle: handle.widen(), id, release })
    }
}
