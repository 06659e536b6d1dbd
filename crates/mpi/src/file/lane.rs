//! Work that goes on after the call that started it has returned.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::environment::{self, engine};
use crate::request::Task;
use crate::{Error, Outcome, Result, Status, Work, error};

type Job = Box<dyn FnOnce() -> Result<usize> + Send>;
/// It is `None` while the lane has no thread.
type Queue = Mutex<Option<VecDeque<(Job, Ticket)>>>;

/// Runs jobs in order, on a thread that lasts for as long as there are any.
#[derive(Default)]
pub(super) struct Lane {
    queue: Arc<Queue>,
    unheard: Arc<Mutex<Option<Error>>>,
}

/// Where a job's result is found.
#[derive(Clone)]
struct Ticket(Arc<Receipt>);

struct Receipt {
    result: OnceLock<Result<usize>>,
    is_read: AtomicBool,
    /// Where a failure goes if the program has freed the request.
    unheard: Arc<Mutex<Option<Error>>>,
}

/// The outcome of an access that moved some bytes, or failed.
pub(super) fn outcome(result: Result<usize>) -> Outcome {
    let len = *result.as_ref().unwrap_or(&0);
    Outcome { status: Status { len, ..Status::EMPTY }, error: result.err() }
}

impl Task for Ticket {
    fn is_complete(&self) -> bool {
        self.0.result.get().is_some()
    }

    fn outcome(&self) -> Outcome {
        self.0.is_read.store(true, Ordering::Relaxed);
        outcome(self.0.result.get().expect("the job has ended").clone())
    }

    /// An access runs to its end, and its status says that it was not cancelled.
    fn cancel(&self) -> Result<()> {
        Ok(())
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if let (Some(Err(error)), false) = (self.result.take(), *self.is_read.get_mut()) {
            self.unheard.lock().get_or_insert(error.about("an access that nothing waited for"));
        }
    }
}

impl Lane {
    fn ticket(&self, result: OnceLock<Result<usize>>) -> Ticket {
        Ticket(Arc::new(Receipt { result, is_read: false.into(), unheard: self.unheard.clone() }))
    }

    /// The work of a job that its caller has done itself.
    pub(super) fn ended(&self, result: Result<usize>) -> Work {
        Work::task(self.ticket(result.into()))
    }

    /// Starts a job that gives the number of bytes that it moved.
    pub(super) fn start(
        &self,
        job: impl FnOnce() -> Result<usize> + Send + 'static,
    ) -> Result<Work> {
        let (ticket, mut queue) = (self.ticket(OnceLock::new()), self.queue.lock());
        if queue.is_none() {
            let queue = self.queue.clone();
            engine().spawn_helper("weft-file", move || work_through(&queue))?;
        }
        queue.get_or_insert_default().push_back((Box::new(job), ticket.clone()));
        Ok(Work::task(ticket))
    }

    /// Waits until every job has ended.
    pub(super) fn drain(&self) {
        environment::wait_until(|| self.queue.lock().is_none());
    }

    /// Reports, once, the first failure of a job whose result was never asked for.
    pub(super) fn check_unheard(&self) -> Result<()> {
        self.unheard.lock().take().map_or(Ok(()), Err)
    }
}

fn work_through(queue: &Queue) {
    let next = || {
        let mut queue = queue.lock();
        queue.as_mut()?.pop_front().or_else(|| queue.take().and(None))
    };
    while let Some((job, ticket)) = next() {
        let bug = |_| Err(error!(Intern, "Weft itself failed, which is a bug worth reporting"));
        ticket.0.result.get_or_init(|| catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(bug));
        engine().wake_waiters();
    }
    engine().wake_waiters();
}
