//! Reduction operations, and the ways of calling the program's own.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, OnceLock};

use weft_mpi::{Datatype, Object, Op, Result, UserFunction, ensure};

use crate::registry::Registry;
use crate::{Abi, Arg, Binding, Int, Place, Space, State};

static OPS: Registry<UserOp> = Registry::new();

/// `MPI_User_function` or its large-count twin, by the types of the count and of a handle.
type Plain<C, H> = unsafe extern "C-unwind" fn(*const u8, *mut u8, *mut C, *mut H);
/// `MPIX_User_function_x`.
type Stateful<H> = unsafe extern "C-unwind" fn(*const u8, *mut u8, i64, H, usize);
/// What MPICH's C++ library calls a C++ function with. That ABI's handles are `int`s.
type Proxy = unsafe extern "C-unwind" fn(*const u8, *mut u8, c_int, c_int, *const c_void);

/// An operation that the program made.
pub struct UserOp {
    op: Op,
    proxy: Arc<OnceLock<Proxy>>,
}

/// An operation that calls `reduce` with two buffers, how many items each holds, and their datatype. That
/// is at most `c_int::MAX` items at a time, which any function can count.
fn calling<A: Abi>(
    abi: Binding<A>,
    commutative: bool,
    reduce: impl Fn(*const u8, *mut u8, c_int, A::Handle) + Send + Sync + 'static,
) -> Op {
    let reduce = Arc::new(reduce);
    let bind = move |datatype: &Datatype| -> Result<UserFunction> {
        let (lent, extent) = (abi.lend(Object::Datatype(datatype))?, datatype.extent());
        let reduce = reduce.clone();
        Ok(Box::new(move |input, output, count| {
            for first in (0..count).step_by(c_int::MAX as usize) {
                let len = c_int::try_from(count - first).unwrap_or(c_int::MAX);
                let skipped = first as isize * extent;
                let (input, output) =
                    (input.wrapping_offset(skipped), output.wrapping_offset(skipped));
                reduce(input, output, len, lent.handle());
            }
        }))
    };
    Op::User { bind: Arc::new(bind), commutative }
}

impl<A: Abi> Binding<A> {
    /// An operation that calls an `MPI_User_function` or its large-count twin.
    pub fn user_op<C: Int>(self, function: Plain<C, A::Handle>, commutative: bool) -> UserOp {
        let proxy = Arc::new(OnceLock::<Proxy>::new());
        let through = proxy.clone();
        let op = calling(self, commutative, move |input, output, len, mut datatype| {
            // SAFETY: the program gave the function for this, and both buffers hold `len` items.
            unsafe {
                match through.get() {
                    Some(proxy) => proxy(input, output, len, datatype.cast(), function as _),
                    None => function(input, output, &mut len.cast(), &mut datatype),
                }
            }
        });
        UserOp { op, proxy }
    }

    /// An operation that calls an `MPIX_User_function_x`.
    pub fn stateful_op(
        self,
        function: Stateful<A::Handle>,
        commutative: bool,
        state: State,
    ) -> UserOp {
        let op = calling(self, commutative, move |input, output, len, datatype| {
            // SAFETY: the program gave the function for this state, and both buffers hold `len` items.
            unsafe { function(input, output, len.into(), datatype, state.pointer()) }
        });
        UserOp { op, proxy: Arc::default() }
    }

    /// Has an operation's function called through a proxy of MPICH's C++ library.
    pub fn set_op_proxy(self, op: Arg<A::Handle>, proxy: Proxy) -> Result<()> {
        self.lookup(Space::Op, &OPS, op)?.proxy.get_or_init(|| proxy);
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
