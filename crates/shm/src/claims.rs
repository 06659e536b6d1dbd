//! Work that two processes could do, and exactly one does.

use std::sync::atomic::Ordering::Relaxed;

use crate::sync::AtomicU64;

/// The right to one piece of work. No two pieces of a process ever have the same.
pub type Claim = std::num::NonZeroU64;

/// The open claims of one process. All zeros has none.
///
/// A claim orders nothing: the work's description and its result both travel in frames.
#[repr(C, align(128))]
pub struct Claims<const N: usize> {
    open: [AtomicU64; N],
    issued: AtomicU64,
}

impl<const N: usize> Default for Claims<N> {
    fn default() -> Self {
        Claims { open: std::array::from_fn(|_| AtomicU64::new(0)), issued: AtomicU64::new(0) }
    }
}

impl<const N: usize> Claims<N> {
    fn word(&self, claim: Claim) -> &AtomicU64 {
        &self.open[claim.get() as usize % N]
    }

    /// Opens a claim, unless too many are open.
    pub fn open(&self) -> Option<Claim> {
        let claim = Claim::MIN.saturating_add(self.issued.fetch_add(1, Relaxed));
        self.word(claim).compare_exchange(0, claim.get(), Relaxed, Relaxed).ok().map(|_| claim)
    }

    /// Whether nobody has taken the claim yet.
    pub fn is_open(&self, claim: Claim) -> bool {
        self.word(claim).load(Relaxed) == claim.get()
    }

    /// True for the first to ask, who then does the work.
    pub fn take(&self, claim: Claim) -> bool {
        self.word(claim).compare_exchange(claim.get(), 0, Relaxed, Relaxed).is_ok()
    }
}
