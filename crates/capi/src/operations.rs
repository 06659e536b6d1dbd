//! Reduction operations, and the ways of calling the program's own.

use std::ffi::c_int;
use std::mem::transmute;
use std::sync::{Arc, OnceLock};

use weft_mpi::{Datatype, Object, Op, Result, UserFunction, Width, ensure};

use crate::registry::Registry;
use crate::{Abi, Arg, Binding, Int, Place, Space, State};

static OPS: Registry<UserOp> = Registry::new();

/// An operation that the program made.
pub struct UserOp {
    op: Op,
    reducer: Arc<Reducer>,
}

/// The type of an operation's function.
enum Signature {
    /// `MPI_User_function`, or a C++ function if MPICH's C++ library gives a proxy that calls it.
    Int { proxy: OnceLock<usize> },
    /// `MPI_User_function_c`.
    Large,
    /// `MPIX_User_function_x`.
    Stateful(State),
}

struct Reducer {
    function: usize,
    signature: Signature,
}

impl Reducer {
    /// Combines at most `c_int::MAX` items, which any function can count.
    ///
    /// # Safety
    /// Both buffers must hold that many items of the datatype.
    unsafe fn call<H>(&self, input: *const u8, output: *mut u8, len: c_int, mut datatype: H) {
        type Plain<C, H> = unsafe extern "C-unwind" fn(*const u8, *mut u8, *mut C, *mut H);
        type Extended<C, H> = unsafe extern "C-unwind" fn(*const u8, *mut u8, C, H, usize);
        let (function, mut small, mut large) = (self.function, len, i64::from(len));
        // SAFETY: the program gave each address as a function of the type that `signature` names.
        unsafe {
            match &self.signature {
                Signature::Int { proxy } => match proxy.get() {
                    Some(&proxy) => transmute::<usize, Extended<c_int, H>>(proxy)(
                        input, output, small, datatype, function,
                    ),
                    None => transmute::<usize, Plain<c_int, H>>(function)(
                        input,
                        output,
                        &mut small,
                        &mut datatype,
                    ),
                },
                Signature::Large => transmute::<usize, Plain<i64, H>>(function)(
                    input,
                    output,
                    &mut large,
                    &mut datatype,
                ),
                Signature::Stateful(state) => transmute::<usize, Extended<i64, H>>(function)(
                    input,
                    output,
                    large,
                    datatype,
                    state.pointer,
                ),
            }
        }
    }
}

impl<A: Abi> Binding<A> {
    fn bind(self, reducer: Arc<Reducer>, datatype: &Datatype) -> Result<UserFunction> {
        let (lent, extent) = (self.lend(Object::Datatype(datatype))?, datatype.extent());
        Ok(Box::new(move |input, output, count| {
            for first in (0..count).step_by(c_int::MAX as usize) {
                let len = c_int::try_from(count - first).unwrap_or(c_int::MAX);
                let skipped = first as isize * extent;
                let (input, output) =
                    (input.wrapping_offset(skipped), output.wrapping_offset(skipped));
                // SAFETY: a `UserFunction` is given buffers of `count` items.
                unsafe { reducer.call(input, output, len, A::Handle::narrow(lent.handle())) };
            }
        }))
    }

    fn op_calling(self, function: usize, signature: Signature, commutative: bool) -> UserOp {
        let reducer = Arc::new(Reducer { function, signature });
        let shared = reducer.clone();
        let bind = Arc::new(move |datatype: &Datatype| self.bind(shared.clone(), datatype));
        UserOp { op: Op::User { bind, commutative }, reducer }
    }

    /// An operation that calls an `MPI_User_function` or its large-count twin.
    pub fn user_op(self, function: usize, commutative: bool, width: Width) -> UserOp {
        let signature = match width {
            Width::Large => Signature::Large,
            Width::Int => Signature::Int { proxy: OnceLock::new() },
        };
        self.op_calling(function, signature, commutative)
    }

    /// An operation that calls an `MPIX_User_function_x`.
    pub fn stateful_op(self, function: usize, commutative: bool, state: State) -> UserOp {
        self.op_calling(function, Signature::Stateful(state), commutative)
    }

    /// Has an operation's function called through a proxy of MPICH's C++ library.
    pub fn set_op_proxy(self, op: Arg<A::Handle>, address: usize) -> Result<()> {
        if let Signature::Int { proxy } = &self.lookup(Space::Op, &OPS, op)?.reducer.signature {
            proxy.get_or_init(|| address);
        }
        Ok(())
    }

    /// Reads an operation.
    #[inline(always)]
    pub fn op(self, arg: Arg<A::Handle>) -> Result<Op> {
        match A::decode(arg.value.widen()) {
            Some(builtin) => Ok(Op::Builtin(builtin)),
            None => self.lookup(Space::Op, &OPS, arg).map(|user| user.op.clone()),
        }
    }

    /// Writes a new operation.
    pub fn put_op(self, op: UserOp) -> Result<A::Handle> {
        self.issue(Space::Op, OPS.insert(op))
    }

    /// Frees an operation.
    pub fn free_op(self, place: Place<A::Handle>) -> Result<()> {
        let is_user = matches!(self.op(place.get())?, Op::User { .. });
        ensure!(is_user, Op, "op is predefined, so it cannot be freed");
        self.remove(Space::Op, &OPS, place);
        self.then_destroy(Ok(()))
    }
}
