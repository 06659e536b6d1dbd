//! Keeps a time limit for another launcher. Their own differ in unit and status, and Slurm's is minutes.

use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

use crate::exit::Exit;
use crate::launch::poll::readable;
use crate::launch::signals::{ENDING, is_ignored};
use crate::launch::supervisor::{HANDLER_GRACE, timed_out};

/// Runs the launcher, passes signals on to it, and ends as it does.
pub(super) fn run(mut command: Command, limit: Duration) -> Result<(), Exit> {
    let others = [Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGALRM];
    let wanted = ENDING.into_iter().chain(others).filter(|&it| !is_ignored(it));
    let caught = SigSet::from_iter(wanted.chain([Signal::SIGCHLD]));
    let mask = caught.thread_swap_mask(SigmaskHow::SIG_BLOCK).context("cannot catch signals")?;
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let signals = SignalFd::with_flags(&caught, flags).context("cannot catch signals")?;
    let set_up = move || {
        nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
        Ok(mask.thread_set_mask()?)
    };
    // SAFETY: `set_up` makes only system calls. The default action has no handler, and keeps the
    // child's status even if this process was started with SIGCHLD ignored.
    unsafe {
        command.pre_exec(set_up);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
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
        while let Ok(Some(info)) = signals.read_signal() {
            // The terminal's signals have reached the launcher too.
            if info.ssi_signo != libc::SIGCHLD as u32 && info.ssi_code != libc::SI_KERNEL {
                let _ = kill(launcher, Signal::try_from(info.ssi_signo as i32).ok());
            }
        }
    };
    match (status.code(), status.signal()) {
        _ if is_late => Err(timed_out(limit)),
        (Some(0), _) => Ok(()),
        (Some(code), _) => Err(Exit::new(code as u8, "")),
        (None, signal) => Err(Exit::signalled(signal.unwrap_or_default(), "")),
    }
}
