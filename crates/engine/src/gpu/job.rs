//! A piece of GPU work that is under way.

use std::time::Duration;

use smallvec::SmallVec;
use weft_gpu::{Fate, Kernels, Pending};

use super::Gpu;
use crate::Buffer;
use crate::core::Core;
use crate::error::Result;
use crate::report::Counter;

/// Longer than a starved launch takes to be revoked.
const TABLE_PATIENCE: Duration = Duration::from_millis(100);

pub(crate) struct Job {
    pending: Pending,
    /// What it counts as once it is done, and its bytes.
    counter: Counter,
    len: usize,
}

impl Job {
    pub(crate) fn of_copy_engine(pending: Pending, len: usize) -> Job {
        Job { pending, counter: Counter::CopyEngine, len }
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.pending.fate().is_some()
    }
}

impl Gpu {
    /// The job that `launch` sets up, if kernels can run.
    pub(crate) fn begin_kernel(
        &self,
        len: usize,
        launch: impl FnOnce(&mut Kernels) -> Option<Pending>,
    ) -> Option<Job> {
        self.want_kernels();
        self.has_kernels().then_some(())?;
        let pending = launch(self.kernels.borrow_mut().as_mut()?)?;
        self.hold();
        Some(Job { pending, counter: Counter::Kernel, len })
    }
}

impl Core {
    /// Waits for running kernels whose tables leave no room for those of `buffers`. Building a table anew
    /// is far quicker than giving its runs to the copy engines one by one.
    pub(crate) async fn await_table_room(&self, gpu: &Gpu, buffers: &[&Buffer]) {
        let has_room = || {
            let operands: SmallVec<[_; 2]> = buffers.iter().map(|it| it.operand()).collect();
            gpu.kernels.borrow().as_ref().is_none_or(|it| !it.are_too_busy_for(&operands))
        };
        self.tasks.within(TABLE_PATIENCE, has_room).await;
    }

    /// Waits for a job, and says whether it was done. If not, it has touched no data.
    pub(crate) async fn finish(&self, job: &Job) -> Result<bool> {
        self.tasks.until(|| job.has_ended()).await;
        self.account_for(job)
    }

    /// The same for one that has ended.
    pub(crate) fn account_for(&self, job: &Job) -> Result<bool> {
        let (counter, was_done) = match job.pending.fate().expect("it has ended") {
            Fate::Done => (job.counter, true),
            Fate::Delivered => (Counter::Courier, true),
            Fate::Revoked => (Counter::Revoked, false),
            Fate::Failed(error) => return Err(error.into()),
        };
        self.report.count(counter, job.len);
        Ok(was_done)
    }
}
