//! Gives each piece of work to the courier, or else launches a kernel for it.

use std::time::Duration;

use super::courier::{Courier, Job, News};
use super::params::{BLOCK_TILE_BYTES, FEW_BLOCKS, THREADS, TILES_PER_BLOCK};
use super::queue::{LaunchQueue, Share};
use crate::driver::{Error, Raw};
use crate::stream::CopyStream;
use crate::{Context, Gate, Pending};

const PTX: &str = concat!(include_str!("../../kernels/kernels.ptx"), "\0");

/// The courier has one multiprocessor, on which more than this takes as long as a launch.
const COURIER_TILES: u64 = (256 << 10) / BLOCK_TILE_BYTES;
const COURIER_FOLD_LOADS: u64 = 8 << 10;

/// What an argument describes, and how much of it.
#[derive(Clone, Copy)]
pub(super) enum Work {
    Blocks { tiles: u64 },
    Strided { tiles: u64 },
    Fold { steps: u64, sources: usize },
}

impl Work {
    /// The job that it would be, if it suits the courier.
    fn as_job(self) -> Option<Job> {
        match self {
            Work::Blocks { tiles } => (tiles <= COURIER_TILES).then_some(Job::Copy),
            Work::Strided { .. } => None,
            Work::Fold { steps, sources } => {
                (steps * sources as u64 <= COURIER_FOLD_LOADS).then_some(Job::Fold)
            }
        }
    }
}

struct Launcher {
    copy_few: Raw,
    copy_many: Raw,
    copy_strided: Raw,
    fold: Raw,
    queue: LaunchQueue,
}

impl Launcher {
    /// # Safety
    /// As for [`Executors::start`].
    unsafe fn launch(
        &mut self,
        context: &Context,
        (work, share): (Work, Share),
        parts: [&[u64]; 2],
        to: Pending,
    ) {
        let (function, blocks) = match work {
            Work::Blocks { tiles } if parts[0][0] <= FEW_BLOCKS as u64 => {
                (self.copy_few, tiles.div_ceil(TILES_PER_BLOCK))
            }
            Work::Blocks { tiles } => (self.copy_many, tiles.div_ceil(TILES_PER_BLOCK)),
            Work::Strided { tiles } => (self.copy_strided, tiles.div_ceil(TILES_PER_BLOCK)),
            Work::Fold { steps, .. } => (self.fold, steps.div_ceil(THREADS.into())),
        };
        // SAFETY: the caller's promise.
        unsafe { self.queue.launch(context, function, (blocks, share), parts, to) }
    }
}

pub(super) struct Executors {
    module: Raw,
    launcher: Launcher,
    courier: Option<Courier>,
    /// What the courier was last given.
    posted: Work,
}

impl Executors {
    pub(super) fn load(
        context: &Context,
        copies: CopyStream,
        with_courier: bool,
        gate: &Gate,
    ) -> Result<Executors, Error> {
        let (entered, queue) = (context.enter(), LaunchQueue::new(context, copies)?);
        let module = entered.load(PTX, gate)?;
        // SAFETY: the module was loaded just now.
        let function = |name| unsafe { entered.function(module, name) };
        let launcher = Launcher {
            copy_few: function(c"weft_copy_few")?,
            copy_many: function(c"weft_copy_many")?,
            copy_strided: function(c"weft_copy_strided")?,
            fold: function(c"weft_fold")?,
            queue,
        };
        let courier = || Courier::new(context, function(c"weft_courier")?, copies);
        let courier = with_courier.then(courier).and_then(Result::ok);
        Ok(Executors { module, launcher, courier, posted: Work::Blocks { tiles: 0 } })
    }

    pub(super) fn unload(self, context: &Context, _: &Gate) {
        // SAFETY: the module was loaded in this context, and the gate shows that nothing runs.
        unsafe { (context.enter().cuModuleUnload)(self.module) };
    }

    #[inline]
    pub(super) fn are_usable(&self, context: &Context) -> bool {
        self.launcher.queue.is_usable(context)
    }

    /// # Safety
    /// `parts` are the argument for `work`, and the memory that they name stays valid until `pending` has a fate.
    pub(super) unsafe fn start(
        &mut self,
        context: &Context,
        (work, share): (Work, Share),
        parts: [&[u64]; 2],
        pending: Pending,
    ) {
        match self.courier.as_mut().zip(work.as_job()) {
            Some((courier, job)) if courier.is_free(context) => {
                self.posted = work;
                // SAFETY: the caller's promise.
                unsafe { courier.post(context, job, parts, pending) }
            }
            suited => {
                // SAFETY: the caller's promise.
                unsafe { self.launcher.launch(context, (work, share), parts, pending) };
                match suited {
                    Some((courier, _)) => courier.note_lost_job(context),
                    None => self.courier.iter_mut().for_each(|courier| courier.detain(context)),
                }
            }
        }
    }

    #[inline]
    pub(super) fn have_courier(&self, context: &Context) -> bool {
        self.courier.as_ref().is_some_and(|courier| courier.is_present(context))
    }

    #[inline]
    pub(super) fn have_steady_courier(&self, context: &Context) -> bool {
        self.courier.as_ref().is_some_and(|it| it.has_paid() && it.is_present(context))
    }

    /// `None` if the courier is away, or `work` does not suit it.
    #[inline]
    pub(super) fn courier_is_free(&self, context: &Context, work: Work) -> Option<bool> {
        let courier = work.as_job().and(self.courier.as_ref())?;
        courier.is_present(context).then(|| courier.is_free(context))
    }

    pub(super) fn note_lost_job(&mut self, context: &Context) {
        self.courier.iter_mut().for_each(|courier| courier.note_lost_job(context));
    }

    pub(super) fn dismiss_courier(&mut self, context: &Context, patience: Duration) -> bool {
        self.courier.as_mut().is_none_or(|courier| courier.dismiss(context, patience))
    }

    #[inline]
    pub(super) fn poll(&mut self, context: &Context) -> bool {
        let news = self.courier.as_mut().and_then(|courier| courier.poll(context));
        let has_news = news.is_some();
        if let Some(News::Missed(argument, pending)) = news {
            let work = (self.posted, Share::Whole);
            // SAFETY: `start` was promised this, and the work has no fate yet.
            unsafe { self.launcher.launch(context, work, [argument, &[]], pending) };
        }
        self.launcher.queue.poll(context) | has_news
    }

    #[inline]
    pub(super) fn launches_in_flight(&self) -> usize {
        self.launcher.queue.in_flight()
    }

    #[inline]
    pub(super) fn are_idle(&self) -> bool {
        self.launches_in_flight() == 0 && !self.courier.as_ref().is_some_and(Courier::is_busy)
    }
}
