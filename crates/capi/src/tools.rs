//! The edge of the tool interface, whose calls return codes of their own and call no error handler.

use std::convert::Infallible;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use weft_mpi::tool::{Answer, Control, Refusal};

use crate::{Abi, Arg, Binding, Pointer};

/// The program's buffer for one value of a variable. The call knows the variable's type.
pub struct Cell(*mut c_void);

impl Cell {
    /// The value there.
    fn get<T: Copy>(&self) -> T {
        // SAFETY: the pointer is not null, so `Arg::new` was promised a value of the variable's type.
        unsafe { self.0.cast::<T>().read_unaligned() }
    }

    /// Stores a value.
    fn set<T: Copy>(&self, value: T) {
        // SAFETY: as for `get`. The table sets only buffers that are not `const`.
        unsafe { self.0.cast::<T>().write_unaligned(value) };
    }

    /// The value of a performance variable there.
    pub fn count(&self) -> u64 {
        self.get()
    }

    /// Stores a performance variable's value.
    pub fn set_count(&self, value: u64) {
        self.set(value);
    }

    /// Stores a control variable's value.
    pub fn read_control(&self, control: Control) -> Answer<()> {
        let value = control.read()?;
        if control.is_size() {
            self.set(value)
        } else {
            self.set(value as c_int)
        };
        Ok(())
    }

    /// Gives a control variable the value there.
    pub fn write_control(&self, control: Control) -> Answer<()> {
        control.write(if control.is_size() { self.get() } else { self.get::<c_int>() as u64 })
    }
}

impl<A: Abi> Binding<A> {
    /// Runs the body of a call, and returns its code.
    pub fn enter_tool(self, body: impl FnOnce() -> Answer<()>) -> c_int {
        let answer = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Refusal::Invalid));
        answer.map_or_else(|refusal| A::encode(refusal) as c_int, |()| 0)
    }

    /// Reads the index of a variable, a category, an event or a source.
    pub fn index(self, arg: Arg<c_int>) -> Answer<usize> {
        arg.value.try_into().map_err(|_| Refusal::InvalidIndex)
    }

    /// Reads a performance variable's handle, which is `None` for all those of the session.
    pub fn probes(self, arg: Arg<isize>) -> Answer<Option<isize>> {
        Ok(Some(arg.value).filter(|&handle| handle != A::all_probes()))
    }

    /// Reads the buffer for a variable's value.
    pub fn cell(self, arg: Arg<impl Pointer<Target = c_void>>) -> Answer<Cell> {
        Ok(Cell(arg.non_null()?))
    }

    /// Reads an event's registration or instance. There are no events, so there is none.
    pub fn event(self, _handle: Arg<isize>) -> Answer<Infallible> {
        Err(Refusal::InvalidHandle)
    }
}
