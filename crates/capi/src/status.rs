//! `MPI_Status`.

use std::ffi::c_int;

use weft_mpi::{Outcome, Result, Status, ensure};

use crate::{Abi, Arg, Binding, Int, Pointer};

/// A status in the program's memory.
pub struct CStatus<A> {
    abi: Binding<A>,
    words: *mut c_int,
}

impl<A: Abi> CStatus<A> {
    /// One field. It is volatile because programs pass statuses that are only partly set.
    pub fn word(&self, index: usize) -> c_int {
        assert!(index < A::STATUS.len);
        // SAFETY: the pointer is neither null nor a sentinel, so `Arg::new` was promised a whole status.
        unsafe { self.words.add(index).read_volatile() }
    }

    /// Sets one field.
    #[inline]
    pub fn set_word(&self, index: usize, value: c_int) {
        assert!(index < A::STATUS.len);
        // SAFETY: as for `word`. The table sets only statuses that are not `const`.
        unsafe { self.words.add(index).write(value) };
    }

    /// The packed bytes that it counts.
    pub fn bytes(&self) -> usize {
        (self.word(A::STATUS.high) as u32 as usize >> 1) << 32
            | self.word(A::STATUS.low) as u32 as usize
    }

    /// Whether it says that the operation was cancelled.
    pub fn cancelled(&self) -> bool {
        self.word(A::STATUS.high) & 1 != 0
    }

    #[inline]
    fn set_private(&self, bytes: usize, cancelled: bool) {
        self.set_word(A::STATUS.low, bytes as c_int);
        self.set_word(A::STATUS.high, ((bytes >> 32) << 1) as c_int | c_int::from(cancelled));
    }

    /// Sets the packed bytes that it counts.
    pub fn set_bytes(&self, bytes: usize) {
        self.set_private(bytes, self.cancelled());
    }

    /// Sets whether it says that the operation was cancelled.
    pub fn set_cancelled(&self, cancelled: bool) {
        self.set_private(self.bytes(), cancelled);
    }

    /// Copies another status. C and both Fortran bindings lay them out alike.
    pub fn copy_from(&self, other: &CStatus<A>) {
        (0..A::STATUS.len).for_each(|index| self.set_word(index, other.word(index)));
    }

    /// Sets all but `MPI_ERROR`.
    #[inline(always)]
    pub(crate) fn set(&self, status: Status) {
        self.set_word(A::STATUS.source, self.abi.encode_rank(status.source));
        self.set_word(A::STATUS.tag, status.tag.unwrap_or(A::ANY_TAG as c_int));
        self.set_private(status.len, status.cancelled);
    }

    pub(crate) fn get(&self) -> Status {
        let tag = Some(self.word(A::STATUS.tag)).filter(|tag| tag.widen() != A::ANY_TAG);
        let source = self.abi.decode_rank(self.word(A::STATUS.source));
        Status { source, tag, len: self.bytes(), cancelled: self.cancelled() }
    }
}

/// What a call can store in a status.
pub trait Report {
    /// The outcome, or `None` for a request that was null or inactive.
    fn outcome(self) -> Option<Outcome>;
}

impl Report for Status {
    fn outcome(self) -> Option<Outcome> {
        Some(self.into())
    }
}

impl Report for Outcome {
    #[inline]
    fn outcome(self) -> Option<Outcome> {
        Some(self)
    }
}

impl Report for Option<Outcome> {
    #[inline]
    fn outcome(self) -> Option<Outcome> {
        self
    }
}

/// Where a status or an array of them goes, which may be nowhere.
pub struct StatusPlace<A> {
    abi: Binding<A>,
    start: Arg<*mut c_int>,
}

impl<A: Abi> StatusPlace<A> {
    /// Fails for a null pointer, unless that is the ABI's way to ignore statuses.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        let (ignored, name) = (self.start.value as isize == A::STATUS_IGNORE, self.start.name);
        ensure!(
            ignored || !self.start.value.is_null(),
            Arg,
            "{name} is a null pointer; give MPI_STATUS_IGNORE"
        );
        Ok(())
    }

    /// One status of a checked array that is longer than `index`.
    #[inline]
    pub(crate) fn at(&self, index: usize) -> Option<CStatus<A>> {
        let words = self.start.value.wrapping_add(index * A::STATUS.len);
        (self.start.value as isize != A::STATUS_IGNORE).then_some(CStatus { abi: self.abi, words })
    }

    /// Stores one status, and returns the operation's error. Only an empty status sets `MPI_ERROR`.
    #[inline(always)]
    pub fn store(self, report: impl Report) -> Result<()> {
        let outcome = report.outcome();
        if let Some(status) = self.at(0) {
            status.set(outcome.as_ref().map_or(Status::EMPTY, |outcome| outcome.status));
            if outcome.is_none() {
                status.set_word(A::STATUS.error, 0);
            }
        }
        outcome.map_or(Ok(()), Outcome::check)
    }
}

impl<A: Abi> Binding<A> {
    /// Reads where a status goes.
    #[inline]
    pub fn status(self, start: Arg<*mut c_int>) -> Result<StatusPlace<A>> {
        let place = StatusPlace { abi: self, start };
        place.check().map(|()| place)
    }

    /// Reads where statuses go. The call checks it, once it knows that there will be some.
    #[inline]
    pub fn statuses(self, start: Arg<*mut c_int>) -> Result<StatusPlace<A>> {
        Ok(StatusPlace { abi: self, start })
    }

    /// Reads a status that must be there.
    pub fn given_status(self, arg: Arg<impl Pointer<Target = c_int>>) -> Result<CStatus<A>> {
        let words = arg.non_null()?;
        ensure!(
            words as isize != A::STATUS_IGNORE,
            Arg,
            "{} cannot be MPI_STATUS_IGNORE",
            arg.name
        );
        Ok(CStatus { abi: self, words })
    }
}
