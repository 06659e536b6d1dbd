//! The process group that holds the ranks and whatever they start.
//!
//! Its leader is a keeper process that only waits for the launcher to go, and then kills the group.
//! That reaches a rank behind a wrapper script even when the launcher gets SIGKILL. The keeper
//! also keeps the group's id from being reused, until the group is killed.

use std::io::{self, PipeWriter, Read};

use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, getpgid, getpid, setpgid};

pub(super) struct Group {
    pub(super) id: Pid,
    _lifeline: PipeWriter,
}

impl Group {
    /// Call this before opening anything else, since the keeper holds on to what is open.
    pub(super) fn new() -> io::Result<Group> {
        let (mut watched, lifeline) = io::pipe()?;
        // SAFETY: the child makes only async-signal-safe calls, and never returns.
        match unsafe { fork() }? {
            ForkResult::Parent { child } => {
                setpgid(child, child)?;
                Ok(Group { id: child, _lifeline: lifeline })
            }
            ForkResult::Child => {
                drop(lifeline);
                let _ = SigSet::all().thread_block();
                // Nothing is ever written, so this returns when the launcher's end closes.
                let _ = watched.read_exact(&mut [0]);
                let _ = killpg(getpid(), Signal::SIGKILL);
                // SAFETY: `_exit` runs none of the parent's exit handlers.
                unsafe { libc::_exit(0) }
            }
        }
    }

    /// Sends `signal` once to every process of the job. `ranks` are those not yet reaped.
    pub(super) fn signal(&self, signal: Signal, ranks: impl Iterator<Item = Pid>) {
        // A process that has just gone is the only cause of an error here.
        let _ = killpg(self.id, signal);
        for rank in ranks {
            // Wrappers such as `timeout` and `setsid` leave for a group of their own.
            let _ = match getpgid(Some(rank)) {
                Ok(group) if group == self.id => Ok(()),
                Ok(group) if group == rank => killpg(rank, signal),
                _ => kill(rank, signal),
            };
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL, std::iter::empty());
        // A container's first process often reaps nothing, and the keeper would stay a zombie.
        let _ = waitpid(self.id, None);
    }
}
