//! The program's C functions, as `weft-mpi` calls them.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use weft_mpi::{Callbacks, Error, Object, Outcome, Request, Result, Status, error};

use crate::handles::{COMMS, DATATYPES, WINDOWS};
use crate::registry::Holder;
use crate::{Abi, Arg, Binding, Int};

/// An object's handle, kept valid for a callback even if the program frees it or has never seen it.
pub(crate) struct Lent {
    handle: isize,
    id: weft_mpi::Id,
    release: fn(weft_mpi::Id),
}

impl Lent {
    pub(crate) fn handle(&self) -> isize {
        self.handle
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        (self.release)(self.id);
    }
}

/// The functions and state of a generalised request.
struct General<A> {
    abi: Binding<A>,
    query: usize,
    free: usize,
    cancel: usize,
    state: usize,
    /// They are Fortran subroutines, which take arguments by reference and store their code in a last one.
    fortran: AtomicBool,
}

impl<A: Abi> Callbacks for General<A> {
    fn query(&self) -> Outcome {
        type C = unsafe extern "C-unwind" fn(usize, *mut c_int) -> c_int;
        type Fortran = unsafe extern "C-unwind" fn(usize, *mut c_int, *mut c_int);
        let (mut words, mut code) = ([0; 8], 0);
        let words = Arg { value: words.as_mut_ptr(), name: "status" };
        let status = self.abi.given_status(words).expect("it is a real address");
        status.set(Status::EMPTY);
        // SAFETY: the program gave this address as such a function, and the words hold any ABI's status.
        unsafe {
            match self.fortran.load(Relaxed) {
                false => code = transmute::<usize, C>(self.query)(self.state, words.value),
                true => transmute::<usize, Fortran>(self.query)(self.state, words.value, &mut code),
            }
        }
        Outcome { status: status.get(), error: Error::check_callback("query", code).err() }
    }

    fn free(&self) -> Result<()> {
        type C = unsafe extern "C-unwind" fn(usize) -> c_int;
        type Fortran = unsafe extern "C-unwind" fn(usize, *mut c_int);
        let mut code = 0;
        // SAFETY: the program gave this address as such a function.
        unsafe {
            match self.fortran.load(Relaxed) {
                false => code = transmute::<usize, C>(self.free)(self.state),
                true => transmute::<usize, Fortran>(self.free)(self.state, &mut code),
            }
        }
        Error::check_callback("free", code)
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        type C = unsafe extern "C-unwind" fn(usize, c_int) -> c_int;
        type Fortran = unsafe extern "C-unwind" fn(usize, *mut c_int, *mut c_int);
        let (mut complete, mut code) = (c_int::from(complete), 0);
        // SAFETY: the program gave this address as such a function.
        unsafe {
            match self.fortran.load(Relaxed) {
                false => code = transmute::<usize, C>(self.cancel)(self.state, complete),
                true => {
                    transmute::<usize, Fortran>(self.cancel)(self.state, &mut complete, &mut code)
                }
            }
        }
        Error::check_callback("cancel", code)
    }
}

impl<A: Abi> Binding<A> {
    /// Reads a function that must be there.
    pub fn function(self, arg: Arg<*mut c_void>) -> Result<usize> {
        Ok(arg.non_null()? as usize)
    }

    /// Reads a function that may be null.
    pub fn callback(self, arg: Arg<*mut c_void>) -> Result<Option<usize>> {
        Ok((!arg.value.is_null()).then_some(arg.value as usize))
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

    /// Fails, for one of MPICH's extensions that is exported only so that other libraries load.
    pub fn unsupported(self, subject: &str) -> Result<()> {
        Err(error!(UnsupportedOperation, "Weft does not support MPICH's extension for {subject}"))
    }

    /// A generalised request.
    pub fn general_request(
        self,
        query: usize,
        free: usize,
        cancel: usize,
        state: usize,
    ) -> Request {
        let fortran = AtomicBool::new(false);
        Request::general(Box::new(General { abi: self, query, free, cancel, state, fortran }))
    }

    /// Notes that the functions of a generalised request are Fortran subroutines.
    pub fn set_fortran_request(self, request: Arg<A::Handle>) -> Result<()> {
        let live = self.live(request)?;
        let general = live.get().callbacks::<General<A>>();
        let general = general
            .ok_or_else(|| error!(Request, "request did not come from MPI_Grequest_start"))?;
        general.fortran.store(true, Relaxed);
        Ok(())
    }
}
