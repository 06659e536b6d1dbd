//! Hands descriptors to other processes, and watches those.
//!
//! This has a thread of its own, which takes no part in moving messages: two ranks that knock at each
//! other's door at the same time must both get an answer.

use std::collections::HashMap;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, sockopt::socket_peercred,
};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{PidfdFlags, pidfd_open};

use crate::address::is_own_user;
use crate::limits::naming_limit;
use crate::porch::Porch;
use crate::{Address, Process, spawn_quietly};

/// A visitor waits for ever, so a door that can let nobody in for this long has broken down.
const PATIENCE: Duration = Duration::from_secs(2);

/// Descriptors, each with a number that goes with it.
pub type Parcel = Vec<(OwnedFd, usize)>;

impl Address {
    /// Gets the parcel that the door's owner has put out under `key`, and tells who that is. The
    /// process is unknown where it lives in another PID namespace.
    pub fn fetch(&self, key: u64) -> io::Result<(Parcel, Option<Process>)> {
        self.fetch_as(&[], key)
    }

    /// The same for a guest, who shows a `card` of up to 255 bytes and learns its own number there.
    pub fn fetch_as(&self, card: &[u8], key: u64) -> io::Result<(Parcel, Option<Process>)> {
        let stream = self.knock(&[&key.to_ne_bytes()[..], &[card.len() as u8], card].concat())?;
        let mut numbers = [0; 8 * Door::MAX_PARCEL];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(Door::MAX_PARCEL))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let reply = retry_on_intr(|| {
            net::recvmsg(
                &stream,
                &mut [IoSliceMut::new(&mut numbers)],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            )
        })?;
        let parcel: Parcel = control
            .drain()
            .filter_map(|message| {
                if let RecvAncillaryMessage::ScmRights(fds) = message { Some(fds) } else { None }
            })
            .flatten()
            .zip(numbers.as_chunks().0.iter().map(|&number| usize::from_ne_bytes(number)))
            .collect();
        if reply.bytes == 0 {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it refused the request"));
        } else if parcel.len() * 8 != reply.bytes {
            return Err(io::Error::other(
                "this process has no descriptors left: raise `ulimit -n`",
            ));
        }
        Ok((parcel, socket_peercred(&stream).ok().map(|peer| Process(peer.pid))))
    }
}

type OnExit = Box<dyn FnOnce() + Send>;
type Service = Box<dyn Fn(UnixStream) + Send>;
type OnBreakdown = Box<dyn FnOnce(io::Error) + Send>;
type Reception = Box<dyn Fn(&[u8]) -> Option<usize> + Send>;

#[derive(Default)]
struct Shelf {
    parcels: HashMap<u64, Parcel>,
    to_watch: Vec<(OwnedFd, OnExit)>,
    to_serve: Vec<(UnixListener, Service)>,
    reception: Option<Reception>,
    on_breakdown: Option<OnBreakdown>,
    closed: bool,
}

struct Shared {
    address: Address,
    shelf: Mutex<Shelf>,
    /// Tells the thread to look at the shelf.
    nudge: OwnedFd,
}

/// A socket at which processes of the same user that know the token get descriptors.
pub struct Door(Arc<Shared>);

impl Door {
    /// The most descriptors in a parcel.
    pub const MAX_PARCEL: usize = 128;

    /// Opens a door, which closes when this is dropped.
    pub fn open() -> io::Result<Door> {
        let (address, listener) = Address::listen()?;
        let shared = Arc::new(Shared {
            address,
            shelf: Mutex::default(),
            nudge: eventfd(0, EventfdFlags::CLOEXEC).map_err(naming_limit)?,
        });
        let (keeper, porch) = (Arc::clone(&shared), Porch::new());
        spawn_quietly("weft-door", move || keeper.keep(&listener, porch))?;
        Ok(Door(shared))
    }

    /// What the others need in order to knock.
    pub fn address(&self) -> Address {
        self.0.address
    }

    /// Puts out a parcel of at least one descriptor.
    pub fn offer(&self, key: u64, parcel: Parcel) {
        assert!((1..=Self::MAX_PARCEL).contains(&parcel.len()));
        self.0.shelf().parcels.insert(key, parcel);
    }

    /// Lets guests in. From a card, `number` gives what goes with the descriptors, or refuses.
    pub fn receive_guests(&self, number: impl Fn(&[u8]) -> Option<usize> + Send + 'static) {
        self.0.shelf().reception = Some(Box::new(number));
    }

    /// Takes a parcel back, and says how many descriptors it held.
    pub fn withdraw(&self, key: u64) -> usize {
        self.0.shelf().parcels.remove(&key).map_or(0, |parcel| parcel.len())
    }

    /// Has the door's thread give the visitors of another socket to `serve`, which must not wait.
    pub fn also_serve(&self, listener: UnixListener, serve: impl Fn(UnixStream) + Send + 'static) {
        self.0.shelf().to_serve.push((listener, Box::new(serve)));
        self.0.nudge();
    }

    /// Has the door's thread call `report` if it cannot let visitors in.
    pub fn on_breakdown(&self, report: impl FnOnce(io::Error) + Send + 'static) {
        self.0.shelf().on_breakdown = Some(Box::new(report));
    }

    /// Has the door's thread call `on_exit` when `process` ends. Before Linux 5.3 it never does.
    pub fn watch(&self, process: Process, on_exit: impl FnOnce() + Send + 'static) {
        if let Ok(pidfd) = pidfd_open(process.0, PidfdFlags::empty()) {
            self.0.shelf().to_watch.push((pidfd, Box::new(on_exit)));
            self.0.nudge();
        }
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        *self.0.shelf() = Shelf { closed: true, ..Shelf::default() };
        self.0.nudge();
    }
}

/// Leaves time for what is lacking to be given back.
fn pause() {
    std::thread::sleep(Duration::from_millis(10));
}

impl Shared {
    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn nudge(&self) {
        // The counter cannot fill up.
        let _ = rustix::io::write(&self.nudge, &1u64.to_ne_bytes());
    }

    fn keep(&self, listener: &UnixListener, mut porch: Porch) {
        let mut stuck_since = None;
        let mut watched: Vec<(OwnedFd, OnExit)> = Vec::new();
        let mut served: Vec<(UnixListener, Service)> = Vec::new();
        loop {
            let sources = [listener.as_fd(), self.nudge.as_fd()]
                .into_iter()
                .chain(served.iter().map(|s| s.0.as_fd()))
                .chain(watched.iter().map(|w| w.0.as_fd()));
            let mut polled: Vec<_> =
                sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            let mut outcome =
                retry_on_intr(|| poll(&mut polled, None)).map(drop).map_err(naming_limit);
            let ready: Vec<bool> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
            let (visited, ended) = ready[2..].split_at(served.len());
            if ready[0] {
                // A visitor who is turned away sees the socket close.
                outcome = porch.admit(listener, |stream| _ = self.answer(stream));
            }
            for ((listener, serve), _) in served.iter().zip(visited).filter(|(_, ready)| **ready) {
                // Those visitors keep their descriptors, and give up by themselves.
                listener.accept().map_or_else(|_| pause(), |(stream, _)| serve(stream));
            }
            match outcome {
                Ok(()) => stuck_since = None,
                Err(error) => self.bear_with(error, *stuck_since.get_or_insert_with(Instant::now)),
            }
            if let Some(ended) = ended.iter().position(|&ready| ready) {
                watched.swap_remove(ended).1();
            }
            if ready[1] {
                let _ = rustix::io::read(&self.nudge, &mut [0; 8]);
                let mut shelf = self.shelf();
                if shelf.closed {
                    return;
                }
                watched.append(&mut shelf.to_watch);
                served.append(&mut shelf.to_serve);
            }
        }
    }

    fn bear_with(&self, error: io::Error, since: Instant) {
        let report = self.shelf().on_breakdown.take_if(|_| since.elapsed() > PATIENCE);
        report.map_or_else(pause, |report| report(error));
    }

    fn answer(&self, mut stream: UnixStream) -> Option<()> {
        is_own_user(&stream).then_some(())?;
        stream.set_read_timeout(Some(Duration::from_secs(30))).ok()?;
        let (mut token, mut key, mut card_len) = ([0; 16], [0; 8], [0]);
        for part in [&mut token[..], &mut key, &mut card_len] {
            stream.read_exact(part).ok()?;
        }
        let mut card = vec![0; card_len[0].into()];
        stream.read_exact(&mut card).ok().filter(|()| token == self.address.token())?;
        let shelf = self.shelf();
        let parcel = shelf.parcels.get(&u64::from_ne_bytes(key))?;
        let guest = if card.is_empty() { None } else { Some(shelf.reception.as_ref()?(&card)?) };

        let descriptors: Vec<_> = parcel.iter().map(|(fd, _)| fd.as_fd()).collect();
        let number = |(_, number): &(_, usize)| guest.unwrap_or(*number).to_ne_bytes();
        let numbers: Vec<u8> = parcel.iter().flat_map(number).collect();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(Door::MAX_PARCEL))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        let data = [IoSlice::new(&numbers)];
        retry_on_intr(|| net::sendmsg(&stream, &data, &mut control, SendFlags::NOSIGNAL))
            .ok()
            .map(drop)
    }
}
