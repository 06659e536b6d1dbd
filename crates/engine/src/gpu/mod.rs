//! The GPUs that this rank's buffers have been on.

mod bursts;
mod device;
mod exports;
mod favours;
mod gate;
mod imports;
mod job;
mod remote;
mod reprieve;
mod rounds;
mod settle;
mod staging;
mod station;
mod turns;
mod work;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use weft_gpu::{ContextId, Uuid};

use self::bursts::Bursts;
pub(crate) use self::device::{Caller, Gpu};
use self::exports::Exports;
pub(crate) use self::job::Job;
pub(crate) use self::remote::{Remote, View};
pub(crate) use self::work::{End, Work};
use crate::buffer::GpuMemory;
use crate::core::Core;
use crate::error::Result;
use crate::message::EAGER_LIMIT;
use crate::network::Pins;
use crate::{Buffer, Peer};

/// Taking a shared GPU from another process costs more than this. So a rank that was outside MPI for
/// less has not done so, and one that was away longer probably has.
const LONG_ABSENCE: Duration = Duration::from_micros(80);

#[derive(Default)]
pub(crate) struct Gpus {
    /// One for each context.
    all: RefCell<Vec<Rc<Gpu>>>,
    /// Whether there has ever been one. Until then the host's path skips all that concerns them.
    in_use: Cell<bool>,
    exports: RefCell<Exports>,
    pub pins: Pins,
    /// Pieces of other ranks' work that are under way here.
    guests: Cell<usize>,
    last_in_mpi: Cell<Option<Instant>>,
    /// How often the application has begun to wait, or has tested.
    waits: Cell<u64>,
    bursts: Bursts,
    /// The contexts have been seen alive since the lock was taken.
    checked: Cell<bool>,
}

impl Gpus {
    #[inline]
    pub(crate) fn are_in_use(&self) -> bool {
        self.in_use.get()
    }

    #[inline]
    pub(crate) fn are_idle(&self) -> bool {
        self.all.borrow().iter().all(|gpu| gpu.is_idle())
    }

    #[inline]
    pub(crate) fn have_guests(&self) -> bool {
        self.guests.get() > 0
    }

    /// Says whether any work has ended.
    #[inline]
    pub(crate) fn poll(&self) -> bool {
        self.all.borrow().iter().fold(false, |ended, gpu| gpu.poll() | ended)
    }

    /// Sets going what the tasks have gathered.
    #[inline]
    pub(crate) fn flush(&self, caller: Caller) {
        self.all.borrow().iter().for_each(|gpu| gpu.flush(caller));
    }

    /// Launches what has been gathered, unless a launch is running: then more may yet join the next.
    pub(crate) fn launch_if_idle(&self) {
        self.all.borrow().iter().for_each(|gpu| gpu.launch_below(1, Caller::GoesOn));
    }

    #[inline]
    fn take_turns(&self) -> bool {
        self.all.borrow().iter().any(|gpu| gpu.is_time_sliced())
    }

    /// An application thread has come into MPI.
    #[inline(always)]
    pub(crate) fn note_entry(&self) {
        if self.are_in_use() {
            self.hold_if_long_away();
        }
    }

    #[inline(never)]
    fn hold_if_long_away(&self) {
        if self.take_turns()
            && self.last_in_mpi.get().is_none_or(|last| last.elapsed() > LONG_ABSENCE)
        {
            for gpu in self.all.borrow().iter() {
                gpu.hold();
                gpu.seat.inspect(|seat| seat.note_return());
                gpu.favours.forget();
            }
        }
    }

    /// An application thread asks for progress.
    #[inline]
    pub(crate) fn note_wait(&self) {
        self.waits.update(|count| count + 1);
    }

    /// Counts a short send that its caller does not wait for, and says how many will probably come with it.
    pub(crate) fn note_short_send(&self) -> usize {
        self.bursts.note_send(self.waits.get())
    }

    /// An application thread may be about to leave MPI.
    #[inline]
    pub(crate) fn note_exit(&self) {
        if self.take_turns() {
            self.last_in_mpi.set(Some(Instant::now()));
        }
    }

    /// The application has run, and may have destroyed a context.
    #[inline]
    pub(crate) fn doubt_contexts(&self) {
        self.checked.set(false);
    }

    /// Forgets the contexts that the application has destroyed.
    fn bury_dead(&self) {
        if self.checked.replace(true) {
            return;
        }
        let mut all = self.all.borrow_mut();
        let before = all.len();
        all.extract_if(.., |gpu| !gpu.context.is_alive()).for_each(|gpu| gpu.abandon());
        if all.len() < before {
            all.iter().for_each(|gpu| gpu.forget_pins());
        }
    }

    fn find(&self, wanted: impl Fn(&Gpu) -> bool) -> Option<Rc<Gpu>> {
        self.bury_dead();
        self.all.borrow().iter().find(|gpu| wanted(gpu)).cloned()
    }

    fn with_kernels_on(&self, device: Uuid) -> Option<Rc<Gpu>> {
        self.find(|gpu| gpu.uuid() == device && gpu.has_kernels())
    }

    pub(crate) fn retire_mappings(&self, owner: Peer, export: u64) {
        self.all.borrow().iter().for_each(|gpu| gpu.imports.borrow_mut().retire(owner, export));
    }
}

impl Core {
    /// The state for the context that `memory` belongs to, which is made on first use.
    pub(crate) fn gpu_of(&self, memory: &GpuMemory) -> Result<Rc<Gpu>> {
        let allocation = &memory.allocation;
        let is_its = |gpu: &Gpu| match allocation.context {
            Some(id) => gpu.context.id() == id,
            None => gpu.context.device() == allocation.device,
        };
        // With several contexts, the end of one could take away memory that it has pinned for all.
        if let [gpu] = &self.gpus.all.borrow()[..]
            && is_its(gpu)
            && gpu.has_met(allocation)
        {
            return Ok(Rc::clone(gpu));
        }
        let gpu =
            self.gpus.find(is_its).map_or_else(|| self.adopt(ContextId::of(allocation)?), Ok)?;
        gpu.meet(allocation);
        Ok(gpu)
    }

    #[cold]
    fn adopt(&self, context: ContextId) -> Result<Rc<Gpu>> {
        let gpu = Rc::new(Gpu::new(context, self.node.rank, self.node.board(), self.settings)?);
        self.gpus.in_use.set(true);
        self.gpus.all.borrow_mut().push(Rc::clone(&gpu));
        Ok(gpu)
    }

    /// Gets ready for a receive into `buffer`, so that the kernels can be loaded while it waits.
    pub(crate) fn prepare_for(&self, buffer: &Buffer) -> Result<()> {
        if let Some(memory) = buffer.gpu().filter(|_| buffer.len() > EAGER_LIMIT) {
            self.gpu_of(memory)?.want_kernels();
        }
        Ok(())
    }
}
