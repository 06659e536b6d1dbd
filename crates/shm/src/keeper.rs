//! The door's thread, which waits for visitors and for the ends of other processes.
//!
//! It takes no part in moving messages: two ranks that knock at each other's door at the same time must
//! both get an answer.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::retry_on_intr;
use weft_os::{is_own_user, naming_limit, spawn_quietly};

use crate::porch::Porch;

/// A visitor waits for ever, so a door that can let nobody in for this long has broken down.
const PATIENCE: Duration = Duration::from_secs(2);

type OnReady = Box<dyn FnOnce() + Send>;
type Service = Box<dyn Fn(UnixStream) + Send>;
type OnBreakdown = Box<dyn FnOnce(io::Error) + Send>;

/// What the thread can be told.
pub(crate) enum Order {
    /// Call this once the descriptor is readable.
    Watch(OwnedFd, OnReady),
    /// Give this the visitors of another socket.
    Serve(UnixListener, Service),
    /// Call this if no visitor can be let in.
    Report(OnBreakdown),
    Leave,
}

/// The thread, which ends when this is dropped.
pub(crate) struct Keeper {
    orders: Sender<Order>,
    /// Tells the thread to look at its orders.
    nudge: Arc<OwnedFd>,
}

impl Keeper {
    /// `answer` gets each visitor who is this user's, once that has spoken.
    pub(crate) fn start(listener: UnixListener, answer: Service) -> io::Result<Keeper> {
        let nudge = Arc::new(eventfd(0, EventfdFlags::CLOEXEC).map_err(naming_limit)?);
        let (orders, inbox) = mpsc::channel();
        let mut post = Post {
            listener,
            answer,
            porch: Porch::new(),
            inbox,
            nudge: Arc::clone(&nudge),
            visitors: Vec::new(),
            watched: Vec::new(),
            served: Vec::new(),
            on_breakdown: None,
            stuck_since: None,
        };
        spawn_quietly("weft-door", move || while post.attend() {})?;
        Ok(Keeper { orders, nudge })
    }

    pub(crate) fn tell(&self, order: Order) {
        // The thread listens until it is told to leave, and the counter cannot fill up.
        let _ = self.orders.send(order);
        let _ = rustix::io::write(&self.nudge, &1u64.to_ne_bytes());
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.tell(Order::Leave);
    }
}

/// The thread's own state.
struct Post {
    listener: UnixListener,
    answer: Service,
    porch: Porch,
    inbox: Receiver<Order>,
    nudge: Arc<OwnedFd>,
    /// Those that have not spoken yet. One that a debugger has stopped must hold up no other.
    visitors: Vec<UnixStream>,
    watched: Vec<(OwnedFd, OnReady)>,
    served: Vec<(UnixListener, Service)>,
    on_breakdown: Option<OnBreakdown>,
    stuck_since: Option<Instant>,
}

/// Leaves time for what is lacking to be given back.
fn pause() {
    std::thread::sleep(Duration::from_millis(10));
}

impl Post {
    /// Waits for something to happen, and deals with it. False once it has been told to leave.
    fn attend(&mut self) -> bool {
        let sources = [self.listener.as_fd(), self.nudge.as_fd()]
            .into_iter()
            .chain(self.visitors.iter().map(AsFd::as_fd))
            .chain(self.served.iter().map(|(listener, _)| listener.as_fd()))
            .chain(self.watched.iter().map(|(fd, _)| fd.as_fd()));
        let mut polled: Vec<_> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let mut outcome = retry_on_intr(|| poll(&mut polled, None)).map(drop).map_err(naming_limit);
        let ready: Vec<bool> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
        let is_knocking = ready[0];
        let (spoken, rest) = ready[2..].split_at(self.visitors.len());
        let (visited, ended) = rest.split_at(self.served.len());

        // A visitor's descriptor is given back before the next one takes one.
        if let Some(index) = spoken.iter().position(|&ready| ready) {
            (self.answer)(self.visitors.swap_remove(index));
            self.porch.clear();
        } else if is_knocking {
            // A visitor who is turned away sees the socket close.
            let visitor = self.porch.admit(&self.listener);
            outcome = visitor.map(|it| self.visitors.extend(Some(it).filter(|it| is_own_user(it))));
            self.porch.clear();
        }
        for ((listener, serve), _) in self.served.iter().zip(visited).filter(|(_, ready)| **ready) {
            // Those visitors keep their descriptors, and give up by themselves.
            listener.accept().map_or_else(|_| pause(), |(stream, _)| serve(stream));
        }
        match outcome {
            Ok(()) => self.stuck_since = None,
            Err(error) => self.bear_with(error),
        }
        if let Some(index) = ended.iter().position(|&ready| ready) {
            self.watched.swap_remove(index).1();
        }
        if ready[1] {
            let _ = rustix::io::read(&self.nudge, &mut [0; 8]);
        }
        self.take_orders()
    }

    fn bear_with(&mut self, error: io::Error) {
        let since = *self.stuck_since.get_or_insert_with(Instant::now);
        let report = self.on_breakdown.take_if(|_| since.elapsed() > PATIENCE);
        report.map_or_else(pause, |report| report(error));
    }

    fn take_orders(&mut self) -> bool {
        for order in self.inbox.try_iter() {
            match order {
                Order::Watch(fd, on_ready) => self.watched.push((fd, on_ready)),
                Order::Serve(listener, serve) => self.served.push((listener, serve)),
                Order::Report(report) => self.on_breakdown = Some(report),
                Order::Leave => return false,
            }
        }
        true
    }
}
