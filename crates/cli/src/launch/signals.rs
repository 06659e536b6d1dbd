//! Signals to the launcher, read from a descriptor.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, Signal::*, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

/// Passed on to the ranks, after which the job ends.
pub(super) const ENDING: [Signal; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

/// Passed on to the ranks.
const PASSING: [Signal; 5] = [SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT];

pub(super) struct Signals {
    descriptor: SignalFd,
    /// The mask that the launcher started with, and that ranks start with.
    pub(super) original: SigSet,
}

impl Signals {
    /// Call this before starting any thread, since threads inherit the mask.
    pub(super) fn catch() -> nix::Result<Signals> {
        // SAFETY: the default disposition runs no code. Left ignored, it would hide exit statuses.
        unsafe { signal(SIGCHLD, SigHandler::SigDfl) }?;
        let wanted = ENDING.into_iter().chain(PASSING).chain([SIGCHLD]);
        let caught: SigSet = wanted.filter(|&signal| !is_ignored(signal)).collect();
        let original = caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        Ok(Signals { descriptor: SignalFd::with_flags(&caught, flags)?, original })
    }

    pub(super) fn next(&self) -> Option<Signal> {
        Signal::try_from(self.descriptor.read_signal().ok()??.ssi_signo as i32).ok()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// Lets signals act on the launcher again.
impl Drop for Signals {
    fn drop(&mut self) {
        while self.next().is_some() {}
        let _ = self.original.thread_set_mask();
    }
}

/// As under `nohup`. Blocking such a signal would have it delivered after all.
pub(super) fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(signal as i32, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
