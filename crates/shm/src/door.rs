//! Hands descriptors to other processes, and watches those.

use std::collections::HashMap;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{PidfdFlags, pidfd_open};
use weft_os::peer_process;

use crate::keeper::{Keeper, Order};
use crate::{Address, Process};

/// A request is sent in one piece, so only a stranger's ends early.
const REQUEST_WAIT: Duration = Duration::from_secs(1);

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
        Ok((parcel, peer_process(&stream).map(Process)))
    }
}

type Reception = Box<dyn Fn(&[u8]) -> Option<usize> + Send>;

#[derive(Default)]
struct Shelf {
    parcels: HashMap<u64, Parcel>,
    reception: Option<Reception>,
}

struct Shared {
    address: Address,
    shelf: Mutex<Shelf>,
}

/// A socket at which processes of the same user that know the token get descriptors.
pub struct Door {
    shared: Arc<Shared>,
    keeper: Keeper,
}

impl Door {
    /// The most descriptors in a parcel.
    pub const MAX_PARCEL: usize = 128;

    /// Opens a door, which closes when this is dropped.
    pub fn open() -> io::Result<Door> {
        let (address, listener) = Address::listen()?;
        let shared = Arc::new(Shared { address, shelf: Mutex::default() });
        let host = Arc::clone(&shared);
        let keeper = Keeper::start(listener, Box::new(move |visitor| _ = host.answer(visitor)))?;
        Ok(Door { shared, keeper })
    }

    /// What the others need in order to knock.
    pub fn address(&self) -> Address {
        self.shared.address
    }

    /// Puts out a parcel of at least one descriptor.
    pub fn offer(&self, key: u64, parcel: Parcel) {
        assert!((1..=Self::MAX_PARCEL).contains(&parcel.len()));
        self.shared.shelf().parcels.insert(key, parcel);
    }

    /// Lets guests in. From a card, `number` gives what goes with the descriptors, or refuses.
    pub fn receive_guests(&self, number: impl Fn(&[u8]) -> Option<usize> + Send + 'static) {
        self.shared.shelf().reception = Some(Box::new(number));
    }

    /// Takes a parcel back, and says how many descriptors it held.
    pub fn withdraw(&self, key: u64) -> usize {
        self.shared.shelf().parcels.remove(&key).map_or(0, |parcel| parcel.len())
    }

    /// Has the door's thread give the visitors of another socket to `serve`, which must not wait.
    pub fn also_serve(&self, listener: UnixListener, serve: impl Fn(UnixStream) + Send + 'static) {
        self.keeper.tell(Order::Serve(listener, Box::new(serve)));
    }

    /// Has the door's thread call `report` if it cannot let visitors in.
    pub fn on_breakdown(&self, report: impl FnOnce(io::Error) + Send + 'static) {
        self.keeper.tell(Order::Report(Box::new(report)));
    }

    /// Has the door's thread call `on_exit` when `process` ends, or at once if it has. Where there are
    /// no pidfds, as before Linux 5.3, it never does.
    pub fn watch(&self, process: Process, on_exit: impl FnOnce() + Send + 'static) {
        let end = match pidfd_open(process.0, PidfdFlags::empty()) {
            Err(Errno::SRCH) => eventfd(1, EventfdFlags::CLOEXEC),
            pidfd => pidfd,
        };
        if let Ok(end) = end {
            self.keeper.tell(Order::Watch(end, Box::new(on_exit)));
        }
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        *self.shared.shelf() = Shelf::default();
    }
}

impl Shared {
    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, mut stream: UnixStream) -> Option<()> {
        stream.set_read_timeout(Some(REQUEST_WAIT)).ok()?;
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
