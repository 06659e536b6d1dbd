//! The functions of generalised requests.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use weft_mpi::{Callbacks, Error, Outcome, Request, Result, Status, error};

use crate::callbacks::Function;
use crate::{Abi, Arg, Binding};

/// A function whose language is told only after it has been given. Fortran's takes its arguments by
/// reference, and stores its code in a last one.
#[derive(Clone, Copy)]
#[repr(C)]
pub union EitherLanguage<C: Function, Fortran: Function> {
    c: C,
    fortran: Fortran,
}

// SAFETY: that holds for each of its fields.
unsafe impl<C: Function, Fortran: Function> Function for EitherLanguage<C, Fortran> {}

type Query = EitherLanguage<
    unsafe extern "C-unwind" fn(state: usize, status: *mut c_int) -> c_int,
    unsafe extern "C-unwind" fn(state: usize, status: *mut c_int, code: *mut c_int),
>;
type Free = EitherLanguage<
    unsafe extern "C-unwind" fn(state: usize) -> c_int,
    unsafe extern "C-unwind" fn(state: usize, code: *mut c_int),
>;
type Cancel = EitherLanguage<
    unsafe extern "C-unwind" fn(state: usize, complete: c_int) -> c_int,
    unsafe extern "C-unwind" fn(state: usize, complete: *mut c_int, code: *mut c_int),
>;

/// The functions and state of a generalised request.
struct General<A> {
    abi: Binding<A>,
    query: Query,
    free: Free,
    cancel: Cancel,
    state: usize,
    /// They are Fortran subroutines.
    fortran: AtomicBool,
}

impl<A: Abi> Callbacks for General<A> {
    fn query(&self) -> Outcome {
        let (mut words, mut code) = ([0; 8], 0);
        let words = Arg { value: words.as_mut_ptr(), name: "status" };
        let status = self.abi.given_status(words).expect("it is a real address");
        status.set(Status::EMPTY);
        // SAFETY: the program gave it in this language, for this state. The words hold any ABI's status.
        unsafe {
            match self.fortran.load(Relaxed) {
                false => code = (self.query.c)(self.state, words.value),
                true => (self.query.fortran)(self.state, words.value, &mut code),
            }
        }
        Outcome { status: status.get(), error: Error::check_callback("query", code).err() }
    }

    fn free(&self) -> Result<()> {
        let mut code = 0;
        // SAFETY: the program gave it in this language, for this state.
        unsafe {
            match self.fortran.load(Relaxed) {
                false => code = (self.free.c)(self.state),
                true => (self.free.fortran)(self.state, &mut code),
            }
        }
        Error::check_callback("free", code)
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        let (mut complete, mut code) = (c_int::from(complete), 0);
        // SAFETY: the program gave it in this language, for this state.
        unsafe {
            match self.fortran.load(Relaxed) {
                false => code = (self.cancel.c)(self.state, complete),
                true => (self.cancel.fortran)(self.state, &mut complete, &mut code),
            }
        }
        Error::check_callback("cancel", code)
    }
}

impl<A: Abi> Binding<A> {
    /// A generalised request.
    pub fn general_request(
        self,
        query: Query,
        free: Free,
        cancel: Cancel,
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
