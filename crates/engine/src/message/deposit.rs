//! Messages that their sender copies to its shared memory unasked, right behind the envelope.
//!
//! The send is over with that copy. A receiver that is waiting copies the message out while the rest
//! still comes, and then counts itself as done. Neither side needs an answer, nor a task unless a GPU
//! has a part, and one deposit can serve many receivers.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use serde::{Deserialize, Serialize};

use super::route::{Memory, choose};
use super::wire::{DEPOSIT, encode_briefly};
use super::{EAGER_LIMIT, Envelope};
use crate::core::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::mover::HostCopy;
use crate::report::{Counter, Stopwatch};
use crate::staging::{HostLease, HostStaging};
use crate::{Buffer, Peer, Request};

/// A deposit stays until it is received, so deposits have staging memory that nothing else waits for.
/// It is twice a second-level cache, for [`HostStaging::lease_in_turn`].
pub(crate) const DEPOSIT_ROOM: usize = 2 << 20;
/// From 256 KiB a message's trips to ask for its parts hardly matter, and programs count on cancelling it.
const LONGEST: usize = 255 << 10;
/// So many ranks that read the same pages in place mostly wait for each other in the kernel.
const CROWD: usize = 3;
/// A message that could travel with its envelope is deposited if that saves so many copies, of so many bytes.
const THRONG: usize = 8;
pub(crate) const SHORTEST_DEPOSIT: usize = 2 << 10;
/// Before the payload lie two words, in cache lines of their own.
const HEADER: usize = 256;
/// The payload is handed over in steps of this many bytes.
const STEP: usize = 16 << 10;
/// How often a receiver looks for the next step, which is several times as long as one takes.
const LOOKS: usize = 1024;
/// In place of the bytes that are there: the sender's GPU has failed to give them.
pub(super) const LOST: usize = usize::MAX;

/// This rank's deposits.
pub(crate) struct Deposits {
    room: HostStaging,
    /// Those that it has not yet seen collected, each with the number of its readers.
    made: RefCell<Vec<(HostLease<'static>, usize)>>,
}

/// Where a message lies in the staging memory of its sender's segment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Slip {
    offset: usize,
    pub len: usize,
    origin: Origin,
}

/// The sender's memory.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Origin {
    /// It could have been read in place.
    HostBlock,
    Host,
    Gpu,
}

/// A deposit, as either side sees it.
pub(super) struct Deposit<'a> {
    /// How many bytes of the payload are there, or else how a loan stands.
    pub filled: &'a AtomicUsize,
    /// How many receivers have no more use for it.
    collected: &'a AtomicUsize,
    pub payload: Buffer,
}

impl Deposit<'_> {
    /// # Safety
    /// One of at least `len` bytes lies at `start` for as long as it is used.
    unsafe fn at(start: usize, len: usize) -> Self {
        // SAFETY: the caller's promise. A lease is aligned, and both sides use the words only atomically.
        unsafe {
            Deposit {
                filled: AtomicUsize::from_ptr(start as _),
                collected: AtomicUsize::from_ptr((start + HEADER / 2) as _),
                payload: Buffer::host((start + HEADER) as _, len),
            }
        }
    }

    /// The end of what has arrived, if that is `least` or more.
    fn filled_to(&self, least: usize) -> Option<usize> {
        Some(self.filled.load(Acquire).min(self.payload.len())).filter(|&end| end >= least)
    }
}

impl Deposits {
    pub(crate) fn of(room: HostStaging) -> Deposits {
        Deposits { room, made: RefCell::default() }
    }

    /// Takes room, after freeing that of the deposits that have been collected.
    fn lease(&'static self, len: usize) -> Option<HostLease<'static>> {
        // SAFETY: each lease holds a deposit.
        let collected = |at| unsafe { Deposit::at(at, 0) }.collected.load(Acquire);
        self.made.borrow_mut().retain(|(lease, readers)| collected(lease.address()) < *readers);
        // Going round, short ones would have each of their many readers fault in page after page.
        let lease = if len > EAGER_LIMIT { HostStaging::lease_in_turn } else { HostStaging::lease };
        lease(&self.room, HEADER + len)
    }

    /// Keeps a deposit until so many have collected it.
    pub(super) fn keep(&self, lease: HostLease<'static>, readers: usize) {
        self.made.borrow_mut().push((lease, readers));
    }
}

impl Core {
    /// Deposits a standard send to each of `readers`, if they would have to ask for each part of it, or
    /// would be slower to read it in place. Says how many of the first it has reached without waiting.
    pub(crate) fn deposit(
        &'static self,
        buffer: &Buffer,
        readers: &[Peer],
        envelope: Envelope,
    ) -> Option<usize> {
        let (node, len) = (&self.node, buffer.len());
        let shortest = if readers.len() < THRONG { EAGER_LIMIT + 1 } else { SHORTEST_DEPOSIT };
        let is_suited = (shortest..=LONGEST).contains(&len) && buffer.is_host();
        let can_read = |&to: &Peer| node.link(to).line_is_empty() && self.keeps_my_segment(to);
        (is_suited && buffer.contents().is_none() && readers.iter().all(can_read)).then_some(())?;
        let by_choice = self.settings.single_copy && buffer.as_host_block().is_some();
        let pays = |&to: &Peer| !by_choice || node.shares_cache_with(to);
        (readers.len() >= CROWD || readers.iter().all(pays)).then_some(())?;
        let origin = if by_choice { Origin::HostBlock } else { Origin::Host };
        let (lease, slip) = self.open_deposit(len, origin)?;
        let told = self.announce_deposit(slip, readers, envelope)?;
        self.deposits.keep(lease, told);
        let streams = !by_choice && node.link(readers[0]).streams();
        self.fill(self.deposit_of(node.rank, slip, len), buffer.clone(), streams);
        Some(told)
    }

    /// Deposits a standard send from GPU memory that `to` cannot map, if they take turns on the GPU. A way
    /// that avoids the host needs a kernel of ours, and so mostly a context switch. But beside a stream a copy
    /// that nobody has asked for could hold up the caller, and with it the message that releases the stream.
    pub(super) fn deposit_from_gpu(
        &'static self,
        buffer: &Buffer,
        to: Peer,
        envelope: Envelope,
    ) -> Option<Request> {
        let len = buffer.len();
        ((EAGER_LIMIT + 1..=LONGEST).contains(&len) && buffer.contents().is_none()).then_some(())?;
        let gpu = self.gpu_of(buffer.gpu()?).ok()?;
        let is_suited = !gpu.may_export(buffer, self.settings)
            && !gpu.driver_launches_to_copy(buffer)
            && gpu.takes_turns_with(to)
            && !weft_gpu::streams_may_park()
            && self.node.link(to).line_is_empty()
            && self.keeps_my_segment(to);
        let (lease, slip) = is_suited.then(|| self.open_deposit(len, Origin::Gpu))??;
        self.announce_deposit(slip, &[to], envelope)?;
        let buffer = buffer.clone();
        Some(self.start(async move {
            let Deposit { filled, payload, .. } = self.deposit_of(self.node.rank, slip, len);
            let mut copied = self.settle(&buffer).await;
            if copied.is_ok() {
                copied = self.copy(&buffer, &payload).await;
            }
            filled.store(if copied.is_ok() { len } else { LOST }, Release);
            // Not before, since a receiver with no room for any of it does not wait for the copy.
            self.deposits.keep(lease, 1);
            copied
        }))
    }

    /// Says how many of the first `readers` it has told without waiting, if any.
    fn announce_deposit(&self, slip: Slip, readers: &[Peer], envelope: Envelope) -> Option<usize> {
        let mut bytes = [0; weft_shm::INLINE];
        let slip = encode_briefly(&slip, &mut bytes);
        let fill = |out: &mut [u8]| out.copy_from_slice(slip);
        let tell =
            |&&to: &&Peer| self.node.link(to).try_push(DEPOSIT, envelope.head(), slip.len(), fill);
        Some(readers.iter().take_while(tell).count()).filter(|&told| told > 0)
    }

    fn fill(&self, Deposit { filled, payload, .. }: Deposit<'static>, from: Buffer, streams: bool) {
        // Streamed stores are fenced at each step, which takes a trip to memory.
        let (len, step) = (from.len(), if streams { 2 * STEP } else { STEP });
        let copy = HostCopy { len, effort: from.effort(), target: payload.address() };
        let Ok(()) = self.copy_in_parts(copy, move |share| {
            for start in share.clone().step_by(step) {
                let part = start..share.end.min(start + step);
                from.window(part.clone()).give_to(&payload.window(part.clone()), streams);
                if filled.load(Acquire) == start {
                    filled.store(part.end, Release);
                }
            }
            Ok::<(), Infallible>(())
        });
        if filled.load(Relaxed) < len {
            filled.store(len, Release);
        }
    }

    /// Takes room for an empty deposit of `len` bytes.
    pub(super) fn open_deposit(
        &'static self,
        len: usize,
        origin: Origin,
    ) -> Option<(HostLease<'static>, Slip)> {
        let lease = self.deposits.lease(len)?;
        let offset = lease.address() - self.node.segment.staging().start;
        let slip = Slip { offset, len, origin };
        let deposit = self.deposit_of(self.node.rank, slip, 0);
        // The frame releases these stores.
        deposit.filled.store(0, Relaxed);
        deposit.collected.store(0, Relaxed);
        Some((lease, slip))
    }

    /// Whether `peer` can still read this rank's segment when this rank has exited. Another rank of the
    /// job on this node can, once it has written there.
    pub(super) fn keeps_my_segment(&self, peer: Peer) -> bool {
        let has_written = |lane| self.inbound.borrow().arrival(lane).is_some();
        peer != self.node.rank
            && !self.node.is_guest(peer)
            && self.node.lane_of(peer).is_some_and(has_written)
    }

    /// The first `len` bytes of the deposit that `peer` has sent `slip` for.
    pub(super) fn deposit_of(&self, peer: Peer, slip: Slip, len: usize) -> Deposit<'static> {
        let start = self.node.link(peer).segment().staging().start + slip.offset;
        // SAFETY: a rank's segment is never unmapped, and the rank keeps its lease until the deposit is
        // marked as collected or repaid, which is its last use here.
        unsafe { Deposit::at(start, len.min(slip.len)) }
    }

    /// Copies as much of a deposit as fits a host buffer, unless its sender is held up in filling it,
    /// or has left that to a GPU.
    pub(super) fn collect_at_once(&self, peer: Peer, slip: Slip, target: &Buffer) -> Option<()> {
        (slip.origin != Origin::Gpu).then_some(())?;
        let (deposit, stopwatch) =
            (self.deposit_of(peer, slip, target.len()), self.report.stopwatch());
        let mut done = 0;
        while done < deposit.payload.len() {
            let end = (0..LOOKS).find_map(|_| {
                deposit.filled_to(done + 1).or_else(|| {
                    std::hint::spin_loop();
                    None
                })
            })?;
            self.copy_on_host(&deposit.payload.window(done..end), &target.window(done..end), false);
            done = end;
        }
        self.conclude(peer, slip, target, stopwatch);
        Some(())
    }

    /// Fills any `target` from the start of a deposit.
    pub(super) async fn collect(
        &'static self,
        peer: Peer,
        slip: Slip,
        target: &Buffer,
    ) -> Result<()> {
        let (deposit, stopwatch) =
            (self.deposit_of(peer, slip, target.len()), self.report.stopwatch());
        self.tasks.poll_for(|| deposit.filled_to(target.len())).await;
        let copied = match deposit.filled.load(Relaxed) {
            LOST => Err(lost()),
            _ => self.copy(&deposit.payload, target).await,
        };
        self.conclude(peer, slip, target, stopwatch);
        copied
    }

    /// Gives a deposit's room back to its sender.
    pub(super) fn discard(&self, peer: Peer, slip: Slip) {
        self.deposit_of(peer, slip, 0).collected.fetch_add(1, Release);
    }

    fn conclude(&self, peer: Peer, slip: Slip, target: &Buffer, stopwatch: Stopwatch) {
        self.discard(peer, slip);
        self.report.deliver(Counter::HostStaged, slip.len.min(target.len()), stopwatch);
        let reason_for = |source| choose(self.host_facts(peer, source, target), &[]).1;
        let reason = match slip.origin {
            Origin::HostBlock if target.as_host_block().is_some() => None,
            Origin::HostBlock => reason_for(Memory::HostBlock),
            Origin::Host => reason_for(Memory::Host),
            Origin::Gpu => target.gpu().and(Some("a sender's GPU memory could not be mapped")),
        };
        reason.into_iter().for_each(|reason| self.report.explain(reason));
    }
}

/// What the receiver of a deposit that is [`LOST`] is told.
pub(super) fn lost() -> Error {
    Error::new(ErrorKind::Gpu, "the sender could not read its GPU buffer; see its error")
}
