//! Text that a user's processes on this node can find by a name.
//!
//! The name is a socket's, so it cannot outlive its process. Each end checks the other's user id.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::net::{Shutdown, shutdown};
use rustix::process::geteuid;
use weft_os::{is_own_user, naming_limit, spawn_quietly};

use crate::address::{connect, send};

/// A thread of the owner's answers, so this passes only if the owner has been stopped.
const ANSWER_WAIT: Duration = Duration::from_secs(10);

/// A name with its text, until this is dropped.
pub struct Sign {
    listener: UnixListener,
    thread: Option<JoinHandle<()>>,
}

fn socket(name: &str) -> io::Result<SocketAddr> {
    let hash = |salt: u8| BuildHasherDefault::<DefaultHasher>::new().hash_one((salt, name));
    let user = geteuid().as_raw();
    SocketAddr::from_abstract_name(format!("weft-name-{user}-{:x}-{:x}", hash(0), hash(1)))
}

impl Sign {
    /// Puts up a sign. It fails with `AddrInUse` if another has the name.
    pub fn put_up(name: &str, text: String) -> io::Result<Sign> {
        let listener = UnixListener::bind_addr(&socket(name)?).map_err(naming_limit)?;
        let readers = listener.try_clone().map_err(naming_limit)?;
        let thread = spawn_quietly("weft-name", move || {
            loop {
                match readers.accept() {
                    // A reader that has left needs no answer.
                    Ok((stream, _)) if is_own_user(&stream) => drop(send(&stream, text.as_bytes())),
                    Ok(_) => {}
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                    // Out of descriptors: the reader stays in line until the application closes one.
                    Err(_) => std::thread::sleep(Duration::from_millis(10)),
                }
            }
        })?;
        Ok(Sign { listener, thread: Some(thread) })
    }

    /// The text of the sign that has a name, if there is one.
    pub fn read(name: &str) -> Option<String> {
        let mut stream = connect(&socket(name).ok()?).ok().filter(|it| is_own_user(it))?;
        stream.set_read_timeout(Some(ANSWER_WAIT)).ok()?;
        let mut text = String::new();
        stream.read_to_string(&mut text).ok().filter(|&len| len > 0).map(|_| text)
    }
}

impl Drop for Sign {
    fn drop(&mut self) {
        if shutdown(&self.listener, Shutdown::Read).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}
