//! Launches that can be taken back. `kernels/launch.h` is the other half of this protocol.
//!
//! A kernel of the application's that fills the GPU starves ours. So a launch that has not begun in
//! time is revoked: when it does run it touches no data, and the copy engines do its work meanwhile.

use std::collections::VecDeque;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::time::{Duration, Instant};

use super::params::{MAX_WORDS, THREADS};
use crate::driver::{Error, NOT_READY, Raw, call};
use crate::{Context, CopyQueue, Fate, Pending};

// Words of the context's page. Each holds a ticket.
const BEGUN: usize = 0;
const DONE: usize = 1;
const SKIPPED: usize = 2;
const REVOKED: usize = 8;

/// Long enough to sit out the time slices of a few other processes, at about 2 ms each.
const PATIENCE: Duration = Duration::from_millis(10);

pub(super) struct LaunchQueue {
    stream: Raw,
    signals: u64,
    control: u64,
    max_blocks: u32,
    /// The ticket of the last launch.
    launched: u64,
    /// The ticket of the last launch that was taken back.
    revoked: u64,
    broken: bool,
    running: VecDeque<(u64, Pending)>,
    /// When the oldest launch became so, or was last looked into.
    since: Instant,
}

impl LaunchQueue {
    pub(super) fn new(context: &Context, copies: &CopyQueue) -> Result<LaunchQueue, Error> {
        let zeros = [0; 64];
        let control = context.allocate(zeros.len())?;
        // SAFETY: the memory was allocated just now, with this length.
        unsafe { copies.upload(context, control, &zeros) }?;
        Ok(LaunchQueue {
            stream: context.new_stream()?,
            signals: context.device_address(context.page_range().start)? as u64,
            control: control as u64,
            max_blocks: context.multiprocessors() * (2048 / THREADS),
            launched: 0,
            revoked: 0,
            broken: false,
            running: VecDeque::new(),
            since: Instant::now(),
        })
    }

    /// False while a revoked launch is still in the stream, since a new one would starve behind it.
    pub(super) fn is_usable(&self, context: &Context) -> bool {
        let retired = |word: usize| context.page.0[word].load(Acquire) >= self.revoked;
        !self.broken && (retired(DONE) || retired(SKIPPED))
    }

    pub(super) fn in_flight(&self) -> usize {
        self.running.len()
    }

    /// Launches `function` with the header of a launch followed by `parts` as its argument.
    ///
    /// # Safety
    /// The argument is the function's, and the memory that it names stays valid until `pending` has a fate.
    pub(super) unsafe fn launch(
        &mut self,
        context: &Context,
        function: Raw,
        tiles: u64,
        parts: [&[u64]; 2],
        pending: Pending,
    ) {
        if !self.is_usable(context) {
            return pending.settle(Fate::Revoked);
        }
        let ticket = self.launched + 1;
        let mut argument = [0u64; MAX_WORDS];
        let header = [ticket, self.signals, self.control];
        for (word, value) in
            argument.iter_mut().zip(header.iter().chain(parts.into_iter().flatten()))
        {
            *word = *value;
        }
        let arguments: [Raw; 1] = [argument.as_mut_ptr().cast()];
        let blocks = tiles.min(self.max_blocks.into()) as u32;
        // SAFETY: the driver copies the argument, which is no longer than `argument`, during the call.
        let launched = unsafe {
            call!(
                context.enter(),
                cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    THREADS,
                    1,
                    1,
                    0,
                    self.stream,
                    arguments.as_ptr(),
                    ptr::null()
                )
            )
        };
        if launched.is_err() {
            self.broken = true;
            return pending.settle(Fate::Revoked);
        }
        if self.running.is_empty() {
            self.since = Instant::now();
        }
        self.launched = ticket;
        self.running.push_back((ticket, pending));
    }

    /// Settles the launches that have ended or starved, and says whether there were any.
    pub(super) fn poll(&mut self, context: &Context) -> bool {
        let before = self.running.len();
        if before == 0 {
            return false;
        }
        // These pair with the fences in the kernel's `end`. Launches that run come before those that
        // are skipped, so reading in this order cannot take one that ran for skipped.
        let skipped = context.page.0[SKIPPED].load(Acquire);
        let done = context.page.0[DONE].load(Acquire);
        while let Some((ticket, pending)) =
            self.running.front().filter(|(t, _)| *t <= done.max(skipped))
        {
            pending.settle(if *ticket <= done { Fate::Done } else { Fate::Revoked });
            self.running.pop_front();
        }
        if self.running.len() < before {
            self.since = Instant::now();
        } else if self.since.elapsed() > PATIENCE {
            self.since = Instant::now();
            self.look_into_delay(context);
        }
        self.running.len() < before
    }

    #[cold]
    fn look_into_delay(&mut self, context: &Context) {
        let words = &context.page.0;
        // SAFETY: the stream was made in this context.
        if let Err(error) = unsafe { call!(context.enter(), cuStreamQuery(self.stream)) }
            && error.status != NOT_READY
        {
            self.broken = true;
            self.running.drain(..).for_each(|(_, pending)| pending.settle(Fate::Failed(error)));
        } else if self
            .running
            .front()
            .is_some_and(|(ticket, _)| words[BEGUN].load(Acquire) < *ticket)
        {
            self.revoked = self.launched;
            words[REVOKED].store(self.revoked, SeqCst);
            // A launch that had not begun by now will see the store. One that had gives its own answer.
            let begun = words[BEGUN].load(SeqCst);
            let decided = self.running.partition_point(|(ticket, _)| *ticket <= begun);
            self.running.drain(decided..).for_each(|(_, pending)| pending.settle(Fate::Revoked));
        }
    }
}
