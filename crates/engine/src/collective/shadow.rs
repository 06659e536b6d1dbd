//! Short collectives on GPU memory run on copies in host memory.
//!
//! That crosses to the GPU once each way, instead of once for every message. The messages are the
//! same, so each rank decides for itself.

use std::ops::Range;

use smallvec::SmallVec;
use weft_gpu::Kind;
use weft_schedule::{Schedule, Shape, Slot, Span, Step};

use super::call::{Call, Slots};
use super::run::Run;
use super::steps::Receipts;
use crate::core::Core;
use crate::error::Result;
use crate::message::{EAGER_LIMIT, MAPPED_FROM};
use crate::scratch::Scratch;
use crate::{Buffer, Mode, Request};

/// Beyond this many bytes on one side, the messages overlap their crossings well enough.
const LIMIT: usize = 256 << 10;

/// The bytes of each output that the steps have written, in as few ranges as there can be. A message
/// may leave some of its room as it was.
fn written(schedule: &Schedule, receipts: Receipts) -> SmallVec<[(usize, Range<usize>); 8]> {
    let local = schedule.steps.iter().filter_map(|step| match step {
        Step::Copy { to: span, .. } | Step::Fold { into: span, .. } => Some(*span),
        Step::Send { .. } | Step::Receive { .. } | Step::Fence => None,
    });
    let received = receipts.into_inner().into_iter().map(|(room, request)| Span {
        len: request.outcome().expect("the steps have ended").status.len,
        ..room
    });
    let of_output = |Span { slot, offset, len }| match slot {
        Slot::Output(index) if len > 0 => Some((index as usize, offset..offset + len)),
        _ => None,
    };
    let mut ranges: SmallVec<[_; 8]> = local.chain(received).filter_map(of_output).collect();
    ranges.sort_unstable_by_key(|(index, range)| (*index, range.start));
    ranges.dedup_by(|(index, range), (earlier_index, earlier)| {
        let joins = index == earlier_index && range.start <= earlier.end;
        if joins {
            earlier.end = earlier.end.max(range.end);
        }
        joins
    });
    ranges
}

fn is_short(step: &Step) -> bool {
    match step {
        Step::Send { span, .. } | Step::Receive { span, .. } | Step::Copy { to: span, .. } => {
            span.len <= EAGER_LIMIT
        }
        Step::Fold { .. } | Step::Fence => true,
    }
}

impl Run {
    /// Whether it exchanges so many blocks of such a size that the peers, all on this node, had
    /// better map them.
    fn is_worth_offering(&self, schedule: &Schedule) -> bool {
        let sent = schedule.steps.iter().filter_map(|step| match step {
            Step::Send { span, .. } => Some(span.len),
            _ => None,
        });
        let can_be_mapped = |buffer: &Buffer| {
            let memory = buffer
                .gpu()
                .filter(|it| matches!(it.allocation.kind, Kind::Device | Kind::Shareable));
            memory.is_some_and(|memory| self.core.gpu_of(memory).is_ok_and(|gpu| gpu.has_kernels()))
        };
        matches!(self.call.shape, Shape::Alltoall { .. } | Shape::Allgather { .. })
            && self.team.placement().is_one_node()
            && sent.clone().all(|len| len >= MAPPED_FROM)
            && sent.sum::<usize>() >= EAGER_LIMIT
            && self.call.inputs.iter().chain(&self.call.outputs).all(can_be_mapped)
    }

    pub(super) async fn follow_in_shadow(&mut self, schedule: &Schedule) -> Result<()> {
        if self.so_far.is_err() {
            return self.follow(schedule).await;
        } else if self.is_worth_offering(schedule) {
            self.mode = Mode::Synchronous;
            return self.follow(schedule).await;
        }
        let fits = |slots: &Slots| slots.iter().map(Buffer::len).sum::<usize>() <= LIMIT;
        if !(fits(&self.call.inputs)
            && fits(&self.call.outputs)
            && schedule.steps.iter().all(is_short))
        {
            return self.follow(schedule).await;
        }
        let core = self.core;
        let mut memory: Vec<Scratch> = Vec::new();
        let mut shadow = |slot: &Buffer| {
            memory.push(core.scratch.take(slot.len()).ok()?);
            Some(memory[memory.len() - 1].buffer().clone())
        };
        let mut shadows = |slots: &Slots| slots.iter().map(&mut shadow).collect::<Option<Slots>>();
        let Some((inputs, outputs)) = shadows(&self.call.inputs).zip(shadows(&self.call.outputs))
        else {
            return self.follow(schedule).await;
        };
        let shadow = self.call.with(inputs, outputs);
        let real = std::mem::replace(&mut self.call, shadow);
        let finish = async |copies: Copies| {
            core.tasks.until(|| copies.are_complete()).await;
            copies.result()
        };
        self.so_far = finish(core.fill_shadows(&real, &self.call, self.team.rank())).await;
        self.receipts = Some(Receipts::default());
        self.follow(schedule).await?;
        let receipts = self.receipts.take().unwrap_or_default();
        finish(core.deliver_shadows(&self.call, &real, schedule, receipts)).await
    }
}

/// Copies that are under way between a call's buffers and their shadows.
pub(crate) struct Copies(SmallVec<[Request; 2]>);

impl Copies {
    pub(crate) fn are_complete(&self) -> bool {
        self.0.iter().all(Request::is_complete)
    }

    /// The first failure, once they are.
    pub(crate) fn result(&self) -> Result<()> {
        self.0.iter().filter_map(Request::outcome).try_for_each(|it| it.into_result().map(drop))
    }
}

impl Core {
    /// Starts to copy what the call reads.
    pub(crate) fn fill_shadows(&'static self, real: &Call, shadow: &Call, rank: usize) -> Copies {
        let outputs = real.outputs.iter().zip(&shadow.outputs).filter(|_| real.reads_outputs(rank));
        let pairs = real.inputs.iter().zip(&shadow.inputs).chain(outputs);
        Copies(pairs.map(|(real, shadow)| self.start_copy(real.clone(), shadow.clone())).collect())
    }

    /// Starts to copy what its steps have written.
    pub(crate) fn deliver_shadows(
        &'static self,
        shadow: &Call,
        real: &Call,
        schedule: &Schedule,
        receipts: Receipts,
    ) -> Copies {
        let deliver = |(index, range): (usize, Range<usize>)| {
            self.start_copy(
                shadow.outputs[index].window(range.clone()),
                real.outputs[index].window(range),
            )
        };
        Copies(written(schedule, receipts).into_iter().map(deliver).collect())
    }
}
