//! Whether the process has begun to exit.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Whether libfabric's destructor may be running, so that Weft's own threads must stay out of it.
#[inline]
pub(crate) fn is_exiting() -> bool {
    IS_EXITING.load(Relaxed)
}

pub(crate) fn note_exit() {
    IS_EXITING.store(true, SeqCst);
}
