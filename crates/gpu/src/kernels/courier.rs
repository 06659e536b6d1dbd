//! A kernel that stays on the GPU for a moment, and takes short jobs from a mailbox in host memory.
//! `kernels/courier.h` is the other half of this protocol.
//!
//! A job then costs one trip over the bus each way and no driver call: 3 µs, where a launch takes 8 and
//! a copy engine 5. The courier gets jobs only once it has been seen running, so none can starve. It
//! leaves by itself, and a job that it has missed is launched instead.

use std::iter::{once, repeat};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};

use bytemuck::{Zeroable, cast_slice};

use super::params::{Block, Visit};
use super::patronage::Patronage;
use crate::driver::{Error, NOT_READY, Raw};
use crate::outbox::calls_are_posted;
use crate::stream::CopyStream;
use crate::{Context, Fate, Pending};

const THREADS: u32 = 512;

/// It leaves after looking for a job so often, which over PCIe takes about 35 µs.
const PATIENCE: u64 = 32;
/// Or after this many jobs, so that a call which waits for every kernel gets its turn.
const JOBS_PER_VISIT: u32 = 256;

/// The words of the mailbox that it polls.
const POLLED_WORDS: usize = 16;
/// In those it is set for the jobs with odd numbers.
const TOP_BIT: u64 = 1 << 63;

// The low half of the status. The high half is the number of the first job that has not been done.
const SUMMONED: u32 = 0;
const PRESENT: u32 = 1;

/// The status does not change when the context breaks, so the stream is asked after this many polls.
const POLLS_PER_QUERY: u32 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Job {
    Copy,
    Fold,
    Leave,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Away,
    /// It has been launched, to begin with this job.
    Visiting(u32),
    Dismissed,
    /// It could not be launched, or its context is broken.
    Lost,
}

/// What became of the job in the mailbox.
pub(super) enum News<'a> {
    Settled,
    /// The courier left without it. These are its argument and its result.
    Missed(&'a [u64], Pending),
}

pub(super) struct Courier {
    function: Raw,
    stream: CopyStream,
    /// Where the kernel sees the mailbox and the status.
    addresses: [u64; 2],
    state: State,
    /// The number of the last job that was posted.
    posted: u32,
    /// That job's result, until it has a fate.
    open: Option<Pending>,
    argument: Vec<u64>,
    /// Whether that job is only to keep it from leaving, and how many of this visit's were.
    is_detained: bool,
    detentions: u32,
    polls: u32,
    patronage: Patronage,
}

/// The state that the kernel reports, and the number of the job that it would do next.
fn status(context: &Context) -> (u32, u32) {
    // This pairs with the fence that follows each job.
    let word = context.page.courier[0].load(Acquire);
    (word as u32, (word >> 32) as u32)
}

impl Courier {
    /// `copies` is any stream of the context.
    pub(super) fn new(context: &Context, function: Raw, copies: CopyStream) -> Result<Self, Error> {
        let (entered, page) = (context.enter(), context.page);
        let [mailbox, status] = [&page.mailbox[0], &page.courier[0]]
            .map(|word| entered.device_address(word.as_ptr() as usize));
        Ok(Courier {
            function,
            stream: CopyStream { raw: context.new_stream()?, ..copies },
            addresses: [mailbox? as u64, status? as u64],
            state: State::Away,
            posted: 0,
            open: None,
            argument: Vec::new(),
            is_detained: false,
            detentions: 0,
            polls: 0,
            patronage: Patronage::default(),
        })
    }

    /// Whether it is running, as far as the CPU can know.
    #[inline]
    pub(super) fn is_present(&self, context: &Context) -> bool {
        matches!(self.state, State::Visiting(_)) && status(context).0 == PRESENT
    }

    /// Whether it is, and has emptied the mailbox.
    #[inline]
    pub(super) fn is_free(&self, context: &Context) -> bool {
        let is_waiting = || status(context) == (PRESENT, self.posted.wrapping_add(1));
        matches!(self.state, State::Visiting(_)) && !self.is_busy() && is_waiting()
    }

    #[inline]
    pub(super) fn has_paid(&self) -> bool {
        self.patronage.has_paid()
    }

    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        self.open.is_some()
    }

    /// A job that would have suited it has been done in another way. That may be reason to launch it.
    pub(super) fn note_lost_job(&mut self, context: &Context) {
        let (state, next) = status(context);
        match self.state {
            State::Away => {}
            State::Lost => return,
            _ if state == SUMMONED || state == PRESENT || self.is_busy() => return,
            State::Visiting(first) => {
                self.patronage.judge(next.wrapping_sub(first).saturating_sub(self.detentions))
            }
            State::Dismissed => {}
        }
        self.state = State::Away;
        if self.patronage.wants_visit() && !calls_are_posted() {
            self.summon(context);
        }
    }

    fn summon(&mut self, context: &Context) {
        let ([mailbox, status], first_job) = (self.addresses, self.posted.wrapping_add(1));
        let last_job = self.posted.wrapping_add(JOBS_PER_VISIT);
        let mut visit = Visit { mailbox, status, first_job, last_job, patience: PATIENCE };
        (self.is_detained, self.detentions) = (false, 0);
        context.page.courier[0].store(SUMMONED.into(), Release);
        let (entered, visit) = (context.enter(), (&raw mut visit).cast());
        // SAFETY: the argument is this kernel's, and names the context's page, which is never freed.
        let launched =
            unsafe { entered.launch(self.function, [1, THREADS], self.stream.raw, visit) };
        self.state = if launched.is_ok() { State::Visiting(first_job) } else { State::Lost };
    }

    /// Hands it a job, whose argument is `parts`.
    ///
    /// # Safety
    /// It has been seen free. The argument is that of the job's kernel after the
    /// header of a launch, and the memory that it names stays valid until `pending` has a fate.
    pub(super) unsafe fn post(
        &mut self,
        context: &Context,
        job: Job,
        parts: [&[u64]; 2],
        pending: Pending,
    ) {
        self.fill_mailbox(context, job, parts);
        (self.open, self.polls, self.is_detained) = (Some(pending), 0, false);
    }

    /// Work that does not suit it has been launched. It waits anew from now, since a solver's short messages
    /// have long ones between them. But only once for each job, or long ones alone would keep it.
    pub(super) fn detain(&mut self, context: &Context) {
        if !self.is_detained && self.is_free(context) {
            // A batch of one block with no tiles. Nothing waits for it, and it is no loss if it is missed.
            self.fill_mailbox(context, Job::Copy, [&[1], cast_slice(&[Block::zeroed()])]);
            (self.is_detained, self.detentions) = (true, self.detentions + 1);
        }
    }

    fn fill_mailbox(&mut self, context: &Context, job: Job, parts: [&[u64]; 2]) {
        self.argument.clear();
        parts.into_iter().for_each(|part| self.argument.extend_from_slice(part));
        self.posted = self.posted.wrapping_add(1);
        let (polled, rest) = self.argument.split_at(self.argument.len().min(POLLED_WORDS - 1));
        let mailbox = &context.page.mailbox;
        mailbox[POLLED_WORDS..].iter().zip(rest).for_each(|(word, &it)| word.store(it, Relaxed));
        fence(Release);
        let top_bits = polled.iter().rev().fold(0, |bits, word| (bits | word >> 63) << 1);
        let header = top_bits << 32 | (1 + self.argument.len() as u64) << 16 | job as u64;
        let words = once(header).chain(polled.iter().copied()).chain(repeat(0));
        for (word, value) in mailbox[..POLLED_WORDS].iter().zip(words) {
            word.store(value & !TOP_BIT | (u64::from(self.posted % 2) * TOP_BIT), Relaxed);
        }
    }

    /// Tells what has become of the open job, once that is known.
    #[inline]
    pub(super) fn poll(&mut self, context: &Context) -> Option<News<'_>> {
        self.open.as_ref()?;
        let (state, next) = status(context);
        self.polls = self.polls.wrapping_add(1);
        let fate = if next != self.posted {
            Fate::Delivered
        } else if state != PRESENT {
            return self.open.take().map(|pending| News::Missed(&self.argument, pending));
        } else {
            Fate::Failed(
                self.polls.is_multiple_of(POLLS_PER_QUERY).then(|| self.failure(context))??,
            )
        };
        self.open.take()?.settle(fate);
        Some(News::Settled)
    }

    /// Why the kernel no longer runs, if it has been ended. A query that merely fails proves nothing.
    #[cold]
    fn failure(&mut self, context: &Context) -> Option<Error> {
        let stream = self.stream;
        let ask = || context.briefly(move |entered| stream.query(entered)).err();
        let ask = || ask().filter(|error| error.status != NOT_READY);
        let error = ask().and_then(|_| ask())?;
        self.state = State::Lost;
        Some(error)
    }

    /// Has it leave, and says whether the driver has seen it go. It is not busy. Only the first such call
    /// of a visit waits, since a kernel of the application's may keep it from running.
    pub(super) fn dismiss(&mut self, context: &Context, patience: Duration) -> bool {
        let is_gone = || ![SUMMONED, PRESENT].contains(&status(context).0);
        match self.state {
            State::Lost => return true,
            State::Visiting(_) => {
                self.fill_mailbox(context, Job::Leave, [&[], &[]]);
                self.state = State::Dismissed;
                let began = Instant::now();
                while !is_gone() && began.elapsed() < patience {
                    std::thread::yield_now();
                }
            }
            State::Away | State::Dismissed => {}
        }
        (self.state == State::Away || is_gone()) && self.stream.drain(context).is_ok()
    }
}
