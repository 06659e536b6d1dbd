//! Keeps a time limit for another launcher. Their own differ in unit and status, and Slurm's is minutes.

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::exit::Exit;
use crate::launch::poll::readable;
use crate::launch::signals::{Caught, HANDLER_GRACE, Signals};

/// Runs the launcher, passes signals on to it, and ends as it does.
pub(super) fn run(mut command: Command, limit: Duration) -> Result<(), Exit> {
    let signals = Signals::catch(&[]).context("cannot catch signals")?;
    let mask = signals.original;
    let set_up = move || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
        Ok(mask.thread_set_mask()?)
    };
    // SAFETY: `set_up` makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(set_up) };
    let child = command.spawn();
    let mut child = child.map_err(|it| Exit::cannot_run(Path::new(command.get_program()), &it))?;
    let launcher = Pid::from_raw(child.id() as i32);

    let (mut alarm, mut is_late) = (Instant::now() + limit, false);
    let status = loop {
        if let Some(status) = child.try_wait().context("cannot wait for the launcher")? {
            break status;
        }
        if Instant::now() >= alarm {
            let _ = kill(launcher, if is_late { Signal::SIGKILL } else { Signal::SIGTERM });
            (alarm, is_late) = (Instant::now() + HANDLER_GRACE, true);
        }
        let left = alarm.saturating_duration_since(Instant::now());
        readable([Some(signals.as_fd())].into_iter(), Some(left));
        while let Some(Caught { signal, is_from_terminal }) = signals.next() {
            // The terminal's signals have reached the launcher too. So has one that a process sent to
            // the whole group, but nothing tells that from one that was sent here alone.
            if signal != Signal::SIGCHLD && !is_from_terminal {
                let _ = kill(launcher, signal);
            }
        }
    };
    if is_late { Err(Exit::timed_out(limit)) } else { Exit::like(status, "") }
}
