//! How an operation's result reaches whoever waits for it, without a lock.

use std::cell::{RefCell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::insight::{self, Sought};

/// What a receive got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The sender's rank in the communicator.
    pub source: u32,
    /// The message's tag.
    pub tag: u32,
    /// The bytes delivered.
    pub len: usize,
    /// The operation was cancelled, and moved nothing.
    pub cancelled: bool,
}

/// How an operation ended.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// What it got, if it was a receive.
    pub status: Status,
    /// Why it failed.
    pub error: Option<Box<Error>>,
}

impl Outcome {
    pub(crate) fn cancelled() -> Outcome {
        Outcome { status: Status { cancelled: true, ..Status::default() }, error: None }
    }

    /// The status, unless there is an error.
    pub fn into_result(self) -> Result<Status> {
        self.error.map_or(Ok(self.status), |error| Err(*error))
    }
}

impl From<()> for Outcome {
    fn from((): ()) -> Outcome {
        Outcome::default()
    }
}

impl From<Result<()>> for Outcome {
    fn from(result: Result<()>) -> Outcome {
        Outcome { status: Status::default(), error: result.err().map(Box::new) }
    }
}

/// Where to find an operation in order to cancel or describe it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Whereabouts {
    Nowhere,
    /// A receive, by its ticket in the matcher. Tickets and addresses fit 62 bits.
    Posted(u64),
    /// A send, by its mailbox.
    Offered(u64),
    /// A collective, by a digest of its context and turn.
    Collective(u64),
}

#[derive(Default)]
struct Cell {
    /// Its store releases `outcome`.
    complete: AtomicBool,
    outcome: UnsafeCell<Outcome>,
    whereabouts: AtomicU64,
}

// SAFETY: the one `Completer` writes `outcome` before `complete`, and others read it only after.
unsafe impl Sync for Cell {}

thread_local! {
    /// Cells of this thread's finished requests, so that a steady stream of messages allocates nothing.
    static SPARE: RefCell<Vec<Arc<Cell>>> = const { RefCell::new(Vec::new()) };
}
const MAX_SPARE: usize = 4096;

/// The cells of requests that were dropped before their ends, and how many there are to be at the next sweep.
static ORPHANS: Mutex<(Vec<Arc<Cell>>, usize)> = Mutex::new((Vec::new(), 0));

/// An operation that is under way or complete. Dropping it lets the operation run on.
///
/// It is one word, so that it travels in a register.
pub struct Request {
    /// `None` if it succeeded at once, with nothing to report.
    cell: Option<Arc<Cell>>,
}

/// The engine's end of a [`Request`]. It holds no count of the cell, since an atomic change would wait for the
/// cache line of another thread's request. The requests or [`ORPHANS`] keep the cell until it is complete.
pub(crate) struct Completer(NonNull<Cell>);

// SAFETY: the cell is `Sync`, and stays whichever thread has this.
unsafe impl Send for Completer {}

impl Request {
    /// An operation that has succeeded already, and received nothing.
    #[inline]
    pub fn finished() -> Request {
        Request { cell: None }
    }

    #[inline(always)]
    pub(crate) fn pending() -> (Request, Completer) {
        let cell = Cell::fresh();
        let completer = Completer(NonNull::from(&*cell));
        (Request { cell: Some(cell) }, completer)
    }

    #[inline(always)]
    pub(crate) fn ended(outcome: Outcome) -> Request {
        let cell = Cell::fresh();
        // SAFETY: nobody else has the cell.
        unsafe { Cell::complete(NonNull::from(&*cell), outcome) };
        Request { cell: Some(cell) }
    }

    /// Whether it is such an operation as [`Request::finished`] gives.
    #[inline(always)]
    pub(crate) fn was_immediate(&self) -> bool {
        self.cell.is_none()
    }

    /// Whether the operation has ended. Asking makes no progress.
    #[inline]
    pub fn is_complete(&self) -> bool {
        let is_complete = self.cell.as_ref().is_none_or(|cell| cell.complete.load(Acquire));
        if !is_complete && insight::is_open() {
            insight::note(Sought::Request(self.whereabouts()));
        }
        is_complete
    }

    /// Becomes as [`Request::finished`], if the operation has ended without an error. Says whether it has.
    #[inline(always)]
    pub fn try_spend(&mut self) -> bool {
        // SAFETY: once it is complete, nobody writes the outcome.
        let has_no_error = |cell: &Cell| unsafe { &*cell.outcome.get() }.error.is_none();
        if let Some(cell) = self.cell.take_if(|it| it.complete.load(Acquire) && has_no_error(it)) {
            cell.recycle();
        }
        self.cell.is_none()
    }

    /// How the operation ended, if it has.
    #[inline(always)]
    pub fn outcome(&self) -> Option<Outcome> {
        let Some(cell) = &self.cell else { return Some(Outcome::default()) };
        // SAFETY: once it is complete, nobody writes the outcome.
        let Outcome { status, error } =
            self.is_complete().then(|| unsafe { &*cell.outcome.get() })?;
        let Status { source, tag, len, cancelled } = *status;
        Some(Outcome { status: Status { source, tag, len, cancelled }, error: error.clone() })
    }

    pub(crate) fn whereabouts(&self) -> Whereabouts {
        let word = self.cell.as_ref().map_or(0, |cell| cell.whereabouts.load(Relaxed));
        match word & 3 {
            1 => Whereabouts::Posted(word >> 2),
            2 => Whereabouts::Offered(word >> 2),
            3 => Whereabouts::Collective(word >> 2),
            _ => Whereabouts::Nowhere,
        }
    }

    /// Written and read under the engine's lock.
    #[inline]
    pub(crate) fn set_whereabouts(&self, whereabouts: Whereabouts) {
        let word = match whereabouts {
            Whereabouts::Nowhere => 0,
            Whereabouts::Posted(ticket) => ticket << 2 | 1,
            Whereabouts::Offered(address) => address << 2 | 2,
            Whereabouts::Collective(key) => key << 2 | 3,
        };
        if let Some(cell) = &self.cell {
            cell.whereabouts.store(word, Relaxed);
        }
    }

    /// A second handle to the same operation.
    pub(crate) fn share(&self) -> Request {
        Request { cell: self.cell.clone() }
    }
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(cell) = self.cell.take() {
            cell.retire();
        }
    }
}

impl Cell {
    #[inline]
    fn fresh() -> Arc<Cell> {
        SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default()
    }

    /// # Safety
    /// The cell is there, and nothing else completes it, before or after. It may go once it is complete.
    #[inline(always)]
    unsafe fn complete(cell: NonNull<Cell>, Outcome { status, error }: Outcome) {
        let Status { source, tag, len, cancelled } = status;
        let outcome = Outcome { status: Status { source, tag, len, cancelled }, error };
        // SAFETY: nobody reads before the second store, which is the last use of the cell here. A fresh cell
        // has no error to drop.
        unsafe {
            (*cell.as_ptr()).outcome.get().write(outcome);
            (*cell.as_ptr()).complete.store(true, Release);
        }
    }

    #[cold]
    fn orphan(self: Arc<Cell>) {
        let (orphans, next_sweep) = &mut *ORPHANS.lock();
        if orphans.len() >= *next_sweep {
            orphans.retain(|cell| !cell.complete.load(Acquire));
            *next_sweep = 2 * orphans.len() + 16;
        }
        orphans.push(self);
    }

    #[inline(never)]
    fn retire(self: Arc<Cell>) {
        if self.complete.load(Acquire) { self.recycle() } else { self.orphan() }
    }

    /// Keeps a complete cell for another request, unless it has another owner.
    #[inline(always)]
    fn recycle(self: Arc<Cell>) {
        if Arc::strong_count(&self) > 1 {
            return;
        }
        let cell = self;
        // Pairs with the release by which the other owners let go.
        fence(Acquire);
        // SAFETY: this is the only reference left.
        unsafe { (*cell.outcome.get()).error = None };
        cell.complete.store(false, Relaxed);
        cell.whereabouts.store(0, Relaxed);
        // A thread that is ending has no list any more, and the cell is freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MAX_SPARE {
                spare.push(cell);
            }
        });
    }
}

impl Completer {
    #[inline(always)]
    pub(crate) fn complete(self, outcome: Outcome) {
        // SAFETY: there is one completer, which this consumes, and the cell is kept until it has.
        unsafe { Cell::complete(self.0, outcome) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_request_keeps_its_cell_until_the_end_and_no_longer() {
        let (request, completer) = Request::pending();
        let cell = Arc::downgrade(request.cell.as_ref().unwrap());
        let sweep =
            || (0..10_000).map(|_| Request::pending().1).for_each(|it| it.complete(().into()));
        drop([request.share(), request]);
        sweep();
        assert!(cell.upgrade().is_some());
        completer.complete(().into());
        sweep();
        assert!(cell.upgrade().is_none());
    }
}
