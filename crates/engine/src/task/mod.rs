//! Runs the engine's `async fn`s, one at a time, under its lock.
//!
//! A task waits in one of two ways. It parks until something that knows its id wakes it, or it has a
//! condition tried once in every round of progress. Neither needs a `Waker`.

mod each;
mod mail;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use slab::Slab;

pub(crate) use self::each::{each, pieces};
pub(crate) use self::mail::{Address, Mail, Mailbox};
use crate::Outcome;
use crate::request::Completer;

/// Ids are used again, which at worst wakes a task for nothing.
pub(crate) type TaskId = usize;

/// Any future whose result can end a request. Wrapping one in another would double its size.
trait Body {
    fn resume(self: Pin<&mut Self>) -> Poll<Outcome>;
}

impl<F: Future<Output: Into<Outcome>>> Body for F {
    fn resume(self: Pin<&mut Self>) -> Poll<Outcome> {
        self.poll(&mut Context::from_waker(Waker::noop())).map(Into::into)
    }
}

struct Task {
    /// Taken out while it is polled.
    future: Option<Pin<Box<dyn Body>>>,
    completer: Option<Completer>,
    woken: bool,
    retrying: bool,
}

#[derive(Default)]
pub(crate) struct Tasks {
    tasks: RefCell<Slab<Task>>,
    woken: RefCell<VecDeque<TaskId>>,
    retrying: RefCell<Vec<TaskId>>,
    current: Cell<TaskId>,
    /// Something has happened that may let a task or a waiting thread go on.
    moved: Cell<bool>,
    /// A task waits for the clock.
    timed: Cell<bool>,
}

impl Tasks {
    /// Adds a task, which starts in the next call of `run_woken`.
    #[inline]
    pub(crate) fn spawn(&self, future: impl Future<Output = ()> + 'static) {
        self.add(Box::pin(future), None);
    }

    /// The same, for a task whose result goes to `completer`.
    #[inline]
    pub(crate) fn spawn_for(
        &self,
        completer: Completer,
        future: impl Future<Output: Into<Outcome>> + 'static,
    ) {
        self.add(Box::pin(future), Some(completer));
    }

    fn add(&self, future: Pin<Box<dyn Body>>, completer: Option<Completer>) {
        let task = Task { future: Some(future), completer, woken: false, retrying: false };
        let id = self.tasks.borrow_mut().insert(task);
        self.wake(id);
    }

    pub(crate) fn wake(&self, id: TaskId) {
        self.note_movement();
        self.enqueue(id);
    }

    fn enqueue(&self, id: TaskId) {
        if let Some(task) = self.tasks.borrow_mut().get_mut(id).filter(|task| !task.woken) {
            task.woken = true;
            self.woken.borrow_mut().push_back(id);
        }
    }

    /// The task that is being polled.
    pub(crate) fn current(&self) -> TaskId {
        self.current.get()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.borrow().is_empty()
    }

    #[inline]
    pub(crate) fn note_movement(&self) {
        self.moved.set(true);
    }

    /// Whether anything has happened since this was last asked.
    #[inline]
    pub(crate) fn take_movement(&self) -> bool {
        self.moved.take()
    }

    /// Whether a task will go on merely because time passes.
    #[inline]
    pub(crate) fn wait_for_clock(&self) -> bool {
        self.timed.get()
    }

    /// Polls the tasks that have been spawned or woken, and those that they wake.
    #[inline]
    pub(crate) fn run_woken(&self) {
        while let Some(id) = { self.woken.borrow_mut().pop_front() } {
            self.poll(id);
        }
    }

    /// The same, after it has every waiting condition tried again.
    #[inline]
    pub(crate) fn run_all(&self) {
        self.timed.set(false);
        for id in self.retrying.borrow_mut().drain(..) {
            if let Some(task) = self.tasks.borrow_mut().get_mut(id) {
                task.retrying = false;
            }
            self.enqueue(id);
        }
        self.run_woken();
    }

    fn poll(&self, id: TaskId) {
        let taken = self.tasks.borrow_mut().get_mut(id).and_then(|task| {
            task.woken = false;
            task.future.take()
        });
        let Some(mut future) = taken else { return };
        self.current.set(id);
        let Poll::Ready(outcome) = future.as_mut().resume() else {
            return self.tasks.borrow_mut()[id].future = Some(future);
        };
        drop(future);
        if let Some(completer) = self.tasks.borrow_mut().remove(id).completer {
            completer.complete(outcome);
        }
        self.note_movement();
    }

    /// Tries `attempt` in every round, until it gives something.
    pub(crate) fn retry<T>(
        &self,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> impl Future<Output = T> {
        let mut waited = false;
        poll_fn(move |_| {
            if let Some(value) = attempt() {
                self.moved.update(|moved| moved || waited);
                return Poll::Ready(value);
            }
            waited = true;
            if !std::mem::replace(&mut self.tasks.borrow_mut()[self.current()].retrying, true) {
                self.retrying.borrow_mut().push(self.current());
            }
            Poll::Pending
        })
    }

    /// The same, for something that another process changes without ringing a bell.
    pub(crate) fn poll_for<T>(
        &self,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> impl Future<Output = T> {
        self.retry(move || {
            attempt().or_else(|| {
                self.timed.set(true);
                None
            })
        })
    }

    /// Waits for the next round of progress, and so until the caller has posted all that it has.
    pub(crate) fn next_round(&self) -> impl Future<Output = ()> {
        self.note_movement();
        let mut is_next = false;
        self.until(move || std::mem::replace(&mut is_next, true))
    }

    /// Waits until `condition` holds.
    pub(crate) fn until(&self, mut condition: impl FnMut() -> bool) -> impl Future<Output = ()> {
        self.retry(move || condition().then_some(()))
    }

    /// Waits until `condition` holds, but for at most `limit`. Says whether it held.
    pub(crate) fn within(
        &self,
        limit: Duration,
        mut condition: impl FnMut() -> bool,
    ) -> impl Future<Output = bool> {
        let mut deadline = None;
        self.retry(move || {
            if condition() {
                return Some(true);
            }
            self.timed.set(true);
            let now = Instant::now();
            (now >= *deadline.get_or_insert(now + limit)).then_some(false)
        })
    }
}
