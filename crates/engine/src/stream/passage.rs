//! One enqueued operation: its mirrors, and how far it has come.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{Arc, Weak};

use weft_gpu::{Flags, Move, Pinned, Writer};

use super::lane::Reusable;
use super::{Lane, misuse};
use crate::error::{Error, ErrorKind, Result};
use crate::{Buffer, Engine, Request};

/// Each mirror starts at a multiple of this, which suits any copy or element.
const ALIGNMENT: usize = 256;

/// What an operation does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// It only reads it.
    Read,
    /// It writes all of it.
    Write,
    /// It writes its first bytes, and says how many.
    Receive,
    /// It may read any of it, and write any.
    Update,
}

/// The host's part of an enqueued operation. The relay thread calls it, once more for each replay of a graph.
pub trait Job: Send + Sync {
    /// Begins it on buffers in host memory, which stand for those that it was enqueued with.
    fn begin(&self, buffers: &[Buffer]);

    /// Ends it, if it is complete. Gives the most bytes that any buffer has to take from its mirror.
    fn end(&self) -> Option<usize>;

    /// Tells it why it was not begun.
    fn refuse(&self, error: Error);
}

/// An operation that is about to be enqueued.
pub struct Start {
    /// Its buffers.
    pub buffers: Vec<(Buffer, Usage)>,
    /// What to do with them.
    pub job: Arc<dyn Job>,
}

// What has happened to a passage. In a graph only the first two mean anything.
/// Its wait has been enqueued.
const AWAITED: u8 = 1;
/// Enqueueing it failed part way, so the stream may or may not come to it.
const VOID: u8 = 2;
/// Its wait never will be.
const DETACHED: u8 = 4;
const BEGUN: u8 = 8;
const ENDED: u8 = 16;
const PASSED: u8 = 32;
/// Its memory is never used again, since nothing says when the stream is done with it.
const LEAKED: u8 = 64;

/// An operation that has been enqueued. Clones are the same operation.
#[derive(Clone)]
pub struct Passage(Arc<Inner>);

#[derive(Default)]
pub(super) struct WeakPassage(Weak<Inner>);

struct Inner {
    job: Arc<dyn Job>,
    lane: Arc<Lane>,
    flags: Arc<Flags>,
    mirror: Option<Arc<Pinned>>,
    stand_ins: Vec<Buffer>,
    drains: Vec<Move>,
    host_parts: Vec<Part>,
    /// The parts that the drains write.
    drained: Vec<Part>,
    /// What its job gave at its end.
    arrived: AtomicUsize,
    events: AtomicU8,
    _ticket: Arc<()>,
}

/// Bytes of a mirrored buffer that live in one place. The relay thread mirrors those in host memory.
struct Part {
    real: Buffer,
    mirror: Buffer,
    usage: Usage,
    /// How many bytes of the buffer come before it.
    skip: usize,
}

impl Part {
    /// The mirror's bytes and the real ones, as far as a result of `arrived` bytes reaches.
    fn delivery(&self, arrived: usize) -> (Buffer, Buffer) {
        let range = 0..arrived.saturating_sub(self.skip).min(self.real.len());
        (self.mirror.window(range.clone()), self.real.window(range))
    }
}

fn unpinned(error: weft_gpu::Error, len: usize) -> Error {
    let message = format!("{len} bytes of host memory could not be pinned for a mirror: {error}");
    Error::new(ErrorKind::NoMemory, message).unless_exiting()
}

impl Passage {
    /// Gives an operation its mirrors. Returns the moves that fill them too.
    pub(super) fn plan(
        Start { mut buffers, job }: Start,
        lane: &Arc<Lane>,
        writer: &Writer,
        reusable: &mut Reusable,
    ) -> Result<(Passage, Vec<Move>)> {
        let (depot, _ticket) = (&lane.station.depot, lane.station.ticket());
        if lane.is_captured() {
            buffers.iter_mut().for_each(|(buffer, _)| buffer.foresee(|| depot.future_allocation()));
        }
        let room = |buffer: &Buffer| match buffer.is_host() {
            true => 0,
            false => buffer.len().next_multiple_of(ALIGNMENT),
        };
        let len: usize = buffers.iter().map(|(buffer, _)| room(buffer)).sum();
        let new_mirror = || depot.mirror(len).map(Arc::new).map_err(|error| unpinned(error, len));
        let mirror =
            (len > 0).then(|| reusable.mirror(len).map_or_else(new_mirror, Ok)).transpose()?;
        let new_flags = || depot.flags().map(Arc::new).map_err(|error| unpinned(error, ALIGNMENT));
        let flags = reusable.flags().map_or_else(new_flags, Ok)?;

        let (mut stand_ins, mut host_parts, mut drained) = (Vec::new(), Vec::new(), Vec::new());
        let (mut fills, mut drains, mut offset) = (Vec::new(), Vec::new(), 0);
        for (buffer, usage) in buffers {
            let Some(block) = mirror.as_deref().filter(|_| !buffer.is_host()) else {
                stand_ins.push(buffer);
                continue;
            };
            // SAFETY: the mirror lies in the block, which the passage keeps until its job has ended.
            let whole =
                unsafe { Buffer::host((block.address() + offset) as *const u8, buffer.len()) };
            let mut skip = 0;
            for part in buffer.parts().unwrap_or_else(|| vec![buffer.clone()]) {
                let len = part.len();
                let mirrored = Part {
                    real: part.clone(),
                    mirror: whole.window(skip..skip + len),
                    usage,
                    skip,
                };
                if let Some(memory) = part.gpu() {
                    let gpu = (part.operand(), &memory.allocation);
                    let plan =
                        |partial| writer.plan(gpu, len, (block, offset + skip), &flags, partial);
                    let is_partial = usage == Usage::Receive;
                    let drain = (usage != Usage::Read).then(|| plan(is_partial.then_some(skip)));
                    let writes_rest_back =
                        is_partial && !drain.as_ref().is_some_and(Move::stops_short);
                    if matches!(usage, Usage::Read | Usage::Update) || writes_rest_back {
                        fills.push(plan(None));
                    }
                    drained.extend(drain.is_some().then_some(mirrored));
                    drains.extend(drain);
                } else {
                    host_parts.push(mirrored);
                }
                skip += len;
            }
            offset += room(&buffer);
            stand_ins.push(whole.described_like(&buffer));
        }
        let (lane, arrived, events) = (Arc::clone(lane), AtomicUsize::new(0), AtomicU8::new(0));
        let inner = Inner {
            job,
            lane,
            flags,
            mirror,
            stand_ins,
            drains,
            host_parts,
            drained,
            arrived,
            events,
            _ticket,
        };
        Ok((Passage(Arc::new(inner)), fills))
    }

    fn note(&self, event: u8) {
        self.0.events.fetch_or(event, AcqRel);
    }

    fn has(&self, events: u8) -> bool {
        self.0.events.load(Acquire) & events != 0
    }

    /// Whether it is part of a graph.
    pub fn is_captured(&self) -> bool {
        self.0.lane.is_captured()
    }

    /// Whether its job has ended.
    pub fn has_ended(&self) -> bool {
        self.has(ENDED | VOID)
    }

    /// Whether the driver has refused its wait, perhaps after taking a part.
    pub fn has_lost_its_wait(&self) -> bool {
        self.has(LEAKED)
    }

    /// Whether its wait has been enqueued.
    pub fn is_awaited(&self) -> bool {
        self.has(AWAITED)
    }

    /// Starts the copies that its wait would have made, for a host that waits instead. Its job has ended,
    /// and it must be kept until they have.
    pub fn deliver(&self, engine: &Engine) -> Vec<Request> {
        let arrived = self.0.arrived.load(Relaxed);
        let copies = self.0.drained.iter().map(|part| part.delivery(arrived));
        copies
            .filter(|(from, _)| !from.is_empty())
            .map(|(from, to)| engine.copy(from, to))
            .collect()
    }

    /// Whether its result reaches a GPU buffer only if its wait is enqueued.
    pub fn needs_wait(&self) -> bool {
        !self.0.drains.is_empty()
    }

    /// Says that its wait will never be enqueued, unless it has been.
    pub fn detach(&self) {
        if !self.is_awaited() {
            self.note(DETACHED);
        }
    }

    pub(super) fn lane(&self) -> &Arc<Lane> {
        &self.0.lane
    }

    pub(super) fn flags(&self) -> &Flags {
        &self.0.flags
    }

    pub(super) fn drains(&self) -> &[Move] {
        &self.0.drains
    }

    pub(super) fn note_awaited(&self) {
        self.note(AWAITED);
    }

    /// Enqueueing its wait has failed part way.
    pub(super) fn leak(&self) {
        std::mem::forget((self.0.flags.clone(), self.0.mirror.clone()));
        self.note(LEAKED);
    }

    /// Enqueueing its start has.
    pub(super) fn void(&self) {
        self.leak();
        self.note(VOID);
    }

    pub(super) fn offer_for_reuse(&self, reusable: &mut Reusable) {
        reusable.flags.push(Arc::downgrade(&self.0.flags));
        reusable.mirrors.extend(self.0.mirror.as_ref().map(Arc::downgrade));
    }

    pub(super) fn downgrade(&self) -> WeakPassage {
        WeakPassage(Arc::downgrade(&self.0))
    }

    /// Whether the stream has come past all of it that has been enqueued.
    pub(super) fn is_behind_stream(&self) -> bool {
        self.has(VOID | if self.is_awaited() { PASSED } else { BEGUN })
    }
}

/// What the relay thread does with it, in this order.
impl Passage {
    /// A void one is due once the flags are no longer those of an `earlier` operation.
    pub(super) fn is_due<'a>(&self, mut earlier: impl Iterator<Item = &'a Passage>) -> bool {
        let shares_flags = |other: &Passage| Arc::ptr_eq(&other.0.flags, &self.0.flags);
        self.flags().is_reached()
            || (self.has(VOID) && !self.is_captured() && !earlier.any(shares_flags))
    }

    /// Says whether its job is under way.
    pub(super) fn begin(&self) -> bool {
        self.flags().acknowledge();
        if self.has(VOID) {
            self.flags().release(0);
            return false;
        } else if self.is_captured() && !self.is_awaited() {
            self.0.job.refuse(misuse("a graph has its start but no MPIX_Wait_enqueue for it"));
            return false;
        }
        let read = |part: &&Part| matches!(part.usage, Usage::Read | Usage::Update);
        self.0.host_parts.iter().filter(read).for_each(|part| part.real.copy_to(&part.mirror));
        self.0.job.begin(&self.0.stand_ins);
        self.note(BEGUN);
        true
    }

    /// Ends its job if that is complete, and gives what [`Passage::release`] needs.
    pub(super) fn try_end(&self) -> Option<usize> {
        let arrived = self.0.job.end()?;
        for part in self.0.host_parts.iter().filter(|part| part.usage != Usage::Read) {
            let (from, to) = part.delivery(arrived);
            from.copy_to(&to);
        }
        Some(arrived)
    }

    pub(super) fn release(&self, arrived: usize) {
        self.flags().release(arrived);
        self.0.arrived.store(arrived, Relaxed);
        self.note(ENDED);
    }

    /// Says whether the stream is done with it. No later user of its flags has been released yet.
    pub(super) fn try_pass(&self) -> bool {
        if self.has(DETACHED) {
            self.flags().withdraw();
        }
        let has_passed = !self.flags().is_released() || self.has(LEAKED);
        if has_passed {
            self.note(PASSED);
        }
        has_passed
    }
}

impl WeakPassage {
    pub(super) fn upgrade(&self) -> Option<Passage> {
        self.0.upgrade().map(Passage)
    }
}
