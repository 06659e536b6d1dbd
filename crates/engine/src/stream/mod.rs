//! Operations that take their place in the order of a CUDA stream.
//!
//! Such an operation runs on *mirrors* of its GPU buffers, in pinned host memory. Enqueueing it puts
//! all its GPU work on the stream, and never takes the engine's lock. The relay thread begins the
//! operation when the stream has reached it, and releases the stream when it has ended.

mod lane;
mod passage;
mod timetable;

use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use weft_gpu::{Capture, Orders, Tail, UserStream, Writer};

use self::lane::Reusable;
pub(crate) use self::lane::{Lane, Station};
pub use self::passage::{Job, Passage, Start, Usage};
pub(crate) use self::timetable::Timetable;
use crate::Engine;
use crate::error::{Error, ErrorKind, Result};

/// A CUDA stream of the application's, as a place to enqueue operations.
pub struct Stream {
    engine: &'static Engine,
    user: UserStream,
    /// The one thread that may use it, if it is a per-thread default stream.
    thread: Option<ThreadId>,
    direct: Arc<Lane>,
    /// Held through each enqueue, so that the relay thread's order is the stream's.
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    direct: Reusable,
    /// The last capture that had an operation, by its id.
    captured: Option<(u64, Arc<Lane>, Reusable)>,
    tail: Option<Tail>,
}

fn misuse(message: &str) -> Error {
    Error::new(ErrorKind::Other, message)
}

pub(crate) fn refused(error: weft_gpu::Error) -> Error {
    let cure =
        "check that the stream exists, that no kernel has faulted, and that no capture has failed";
    Error::new(ErrorKind::Gpu, format!("the stream did not take the work: {error}; {cure}"))
        .unless_exiting()
}

impl Stream {
    pub(crate) fn new(engine: &'static Engine, user: UserStream, direct: Arc<Lane>) -> Stream {
        let thread = user.is_per_thread().then(|| thread::current().id());
        Stream { engine, user, thread, direct, books: Mutex::default() }
    }

    /// Frees the pinned memory that is not in use, if this is its context's last stream and that is idle.
    /// The test for idleness would destroy another stream's capture.
    pub fn tidy(&self) {
        self.books.lock().captured.take_if(|(_, lane, _)| lane.is_over());
        // The engine has one reference, and each lane another.
        if Arc::strong_count(&self.direct.station) == 2 {
            let context = self.user.context();
            self.engine.tell(move |core| core.trim_station(context));
        }
    }

    /// Waits until it has come past the operations that were put on it directly.
    pub fn settle(&self) {
        self.engine.poll_until(|| self.direct.is_settled());
    }

    /// Has the stream start some operations. With `awaited`, it then waits for them and for those.
    pub fn enqueue(&self, starts: Vec<Start>, awaited: Option<&[Passage]>) -> Result<Vec<Passage>> {
        let (earlier, mut books) = (awaited.unwrap_or_default(), self.books.lock());
        let capture = self.admit(earlier, &books)?;
        let (lane, reusable, tail) = self.lane_for(capture.as_ref(), &mut books)?;
        let station = &lane.station;
        let writer = Writer::new(&station.depot, self.user, capture, station.is_time_sliced());
        let plan = |start| Passage::plan(start, lane, &writer, reusable);
        let (started, fills): (Vec<_>, Vec<_>) =
            starts.into_iter().map(plan).collect::<Result<_>>()?;
        let awaited =
            Vec::from_iter(earlier.iter().chain(started.iter().filter(|_| awaited.is_some())));
        let orders = Orders {
            fills: fills.iter().flatten().collect(),
            signals: started.iter().map(Passage::flags).collect(),
            awaits: awaited.iter().map(|passage| passage.flags()).collect(),
            drains: awaited.iter().flat_map(|passage| passage.drains()).collect(),
        };
        awaited.iter().for_each(|passage| passage.note_awaited());
        // The relay thread hears first, since a full queue holds up the driver until the stream advances.
        self.engine.relay().expect(&started);
        // SAFETY: the relay thread keeps each passage until the stream or the graph is done with it, and
        // whoever made the buffers keeps those.
        if let Err(error) = unsafe { writer.write(&orders, tail) } {
            earlier.iter().for_each(Passage::leak);
            started.iter().for_each(Passage::void);
            return Err(refused(error));
        }
        awaited.iter().for_each(|passage| passage.offer_for_reuse(reusable));
        awaited.last().copied().or(started.last()).inspect(|last| lane.note_last(last));
        Ok(started)
    }

    /// Fails if [`Stream::enqueue`] would refuse these waits without trying.
    pub fn check_waits(&self, passages: &[Passage]) -> Result<()> {
        self.admit(passages, &self.books.lock()).map(drop)
    }

    /// The capture that is under way, if the caller may enqueue and may wait for `passages` here.
    fn admit(&self, passages: &[Passage], books: &Books) -> Result<Option<Capture>> {
        self.check_caller()?;
        let capture = self.user.capture().map_err(refused)?;
        let lane = match (&capture, &books.captured) {
            (None, _) => Some(&self.direct),
            (Some(capture), Some((id, lane, _))) if capture.id == *id => Some(lane),
            (Some(_), _) => None,
        };
        match passages.iter().all(|passage| lane.is_some_and(|it| Arc::ptr_eq(passage.lane(), it)))
        {
            true => Ok(capture),
            false => Err(misuse(
                "a request must be started and waited for in the same graph capture, or both outside one",
            )),
        }
    }

    fn check_caller(&self) -> Result<()> {
        if weft_gpu::in_callback() {
            Err(misuse(
                "CUDA lets no work be enqueued from a stream callback: use the ordinary calls there",
            ))
        } else if self.thread.is_some_and(|thread| thread != thread::current().id()) {
            Err(misuse("the stream is another thread's cudaStreamPerThread"))
        } else if !self.direct.station.depot.is_alive() {
            Err(misuse("the stream's CUDA context has been destroyed").unless_exiting())
        } else {
            Ok(())
        }
    }

    /// Where the stream's work goes now.
    fn lane_for<'a>(
        &'a self,
        capture: Option<&Capture>,
        Books { direct, captured, tail }: &'a mut Books,
    ) -> Result<(&'a Arc<Lane>, &'a mut Reusable, &'a mut Option<Tail>)> {
        if captured.as_ref().map(|(id, ..)| *id) != capture.map(|capture| capture.id) {
            let follow = |capture: &Capture| {
                let lane = Lane::new(&self.direct.station, Some(capture.follow()?));
                Ok((capture.id, lane, Reusable::default()))
            };
            (*captured, *tail) = (capture.map(follow).transpose().map_err(refused)?, None);
        }
        Ok(match captured {
            Some((_, lane, reusable)) => (lane, reusable, tail),
            None => (&self.direct, direct, tail),
        })
    }
}
