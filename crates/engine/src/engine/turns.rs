//! Lets one of several threads make a run of calls before the next has the lock.
//!
//! Each change of thread drags the engine's state to another core, which takes as long as ten short
//! messages. So a thread that begins an operation waits while another is beginning some, and a blocked
//! thread leaves progress to whichever has the turn. This only steers: every wait here is short and
//! bounded, and the lock alone excludes.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use weft_os::this_thread;

use crate::spin::spin_within;

/// A holder that has made no call for this long has gone on to something else.
const SILENCE: Duration = Duration::from_micros(4);
/// The longest run of calls, once another thread is next.
const QUANTUM: Duration = Duration::from_micros(40);
/// The longest that a thread waits to be next, and that a blocked one stands by: about ten runs.
const PATIENCE: Duration = Duration::from_micros(400);
/// Each look of a bystander takes a cache line from the holder, so they grow this rare.
const RAREST_LOOKS: Duration = Duration::from_micros(64);
/// A thread that has queued so many times, each within `PATIENCE` of the last, does little else.
const REGULAR: u32 = 16;
/// How often it sleeps for its turn. With the timer's slack that makes about 2 ms.
const NAPS: u32 = 24;

thread_local! {
    /// When this thread last left the queue, and how often in a row it had been there before.
    static QUEUED: Cell<Option<(Instant, u32)>> = const { Cell::new(None) };
}

const NOBODY: usize = 0;
/// Set beside the holder while that only waits, and so gives way at once. A thread's id is even.
const WAITS: usize = 1;

#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

#[derive(Default)]
pub(super) struct Turns {
    holder: Apart<AtomicUsize>,
    /// Counts the holders' calls and rounds.
    pulse: Apart<AtomicU32>,
    /// Whether some thread is next. That one alone watches the pulse closely.
    has_next: Apart<AtomicBool>,
}

impl Turns {
    #[inline]
    fn beat(&self) {
        self.pulse.0.store(self.pulse.0.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Takes the turn for a call, after a wait if another thread is in a run of them.
    #[inline(never)]
    pub(super) fn claim(&self) {
        let (thread, holder) = (this_thread(), self.holder.0.load(Relaxed));
        if holder != thread {
            if holder != NOBODY && holder != thread | WAITS || self.has_next.0.load(Relaxed) {
                return self.queue(thread);
            }
            self.holder.0.store(thread, Relaxed);
        }
        self.beat();
    }

    fn queue(&self, thread: usize) {
        let (holder, has_next) = (&self.holder.0, &self.has_next.0);
        let streak = QUEUED
            .get()
            .filter(|(at, _)| at.elapsed() < PATIENCE)
            .map_or(0, |(_, streak)| streak.saturating_add(1));
        let is_next = self.become_next(streak >= REGULAR);
        let is_free = || matches!(holder.load(Relaxed), it if it == NOBODY || it & WAITS != 0);
        let mut pulse = None;
        for _ in 0..if is_next { QUANTUM.as_nanos() / SILENCE.as_nanos() } else { 0 } {
            let now = Some(self.pulse.0.load(Relaxed));
            if std::mem::replace(&mut pulse, now) == now || spin_within(SILENCE, is_free) {
                break;
            }
        }
        holder.store(thread, Relaxed);
        self.beat();
        if is_next {
            has_next.store(false, Relaxed);
        }
        QUEUED.set(Some((Instant::now(), streak)));
    }

    /// Says whether this thread is next, after a wait. Of threads that do little but queue, a few keep the
    /// engine busy, and more that spin would only slow those down.
    fn become_next(&self, may_sleep: bool) -> bool {
        let has_next = &self.has_next.0;
        let take = || !has_next.load(Relaxed) && !has_next.swap(true, Relaxed);
        if !may_sleep {
            return spin_within(PATIENCE, take);
        }
        (0..NAPS).any(|_| {
            let is_next = spin_within(SILENCE / 2, take);
            if !is_next {
                std::thread::sleep(QUANTUM / 2);
            }
            is_next
        })
    }

    /// This thread has nothing more to begin for now.
    pub(super) fn give_way(&self) {
        let thread = this_thread();
        let _ = self.holder.0.compare_exchange(thread, thread | WAITS, Relaxed, Relaxed);
    }

    /// This thread has stopped waiting.
    pub(super) fn give_up(&self) {
        let waiting = this_thread() | WAITS;
        if self.holder.0.load(Relaxed) == waiting {
            let _ = self.holder.0.compare_exchange(waiting, NOBODY, Relaxed, Relaxed);
        }
    }

    /// Returns when a blocked thread should make a round of progress, or with true as soon as `done` holds.
    pub(super) fn stand_by(&self, mut done: impl FnMut() -> bool) -> bool {
        let (waiting, holder) = (this_thread() | WAITS, &self.holder.0);
        let has_turn = || match holder.load(Relaxed) {
            NOBODY if self.has_next.0.load(Relaxed) => false,
            NOBODY => holder.compare_exchange(NOBODY, waiting, Relaxed, Relaxed).is_ok(),
            // Its own `done` may make calls.
            it if it | WAITS == waiting => {
                if it != waiting {
                    self.give_way();
                }
                true
            }
            _ => false,
        };
        let (mut is_done, mut pulse, mut pause, mut waited) =
            (false, None, SILENCE, Duration::ZERO);
        while !has_turn() && waited < PATIENCE {
            let (now, seen) = (Some(self.pulse.0.load(Relaxed)), holder.load(Relaxed));
            if std::mem::replace(&mut pulse, now) == now {
                // If the holder is only busy under the lock, this thread will sleep on that.
                let _ = holder.compare_exchange(seen, waiting, Relaxed, Relaxed);
                break;
            }
            spin_within(pause, || {
                is_done = done();
                is_done || has_turn()
            });
            if is_done {
                return true;
            }
            (waited, pause) = (waited + pause, (2 * pause).min(RAREST_LOOKS));
        }
        self.beat();
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_another_thread(body: impl FnOnce() + Send) {
        std::thread::scope(|scope| drop(scope.spawn(body)));
    }

    #[test]
    fn a_holder_that_never_stops_keeps_nobody_out() {
        let (turns, is_over) = (Turns::default(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    turns.claim();
                }
            });
            for _ in 0..100 {
                turns.claim();
                turns.give_way();
                assert!(!turns.stand_by(|| false));
            }
            is_over.store(true, Relaxed);
        });
        assert!(!turns.has_next.0.load(Relaxed));
    }

    #[test]
    fn a_thread_that_stays_next_keeps_neither_spinners_nor_sleepers_out() {
        let turns = Turns::default();
        for may_sleep in [false, true] {
            assert!(turns.become_next(may_sleep));
            assert!(!turns.become_next(may_sleep));
            turns.has_next.0.store(false, Relaxed);
        }
    }

    #[test]
    fn a_thread_that_probes_does_not_stand_by_for_itself() {
        let turns = Turns::default();
        turns.claim();
        assert!(!turns.stand_by(|| panic!("it has the turn")));
        assert_eq!(turns.holder.0.load(Relaxed), this_thread() | WAITS);
    }

    #[test]
    fn the_turn_of_a_thread_that_has_gone_passes_on() {
        let turns = Turns::default();
        on_another_thread(|| turns.claim());
        assert!(turns.stand_by(|| true));
        assert!(!turns.stand_by(|| false));
        assert_eq!(turns.holder.0.load(Relaxed), this_thread() | WAITS);
        turns.give_up();
        assert_eq!(turns.holder.0.load(Relaxed), NOBODY);
    }
}
