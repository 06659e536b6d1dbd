//! Lets a socket's visitors in, even while the application holds every descriptor that it may.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;

use crate::limits::naming_limit;

/// Keeps one descriptor's number free for a visitor.
pub(crate) struct Porch(Option<OwnedFd>);

impl Porch {
    pub(crate) fn new() -> Porch {
        Porch(eventfd(0, EventfdFlags::CLOEXEC).ok())
    }

    /// Gives the next visitor to `host`. After an error it is still in line.
    pub(crate) fn admit(
        &mut self,
        listener: &UnixListener,
        host: impl FnOnce(UnixStream),
    ) -> io::Result<()> {
        let mut visit = listener.accept();
        if visit.as_ref().is_err_and(|error| Errno::from_io_error(error) == Some(Errno::MFILE)) {
            self.0 = None;
            visit = listener.accept();
        }
        let outcome = visit.map(|(stream, _)| host(stream)).map_err(naming_limit);
        if self.0.is_none() {
            *self = Porch::new();
        }
        outcome
    }
}
