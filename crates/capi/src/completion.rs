//! The calls on an array of requests.

use std::ffi::c_int;

use weft_mpi::{Error, Outcome, Result, Status, environment, error};

use crate::requests::{Live, eventually, soon};
use crate::{Abi, Arg, Binding, Int, Place, Pointer, Space, StatusPlace};

/// The three families of completion calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// Waits, and finishes what is complete.
    Wait,
    /// Finishes what is complete.
    Test,
    /// Only reports what is complete.
    Peek,
}

impl Look {
    #[inline]
    fn until(self, done: impl FnMut() -> bool) -> bool {
        if self != Look::Wait {
            return soon(done);
        }
        eventually(done);
        true
    }
}

/// An array of request handles, all of them valid or null.
pub struct Requests<A: Abi> {
    pub(crate) abi: Binding<A>,
    pub(crate) handles: Arg<*mut A::Handle>,
    pub(crate) len: usize,
    any_active: bool,
}

impl<A: Abi> Binding<A> {
    /// Reads an array of requests.
    #[inline]
    pub fn requests(
        self,
        len: Arg<c_int>,
        handles: Arg<impl Pointer<Target = A::Handle>>,
    ) -> Result<Requests<A>> {
        let (len, handles) =
            (self.count(len)?, Arg { value: handles.value.raw(), name: handles.name });
        let mut any_active = false;
        for index in 0..len {
            let active = self.active(handles.item(index)?);
            any_active |=
                active.map_err(|error| error.about(&format!("at index {index}")))?.is_some();
        }
        Ok(Requests { abi: self, handles, len, any_active })
    }
}

impl<A: Abi> Requests<A> {
    /// The request at an index, if it is active. One that the array has twice is gone the second time.
    #[inline(always)]
    pub(crate) fn active(&self, index: usize) -> Option<Live> {
        self.abi.active(self.handles.item(index).ok()?).ok()?
    }

    #[inline]
    fn complete(&self, index: usize) -> Option<Live> {
        self.active(index).filter(|live| live.get().is_complete())
    }

    fn first_complete(&self) -> Option<(usize, Live)> {
        (0..self.len).find_map(|index| Some((index, self.complete(index)?)))
    }

    #[inline(always)]
    pub(crate) fn conclude(&self, look: Look, index: usize, live: Live) -> Result<Outcome> {
        if look == Look::Peek {
            return Ok(live.get().outcome());
        }
        Ok(self.abi.finish(live, self.place(index)?))
    }

    #[inline(always)]
    fn place(&self, index: usize) -> Result<Place<A::Handle>> {
        Place::new(Arg { value: self.handles.value.wrapping_add(index), ..self.handles })
    }

    /// Stores the outcome of request `index` as status `slot`, and notes the first failure.
    #[inline(always)]
    fn report(
        &self,
        statuses: &StatusPlace<A>,
        [slot, index]: [usize; 2],
        outcome: Outcome,
        failure: &mut Option<Error>,
    ) {
        let code = outcome.error.map_or(0, |cause| {
            let summary =
                || error!(InStatus, "request {index} failed: {cause}").owned_by(cause.owner());
            failure.get_or_insert_with(summary);
            self.abi.error_code(&format!("request {index}"), &cause)
        });
        if let Some(status) = statuses.at(slot) {
            status.set(outcome.status);
            status.set_word(A::STATUS.error, code);
        }
    }

    /// `MPI_Waitall` and its kin.
    #[inline]
    pub fn all(
        self,
        look: Look,
        flag: Option<Place<c_int>>,
        statuses: StatusPlace<A>,
    ) -> Result<()> {
        if self.len > 0 {
            statuses.check()?;
        }
        let mut next = 0;
        let done = look.until(|| {
            while next < self.len && self.active(next).is_none_or(|live| live.get().is_complete()) {
                next += 1;
            }
            next == self.len
        });
        flag.inspect(|flag| flag.set(done.into()));
        let (mut failure, is_silent) = (None, look != Look::Peek && statuses.at(0).is_none());
        for index in 0..if done { self.len } else { 0 } {
            let mut live = self.active(index);
            if is_silent && live.as_mut().is_some_and(Live::try_spend) {
                self.place(index)?.set(Int::narrow(A::null(Space::Request)));
                continue;
            }
            let outcome = match live {
                Some(live) => self.conclude(look, index, live)?,
                None => Status::EMPTY.into(),
            };
            self.report(&statuses, [index, index], outcome, &mut failure);
        }
        failure.map_or(Ok(()), Err)
    }

    /// `MPI_Waitany` and its kin.
    pub fn any(
        self,
        look: Look,
        which: Place<c_int>,
        flag: Option<Place<c_int>>,
        status: StatusPlace<A>,
    ) -> Result<()> {
        let mut found = None;
        let done = look.until(|| {
            found = self.first_complete();
            found.is_some() || !self.any_active
        });
        flag.inspect(|flag| flag.set(done.into()));
        which.set(self.abi.number(found.as_ref().map(|(index, _)| *index))?);
        let outcome = found.map(|(index, live)| self.conclude(look, index, live)).transpose()?;
        if done { status.store(outcome) } else { Ok(()) }
    }

    /// `MPI_Waitsome` and its kin.
    pub fn some(
        self,
        look: Look,
        count: Place<c_int>,
        indices: Arg<*mut c_int>,
        statuses: StatusPlace<A>,
    ) -> Result<()> {
        if !self.any_active {
            count.set(A::UNDEFINED as c_int);
            return Ok(());
        }
        indices.non_null()?;
        statuses.check()?;
        // Progress comes first, so that one busy request cannot keep the others from ever completing.
        environment::progress();
        if look == Look::Wait {
            eventually(|| self.first_complete().is_some());
        }
        let (mut found, mut failure) = (0, None);
        for index in 0..self.len {
            let Some(live) = self.complete(index) else { continue };
            Place::new(Arg { value: indices.value.wrapping_add(found), ..indices })?
                .set(index as c_int);
            self.report(&statuses, [found, index], self.conclude(look, index, live)?, &mut failure);
            found += 1;
        }
        count.set(found as c_int);
        failure.map_or(Ok(()), Err)
    }

    /// `MPI_Startall`.
    pub fn start(self) -> Result<()> {
        let start = |index| self.abi.live(self.handles.item(index)?)?.get_mut().start();
        let numbered =
            |index| start(index).map_err(|error| error.about(&format!("at index {index}")));
        environment::batch(|| (0..self.len).try_for_each(numbered))
    }
}
