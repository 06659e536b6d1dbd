//! Work that one kind of thread may not do, and leaves for another.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::core::Core;

/// A queue that costs one load while it is empty. Its lock is held for a push or a pop only.
struct Queue<T> {
    items: Mutex<VecDeque<T>>,
    occupied: AtomicBool,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Queue { items: Mutex::default(), occupied: AtomicBool::new(false) }
    }
}

impl<T> Queue<T> {
    fn push(&self, item: T) {
        let mut items = self.items.lock();
        items.push_back(item);
        self.occupied.store(true, Relaxed);
    }

    /// It sees every push that happened before, in the application's own order of events.
    #[inline]
    fn pop(&self) -> Option<T> {
        if self.occupied.load(Relaxed) { self.pop_locked() } else { None }
    }

    #[cold]
    fn pop_locked(&self) -> Option<T> {
        let mut items = self.items.lock();
        self.occupied.store(items.len() > 1, Relaxed);
        items.pop_front()
    }
}

type Operation = Box<dyn FnOnce(&'static Core) + Send>;
type UserCall = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Errands {
    /// From callback threads, for the next holder of the lock.
    handed_over: Queue<Operation>,
    /// From tasks, for an application thread that does not hold it.
    user_calls: Queue<UserCall>,
    /// The same from enqueued operations, for the relay thread.
    relayed_calls: Queue<UserCall>,
}

impl Errands {
    pub(crate) fn hand_over(&self, operation: Operation) {
        self.handed_over.push(operation);
    }

    #[inline]
    pub(crate) fn run_handed_over(&self, core: &'static Core) {
        while let Some(operation) = self.handed_over.pop() {
            operation(core);
        }
    }

    pub(crate) fn ask_for_call(&self, is_enqueued: bool, call: UserCall) {
        if is_enqueued { &self.relayed_calls } else { &self.user_calls }.push(call);
    }

    #[inline]
    pub(crate) fn run_user_calls(&self) -> bool {
        self.user_calls.run_all()
    }

    pub(crate) fn run_relayed_calls(&self) -> bool {
        self.relayed_calls.run_all()
    }
}

impl Queue<UserCall> {
    /// Says whether there were any.
    #[inline]
    fn run_all(&self) -> bool {
        std::iter::from_fn(|| self.pop()).map(|call| call()).count() > 0
    }
}
