//! The thread that makes progress while the application is outside MPI.
//!
//! It is parked until an operation is left unfinished. Then it looks in from time to time, and steps
//! in if no application thread has been inside MPI since. It looks less often while it is not needed,
//! so a program that waits for its own messages hardly notices it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weft_shm::Porter;

use super::Engine;
use super::wait::Backoff;
use crate::error::Result;
use crate::network::is_exiting;

/// The time between two looks grows from the first of these to the second.
const LOOKS: (Duration, Duration) = (Duration::from_micros(250), Duration::from_millis(4));
/// How often it checks whether exported memory has been freed.
const SWEEP_PERIOD: Duration = Duration::from_millis(50);
/// It may share a core with the application, so it spins for little more than a launch takes.
const SPIN: Duration = Duration::from_micros(30);

pub(super) struct Service {
    /// Summoned by a callback thread, or by a rank that accesses a window of this one's.
    pub porter: &'static Porter,
    handle: Mutex<Option<JoinHandle<()>>>,
    /// An operation has been left unfinished since the last look.
    requested: AtomicBool,
    has_exports: AtomicBool,
    parked: AtomicBool,
    stopping: AtomicBool,
}

impl Service {
    pub(super) fn new(porter: &'static Porter) -> Service {
        Service {
            porter,
            handle: Mutex::default(),
            requested: AtomicBool::default(),
            has_exports: AtomicBool::default(),
            parked: AtomicBool::default(),
            stopping: AtomicBool::default(),
        }
    }

    #[inline]
    fn raise(&self, flag: &AtomicBool) {
        // The thread sets `parked` and then reads the flags, so one of the two sees the other.
        if !flag.load(Relaxed) && !flag.swap(true, SeqCst) && self.parked.load(SeqCst) {
            self.porter.wake();
        }
    }

    #[inline]
    pub(super) fn request(&self) {
        self.raise(&self.requested);
    }

    #[inline]
    pub(super) fn watch_exports(&self) {
        self.raise(&self.has_exports);
    }

    pub(super) fn demand(&self) {
        self.porter.summon();
    }

    pub(super) fn stop(&self) {
        self.stopping.store(true, SeqCst);
        self.porter.wake();
        // A panic on that thread has ended the job already.
        self.handle.lock().take().map(JoinHandle::join);
    }

    fn park(&self) {
        self.parked.store(true, SeqCst);
        if !self.requested.load(SeqCst) {
            self.porter.sleep(self.has_exports.load(SeqCst).then_some(SWEEP_PERIOD));
        }
        self.parked.store(false, SeqCst);
    }
}

impl Engine {
    pub(super) fn start_service(&'static self) -> Result<()> {
        self.service.stopping.store(false, SeqCst);
        *self.service.handle.lock() =
            Some(self.start_thread("weft-service", || self.look_after())?);
        Ok(())
    }

    fn look_after(&self) {
        let service = &self.service;
        let (mut interval, mut swept, mut requested) = (LOOKS.0, Instant::now(), false);
        while !service.stopping.load(SeqCst) {
            let visits = self.visits.load(Relaxed);
            // The last request may have come with the very visit that made it look attended to.
            let still_stands = || requested && self.core.lock().0.needs_progress();
            requested = service.requested.swap(false, SeqCst) || still_stands();
            if service.porter.is_summoned() {
                // Its wake-up may have been used up by an earlier sleep.
            } else if requested {
                service.porter.sleep(Some(interval));
            } else {
                service.park();
            }
            let mut is_unattended = requested && self.is_unattended_since(visits);
            // A thread in a long copy is attending too, and this one would only take its core.
            if is_unattended && self.core.is_locked() {
                service.requested.store(true, SeqCst);
                is_unattended = false;
            }
            let needed = service.porter.answer() || is_unattended;
            interval = if needed && self.step_in() { LOOKS.0 } else { (interval * 2).min(LOOKS.1) };
            if service.has_exports.load(Relaxed) && swept.elapsed() >= SWEEP_PERIOD {
                let core = self.lock();
                core.sweep_exports();
                service.has_exports.store(core.has_exports(), SeqCst);
                if core.needs_progress() {
                    service.request();
                }
                swept = Instant::now();
            }
        }
    }

    fn is_unattended_since(&self, visits: u64) -> bool {
        self.visits.load(Relaxed) == visits && self.sleepers.load(Relaxed) == 0
    }

    /// Makes progress until none is needed or the application is back. Says whether it got anywhere.
    fn step_in(&self) -> bool {
        let visits = self.visits.load(Relaxed);
        let (mut backoff, mut helped, mut swept) =
            (Backoff::new(self, SPIN, false), false, Instant::now());
        loop {
            let core = self.lock();
            if is_exiting() {
                return helped;
            }
            if swept.elapsed() >= SWEEP_PERIOD {
                core.sweep_exports();
                swept = Instant::now();
            }
            let (round, is_needed) = (core.round(true), core.needs_progress());
            if core.has_exports() {
                self.service.watch_exports();
            }
            self.needs_gate.store(core.needs_gate(), Relaxed);
            drop(core);
            weft_gpu::make_posted_calls();
            helped |= round.moved;
            if !is_needed || self.service.stopping.load(Relaxed) {
                return helped;
            } else if !self.is_unattended_since(visits) {
                self.service.request();
                return helped;
            }
            backoff.pause(round);
        }
    }
}
