//! Lets a socket's visitors in, even while the application holds every descriptor that it may.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;
use weft_os::naming_limit;

/// Keeps one descriptor's number free for a visitor.
pub(crate) struct Porch(Option<OwnedFd>);

impl Porch {
    pub(crate) fn new() -> Porch {
        Porch(eventfd(0, EventfdFlags::CLOEXEC).ok())
    }

    /// Lets the next visitor in. After an error it is still in line.
    pub(crate) fn admit(&mut self, listener: &UnixListener) -> io::Result<UnixStream> {
        let mut visit = listener.accept();
        if visit.as_ref().is_err_and(|error| Errno::from_io_error(error) == Some(Errno::MFILE)) {
            self.0 = None;
            visit = listener.accept();
        }
        visit.map(|(stream, _)| stream).map_err(naming_limit)
    }

    /// Takes the number back, if a visitor had it and has left.
    pub(crate) fn clear(&mut self) {
        if self.0.is_none() {
            *self = Porch::new();
        }
    }
}
