//! Tells a rank from its children, which inherit the variables that say who it is.
//!
//! The launcher would take a child for the rank itself. So the first process to use a rank's name
//! holds a socket that is called after it, until it exits.
#![forbid(unsafe_code)]

use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;

use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// Whether the variables name a rank, and this process is now that rank.
pub(crate) fn claim_rank() -> bool {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let (Some(job), Some(rank)) = (variable("PMIX_NAMESPACE"), variable("PMIX_RANK")) else {
        return false;
    };
    // Two launchers on one machine may give their jobs the same name.
    let server = variable("PMIX_SERVER_URI2").unwrap_or_default();
    // FNV-1a, which is the same in every build.
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash =
        [job, rank, server].join("\n".as_ref()).as_bytes().iter().fold(0xcbf2_9ce4_8422_2325, mix);
    // Where sockets are forbidden there is no telling, and ranks are commoner than their children.
    claim(&format!("weft-pmix-{hash:016x}")).unwrap_or(true)
}

fn claim(name: &str) -> Result<bool> {
    let address = SocketAddrUnix::new_abstract_name(name.as_bytes())?;
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    if net::bind(&socket, &address) != Err(Errno::ADDRINUSE) {
        net::listen(&socket, i32::MAX)?;
        let _kept_open = socket.into_raw_fd();
        return Ok(true);
    }
    // Another user's socket of that name means nothing.
    match net::connect(&socket, &address) {
        // Nobody accepts, so after thousands of children the queue is full.
        Err(Errno::AGAIN) => Ok(false),
        connected => connected.map(|()| !weft_os::is_own_user(&socket)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_to_ask_gets_a_name() {
        let name = |rank| format!("weft-test-{}-{rank}", std::process::id());
        assert_eq!(
            [0, 0, 1, 0].map(|rank| claim(&name(rank)).unwrap()),
            [true, false, true, false]
        );
    }
}
