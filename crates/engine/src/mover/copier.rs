//! A second thread for long host copies, where a rank has a core to spare.
//!
//! One core of a server moves only a small part of what its memory can. So the application's thread takes
//! the parts of a long copy from the front, and the copier takes them from the back. Nobody waits for the
//! copier to wake: it does those parts that are left when it comes.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::core::Core;
use crate::settings::Switch;
use crate::spin::spin_within;

/// A copy of less effort is over before the copier is awake.
const SHARED_FROM: usize = 1 << 20;
/// Up to here a block that is used again and again stays in its core's own cache. The application would take
/// longer to fetch half of it from the copier's than the copier has saved.
const STAYS_CACHED: usize = 4 << 20;
/// The effort of a part: enough to hide a system call, and so little that both threads end together.
const PART: Range<usize> = 128 << 10..1 << 20;
const PARTS: usize = 16;

/// What decides whether a copy is shared.
#[derive(Clone, Copy)]
pub(crate) struct HostCopy {
    pub len: usize,
    /// That of the more scattered end.
    pub effort: usize,
    /// Where it goes, if that is a block of this process.
    pub target: Option<usize>,
}

/// One copy, as the two threads see it.
struct Parts<Work, Fault> {
    len: usize,
    part: usize,
    /// A thread holds it while it takes parts, and the caller takes it away in the end.
    work: RwLock<Option<Work>>,
    /// How many parts have been asked for.
    taken: AtomicUsize,
    fault: Mutex<Option<Fault>>,
}

trait Chore: Send + Sync {
    /// Does parts until none is left. Each end is for one thread.
    fn work_from(&self, end: End);
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Front,
    Back,
}

impl<Work, Fault: Send> Chore for Parts<Work, Fault>
where
    Work: Fn(Range<usize>) -> Result<(), Fault> + Send + Sync,
{
    fn work_from(&self, end: End) {
        let (Some(work), count) = (&*self.work.read(), self.len.div_ceil(self.part)) else {
            return;
        };
        for nth in (0..).take_while(|_| self.taken.fetch_add(1, Relaxed) < count) {
            let start = self.part * if end == End::Front { nth } else { count - 1 - nth };
            if let Err(fault) = work(start..self.len.min(start + self.part)) {
                self.fault.lock().get_or_insert(fault);
            }
        }
    }
}

struct Thread {
    chores: mpsc::Sender<Arc<dyn Chore>>,
    handle: JoinHandle<()>,
}

impl Thread {
    fn start() -> Option<Thread> {
        let (chores, inbox) = mpsc::channel::<Arc<dyn Chore>>();
        let serve = move || inbox.iter().for_each(|chore| chore.work_from(End::Back));
        Some(Thread { chores, handle: weft_os::spawn_quietly("weft-copier", serve).ok()? })
    }

    fn stop(self) {
        drop(self.chores);
        // A panic on that thread has ended the job already.
        let _ = self.handle.join();
    }

    /// No call of `work` is under way, or begins, after the return.
    fn share<Fault: Send + 'static>(
        &self,
        [len, effort]: [usize; 2],
        work: impl Fn(Range<usize>) -> Result<(), Fault> + Send + Sync + 'static,
    ) -> Result<(), Fault> {
        let count = effort.div_ceil((effort / PARTS).clamp(PART.start, PART.end));
        let (part, work) = (len.div_ceil(count).next_multiple_of(4096), RwLock::new(Some(work)));
        let parts = Arc::new(Parts { len, part, work, taken: 0.into(), fault: None.into() });
        let _ = self.chores.send(Arc::clone(&parts) as _);
        parts.work_from(End::Front);
        spin_within(Duration::MAX, || parts.work.try_write().map(|mut work| work.take()).is_some());
        parts.fault.lock().take().map_or(Ok(()), Err)
    }
}

#[derive(Default)]
pub(crate) struct Copier {
    /// `None` until it is first wanted.
    thread: RefCell<Option<Option<Thread>>>,
    /// The targets of the last long copies. An earlier one has been pushed out of the cache.
    recent: Cell<[Option<usize>; STAYS_CACHED / SHARED_FROM]>,
}

impl Copier {
    pub(crate) fn stop(&self) {
        self.thread.take().flatten().into_iter().for_each(Thread::stop);
    }

    /// Notes a long copy, and says whether its target is likely to be in the caller's cache.
    fn is_cached(&self, HostCopy { len, effort, target }: HostCopy) -> bool {
        let mut recent = self.recent.get();
        let is_recent = target.is_some() && recent.contains(&target);
        recent.rotate_right(1);
        recent[0] = target;
        self.recent.set(recent);
        is_recent && len <= STAYS_CACHED && effort < 2 * len
    }
}

impl Core {
    /// Has `work` copy host memory, whole or in parts on either thread.
    #[inline]
    pub(crate) fn copy_in_parts<Fault: Send + 'static>(
        &self,
        copy @ HostCopy { len, effort, .. }: HostCopy,
        work: impl Fn(Range<usize>) -> Result<(), Fault> + Send + Sync + 'static,
    ) -> Result<(), Fault> {
        // A thread of Weft's works while the application computes, and so has the spare core itself.
        if effort >= SHARED_FROM
            && !weft_os::is_quiet_thread()
            && !self.copier.is_cached(copy)
            && let Some(thread) = self.copier.thread.borrow_mut().get_or_insert_with(|| self.hire())
        {
            return thread.share([len, effort], work);
        }
        work(0..len)
    }

    #[cold]
    fn hire(&self) -> Option<Thread> {
        // A new thread has the cores of this one, which OpenMP may have cut down to one.
        let has_cores = || std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        let is_wanted = match self.settings.copier {
            Switch::Auto => self.node.has_spare_cores() && has_cores(),
            choice => choice == Switch::On,
        };
        is_wanted.then(Thread::start)?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU8;

    use super::*;

    #[test]
    fn each_byte_is_done_once_and_before_the_return() {
        let copier = Thread::start().unwrap();
        for len in (0..300).map(|round| SHARED_FROM + round * 20_011) {
            let pages = Arc::<[AtomicU8]>::from_iter((0..len.div_ceil(4096)).map(|_| 0.into()));
            let (counts, bytes) = (Arc::clone(&pages), Arc::new(AtomicUsize::new(0)));
            let total = Arc::clone(&bytes);
            let work = move |part: Range<usize>| {
                std::thread::yield_now();
                part.clone()
                    .step_by(4096)
                    .for_each(|at| _ = counts[at / 4096].fetch_add(1, Relaxed));
                total.fetch_add(part.len(), Relaxed);
                Ok::<(), ()>(())
            };
            assert_eq!(copier.share([len, len + len % 7 * len], work), Ok(()));
            assert!(pages.iter().all(|count| count.load(Relaxed) == 1));
            assert_eq!(bytes.load(Relaxed), len);
        }
        copier.stop();
    }

    #[test]
    fn only_a_dense_block_that_fits_and_was_filled_lately_counts_as_cached() {
        let block = |len, at| HostCopy { len, effort: len, target: Some(at) };
        let again = |copy: HostCopy, others: usize| {
            let copier = Copier::default();
            assert!(!copier.is_cached(copy));
            (1..=others).for_each(|at| assert!(!copier.is_cached(block(SHARED_FROM, at))));
            copier.is_cached(copy)
        };
        assert_eq!(
            [0, 3, 4].map(|others| again(block(SHARED_FROM, 0), others)),
            [true, true, false]
        );
        assert_eq!([0, 1].map(|more| again(block(STAYS_CACHED + more, 0), 0)), [true, false]);
        assert!(!again(HostCopy { effort: 9 * SHARED_FROM, ..block(SHARED_FROM, 0) }, 0));
    }

    #[test]
    fn the_caller_gets_a_fault_of_the_copiers_however_late() {
        let (copier, has_come) = (Thread::start().unwrap(), Arc::new(std::sync::Barrier::new(2)));
        let work = move |part: Range<usize>| match (part.start, part.end) {
            (0, _) => {
                has_come.wait();
                Ok(())
            }
            (_, SHARED_FROM) => {
                has_come.wait();
                std::thread::sleep(Duration::from_millis(20));
                Err(std::thread::current().name().map(str::to_owned))
            }
            _ => Ok(()),
        };
        assert_eq!(copier.share([SHARED_FROM; 2], work), Err(Some("weft-copier".to_owned())));
        copier.stop();
    }
}
