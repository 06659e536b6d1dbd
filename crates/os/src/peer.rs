//! Who is at the other end of a Unix socket.

use std::os::fd::{AsFd, AsRawFd};

use rustix::process::{Pid, geteuid};

/// Read through libc: a process outside this one's PID namespace has the id 0, which rustix's
/// credentials cannot hold.
fn credentials(socket: impl AsFd) -> Option<libc::ucred> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    let (fd, out) = (socket.as_fd().as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `out` points to `len` writable bytes, and any bytes are a valid `ucred`.
    let status =
        unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut len) };
    (status == 0).then_some(peer)
}

/// The process at the other end, unless it lives outside this one's PID namespace.
pub fn peer_process(socket: impl AsFd) -> Option<Pid> {
    Pid::from_raw(credentials(socket)?.pid)
}

/// Whether the other end belongs to this process's user.
pub fn is_own_user(socket: impl AsFd) -> bool {
    credentials(socket).is_some_and(|peer| peer.uid == geteuid().as_raw())
}
