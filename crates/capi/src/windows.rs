//! The arguments that only one-sided calls have.

use std::ffi::c_int;

use weft_mpi::{Assertions, LockType, Result, Target, ensure, error};

use crate::{Abi, Arg, Binding, Int};

impl<A: Abi> Binding<A> {
    /// Reads the target of an access.
    #[inline]
    pub fn target(
        self,
        rank: Arg<c_int>,
        displacement: Arg<isize>,
        count: Arg<impl Int>,
        datatype: Arg<A::Handle>,
    ) -> Result<Target<'static>> {
        let count = self.count(count)?;
        let datatype = self.item_type(count, datatype)?;
        Ok(Target { rank: self.rank(rank)?, displacement: displacement.value, count, datatype })
    }

    /// Reads the type of a lock.
    pub fn lock_type(self, arg: Arg<c_int>) -> Result<LockType> {
        self.code(arg).map_err(|cause| error!(Locktype, "{cause}"))
    }

    /// Reads the assertions of a synchronisation call.
    pub fn assertions(self, Arg { value, name }: Arg<c_int>) -> Result<Assertions> {
        let unused = A::MODE_NOSTORE | A::MODE_NOPUT | A::MODE_NOPRECEDE;
        let bits = value.widen();
        ensure!(
            bits & !(unused | A::MODE_NOCHECK | A::MODE_NOSUCCEED) == 0,
            Assert,
            "{name} is {bits}, which has bits that are no assertion"
        );
        Ok(Assertions {
            no_check: bits & A::MODE_NOCHECK != 0,
            no_succeed: bits & A::MODE_NOSUCCEED != 0,
        })
    }
}
