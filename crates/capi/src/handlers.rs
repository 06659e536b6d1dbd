//! The program's own error handlers, and the ways of calling them.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, OnceLock};

use weft_mpi::{Handler, Kind, UserHandler};

use crate::{Abi, Binding, Blame, Int, State};

/// `MPI_Comm_errhandler_function` and its kin, by the type of the object's handle.
type Plain<H> = unsafe extern "C-unwind" fn(*mut H, *mut c_int, ...);
/// `MPIX_Comm_errhandler_function_x` and its kin.
type Stateful<H> = unsafe extern "C-unwind" fn(H, c_int, usize);
/// What MPICH's C++ library calls a C++ function with.
type Proxy = unsafe extern "C-unwind" fn(
    kind: c_int,
    handle: *mut c_void,
    code: *mut c_int,
    function: *const c_void,
);

/// What a [`UserHandler`] keeps. `H` is `isize` for a file's, and the ABI's handle for any other.
enum Callee<H> {
    Plain(Plain<H>, OnceLock<Proxy>),
    Stateful(Stateful<H>, State),
}

fn callee<H: Int>(user: &UserHandler) -> &Callee<H> {
    user.function().expect("the table gives each kind of handler its type of handle")
}

impl<A: Abi> Binding<A> {
    /// A handler that calls a function as the standard says.
    pub fn user_handler<H: Int>(self, kind: Kind, function: Plain<H>) -> Handler {
        Handler::user(kind, Callee::Plain(function, OnceLock::new()))
    }

    /// A handler whose function is given a state.
    pub fn stateful_handler<H: Int>(
        self,
        kind: Kind,
        function: Stateful<H>,
        state: State,
    ) -> Handler {
        Handler::user(kind, Callee::Stateful(function, state))
    }

    /// Has a handler's function called through a proxy of MPICH's C++ library.
    pub fn set_handler_proxy(self, handler: &Handler, proxy: Proxy) {
        match handler {
            Handler::User(user) if user.kind == Kind::File => set_proxy::<isize>(user, proxy),
            Handler::User(user) => set_proxy::<A::Handle>(user, proxy),
            _ => {}
        }
    }

    /// Calls a user's handler, and returns the code as it left it.
    pub(crate) fn notify(self, handler: Handler, blame: Blame, code: c_int) -> c_int {
        // The numbers are those by which MPICH's C++ proxy knows the type of the handle.
        let (kind, handle) = match blame {
            Blame::Nothing | Blame::Given(..) => return code,
            Blame::Comm(handle) | Blame::Session(handle) => (0, handle),
            Blame::File(handle) => (1, handle),
            Blame::Window(handle) => (2, handle),
        };
        match handler {
            Handler::User(user) if user.kind == Kind::File => call(user, kind, handle, code),
            Handler::User(user) => call(user, kind, A::Handle::narrow(handle), code),
            _ => code,
        }
    }
}

fn set_proxy<H: Int>(user: &UserHandler, proxy: Proxy) {
    if let Callee::<H>::Plain(_, through) = callee(user) {
        through.get_or_init(|| proxy);
    }
}

/// The function may throw or `longjmp`, so `user` is dropped first.
fn call<H: Int>(user: Arc<UserHandler>, kind: c_int, mut handle: H, mut code: c_int) -> c_int {
    match callee(&user) {
        Callee::Stateful(function, state) => {
            let (function, state) = (*function, state.pointer());
            drop(user);
            // SAFETY: the program gave the function for this state.
            unsafe { function(handle, code, state) }
        }
        Callee::Plain(function, proxy) => {
            let (function, proxy) = (*function, proxy.get().copied());
            drop(user);
            // SAFETY: the program, or the library of its language, gave each function for this.
            unsafe {
                match proxy {
                    Some(proxy) => proxy(kind, (&raw mut handle).cast(), &mut code, function as _),
                    None => function(&mut handle, &mut code),
                }
            }
        }
    }
    code
}
