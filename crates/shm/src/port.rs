//! Where the leaders of two jobs meet, and the line over which they then talk.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, RecvFlags, Shutdown};
use weft_os::is_own_user;

use crate::Address;
use crate::address::send;

/// Starts every message, so that two versions of Weft do not misread each other.
const STAMP: &[u8] = concat!("weft ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();

/// A caller sends the token as it connects.
const TOKEN_WAIT: Duration = Duration::from_secs(10);

/// A socket that processes of the same user can call, if they know its address.
pub struct Port {
    address: Address,
    listener: UnixListener,
}

impl Port {
    /// Opens a port. Callers wait in line until they are answered.
    pub fn open() -> io::Result<Port> {
        let (address, listener) = Address::listen()?;
        listener.set_nonblocking(true).map(|()| Port { address, listener })
    }

    /// What callers need.
    pub fn address(&self) -> Address {
        self.address
    }

    /// Answers the next caller, if a rightful one is waiting.
    pub fn answer(&self) -> io::Result<Option<Line>> {
        let mut stream = match self.listener.accept() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            other => other?.0,
        };
        stream.set_read_timeout(Some(TOKEN_WAIT))?;
        let mut token = [0; 16];
        let is_rightful = is_own_user(&stream)
            && stream.read_exact(&mut token).is_ok()
            && token == self.address.token();
        Ok(is_rightful.then(|| Line(stream.into())))
    }
}

/// A forked process may hold the socket open, so closing it would not turn callers away.
impl Drop for Port {
    fn drop(&mut self) {
        if net::shutdown(&self.listener, Shutdown::Read).is_ok() {
            while self.listener.accept().is_ok() {}
        }
    }
}

/// A connected stream socket that carries whole messages.
pub struct Line(OwnedFd);

impl Line {
    /// Calls a port. This does not wait for the answer.
    pub fn call(address: Address) -> io::Result<Line> {
        Ok(Line(address.knock(&[])?.into()))
    }

    /// A line over somebody else's socket, from which it reads no more than its own messages.
    pub fn over(socket: BorrowedFd) -> io::Result<Line> {
        net::getpeername(socket)?;
        socket.try_clone_to_owned().map(Line)
    }

    fn poll(&self, limit: Option<&Timespec>) -> io::Result<bool> {
        Ok(retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], limit))? > 0)
    }

    /// Whether a message has begun to arrive, or none ever will.
    pub fn is_ready(&self) -> bool {
        self.poll(Some(&Timespec::default())).unwrap_or(true)
    }

    /// Sends a message.
    pub fn send(&self, bytes: &[u8]) -> io::Result<()> {
        send(self.0.as_fd(), &[STAMP, &(bytes.len() as u32).to_le_bytes(), bytes].concat())
    }

    /// Waits for a message.
    pub fn receive(&self) -> io::Result<Vec<u8>> {
        let (mut stamp, mut len) = ([0; STAMP.len()], [0; 4]);
        self.fill(&mut stamp)?;
        if stamp != STAMP {
            return Err(io::Error::other("the other end is not this version of Weft"));
        }
        self.fill(&mut len)?;
        let mut bytes = vec![0; u32::from_le_bytes(len) as usize];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn fill(&self, mut bytes: &mut [u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            self.poll(None)?;
            match net::recv(&self.0, &mut *bytes, RecvFlags::empty()) {
                Ok((0, _)) | Err(Errno::CONNRESET) => {
                    return Err(io::Error::other("the other end has hung up"));
                }
                Ok((len, _)) => bytes = &mut bytes[len..],
                Err(Errno::INTR | Errno::AGAIN) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
