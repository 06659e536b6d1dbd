//! The engine's lock, which costs next to nothing while one thread alone takes it.
//!
//! Taking and leaving an ordinary lock is 12 ns of a 100 ns message, three times over. So the first thread
//! to have had the lock to itself for a while gets a [`Bias`], whenever that is so.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::RawMutex as Ordinary;
use parking_lot::lock_api::{self, GuardNoSend, RawMutex, RawMutexTimed};
use weft_os::this_thread;
use weft_shm::Bias;

use crate::spin::spin_within;

pub(super) type Lock<T> = lock_api::Mutex<Biased, T>;
pub(super) type Guard<'a, T> = lock_api::MutexGuard<'a, Biased, T>;

/// Taking the bias away costs both threads some microseconds, so it is granted only after this long
/// with no other. The network's lookout comes more often, and a thread that serves the GPU does too.
const ALONE_FOR: Duration = Duration::from_millis(5);
/// A thread that is alone looks at the clock once in so many times.
const TAKES_PER_LOOK: u32 = 256;
/// A thread tries for the lock this long before it sleeps. Waking it would cost the holder a system call.
const SPIN: Duration = Duration::from_micros(50);

pub(super) struct Biased {
    ordinary: Ordinary,
    bias: Bias,
    can_bias: bool,
    /// The one thread that may ever have the bias, or zero.
    favourite: AtomicUsize,
    holding: Holding,
}

/// What only the lock's holder uses.
struct Holding {
    is_by_bias: Cell<bool>,
    /// The last thread to take the ordinary lock, how often it has in a row, and about since when.
    run: Cell<(usize, u32)>,
    since: Cell<Option<Instant>>,
}

// SAFETY: the lock itself guards it.
unsafe impl Sync for Holding {}

impl Biased {
    /// `can_bias` comes from [`Bias::prepare`].
    pub(super) const fn new(can_bias: bool) -> Biased {
        Biased {
            ordinary: Ordinary::INIT,
            bias: Bias::new(),
            can_bias,
            favourite: AtomicUsize::new(0),
            holding: Holding {
                is_by_bias: Cell::new(false),
                run: Cell::new((0, 0)),
                since: Cell::new(None),
            },
        }
    }

    #[inline(always)]
    fn take_by_bias(&self, thread: usize) -> bool {
        let has_entered = self.favourite.load(Relaxed) == thread && self.bias.enter();
        if has_entered {
            self.holding.is_by_bias.set(true);
        }
        has_entered
    }

    #[inline(never)]
    fn take_ordinarily(&self, thread: usize) {
        let take = || !self.ordinary.is_locked() && self.ordinary.try_lock();
        if !(self.ordinary.try_lock() || spin_within(SPIN, take)) {
            self.ordinary.lock();
        }
        self.take_over(thread, None);
    }

    /// With the ordinary lock held, waits for the favourite to leave. At the deadline it lets that lock go.
    #[inline(always)]
    fn take_over(&self, thread: usize, deadline: Option<Instant>) -> bool {
        self.bias.revoke();
        if self.bias.is_in_use() && !self.await_favourite(deadline) {
            // SAFETY: the caller has taken it.
            unsafe { self.ordinary.unlock() };
            return false;
        }
        let Holding { is_by_bias, run, since } = &self.holding;
        is_by_bias.set(false);
        let (last, takes) = run.get();
        if last != thread {
            run.set((thread, 0));
            since.set(None);
        } else {
            run.set((thread, takes.wrapping_add(1)));
            if takes % TAKES_PER_LOOK == TAKES_PER_LOOK - 1 && self.can_bias {
                self.consider(thread);
            }
        }
        true
    }

    #[cold]
    fn await_favourite(&self, deadline: Option<Instant>) -> bool {
        let mut pause = Duration::from_micros(1);
        while self.bias.is_in_use() {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return false;
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(1));
        }
        true
    }

    #[cold]
    fn consider(&self, thread: usize) {
        let since = self.holding.since.get().unwrap_or_else(Instant::now);
        self.holding.since.set(Some(since));
        if since.elapsed() >= ALONE_FOR && [0, thread].contains(&self.favourite.load(Relaxed)) {
            self.favourite.store(thread, Relaxed);
            self.bias.grant();
        }
    }
}

// SAFETY: a thread holds it by the bias, or with the ordinary lock once the bias is revoked and unused.
// Only the holder grants the bias, and only to itself.
unsafe impl RawMutex for Biased {
    const INIT: Biased = Biased::new(false);
    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn lock(&self) {
        let thread = this_thread();
        if !self.take_by_bias(thread) {
            self.take_ordinarily(thread);
        }
    }

    fn try_lock(&self) -> bool {
        self.try_lock_until(Instant::now())
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        match self.holding.is_by_bias.get() {
            true => self.bias.leave(),
            // SAFETY: the caller holds it so.
            false => unsafe { self.ordinary.unlock() },
        }
    }

    fn is_locked(&self) -> bool {
        self.ordinary.is_locked() || self.bias.is_in_use()
    }
}

// SAFETY: as above.
unsafe impl RawMutexTimed for Biased {
    type Duration = Duration;
    type Instant = Instant;

    fn try_lock_for(&self, patience: Duration) -> bool {
        self.try_lock_until(Instant::now() + patience)
    }

    fn try_lock_until(&self, deadline: Instant) -> bool {
        self.ordinary.try_lock_until(deadline) && self.take_over(this_thread(), Some(deadline))
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    fn is_by_bias<T>(guard: &Guard<T>) -> bool {
        // SAFETY: nothing is unlocked through it.
        unsafe { Guard::mutex(guard).raw() }.holding.is_by_bias.get()
    }

    fn earn_bias<T>(lock: &Lock<T>) -> Guard<'_, T> {
        let began = Instant::now();
        let mut takes =
            std::iter::repeat_with(|| lock.lock()).take_while(|_| began.elapsed().as_secs() < 30);
        takes.find(is_by_bias).expect("a thread that is alone gets the bias")
    }

    #[test]
    fn a_bias_excludes_other_threads_and_its_own() {
        let lock = Lock::from_raw(Biased::new(Bias::prepare()), ());
        let guard = earn_bias(&lock);
        assert!(lock.is_locked() && lock.try_lock().is_none());
        std::thread::scope(|scope| {
            scope.spawn(|| assert!(lock.try_lock_for(Duration::from_millis(5)).is_none()));
        });
        drop(guard);
        assert!(!is_by_bias(&lock.try_lock().unwrap()));
    }

    #[test]
    fn no_update_is_lost_while_the_bias_comes_and_goes() {
        let lock = Lock::from_raw(Biased::new(Bias::prepare()), 0);
        let add = |times| {
            (0..times).for_each(|_| {
                let mut count = lock.lock();
                *count = black_box(*count) + 1;
            })
        };
        for _ in 0..20 {
            drop(earn_bias(&lock));
            std::thread::scope(|scope| {
                scope.spawn(|| add(1000));
                add(20_000);
            });
        }
        assert_eq!(*lock.lock(), 20 * 21_000);
    }
}
