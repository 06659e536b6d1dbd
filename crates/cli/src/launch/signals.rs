//! Signals to the launcher, read from a descriptor.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, Signal::*, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

/// Passed on to the ranks, after which the job ends.
pub(super) const ENDING: [Signal; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

/// Passed on to the ranks, and the job goes on.
const PASSING: [Signal; 3] = [SIGUSR1, SIGUSR2, SIGALRM];

/// From a signal that is passed on to SIGKILL: time for a handler to save its work.
pub(super) const HANDLER_GRACE: Duration = Duration::from_secs(10);

pub(super) struct Caught {
    pub(super) signal: Signal,
    /// Then it has gone to the launcher's whole process group.
    pub(super) is_from_terminal: bool,
}

pub(super) struct Signals {
    descriptor: SignalFd,
    /// The mask that the launcher started with, and that ranks start with.
    pub(super) original: SigSet,
}

impl Signals {
    /// Catches SIGCHLD, those that are always passed on, and `others`. Call this before starting any
    /// thread, since threads inherit the mask.
    pub(super) fn catch(others: &[Signal]) -> nix::Result<Signals> {
        // SAFETY: the default disposition runs no code. Left ignored, it would hide exit statuses.
        unsafe { signal(SIGCHLD, SigHandler::SigDfl) }?;
        let wanted =
            ENDING.into_iter().chain(PASSING).chain([SIGCHLD]).chain(others.iter().copied());
        let caught: SigSet = wanted.filter(|&signal| !is_ignored(signal)).collect();
        let original = caught.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        Ok(Signals { descriptor: SignalFd::with_flags(&caught, flags)?, original })
    }

    pub(super) fn next(&self) -> Option<Caught> {
        let info = self.descriptor.read_signal().ok()??;
        let signal = Signal::try_from(info.ssi_signo as i32).ok()?;
        Some(Caught { signal, is_from_terminal: info.ssi_code == libc::SI_KERNEL })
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
fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(signal as i32, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
