//! Copies between GPU and host memory on the copy engines, which run whatever the kernels do.
//!
//! A short copy's time is mostly the driver's. So where it can, a queue makes one call for it and
//! learns of its end from host memory: 5 µs in place of the 7 that a copy and an event take.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::batch::{Batch, Results};
use crate::context::Entered;
use crate::driver::Error;
use crate::marks::Marks;
use crate::outbox::calls_are_posted;
use crate::stream::{CopyStream, INLINE_LIMIT};
use crate::{Context, Direction, Fate, Kind, Operand, Pending};

/// Up to this length, a copy to the GPU goes as values in the call that marks its end.
const VALUES_LIMIT: usize = 32;

/// Up to this length, a copy to the host has ended when none of its words is `UNWRITTEN` any more.
const WATCH_LIMIT: usize = 8 << 10;
/// Any value will do. Data that holds it is merely noticed later, by a mark.
const UNWRITTEN: u32 = 0x9e37_79b9;
const WATCH_POLLS: u32 = 400;

/// Such a copy takes longer than placing a mark. With one of its own, the next stage of a pipeline can
/// begin while the later copies run.
const OWN_MARK_FROM: usize = 128 << 10;
/// And one this long is mostly a part of a longer message.
const PART_FROM: usize = 512 << 10;

/// A copy to the host whose words are being watched.
struct Watch {
    /// The words that have not been seen to arrive.
    words: &'static [AtomicU32],
    pending: Pending,
    polls: u32,
}

/// A stream of copies in one direction. One mark covers all the short ones between two flushes.
pub struct CopyQueue {
    pub(crate) stream: CopyStream,
    marks: Marks,
    open: Option<Pending>,
    /// The later blocks of a burst, which start at the next flush.
    batch: Option<Batch>,
    /// Those that have started, with the mark behind them.
    batched: VecDeque<(Pending, Results)>,
    watched: VecDeque<Watch>,
    /// Copies since the queue was last empty.
    burst: usize,
    /// Those that the next mark will cover.
    unmarked: usize,
}

impl CopyQueue {
    /// An empty queue in `context`, which is the one to pass to every method. A context has one
    /// queue for each direction.
    pub fn new(context: &Context, direction: Direction) -> Result<CopyQueue, Error> {
        let stream = CopyStream { raw: context.new_stream()?, direction };
        let marks = Marks::new(context, stream);
        Ok(CopyQueue {
            stream,
            marks,
            open: None,
            batch: None,
            batched: VecDeque::new(),
            watched: VecDeque::new(),
            burst: 0,
            unmarked: 0,
        })
    }

    /// Starts to copy `len` bytes between `gpu` and the block at `host`.
    ///
    /// # Safety
    /// Both ends are valid, and are left alone until the result has a fate.
    pub unsafe fn copy(
        &mut self,
        context: &Context,
        gpu: Operand,
        host: usize,
        len: usize,
        circumstances: Circumstances,
    ) -> Result<Pending, Error> {
        self.burst += 1;
        let in_words = |address: &usize| (address | host | len).is_multiple_of(size_of::<u32>());
        let quick = gpu
            .block()
            .filter(in_words)
            .filter(|_| self.marks.are_flags() && circumstances.kind != Kind::Managed);
        // SAFETY: they are aligned words of the caller's, used only until the result has a fate.
        let words = || unsafe {
            std::slice::from_raw_parts(host as *const AtomicU32, len / size_of::<u32>())
        };
        match (self.stream.direction, quick) {
            (Direction::ToGpu, Some(address))
                if len <= VALUES_LIMIT && circumstances.kind == Kind::Device =>
            {
                // SAFETY: the caller vouches for the GPU memory.
                unsafe {
                    self.marks
                        .write_with_next(address, words().iter().map(|word| word.load(Relaxed)))
                };
                let pending = self.open.get_or_insert_default().clone();
                if self.marks.are_crowded() {
                    self.flush(context);
                }
                Ok(pending)
            }
            (Direction::ToHost, Some(_)) if len <= WATCH_LIMIT => {
                words().iter().for_each(|word| word.store(UNWRITTEN, Relaxed));
                let pending = Pending::default();
                // SAFETY: the caller's promise.
                unsafe { self.issue(context, (gpu, host, len), false, &pending) }?;
                self.watched.push_back(Watch {
                    words: words(),
                    pending: pending.clone(),
                    polls: 0,
                });
                Ok(pending)
            }
            _ if let Some(address) = gpu.block()
                && self.is_worth_batching(len, circumstances.kind) =>
            {
                self.unmarked += 1;
                Ok(self.batch.get_or_insert_default().push(address, host, len))
            }
            _ => {
                // A copy that may fail later must not take others with it.
                let is_alone = calls_are_posted();
                let pending = if is_alone {
                    // Its mark would carry the earlier copies' writes.
                    self.flush(context);
                    Pending::default()
                } else {
                    self.unmarked += 1;
                    self.open.get_or_insert_default().clone()
                };
                // SAFETY: the caller's promise.
                unsafe {
                    self.issue(context, (gpu, host, len), circumstances.time_sliced, &pending)
                }?;
                if is_alone {
                    self.marks.place(context, pending.clone());
                } else if len >= OWN_MARK_FROM {
                    if let Some(open) = self.open.take_if(|_| len >= PART_FROM) {
                        self.marks.place_lightly(context, open);
                    }
                    self.flush(context);
                }
                Ok(pending)
            }
        }
    }

    /// The first copy never waits for company, nor does one that the driver may not give to a copy engine.
    fn is_worth_batching(&self, len: usize, kind: Kind) -> bool {
        let is_inline = self.stream.direction == Direction::ToGpu && len < INLINE_LIMIT;
        let is_plain = !is_inline && kind != Kind::Managed && !calls_are_posted();
        self.burst > 1 && len < OWN_MARK_FROM && is_plain
    }

    /// # Safety
    /// As for `copy`, whose result is `pending`.
    unsafe fn issue(
        &self,
        context: &Context,
        (Operand { base, layout, start }, host, len): (Operand, usize, usize),
        avoid_switch: bool,
        pending: &Pending,
    ) -> Result<(), Error> {
        let (stream, layout) = (self.stream, layout.clone());
        let copy = move |entered: &Entered| {
            let gpu = Operand { base, layout: &layout, start };
            // SAFETY: the caller's promise.
            stream.drain_on_failure(entered, unsafe {
                stream.copy(entered, gpu, host, len, avoid_switch)
            })
        };
        context.in_turn(copy, pending.on_failure())
    }

    /// Lets the copies started so far come to a fate.
    #[inline]
    pub fn flush(&mut self, context: &Context) {
        if let Some(pending) = self.open.take() {
            self.marks.place(context, pending);
        }
        if self.batch.is_some() {
            self.start_batch(context);
        }
        self.unmarked = 0;
    }

    fn start_batch(&mut self, context: &Context) {
        let Some(batch) = self.batch.take() else { return };
        let (stream, mark) = (self.stream, Pending::default());
        self.batched.push_back((mark.clone(), batch.results()));
        let start = move |entered: &Entered| {
            // SAFETY: those who called `copy` vouch for the ends until their results have a fate.
            unsafe { batch.start(entered, stream) };
            Ok(())
        };
        context.in_turn(start, drop).expect("failures go to the results");
        self.marks.place(context, mark);
    }

    /// Settles the copies that have ended, and says whether there were any.
    #[inline]
    pub fn poll(&mut self, context: &Context) -> bool {
        if self.is_idle() {
            return false;
        }
        let ended = self.poll_watched(context) | self.marks.poll(context) | self.poll_batched();
        if self.is_idle() {
            self.burst = 0;
        }
        ended
    }

    fn poll_batched(&mut self) -> bool {
        let before = self.batched.len();
        while let Some((mark, results)) = self.batched.front()
            && let Some(fate) = mark.fate()
        {
            results.iter().for_each(|result| result.settle(fate));
            self.batched.pop_front();
        }
        self.batched.len() < before
    }

    fn poll_watched(&mut self, context: &Context) -> bool {
        let before = self.watched.len();
        while let Some(watch) = self.watched.front_mut() {
            if watch.pending.fate().is_some() {
                watch.words = &[];
            }
            // From the end, so that polling does not take lines from under the copy.
            while let [rest @ .., last] = watch.words
                && last.load(Acquire) != UNWRITTEN
            {
                watch.words = rest;
            }
            watch.polls += 1;
            if watch.words.is_empty() {
                watch.pending.settle(Fate::Done);
            } else if watch.polls == WATCH_POLLS {
                self.marks.place(context, watch.pending.clone());
            } else {
                break;
            }
            self.watched.pop_front();
        }
        self.watched.len() < before
    }

    /// Waits until the driver too has seen all copies end, which a test of the context's idleness needs.
    pub fn drain(&self, context: &Context) -> Result<(), Error> {
        self.stream.drain(context)
    }

    /// Whether every copy has its fate.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.open.is_none()
            && self.batch.is_none()
            && self.batched.is_empty()
            && self.watched.is_empty()
            && self.marks.are_all_passed()
    }

    /// How many copies will come to their fate only after the next flush.
    pub fn unmarked(&self) -> usize {
        self.unmarked
    }

    /// How many copies have been started since the queue was last idle.
    pub fn burst(&self) -> usize {
        self.burst
    }
}

/// What decides the form of a copy, beside its shape.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    /// Processes take turns on the GPU, so the copy should keep off the compute engine.
    pub time_sliced: bool,
    /// The GPU's end. Only the driver's ordinary copies may touch managed memory, and it refuses to
    /// write values to pool memory.
    pub kind: Kind,
}
