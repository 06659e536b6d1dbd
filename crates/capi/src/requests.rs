//! Request handles, and the calls on one request.
//!
//! Every nonblocking message makes and frees a handle, so each thread keeps some empty slots at hand.
//! In steady state that takes no lock and no atomic read-modify-write.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use weft_mpi::{Outcome, Request, Result, environment};

use crate::slots::{Entry, MOST_HANDLES, Slots, Vacancy};
use crate::{Abi, Arg, Binding, Int, Place, Space};

static REQUESTS: Slots<Request> = Slots::new(MOST_HANDLES);

/// A thread that frees more than it makes gives half of its slots back when it has this many.
const MOST_SPARE: usize = 1024;

struct Spare(Vec<Vacancy>);

impl Spare {
    #[inline(always)]
    fn keep(&mut self, vacancy: Vacancy) {
        self.0.push(vacancy);
        if self.0.len() == MOST_SPARE {
            self.give_half_back();
        }
    }

    #[cold]
    fn give_half_back(&mut self) {
        REQUESTS.recycle(self.0.drain(..MOST_SPARE / 2));
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        REQUESTS.recycle(self.0.drain(..));
    }
}

thread_local! {
    static SPARE: RefCell<Spare> = const { RefCell::new(Spare(Vec::new())) };
}

/// A request that the program has a handle to.
pub(crate) struct Live(Entry<'static, Request>);

impl Live {
    #[inline]
    pub(crate) fn get(&self) -> &Request {
        // SAFETY: the standard lets only one thread at a time finish, start or free a request. Others
        // may only cancel it or declare it complete before that, which takes a shared reference.
        unsafe { self.0.value().as_ref() }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut Request {
        // SAFETY: as for `get`; this thread is the one that finishes or starts it.
        unsafe { self.0.value().as_mut() }
    }

    #[inline(always)]
    fn remove(self) {
        // SAFETY: as for `get`; this thread is the one that frees it, and the slot was live.
        let drop = |_: &Vacancy| unsafe { self.0.value().drop_in_place() };
        Live::give_back(self.0.vacate().inspect(drop));
    }

    /// Frees it, if it is complete and has nothing but a status to tell. Says whether it has.
    #[inline(always)]
    pub(crate) fn try_spend(&mut self) -> bool {
        self.get_mut().try_spend().then(|| Live::give_back(self.0.vacate())).is_some()
    }

    #[inline(always)]
    fn give_back(mut vacancy: Option<Vacancy>) {
        // A thread that is exiting has no spare list any more.
        let _ = SPARE.try_with(|spare| {
            if let Some(vacancy) = vacancy.take() {
                spare.borrow_mut().keep(vacancy);
            }
        });
        if let Some(vacancy) = vacancy {
            REQUESTS.recycle([vacancy]);
        }
    }
}

/// Room for a request. It is taken before the operation starts, so that one which cannot have a
/// handle never does.
pub struct RequestSlot(Option<Vacancy>);

impl Drop for RequestSlot {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(vacancy) = self.0.take() {
            REQUESTS.recycle([vacancy]);
        }
    }
}

impl<A: Abi> Binding<A> {
    /// Takes room for a new request.
    #[inline(always)]
    pub fn request_slot(self) -> Result<RequestSlot> {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().0.pop()).ok().flatten();
        Ok(RequestSlot(if spare.is_some() { spare } else { Some(REQUESTS.reserve()?) }))
    }

    /// Writes a new request.
    #[inline(always)]
    pub fn put_request(self, slot: RequestSlot, request: Request) -> A::Handle {
        // As in `fill`, a panic has nothing to drop.
        let (mut slot, request) = (ManuallyDrop::new(slot), ManuallyDrop::new(request));
        let vacancy = slot.0.take().expect("a slot is filled once");
        let key = REQUESTS.fill(vacancy, ManuallyDrop::into_inner(request));
        Int::narrow(A::handle(Space::Request, key))
    }

    /// Reads a request that must not be null.
    #[inline(always)]
    pub(crate) fn live(self, arg: Arg<A::Handle>) -> Result<Live> {
        let handle = arg.value.widen();
        let live = A::key(Space::Request, handle).and_then(|key| REQUESTS.get(key)).map(Live);
        live.ok_or_else(|| self.invalid(Space::Request, handle, arg.name))
    }

    /// Reads a request, which is `None` if it is null or inactive.
    #[inline(always)]
    pub(crate) fn active(self, arg: Arg<A::Handle>) -> Result<Option<Live>> {
        if arg.value.widen() == A::null(Space::Request) {
            return Ok(None);
        }
        Ok(Some(self.live(arg)?).filter(|live| live.get().is_active()))
    }

    /// Finishes a complete request, and frees it unless it is persistent.
    #[inline(always)]
    pub(crate) fn finish(self, mut live: Live, place: Place<A::Handle>) -> Outcome {
        let outcome = live.get_mut().finish();
        if !live.get().is_persistent() {
            live.remove();
            place.set(Int::narrow(A::null(Space::Request)));
        }
        outcome
    }

    /// Reads a request whose handle the call may change.
    #[inline]
    pub fn pending(self, arg: Arg<*mut A::Handle>) -> Result<Pending<A>> {
        Ok(Pending { abi: self, place: Place::new(arg)? })
    }

    /// Reads a request that is passed by value.
    pub fn watched(self, handle: Arg<A::Handle>) -> Result<Watched<A>> {
        Ok(Watched { abi: self, handle })
    }
}

/// Whether something is true now, or after one round of progress.
#[inline]
pub(crate) fn soon(mut done: impl FnMut() -> bool) -> bool {
    done() || {
        environment::progress();
        done()
    }
}

/// Returns once something is true.
#[inline]
pub(crate) fn eventually(mut done: impl FnMut() -> bool) {
    if !done() {
        environment::wait_until(done);
    }
}

/// A request whose handle a call may change.
pub struct Pending<A: Abi> {
    abi: Binding<A>,
    place: Place<A::Handle>,
}

impl<A: Abi> Pending<A> {
    /// `MPI_Wait`.
    #[inline(always)]
    pub fn wait(self) -> Result<Option<Outcome>> {
        let Some(live) = self.abi.active(self.place.get())? else { return Ok(None) };
        eventually(|| live.get().is_complete());
        Ok(Some(self.abi.finish(live, self.place)))
    }

    /// `MPI_Test`. The outer option is its flag.
    pub fn test(self) -> Result<Option<Option<Outcome>>> {
        let Some(live) = self.abi.active(self.place.get())? else { return Ok(Some(None)) };
        Ok(soon(|| live.get().is_complete()).then(|| Some(self.abi.finish(live, self.place))))
    }

    /// `MPI_Start`.
    pub fn start(self) -> Result<()> {
        self.abi.live(self.place.get())?.get_mut().start()
    }

    /// `MPI_Cancel`.
    pub fn cancel(self) -> Result<()> {
        self.abi.live(self.place.get())?.get().cancel()
    }

    /// `MPI_Request_free`.
    pub fn free(self) -> Result<()> {
        let live = self.abi.live(self.place.get())?;
        self.place.set(Int::narrow(A::null(Space::Request)));
        live.get().abandon().inspect(|_| live.remove()).unwrap_or(Ok(()))
    }
}

/// A request that is passed by value.
pub struct Watched<A: Abi> {
    abi: Binding<A>,
    handle: Arg<A::Handle>,
}

impl<A: Abi> Watched<A> {
    /// `MPI_Request_get_status`. The outer option is its flag.
    pub fn peek(self) -> Result<Option<Option<Outcome>>> {
        let Some(live) = self.abi.active(self.handle)? else { return Ok(Some(None)) };
        Ok(soon(|| live.get().is_complete()).then(|| Some(live.get().outcome())))
    }

    /// `MPI_Pready` and `MPI_Pready_list`.
    pub fn make_ready(self, partitions: &[i32]) -> Result<()> {
        self.abi.live(self.handle)?.get().make_ready(partitions.iter().copied())
    }

    /// `MPI_Pready_range`.
    pub fn make_range_ready(self, low: i32, high: i32) -> Result<()> {
        self.abi.live(self.handle)?.get().make_range_ready(low, high)
    }

    /// `MPI_Parrived`.
    pub fn has_arrived(self, partition: i32) -> Result<bool> {
        self.abi.active(self.handle)?.map_or(Ok(true), |live| live.get().has_arrived(partition))
    }

    /// `MPI_Grequest_complete`.
    pub fn complete(self) -> Result<()> {
        let live = self.abi.live(self.handle)?;
        live.get().declare_complete()?.inspect(|_| live.remove()).unwrap_or(Ok(()))
    }
}
