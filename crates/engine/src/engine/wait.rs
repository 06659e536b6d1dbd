//! Making progress, and waiting without wasting a core.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use weft_gpu::Fence;
use weft_shm::Armed;

use super::{Engine, IN_BATCH, Locked};
use crate::error::Result;
use crate::insight::{Witness, is_threaded};
use crate::{Outcome, Request};

/// Empty rounds between two looks at the clock.
const ROUNDS_PER_LOOK: u32 = 64;
/// After this long with nothing to do, a waiter offers its core to others between rounds.
const YIELD_AFTER: Duration = Duration::from_micros(200);
/// After this long it sleeps. Waking takes some 50 µs, which then adds little.
const SLEEP_AFTER: Duration = Duration::from_millis(3);
/// A yield that takes this long has given the core to something that computes. A sleeper would get it
/// back when woken, so the process's next waits sleep where they would have yielded.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const SLEEPS_AFTER_SLOW_YIELD: u32 = 200;
/// The first sleep, and every sleep while the GPU or the clock is awaited, which ring no bell.
const SHORT_SLEEP: Duration = Duration::from_micros(50);
/// The longest sleep, which bounds the delay of news that rings no bell by mistake or by design.
const LONG_SLEEP: Duration = Duration::from_millis(10);
/// Packets ring no bell either. While they may come, sleeps grow to no more than the first of these,
/// and so slowly that one adds at most a part in the second to the wait so far.
const NETWORK_SLEEP: (Duration, u32) = (Duration::from_millis(1), 32);
/// The relay thread's sleeps stay short for this long, and then grow to no more than the second.
const RELAY_SLEEPS: (Duration, Duration) = (Duration::from_millis(20), Duration::from_millis(1));

/// What a round of progress found.
#[derive(Clone, Copy, Default)]
pub(super) struct Round {
    pub moved: bool,
    pub needs_polling: bool,
    is_carrying: bool,
    has_guests: bool,
}

/// Spins, then yields, then sleeps for longer and longer.
pub(super) struct Backoff<'a> {
    engine: &'a Engine,
    sleep_after: Duration,
    rounds: u32,
    /// When it first looked at the clock, and when it first did since anything has happened.
    began: Option<Instant>,
    since: Option<Instant>,
    yielding: bool,
    sleep: Option<(Armed<'static>, Duration)>,
    /// Whether this thread makes progress when it wakes, so that the service thread need not.
    drives: bool,
    /// It is the relay thread, which always waits for a GPU and should answer at once.
    relays: bool,
}

impl<'a> Backoff<'a> {
    #[inline]
    pub(super) fn new(engine: &'a Engine, sleep_after: Duration, drives: bool) -> Self {
        Backoff {
            engine,
            sleep_after,
            rounds: 0,
            began: None,
            since: None,
            yielding: false,
            sleep: None,
            drives,
            relays: false,
        }
    }

    pub(super) fn for_relay(engine: &'a Engine) -> Self {
        Backoff { relays: true, ..Backoff::new(engine, SLEEP_AFTER, false) }
    }

    /// Whether it has stopped spinning.
    pub(super) fn is_sleepy(&self) -> bool {
        self.sleep.is_some()
    }

    #[inline]
    fn is_in_background(&self) -> bool {
        !self.drives && !self.relays
    }

    #[inline]
    pub(super) fn pause(&mut self, round: Round) {
        if round.moved {
            (self.rounds, self.since, self.yielding, self.sleep) = (0, None, false, None);
            return;
        }
        self.rounds = self.rounds.wrapping_add(1);
        if self.yielding
            || self.engine.is_crowded()
            || self.is_in_background()
            || self.rounds.is_multiple_of(ROUNDS_PER_LOOK)
        {
            self.give_way(round);
        } else {
            std::hint::spin_loop();
        }
    }

    fn give_way(&mut self, round: Round) {
        if let Some((armed, longest)) = &mut self.sleep {
            let is_alert =
                self.relays && self.since.is_some_and(|at| at.elapsed() < RELAY_SLEEPS.0);
            self.engine.sleepers.fetch_add(self.drives.into(), Relaxed);
            armed.sleep(if round.needs_polling || is_alert { SHORT_SLEEP } else { *longest });
            self.engine.sleepers.fetch_sub(self.drives.into(), Relaxed);
            *longest = match (self.relays, self.engine.has_network.load(Relaxed)) {
                (true, _) => (*longest * 2).min(RELAY_SLEEPS.1),
                (false, true) => (*longest + *longest / NETWORK_SLEEP.1).min(NETWORK_SLEEP.0),
                (false, false) => (*longest * 2).min(LONG_SLEEP),
            };
            return;
        }
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        self.began = self.began.or(self.since);
        self.yielding =
            self.engine.is_crowded() || self.is_in_background() || waited >= YIELD_AFTER;
        let wariness = &self.engine.wariness;
        let is_wary =
            || wariness.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        let is_needed = round.is_carrying && self.drives;
        if !is_needed && (waited >= self.sleep_after || (self.yielding && is_wary())) {
            self.sleep = Some((self.engine.bell.arm(), SHORT_SLEEP));
        } else if self.yielding {
            self.engine.yield_core();
        }
    }
}

impl Locked<'_> {
    #[inline]
    pub(super) fn round(&self, thorough: bool) -> Round {
        self.progress(thorough);
        Round {
            moved: self.announce(),
            needs_polling: self.needs_polling(),
            is_carrying: self.is_carrying(),
            has_guests: self.gpus.have_guests(),
        }
    }

    /// A round on a thread that is blocked in MPI, and so has time for the gate and for others' work.
    #[inline]
    fn attend(self, takes_guests: bool) -> Round {
        if self.needs_gate() {
            self.try_gates();
        }
        self.attending.set(takes_guests);
        let round = self.round(false);
        self.attending.set(false);
        self.leave();
        round
    }
}

impl Engine {
    fn yield_core(&self) {
        let before = Instant::now();
        std::thread::yield_now();
        if before.elapsed() >= SLOW_YIELD {
            self.wariness.store(SLEEPS_AFTER_SLOW_YIELD, Relaxed);
        }
    }

    /// Makes one round of progress.
    pub fn poll(&self) {
        if weft_gpu::in_callback() {
            self.service.demand();
        } else {
            let core = self.enter();
            core.gpus.note_wait();
            core.round(true);
            core.leave();
            if is_threaded() {
                self.turns.give_way();
            }
        }
        self.run_user_calls();
    }

    #[inline]
    fn run_user_calls(&self) -> bool {
        let ran = self.errands.run_user_calls();
        if ran {
            self.bell.ring();
        }
        ran
    }

    /// Makes progress until `done`, which runs with no lock held, says so.
    #[inline(always)]
    pub fn wait_until(&self, mut done: impl FnMut() -> bool) {
        let finished = done();
        if !finished || self.needs_gate.load(Relaxed) {
            self.block(&mut || finished || done(), false);
        }
    }

    /// The same for a condition that the GPU or the clock brings about, which ring no bell.
    pub fn poll_until(&self, mut done: impl FnMut() -> bool) {
        if !done() {
            self.block(&mut done, true);
        }
    }

    /// Makes progress until the application's GPU work has ended.
    pub fn wait_for_work(&self, work: Fence) -> Result<()> {
        let mut is_passed = Ok(false);
        self.poll_until(|| {
            is_passed = work.is_passed();
            is_passed != Ok(false)
        });
        Ok(is_passed.map(drop)?)
    }

    /// Makes progress until `request` is complete.
    #[inline(always)]
    pub fn wait(&self, request: Request) -> Outcome {
        if request.was_immediate() && !self.needs_gate.load(Relaxed) {
            return Outcome::default();
        }
        self.wait_for(request)
    }

    #[inline(never)]
    fn wait_for(&self, request: Request) -> Outcome {
        self.wait_until(|| request.is_complete());
        request.outcome().expect("it is complete")
    }

    fn block(&self, done: &mut dyn FnMut() -> bool, polls: bool) {
        if weft_gpu::in_callback() {
            return self.block_in_callback(done);
        } else if super::helper::IS_HELPER.get() {
            return self.block_as_helper(done);
        }
        if self.uses_gpu.load(Relaxed) {
            IN_BATCH.set(false);
        }
        let (mut backoff, mut witness) =
            (Backoff::new(self, SLEEP_AFTER, true), Witness::default());
        self.service.porter.set_attended(true);
        let core = self.enter();
        core.gpus.note_wait();
        let (mut round, takes_turns) = (core.attend(true), is_threaded());
        if takes_turns {
            self.turns.give_way();
        }
        loop {
            round.moved |= self.run_user_calls();
            round.needs_polling |= polls;
            if witness.try_condition(&backoff.began, done) {
                break;
            }
            backoff.pause(round);
            // A thread that has taken on other ranks' work must see that through itself.
            let may_stand_by = takes_turns && !round.has_guests && !backoff.is_sleepy();
            if may_stand_by && self.turns.stand_by(&mut *done) {
                break;
            }
            round = self.lock().attend(true);
        }
        if takes_turns {
            self.turns.give_up();
        }
        self.service.porter.set_attended(false);
        while round.has_guests {
            backoff.pause(round);
            round = self.lock().attend(false);
        }
    }

    #[cold]
    fn block_in_callback(&self, done: &mut dyn FnMut() -> bool) {
        let (mut backoff, mut witness) =
            (Backoff::new(self, YIELD_AFTER, false), Witness::default());
        while !witness.try_condition(&backoff.began, done) {
            self.service.demand();
            backoff.pause(Round {
                moved: self.run_user_calls(),
                needs_polling: true,
                ..Round::default()
            });
        }
    }
}
