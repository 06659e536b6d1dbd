//! The program's C functions, as `weft-mpi` calls them.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::Arc;

use weft_mpi::{
    Callbacks, Datatype, Error, Object, Op, Outcome, Request, Result, Status, UserFunction, Width,
};

use crate::handles::{COMMS, DATATYPES, WINDOWS};
use crate::registry::Holder;
use crate::{Abi, Arg, Binding, Int};

/// An object's handle, kept valid for a callback even if the program frees it or has never seen it.
pub(crate) struct Lent {
    pub(crate) handle: isize,
    id: weft_mpi::Id,
    release: fn(weft_mpi::Id),
}

impl Drop for Lent {
    fn drop(&mut self) {
        (self.release)(self.id);
    }
}

/// Calls a reduction whose count has the type `C`, in pieces if that cannot hold the count.
fn reducer<H: Int, C: Int>(function: usize, datatype: Lent, extent: isize) -> UserFunction {
    type Function<H, C> = unsafe extern "C-unwind" fn(*const u8, *mut u8, *mut C, *mut H);
    Box::new(move |input, output, count| {
        let Lent { handle, .. } = &datatype;
        for first in (0..count).step_by(C::MAX as usize) {
            let (mut len, mut handle) =
                (C::narrow(C::MAX.min((count - first) as isize)), H::narrow(*handle));
            let (input, output) = (
                input.wrapping_offset(first as isize * extent),
                output.wrapping_offset(first as isize * extent),
            );
            // SAFETY: the program gave this address as such a function, and both buffers hold these items.
            unsafe {
                transmute::<usize, Function<H, C>>(function)(input, output, &mut len, &mut handle)
            };
        }
    })
}

/// The functions and state of a generalised request.
struct General<A> {
    abi: Binding<A>,
    query: usize,
    free: usize,
    cancel: usize,
    state: usize,
}

impl<A: Abi> Callbacks for General<A> {
    fn query(&self) -> Outcome {
        type Query = unsafe extern "C-unwind" fn(usize, *mut c_int) -> c_int;
        let mut words = [0; 8];
        let words = Arg { value: words.as_mut_ptr(), name: "status" };
        let status = self.abi.given_status(words).expect("it is a real address");
        status.set(Status::EMPTY);
        // SAFETY: the program gave this address as such a function, and the words hold any ABI's status.
        let code = unsafe { transmute::<usize, Query>(self.query)(self.state, words.value) };
        Outcome { status: status.get(), error: Error::check_callback("query", code).err() }
    }

    fn free(&self) -> Result<()> {
        type Free = unsafe extern "C-unwind" fn(usize) -> c_int;
        // SAFETY: the program gave this address as such a function.
        Error::check_callback("free", unsafe { transmute::<usize, Free>(self.free)(self.state) })
    }

    fn cancel(&self, complete: bool) -> Result<()> {
        type Cancel = unsafe extern "C-unwind" fn(usize, c_int) -> c_int;
        // SAFETY: the program gave this address as such a function.
        Error::check_callback("cancel", unsafe {
            transmute::<usize, Cancel>(self.cancel)(self.state, complete.into())
        })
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

    /// An operation that calls an `MPI_User_function` or its large-count twin.
    pub fn user_op(self, function: usize, commutative: bool, width: Width) -> Op {
        let reducer = if width == Width::Large {
            reducer::<A::Handle, i64>
        } else {
            reducer::<A::Handle, c_int>
        };
        let bind = move |datatype: &Datatype| {
            Ok(reducer(function, self.lend(Object::Datatype(datatype))?, datatype.extent()))
        };
        Op::User { bind: Arc::new(bind), commutative }
    }

    /// A generalised request.
    pub fn general_request(
        self,
        query: usize,
        free: usize,
        cancel: usize,
        state: usize,
    ) -> Request {
        Request::general(Box::new(General { abi: self, query, free, cancel, state }))
    }
}
