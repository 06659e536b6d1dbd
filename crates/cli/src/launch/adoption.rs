//! Serving a process that was started with no launcher, and has started this one in order to spawn.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::Context;
use nix::sys::socket::{UnixAddr, getpeername};
use nix::unistd::{ForkResult, fork};

use super::options::Options;
use super::supervisor;
use crate::exit::Exit;

/// Standard input is the socket to that process. It waits for its child, which exits at once.
pub(super) fn run() -> Result<(), Exit> {
    if getpeername::<UnixAddr>(0).is_err() {
        return Err(Exit::usage("--adopt is for the MPI library's own use"));
    }
    // SAFETY: nothing here has opened a descriptor yet. These are the application's, and a copy that
    // lingered would keep a pipe or a port of its open. Before Linux 5.9 they do linger.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    // SAFETY: this process has one thread.
    if let ForkResult::Parent { .. } = unsafe { fork() }.context("cannot fork")? {
        return Ok(());
    }
    let socket = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from);
    let socket = socket.and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
    supervisor::run(&Options::default(), Some(socket.context("cannot use the socket")?))
}
