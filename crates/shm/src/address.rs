//! The names of sockets that only those who have been told can use.

use std::io;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::{fmt, str::FromStr};

use rustix::io::retry_on_intr;
use rustix::net::{self, SendFlags};
use rustix::rand::{GetRandomFlags, getrandom};
use weft_os::{is_own_user, naming_limit};

/// Where a socket is, and the token that opens it. Any user can list the name, but not the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    name: u128,
    token: u128,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{:x}", self.name, self.token)
    }
}

impl FromStr for Address {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Address> {
        let hex = |part| u128::from_str_radix(part, 16).ok();
        text.split_once('-')
            .and_then(|(name, token)| Some(Address { name: hex(name)?, token: hex(token)? }))
            .ok_or_else(|| {
                io::Error::other(format!("\"{text}\" is not the address of a Weft rank"))
            })
    }
}

impl Address {
    /// Makes a socket at a new address.
    pub(crate) fn listen() -> io::Result<(Address, UnixListener)> {
        let word = || {
            let mut bytes = [0; 16];
            retry_on_intr(|| getrandom(&mut bytes[..], GetRandomFlags::empty()))
                .map(|_| u128::from_ne_bytes(bytes))
        };
        let address = Address { name: word()?, token: word()? };
        Ok((address, UnixListener::bind_addr(&address.socket()?).map_err(naming_limit)?))
    }

    fn socket(&self) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("weft-{:x}", self.name))
    }

    /// Connects, and sends the token and `request`.
    pub(crate) fn knock(&self, request: &[u8]) -> io::Result<UnixStream> {
        let stream = connect(&self.socket()?)?;
        if !is_own_user(&stream) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is another user's"));
        }
        send(&stream, &[&self.token(), request].concat())?;
        Ok(stream)
    }

    pub(crate) fn token(&self) -> [u8; 16] {
        self.token.to_ne_bytes()
    }

    /// Whether nobody listens there any more.
    pub fn is_deserted(&self) -> bool {
        let attempt = self.socket().and_then(|socket| connect(&socket));
        attempt.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
    }

    /// The address as numbers. The first two are no secret.
    pub fn words(self) -> [u64; 4] {
        [self.name, self.name >> 64, self.token, self.token >> 64].map(|word| word as u64)
    }

    /// Undoes [`Address::words`].
    pub fn from_words(words: [u64; 4]) -> Address {
        let [a, b, c, d] = words.map(u128::from);
        Address { name: a | b << 64, token: c | d << 64 }
    }
}

/// This waits, and so can be interrupted, while the listener's line is full.
pub(crate) fn connect(socket: &SocketAddr) -> io::Result<UnixStream> {
    loop {
        match UnixStream::connect_addr(socket) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome.map_err(naming_limit),
        }
    }
}

/// Sends all of `bytes` on a blocking socket. SIGPIPE belongs to the application.
pub(crate) fn send(socket: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[retry_on_intr(|| net::send(&socket, bytes, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}
