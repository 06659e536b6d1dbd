//! Short GPU messages that the receiver may copy straight from the sender's buffer.
//!
//! That is one job for one courier, where the eager way is one at each end. But a short send must not wait
//! for its receive. So the buffer is only *lent*: unless the receiver borrows it at once, the sender makes
//! a deposit of it and is done. A word of that deposit decides between the two.
//!
//! Only threads that are blocked in MPI lend and borrow. After a return, the application's next driver call
//! could hold up the deposit, and its computing the repayment.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Envelope;
use super::deposit::{LOST, Origin, Slip, lost};
use super::wire::{LOAN, encode_briefly};
use crate::core::Core;
use crate::error::Result;
use crate::gamble::Gamble;
use crate::gpu::{Gpu, Remote, View};
use crate::report::Counter;
use crate::staging::HostLease;
use crate::{Buffer, Peer, Request};

/// A sender waits this long for a borrower. Ranks that come from like kernels are some microseconds apart.
const PATIENCE: Duration = Duration::from_micros(12);
/// A borrower that is outside MPI after this long has gone off to compute, and keeps the sender waiting.
const TERM: Duration = Duration::from_micros(50);

/// No loan's frame is longer.
const ROOM: usize = 128;

// What the word says. Only the receiver leads from the first to the next two, and back from `BORROWED`.
const OPEN: usize = 0;
const BORROWED: usize = 1;
const REPAID: usize = 2;
const DEPOSITED: usize = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Loan {
    pub slip: Slip,
    source: Remote,
}

/// The loans to one rank.
#[derive(Default)]
pub(crate) struct Lending {
    /// Further messages of a burst go the eager way, on which they share their jobs.
    is_busy: Cell<bool>,
    gamble: Gamble,
}

/// A receiver's hold on the sender's buffer. Dropping it leaves the loan open again.
pub(super) struct Borrowing {
    word: &'static AtomicUsize,
    then: usize,
}

impl Borrowing {
    /// The data has been copied.
    pub(super) fn repay(mut self) {
        self.then = REPAID;
    }
}

impl Drop for Borrowing {
    fn drop(&mut self) {
        self.word.store(self.then, Release);
    }
}

impl Core {
    /// Lends the buffer of a short standard send, if traffic is dense and such loans are being taken.
    pub(super) fn lend(
        &'static self,
        buffer: &Buffer,
        to: Peer,
        envelope: Envelope,
    ) -> Option<Request> {
        let link = self.node.link(to);
        let is_lone = link.line_is_empty() && !link.lending.is_busy.get();
        (is_lone && buffer.address().is_some() && !weft_gpu::streams_may_park()).then_some(())?;
        let gpu = self.gpu_of(buffer.gpu()?).ok()?;
        let is_suited = gpu.has_steady_courier()
            && gpu.may_export(buffer, self.settings)
            && self.keeps_my_segment(to)
            && self.is_ready(&gpu, buffer);
        (is_suited && link.lending.gamble.is_worth_it()).then_some(())?;
        let source = self.export(&gpu, buffer);
        source.is_none().then(|| link.lending.gamble.judge(false));
        let (source, (lease, slip)) = (source?, self.open_deposit(buffer.len(), Origin::Gpu)?);
        let mut room = [0; ROOM];
        let frame = encode_briefly(&Loan { slip, source }, &mut room);
        link.try_push(LOAN, envelope.head(), frame.len(), |out| out.copy_from_slice(frame))
            .then_some(())?;
        link.lending.is_busy.set(true);
        let buffer = buffer.clone();
        Some(self.start(async move {
            let has_paid = self.see_through(&buffer, to, lease, slip).await;
            link.lending.gamble.judge(has_paid == Ok(true));
            link.lending.is_busy.set(false);
            has_paid.map(drop)
        }))
    }

    /// Waits until the buffer is free, and says whether the loan has saved time.
    async fn see_through(
        &'static self,
        buffer: &Buffer,
        to: Peer,
        lease: HostLease<'static>,
        slip: Slip,
    ) -> Result<bool> {
        let deposit = self.deposit_of(self.node.rank, slip, slip.len);
        let word = deposit.filled;
        self.tasks.within(PATIENCE, || word.load(Acquire) != OPEN).await;
        let unborrowed = || Some(word.load(Acquire)).filter(|&state| state != BORROWED);
        let is_prompt =
            self.tasks.within(TERM, || unborrowed().is_some()).await || self.is_blocked(to);
        if self.tasks.poll_for(unborrowed).await == REPAID {
            return Ok(is_prompt);
        }
        let copied = self.copy(buffer, &deposit.payload).await;
        let last = if copied.is_ok() { DEPOSITED } else { LOST };
        let close = || match word.compare_exchange(OPEN, last, AcqRel, Acquire) {
            Err(BORROWED) => None,
            closed => Some(closed.is_ok()),
        };
        if !self.tasks.poll_for(close).await {
            return Ok(false);
        }
        self.deposits.keep(lease, 1);
        copied.map(|()| false)
    }

    fn borrow(&self, peer: Peer, loan: &Loan) -> Option<Borrowing> {
        let word = self.deposit_of(peer, loan.slip, 0).filled;
        let taken = word.compare_exchange(OPEN, BORROWED, AcqRel, Acquire);
        taken.ok().map(|_| Borrowing { word, then: OPEN })
    }

    /// The sender's buffer, if it is mapped, the courier can fetch it, and it is still to be had.
    pub(super) fn borrow_mapped(
        &self,
        peer: Peer,
        loan: &Loan,
        gpu: &Gpu,
    ) -> Option<(View, Borrowing)> {
        let stays = self.attending.get() || self.is_awaited.get();
        let source = (stays && gpu.has_courier()).then(|| gpu.mapped(&loan.source))??;
        Some((source, self.borrow(peer, loan)?))
    }

    /// Fills any `target` from the deposit, and maps the sender's buffer for the loans to come.
    pub(super) async fn await_deposit(
        &'static self,
        peer: Peer,
        loan: &Loan,
        target: &Buffer,
    ) -> Result<()> {
        let stopwatch = self.report.stopwatch();
        let gpu = target.gpu().and_then(|memory| self.gpu_of(memory).ok());
        // The export lasts only while the buffer is borrowed.
        if let Some(gpu) = gpu.filter(|it| it.has_courier() && it.mapped(&loan.source).is_none())
            && let Some(_borrowing) = self.borrow(peer, loan)
        {
            let _ = self.import(&gpu, &loan.source);
        }
        let deposit = self.deposit_of(peer, loan.slip, target.len());
        let closed = || Some(deposit.filled.load(Acquire)).filter(|&state| state >= DEPOSITED);
        let copied = match self.tasks.poll_for(closed).await {
            LOST => Err(lost()),
            // This spares the GPU a pin on the sender's staging memory.
            _ if target.gpu().is_some() => self.copy_through_host(&deposit.payload, target).await,
            _ => self.copy(&deposit.payload, target).await,
        };
        self.discard(peer, loan.slip);
        self.report.deliver(Counter::Eager, loan.slip.len, stopwatch);
        copied
    }
}
