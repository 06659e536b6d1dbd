//! Stands in for the terminal, which the ranks cannot use from their own process group.

use std::io::{self, IsTerminal, PipeWriter, Read, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::termios::{OutputFlags, tcgetattr};
use rustix::termios::tcgetwinsize;

/// The two ends of a channel for output that is bound for `sink`, the reading end first.
///
/// If `sink` is a terminal then so is the channel, so that ranks still flush every line.
pub(super) fn channel(sink: BorrowedFd) -> io::Result<(OwnedFd, OwnedFd)> {
    // Terminals can run out, and then a pipe will do.
    match sink.is_terminal().then(|| imitate(sink)) {
        Some(Ok(ends)) => Ok(ends),
        _ => io::pipe().map(|(reader, writer)| (reader.into(), writer.into())),
    }
}

fn imitate(terminal: BorrowedFd) -> nix::Result<(OwnedFd, OwnedFd)> {
    let mut modes = tcgetattr(terminal)?;
    // The real terminal will translate newlines.
    modes.output_flags.remove(OutputFlags::OPOST);
    let size = match tcgetwinsize(terminal) {
        Ok(rustix::termios::Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel }) => {
            Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel }
        }
        Err(_) => Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 },
    };
    let pair = openpty(&size, &modes)?;
    for end in [&pair.master, &pair.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok((pair.master, pair.slave))
}

/// Copies what is typed to `rank`, until either side closes.
pub(super) fn forward_input(mut rank: PipeWriter) {
    // With this blocked, a read from the background fails rather than stopping the launcher.
    let _ = SigSet::from(Signal::SIGTTIN).thread_block();
    let mut typed = [0; 4096];
    loop {
        match io::stdin().read(&mut typed) {
            Ok(len) if len == 0 || rank.write_all(&typed[..len]).is_err() => return,
            Ok(_) => {}
            Err(_) => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}
