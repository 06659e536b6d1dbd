//! Launches that can be taken back. `kernels/launch.h` is the other half of this protocol.
//!
//! A kernel of the application's that fills the GPU starves ours. So a launch that has not begun in
//! time is revoked: when it does run it touches no data, and the copy engines do its work meanwhile.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use super::params::{MAX_WORDS, THREADS};
use crate::context::Entered;
use crate::driver::{Error, NOT_READY, Raw};
use crate::stream::CopyStream;
use crate::{Context, Direction, Fate, Pending, has_posted_calls};

// Words of the context's page, which has them first. Each holds a ticket.
const DONE: usize = 0;
const SKIPPED: usize = 1;

const CONTROL_BYTES: usize = 512;

/// Long enough to sit out the time slices of a few other processes, at about 2 ms each.
const PATIENCE: Duration = Duration::from_millis(10);
const POLLS_PER_LOOK: u32 = 16;

/// Four waves of blocks end more evenly than one, which saves 3% of a long copy.
const WAVES: u32 = 4;

/// How much of the GPU a long launch takes.
#[derive(Clone, Copy)]
pub enum Share {
    /// The application waits for it.
    Whole,
    /// The application's kernels can start beside it.
    Half,
}

pub(super) struct LaunchQueue {
    stream: Raw,
    copies: CopyStream,
    signals: usize,
    control: usize,
    /// The blocks that the GPU holds at a time.
    wave: u32,
    /// Used again for each launch, unless a posted one still holds it.
    argument: Arc<[u64; MAX_WORDS]>,
    /// The ticket of the last launch.
    launched: u64,
    /// The ticket of the last launch that was taken back, until the revocation has been lifted.
    revoked: Option<u64>,
    broken: Arc<AtomicBool>,
    running: VecDeque<(u64, Pending)>,
    /// How often the oldest launch has been found unfinished, and about since when.
    polls: u32,
    since: Option<Instant>,
}

impl LaunchQueue {
    pub(super) fn new(context: &Context, copies: CopyStream) -> Result<LaunchQueue, Error> {
        let signals = context.enter().device_address(context.page_range().start)?;
        let control = context.allocate(CONTROL_BYTES)?;
        // SAFETY: the memory was allocated just now, with this length.
        unsafe { copies.copy_now(context, Direction::ToGpu, control, &mut [0; CONTROL_BYTES]) }?;
        Ok(LaunchQueue {
            stream: context.new_stream()?,
            copies,
            signals,
            control,
            wave: context.capacity() / THREADS,
            argument: Arc::new([0; MAX_WORDS]),
            launched: 0,
            revoked: None,
            broken: Arc::default(),
            running: VecDeque::new(),
            polls: 0,
            since: None,
        })
    }

    /// False while a revoked launch is still in the stream, since a new one would starve behind it.
    /// And until each has its fate, since a later launch's end would pass for that of a skipped one.
    #[inline]
    pub(super) fn is_usable(&self, context: &Context) -> bool {
        let has_retired = |ticket| {
            let words = &context.page.launches;
            self.running.is_empty()
                && [DONE, SKIPPED].iter().any(|&it| words[it].load(Acquire) >= ticket)
        };
        !self.broken.load(Relaxed) && self.revoked.is_none_or(has_retired)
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
        (blocks, share): (u64, Share),
        [first, second]: [&[u64]; 2],
        pending: Pending,
    ) {
        if !self.is_usable(context) {
            return pending.settle(Fate::Revoked);
        }
        let lifted = self.revoked.map_or(Ok(()), |_| self.set_revoked(context, false));
        let ticket = self.launched + 1;
        let (header, rest) = Arc::make_mut(&mut self.argument).split_at_mut(3);
        header.copy_from_slice(&[ticket, self.signals as u64, self.control as u64]);
        rest[..first.len()].copy_from_slice(first);
        rest[first.len()..][..second.len()].copy_from_slice(second);
        let most = match share {
            Share::Whole => (WAVES * self.wave).min(u16::MAX.into()),
            Share::Half => self.wave / 2,
        };
        let (blocks, broken) = (blocks.min(most.into()) as u32, Arc::clone(&self.broken));
        let (handles, own) = ([function as usize, self.stream as usize], pending.clone());
        let argument = Arc::clone(&self.argument);
        // After one launch has failed, the GPU's count of them would not fit the next ones' tickets.
        let launch = move |entered: &Entered| {
            let ([function, stream], argument) =
                (handles.map(|it| it as Raw), argument.as_ptr().cast_mut());
            // SAFETY: the caller's promise. No kernel's argument is longer than this one, which is only read.
            let launch =
                || unsafe { entered.launch(function, [blocks, THREADS], stream, argument.cast()) };
            if broken.load(Relaxed) || launch().is_err() {
                broken.store(true, Relaxed);
                own.settle(Fate::Revoked);
            }
            Ok(())
        };
        if let Err(error) = lifted.and_then(|()| context.in_turn(launch, drop)) {
            self.broken.store(!error.is_overdue(), Relaxed);
            return pending.settle(Fate::Revoked);
        }
        (self.launched, self.revoked) = (ticket, None);
        self.running.push_back((ticket, pending));
    }

    /// Settles the launches that have ended or starved, and says whether there were any.
    #[inline]
    pub(super) fn poll(&mut self, context: &Context) -> bool {
        let before = self.running.len();
        if before == 0 {
            return false;
        }
        // These pair with the fences in the kernel's `end`. Launches that run come before those that
        // are skipped, so reading in this order cannot take one that ran for skipped.
        let skipped = context.page.launches[SKIPPED].load(Acquire);
        let done = context.page.launches[DONE].load(Acquire);
        while let Some((ticket, pending)) = self
            .running
            .front()
            .filter(|(t, pending)| *t <= done.max(skipped) || pending.fate().is_some())
        {
            pending.settle(if *ticket <= done { Fate::Done } else { Fate::Revoked });
            self.running.pop_front();
        }
        self.polls = self.polls.wrapping_add(1);
        if self.running.len() == before
            && self.polls.is_multiple_of(POLLS_PER_LOOK)
            && self.since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
        {
            self.since = None;
            // If the copies are held up too, the launches report their own fates when they can run.
            if let Err(error) = self.revoke_if_starved(context)
                && !error.is_overdue()
                && self.check_stream(context).is_err()
            {
                self.broken.store(true, Relaxed);
                self.running.drain(..).for_each(|(_, pending)| pending.settle(Fate::Failed(error)));
            }
        }
        if self.running.len() < before {
            self.since = None;
        }
        self.running.len() < before
    }

    /// Fails if the launches can no longer run. Until then their memory is not free to reuse.
    fn check_stream(&self, context: &Context) -> Result<(), Error> {
        let stream = CopyStream { raw: self.stream, ..self.copies };
        match context.briefly(move |entered| stream.query(entered)) {
            Err(error) if error.status != NOT_READY => Err(error),
            _ => Ok(()),
        }
    }

    #[cold]
    fn revoke_if_starved(&mut self, context: &Context) -> Result<(), Error> {
        if has_posted_calls() {
            return Ok(());
        }
        self.check_stream(context)?;
        if self.count_begun(context)? == 0 {
            self.revoked = Some(self.launched);
            self.set_revoked(context, true)?;
            // A launch that has not begun by now will see the mark. One that has gives its own answer.
            let begun = self.count_begun(context)?;
            self.running.drain(begun..).for_each(|(_, pending)| pending.settle(Fate::Revoked));
        }
        Ok(())
    }

    /// How many of the running launches have had a block start.
    fn count_begun(&self, context: &Context) -> Result<usize, Error> {
        let mut counts = [0; 4];
        // SAFETY: these are the upper four bytes of the first control word.
        unsafe { self.copies.copy_now(context, Direction::ToHost, self.control + 4, &mut counts) }?;
        let [blocks, finished] = bytemuck::cast::<_, [u16; 2]>(counts);
        let last_begun = finished.wrapping_add((blocks > 0).into());
        Ok(self
            .running
            .iter()
            .take_while(|(ticket, _)| last_begun.wrapping_sub(*ticket as u16) as i16 >= 0)
            .count())
    }

    fn set_revoked(&self, context: &Context, revoked: bool) -> Result<(), Error> {
        let mut mark = u32::from(revoked).to_le_bytes();
        // SAFETY: these are the lower four bytes of the first control word, which kernels only read.
        unsafe { self.copies.copy_now(context, Direction::ToGpu, self.control, &mut mark) }
    }
}
