//! The thread that stands in for the application at the places where it has enqueued an operation.
//!
//! A GPU cannot wake it, so it polls for as long as a stream or a graph may come to such a place. It
//! takes the engine's lock only while an operation is under way.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use weft_gpu::UserStream;
use weft_shm::Bell;

use super::Engine;
use super::wait::{Backoff, Round};
use crate::error::{Error, ErrorKind, Result};
use crate::stream::{Lane, Passage, Stream, Timetable, refused};

/// How long the first stream of a context waits for a moment in which the kernels can be loaded.
const GATE_PATIENCE: Duration = Duration::from_secs(1);

thread_local! {
    static IS_RELAY: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Relay {
    bell: &'static Bell,
    arrivals: Mutex<Vec<Passage>>,
    has_arrivals: AtomicBool,
    arrived: Condvar,
    /// The direct lane of every stream. `None` until the thread has been started.
    lanes: Mutex<Option<Vec<Weak<Lane>>>>,
}

impl Relay {
    pub(super) fn new(bell: &'static Bell) -> Relay {
        let (arrivals, has_arrivals, arrived, lanes) = Default::default();
        Relay { bell, arrivals, has_arrivals, arrived, lanes }
    }

    /// Tells the thread of operations that are about to be put on their stream.
    pub(crate) fn expect(&self, passages: &[Passage]) {
        let mut arrivals = self.arrivals.lock();
        arrivals.extend_from_slice(passages);
        self.has_arrivals.store(true, Release);
        drop(arrivals);
        self.arrived.notify_one();
        self.bell.ring();
    }

    fn take_arrivals(&self) -> Vec<Passage> {
        if !self.has_arrivals.load(Acquire) {
            return Vec::new();
        }
        let mut arrivals = self.arrivals.lock();
        self.has_arrivals.store(false, Relaxed);
        std::mem::take(&mut arrivals)
    }
}

impl Engine {
    pub(crate) fn relay(&self) -> &Relay {
        &self.relay
    }

    /// Gets ready to enqueue operations on a stream.
    pub fn open_stream(&'static self, user: UserStream) -> Result<Stream> {
        let context = user.context();
        let (station, is_new) = self.ask(move |core| core.station(context))?;
        // Asking whether the context is idle would destroy a capture.
        if user.capture().map_err(refused)?.is_none() {
            let deadline = Instant::now() + if is_new { GATE_PATIENCE } else { Duration::ZERO };
            while !self.ask(move |core| core.equip_station(context)) && Instant::now() < deadline {
                self.poll();
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        let mut lanes = self.relay.lanes.lock();
        if lanes.is_none() {
            self.spawn_helper("weft-relay", || self.stand_in())?;
        }
        let (lanes, lane) = (lanes.get_or_insert_default(), Lane::new(&station, None));
        lanes.retain(|lane| lane.strong_count() > 0);
        lanes.push(Arc::downgrade(&lane));
        Ok(Stream::new(self, user, lane))
    }

    /// Waits until every stream has come past the operations that were put on it directly.
    pub fn settle_streams(&self) {
        let lanes = self.relay.lanes.lock().clone().unwrap_or_default();
        for lane in lanes.iter().filter_map(Weak::upgrade) {
            self.poll_until(|| lane.is_settled());
        }
    }

    /// Makes the driver calls that were posted under the lock. They may wait for a stream, so the thread
    /// that releases streams leaves them to another.
    pub(super) fn make_posted_calls(&self) {
        if IS_RELAY.get() { self.service.demand() } else { weft_gpu::make_posted_calls() }
    }

    pub(super) fn fail_over_bug(&self) -> ! {
        let error = Error::new(ErrorKind::Other, "Weft has hit the bug above: please report it");
        self.launcher.fail(&error)
    }

    fn stand_in(&self) {
        IS_RELAY.set(true);
        weft_gpu::hold_lifeline();
        let (mut timetable, mut backoff) = (Timetable::default(), Backoff::for_relay(self));
        loop {
            let mut moved = timetable.begin_due(|| self.relay.take_arrivals());
            moved |= timetable.release_ended();
            let mut round = Round::default();
            if timetable.has_running() {
                let core = self.lock();
                round = core.round(true);
                core.leave();
                round.moved |= self.errands.run_relayed_calls();
                moved |= timetable.release_ended();
            }
            if moved | timetable.sweep() {
                round.moved = true;
                self.bell.ring();
            } else if timetable.is_empty() && backoff.is_sleepy() {
                let mut arrivals = self.relay.arrivals.lock();
                self.relay.arrived.wait_while(&mut arrivals, |arrivals| arrivals.is_empty());
                round.moved = true;
            }
            backoff.pause(round);
        }
    }
}
