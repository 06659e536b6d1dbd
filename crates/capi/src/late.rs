//! Arguments that are not significant on every rank or in every call. Each is read as a result of its
//! own, so that its fault counts only if the call uses it.

use std::ffi::c_void;

use weft_mpi::{Comm, Data, Datatype, Group, Result};

use crate::{Abi, Arg, Binding, Int, Pointer};

impl<A: Abi> Binding<A> {
    /// Reads a communicator that may not be significant.
    pub fn late_comm(self, arg: Arg<A::Handle>) -> Result<Result<&'static Comm>> {
        Ok(self.comm(arg))
    }

    /// Reads a group that may not be significant.
    pub fn late_group(self, arg: Arg<A::Handle>) -> Result<Result<&'static Group>> {
        Ok(self.group(arg))
    }

    /// Reads a datatype that may not be significant.
    #[inline(always)]
    pub fn late_datatype(self, arg: Arg<A::Handle>) -> Result<Result<&'static Datatype>> {
        Ok(self.committed(arg))
    }

    /// Reads a buffer that may not be significant.
    #[inline(always)]
    pub fn late_data(
        self,
        buffer: Arg<impl Pointer>,
        count: Arg<impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<Result<Data>> {
        Ok(self.data(buffer, count, datatype))
    }

    /// The same, for a call that is done with its datatype when it returns.
    #[inline]
    pub fn optional_data(
        self,
        buffer: Arg<*const c_void>,
        count: Arg<impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<Result<Data<&'static Datatype>>> {
        Ok(self.brief_data(buffer, count, datatype))
    }
}
