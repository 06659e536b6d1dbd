//! The arguments that only one-sided calls have.

use std::ffi::c_int;

use weft_mpi::{Result, Target, ensure};

use crate::{Abi, Arg, Binding, Int};

impl<A: Abi> Binding<A> {
    /// Reads the target of a one-sided access.
    pub fn target(
        self,
        rank: Arg<c_int>,
        displacement: Arg<isize>,
        count: Arg<impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<Target> {
        let count = self.count(count)?;
        let datatype = self.item_type(count, datatype)?.clone();
        Ok(Target { rank: self.rank(rank)?, displacement: displacement.value, count, datatype })
    }

    /// Reads a fence's assertions, and tells whether they say that no epoch follows.
    pub fn assertion(self, arg: Arg<c_int>) -> Result<bool> {
        let known = A::MODE_NOCHECK
            | A::MODE_NOSTORE
            | A::MODE_NOPUT
            | A::MODE_NOPRECEDE
            | A::MODE_NOSUCCEED;
        let bits = arg.value.widen();
        ensure!(
            bits & !known == 0,
            Assert,
            "{} is {bits}, which has bits that are no assertion",
            arg.name
        );
        Ok(bits & A::MODE_NOSUCCEED != 0)
    }
}
