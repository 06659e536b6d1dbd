//! Copies and reductions from GPU memory to GPU memory, and which rank does them.
//!
//! Where ranks take turns on a GPU, a launch by any but the last to use it costs a context switch.
//! So work is put up for that rank to claim. If it does not do so soon, its author takes it back.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weft_gpu::Uuid;
use weft_layout::{Op, Scalar};
use weft_shm::Claim;

use super::{Gpu, Job, Remote};
use crate::core::Core;
use crate::error::{Failure, Result};
use crate::message::wire::{Note, Notice};
use crate::report::Counter;
use crate::task::Address;
use crate::{Buffer, Peer, Reduction};

/// Most of a context switch: waiting longer would cost more than it can save.
const PATIENCE: Duration = Duration::from_micros(100);

/// So many bytes cross the bus in less time than a context switch and the one back.
const FASTER_THAN_A_SWITCH: usize = 4 << 20;

/// An operand of this rank's, or of another's.
pub(crate) enum End<'a> {
    Own(&'a Buffer),
    Far(&'a Remote),
}

/// A copy from one source to one target, or a reduction of contiguous sources into every target.
#[derive(Serialize, Deserialize)]
pub(crate) struct Work<Operand> {
    /// The sources, and then the targets. A copy's source may be the longer of the two.
    operands: SmallVec<[Operand; 2]>,
    sources: usize,
    /// The operation and the element, by their numbers.
    fold: Option<(u8, u8)>,
}

impl<Operand> Work<Operand> {
    pub(crate) fn copy(from: Operand, to: Operand) -> Self {
        Work { operands: [from, to].into(), sources: 1, fold: None }
    }

    pub(crate) fn fold(
        sources: impl ExactSizeIterator<Item = Operand>,
        targets: impl IntoIterator<Item = Operand>,
        (op, scalar): (Op, Scalar),
    ) -> Self {
        Work {
            sources: sources.len(),
            operands: sources.chain(targets).collect(),
            fold: Some((op as u8, scalar as u8)),
        }
    }

    fn operation(&self) -> Option<(Op, Scalar)> {
        self.fold.map(|(op, scalar)| (Op::ALL[usize::from(op)], Scalar::ALL[usize::from(scalar)]))
    }

    fn try_map<T, E>(&self, convert: impl Fn(&Operand) -> Result<T, E>) -> Result<Work<T>, E> {
        let mut operands = SmallVec::with_capacity(self.operands.len());
        for operand in &self.operands {
            operands.push(convert(operand)?);
        }
        Ok(Work { operands, sources: self.sources, fold: self.fold })
    }
}

impl Gpu {
    /// Begins `work`, if a kernel can do it.
    ///
    /// # Safety
    /// The buffers are on this GPU or mapped into it, and are left alone until the job has a fate.
    unsafe fn begin(&self, work: &Work<Buffer>) -> Option<Job> {
        let (sources, targets) = work.operands.split_at(work.sources);
        let (from, to) = (&sources[0], &targets[0]);
        let addresses = |buffers: &[Buffer]| {
            buffers.iter().filter_map(Buffer::address).collect::<SmallVec<[_; 16]>>()
        };
        let (context, len) = (&self.context, to.len());
        // SAFETY: the caller's promise.
        self.begin_kernel(len, |kernels| unsafe {
            match work.operation() {
                None => kernels.copy(context, from.operand(), to.operand(), len),
                Some(op) => {
                    Some(kernels.fold(context, &addresses(sources), &addresses(targets), len, op))
                }
            }
        })
    }
}

impl Core {
    /// Begins a copy within `gpu`, unless another rank had better do it or no kernel can.
    ///
    /// # Safety
    /// The buffers are on that GPU or mapped into it, and are left alone until the job has a fate.
    pub(crate) unsafe fn begin_own_copy(
        &self,
        gpu: &Gpu,
        from: weft_gpu::Operand,
        to: &Buffer,
    ) -> Option<Job> {
        (gpu.other_holder().is_none() && !self.is_in_a_round(gpu)).then_some(())?;
        gpu.favours.forget();
        // SAFETY: the caller's promise.
        let job = gpu.begin_kernel(to.len(), |kernels| unsafe {
            kernels.copy(&gpu.context, from, to.operand(), to.len())
        });
        if self.attending.get() {
            gpu.launch_if_long();
        }
        job
    }

    /// Has `work` done, whose own operands are on `gpu`. If it is unavailable, no data has changed.
    pub(crate) async fn work(&'static self, gpu: &Gpu, work: Work<End<'_>>) -> Result<(), Failure> {
        self.await_end_of_round(gpu).await;
        match self.delegate(gpu, &work).await {
            None | Some(Err(Failure::Unavailable(_))) => {}
            Some(result) => return result,
        }
        let avoids_switch = gpu.other_holder().is_some() && self.suits_copy_engines(gpu, &work);
        let work = work.try_map(|end| match *end {
            End::Own(buffer) => Ok(buffer.clone()),
            End::Far(remote) => self.import(gpu, remote),
        })?;
        // After a long run of those, this rank had better hold the GPU.
        if avoids_switch && gpu.favours.grant(self.node.rank) {
            return Ok(self.execute_through_host(&work).await?);
        }
        gpu.favours.forget();
        Ok(self.execute(gpu, &work).await?)
    }

    /// Whether it is work that no other rank could take, and that passes through the host sooner than
    /// the GPU changes hands.
    fn suits_copy_engines(&self, gpu: &Gpu, work: &Work<End<'_>>) -> bool {
        let own = work.operands.iter().map(|end| match end {
            End::Own(buffer) if buffer.address().is_some() => Some(*buffer),
            _ => None,
        });
        let crosses = |it: &&Buffer| !gpu.driver_launches_to_copy(it);
        let bytes =
            own.clone().map(|it| it.filter(crosses).map(Buffer::len)).sum::<Option<usize>>();
        bytes.is_some_and(|bytes| bytes <= FASTER_THAN_A_SWITCH)
            && own.flatten().any(|buffer| !gpu.may_export(buffer, self.settings))
    }

    /// `None` if the work is still this rank's to do.
    async fn delegate(
        &'static self,
        gpu: &Gpu,
        work: &Work<End<'_>>,
    ) -> Option<Result<(), Failure>> {
        let holder = gpu.other_holder().filter(|_| gpu.has_kernels())?;
        let (claims, mailbox) = (self.node.segment.claims(), self.mail.open());
        let (len, claim) = self.put_up(gpu, work, holder, mailbox.address())?;
        let is_moot = || mailbox.has_letter() || gpu.other_holder() != Some(holder);
        self.tasks.within(PATIENCE, is_moot).await;
        if claims.take(claim) {
            return None;
        }
        Some(
            self.reply_from(holder, &mailbox)
                .await
                .inspect(|()| self.report.count(Counter::Delegated, len)),
        )
    }

    /// Tells `holder` of the work, if all of it can be described. Gives its length and its claim.
    fn put_up(
        &'static self,
        gpu: &Gpu,
        work: &Work<End<'_>>,
        holder: Peer,
        reply: Address,
    ) -> Option<(usize, Claim)> {
        let work = work.try_map(|end| match *end {
            End::Own(buffer) => self.export(gpu, buffer).ok_or(()),
            End::Far(remote) => Ok(remote.clone()),
        });
        let (work, claim) = (Box::new(work.ok()?), self.node.segment.claims().open()?);
        let len = work.operands[work.sources].len();
        self.notify(holder, &Notice::Work { device: gpu.uuid(), work, claim, reply });
        Some((len, claim))
    }

    /// Does `author`'s work, if this rank blocks in MPI while the claim is open. The call that
    /// claims it does not return before it is done, so the author never waits for a computation.
    pub(crate) async fn work_for(
        &'static self,
        author: Peer,
        device: Uuid,
        work: Box<Work<Remote>>,
        claim: Claim,
        reply: Address,
    ) {
        let claims = self.node.link(author).segment().claims();
        self.tasks.until(|| self.attending.get() || !claims.is_open(claim)).await;
        let gpu = self.gpus.with_kernels_on(device);
        let is_willing = || gpu.as_ref().is_none_or(|gpu| gpu.goes_on_holding_for(author));
        if !(claims.is_open(claim) && is_willing() && claims.take(claim)) {
            return;
        }
        self.gpus.guests.update(|count| count + 1);
        let result = async {
            let gpu = gpu.ok_or_else(|| Failure::unavailable("it has no kernels"))?;
            Ok(self.execute(&gpu, &work.try_map(|remote| self.import(&gpu, remote))?).await?)
        };
        self.post(author, reply, &Note::Reply(result.await));
        self.gpus.guests.update(|count| count - 1);
    }

    async fn execute(&'static self, gpu: &Gpu, work: &Work<Buffer>) -> Result<()> {
        if let [from, to] = &work.operands[..] {
            self.await_table_room(gpu, &[from, to]).await;
        }
        if let Some(managed) = work.operands.iter().find(|it| gpu.driver_launches_to_copy(it)) {
            self.await_turn(gpu, managed).await;
        }
        // SAFETY: the buffers are on `gpu` or mapped into it, and outlive the job, which is awaited.
        if let Some(job) = unsafe { gpu.begin(work) }
            && self.finish(&job).await?
        {
            return Ok(());
        }
        self.execute_through_host(work).await
    }

    async fn execute_through_host(&'static self, work: &Work<Buffer>) -> Result<()> {
        let (sources, targets) = work.operands.split_at(work.sources);
        match work.operation() {
            None => Box::pin(self.copy_through_host(&sources[0], &targets[0])).await,
            Some((op, scalar)) => {
                Box::pin(self.fold_on_host(sources, targets, &Reduction::Builtin(op, scalar))).await
            }
        }
    }
}
