//! Signals belong to the application: other libraries' handlers do not stay, and no thread of theirs takes any.

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::{null, null_mut};

/// The kernel's record of a disposition, with room to spare. The C library's `sigaction` would add
/// a flag of its own to what it restores.
type Action = [u64; 6];

/// The size of the kernel's signal set.
const SET_SIZE: usize = 8;

/// Runs `body` so that the threads which it starts have every signal blocked, and takes back any
/// handler that it installs.
pub fn as_guest<T>(body: impl FnOnce() -> T) -> T {
    let _blocked = Blocked::all();
    let _dispositions = Dispositions::note();
    body()
}

/// While this lives the thread blocks every signal, and so do the threads that it starts.
pub(crate) struct Blocked(libc::sigset_t);

impl Blocked {
    pub(crate) fn all() -> Blocked {
        // SAFETY: zero is a valid signal set, and both sets outlive the calls.
        unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            Blocked(before)
        }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the thread had this very mask.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}

/// Lets the application's handler see this thread's faults in its memory. Blocked, they would end the process.
pub(crate) fn unblock_faults() {
    // SAFETY: zero is a valid signal set, and it outlives the calls.
    unsafe {
        let mut faults = zeroed();
        libc::sigaddset(&mut faults, libc::SIGSEGV);
        libc::sigaddset(&mut faults, libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &faults, null_mut());
    }
}

/// Dropping it restores what each signal did when it was made.
struct Dispositions(Vec<(c_int, Action)>);

impl Dispositions {
    fn note() -> Dispositions {
        // Those between are the C library's, which sets them up when the first thread starts.
        let signals = (1..32).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
        Dispositions(signals.map(|signal| (signal, action(signal))).collect())
    }
}

impl Drop for Dispositions {
    fn drop(&mut self) {
        // Setting a disposition can discard a pending signal, so the unchanged are left alone.
        for (signal, before) in self.0.iter().filter(|(signal, it)| action(*signal) != *it) {
            let none = null_mut::<Action>();
            // SAFETY: the process had this very action a moment ago.
            unsafe { libc::syscall(libc::SYS_rt_sigaction, *signal, before, none, SET_SIZE) };
        }
    }
}

fn action(signal: c_int) -> Action {
    let mut action = Action::default();
    // SAFETY: a null new action only asks, and the answer fits.
    unsafe {
        libc::syscall(libc::SYS_rt_sigaction, signal, null::<Action>(), &raw mut action, SET_SIZE)
    };
    action
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_blocked(signal: c_int) -> bool {
        // SAFETY: with no new set the call only fills in `mask`.
        unsafe {
            let mut mask = zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask);
            libc::sigismember(&mask, signal) == 1
        }
    }

    #[test]
    fn a_guest_leaves_no_handler_and_its_threads_take_no_signals() {
        let before = action(libc::SIGUSR2);
        let thread = as_guest(|| {
            // SAFETY: ignoring a signal runs no code.
            unsafe { libc::signal(libc::SIGUSR2, libc::SIG_IGN) };
            assert_ne!(action(libc::SIGUSR2), before);
            std::thread::spawn(|| is_blocked(libc::SIGUSR2))
        });
        assert!(thread.join().unwrap());
        assert_eq!((action(libc::SIGUSR2), is_blocked(libc::SIGUSR2)), (before, false));
    }
}
