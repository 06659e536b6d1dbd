//! Which MPI call each thread is in.
//!
//! A program with one thread in MPI pays a single store for this. Threads, profilers and checking
//! need a name for each thread, and an end to each call.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use weft_gpu::Ranges;

type Name = &'static str;

/// A name's address, with its length in the top byte, which no address uses.
static LAST: AtomicU64 = AtomicU64::new(0);
const LENGTH_SHIFT: u32 = 56;
static IS_DETAILED: AtomicBool = AtomicBool::new(false);
static IS_THREADED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Option<Name>> = const { Cell::new(None) };
}

#[inline(always)]
fn word(name: Name) -> u64 {
    name.as_ptr() as u64 | u64::from(name.len() as u8) << LENGTH_SHIFT
}

/// A call that is under way. It holds the name of the call that it is nested in, if it has to.
pub struct Scope(Option<Option<Name>>);

/// Records that this thread is in the call `name` for as long as the result lasts.
#[inline(always)]
pub fn enter(name: Name) -> Scope {
    if IS_DETAILED.load(Relaxed) {
        return Scope(Some(begin(name)));
    }
    LAST.store(word(name), Relaxed);
    Scope(None)
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(outer) = self.0 {
            end(outer);
        }
    }
}

#[inline(never)]
fn begin(name: Name) -> Option<Name> {
    // Threads that repeat one call then only read the line.
    if LAST.load(Relaxed) != word(name) {
        LAST.store(word(name), Relaxed);
    }
    Ranges::get().inspect(|ranges| ranges.push(name));
    CURRENT.replace(Some(name))
}

#[inline(never)]
fn end(outer: Option<Name>) {
    CURRENT.set(outer);
    Ranges::get().inspect(|ranges| ranges.pop());
}

/// Has the calls that begin from now on followed in detail, if anything needs that.
pub(crate) fn follow(is_checking: bool) {
    if Ranges::connect() || is_checking {
        IS_DETAILED.store(true, Relaxed);
    }
}

/// Says that several threads may be in MPI at once.
pub fn expect_threads() {
    IS_THREADED.store(true, Relaxed);
    IS_DETAILED.store(true, Relaxed);
}

#[inline(always)]
pub(crate) fn is_threaded() -> bool {
    IS_THREADED.load(Relaxed)
}

/// The call that any thread began last.
pub(super) fn last() -> Option<&'static str> {
    let word = Some(LAST.load(Relaxed)).filter(|&word| word != 0)?;
    let (start, len) = ((word % (1 << LENGTH_SHIFT)) as *const u8, (word >> LENGTH_SHIFT) as usize);
    // SAFETY: these are the first bytes of a static string.
    std::str::from_utf8(unsafe { std::slice::from_raw_parts(start, len) }).ok()
}

/// The call that this thread is in.
pub fn current() -> Option<&'static str> {
    if IS_DETAILED.load(Relaxed) { CURRENT.get() } else { last() }
}
