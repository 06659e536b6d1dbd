//! Runs a schedule.

use std::sync::Arc;

use smallvec::SmallVec;
use weft_schedule::{Schedule, Slot, Span, Step, plan_slices, slices};

use super::call::Call;
use super::{Collective, Team, Turn};
use crate::core::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::message::EAGER_LIMIT;
use crate::{Buffer, Envelope, Mode, Pattern, Request};

/// One collective under way.
pub(super) struct Run {
    pub core: &'static Core,
    pub team: Arc<Team>,
    turn: Turn,
    pub call: Call,
}

impl Core {
    pub(crate) fn collective(
        &'static self,
        team: Arc<Team>,
        turn: Turn,
        collective: Collective,
    ) -> Request {
        let call = Call::new(collective, team.rank, team.peers.len());
        let mut run = Run { core: self, team, turn, call };
        self.start(async move { run.run().await })
    }
}

impl Run {
    async fn run(&mut self) -> Result<()> {
        let (rank, size) = (self.team.rank, self.team.peers.len());
        let is_on_host = self.call.inputs.iter().chain(&self.call.outputs).all(Buffer::is_host);
        if !is_on_host {
            self.core.make_ready(&mut self.call.inputs).await?;
            self.core.make_ready(&mut self.call.outputs).await?;
        }
        if let Some(slices) = slices(size, &self.call.shape) {
            let pending = Box::pin(self.reduce_directly(&slices)).await?;
            if pending.contains(&true) {
                self.follow(&plan_slices(rank, size, &self.call.shape, &pending)).await?;
            }
        } else if is_on_host {
            self.follow(&self.core.plans.get(rank, size, &self.call.shape)).await?;
        } else {
            let schedule = self.core.plans.get(rank, size, &self.call.shape);
            Box::pin(self.follow_in_shadow(&schedule)).await?;
        }
        self.call
            .own_excess
            .map_or(Ok(()), |(given, room)| Err(mismatch(ErrorKind::Truncated, given, room)))
    }

    pub(super) fn send(&self, buffer: Buffer, to: usize) -> Request {
        let envelope = Envelope {
            context: self.team.context,
            source: self.team.rank as u32,
            tag: self.turn.0,
        };
        self.core.send(buffer, self.team.peers[to], envelope, Mode::Standard)
    }

    pub(super) fn receive(&self, buffer: Buffer, from: usize) -> Request {
        let pattern = Pattern {
            context: self.team.context,
            source: Some(from as u32),
            tag: Some(self.turn.0),
        };
        self.core.receive(buffer, pattern)
    }

    /// Runs the steps with scratch space on the GPU where that saves trips to the host. After a
    /// failure it goes on all the same, so that the other ranks are not left waiting.
    pub(super) async fn follow(&self, schedule: &Schedule) -> Result<()> {
        let first = self.call.inputs.iter().chain(&self.call.outputs).find_map(Buffer::gpu);
        let suits_kernels = || {
            self.call.reduction.as_ref().is_none_or(|reduction| reduction.for_kernel().is_some())
        };
        let gpu = first.filter(|_| schedule.scratch > EAGER_LIMIT && suits_kernels());
        let gpu =
            gpu.map(|memory| self.core.gpu_of(memory)).transpose()?.filter(|gpu| gpu.has_kernels());
        if let Some(staged) =
            gpu.as_ref().and_then(|gpu| gpu.staging.take(&gpu.context, schedule.scratch))
        {
            return Box::pin(self.take_steps(&schedule.steps, staged.buffer())).await;
        }
        let scratch =
            (schedule.scratch > 0).then(|| self.core.scratch.take(schedule.scratch)).transpose()?;
        self.take_steps(
            &schedule.steps,
            scratch.as_ref().map_or(&Buffer::empty(), |scratch| scratch.buffer()),
        )
        .await
    }

    async fn take_steps(&self, steps: &[Step], scratch: &Buffer) -> Result<()> {
        let (mut running, mut result) = (SmallVec::<[Request; 4]>::new(), Ok(()));
        for phase in steps.split(|step| matches!(step, Step::Fence)) {
            for step in phase {
                match self.begin(step, scratch) {
                    Ok(request) if request.succeeded_at_once() => {}
                    Ok(request) => running.push(request),
                    Err(error) => result = result.and(Err(error)),
                }
            }
            while let Some(request) = running.pop() {
                self.core.tasks.until(|| request.is_complete()).await;
                if let Some(error) = request.outcome().and_then(|outcome| outcome.error) {
                    result = result.and(Err(*error));
                }
            }
        }
        result
    }

    #[inline]
    fn begin(&self, step: &Step, scratch: &Buffer) -> Result<Request> {
        let view = |span: &Span| {
            let buffer = match span.slot {
                Slot::Input(index) => &self.call.inputs[index as usize],
                Slot::Output(index) => &self.call.outputs[index as usize],
                Slot::Scratch => scratch,
            };
            let end = span.offset + span.len;
            if end > buffer.len() {
                Err(mismatch(ErrorKind::Other, buffer.len(), end))
            } else {
                Ok(buffer.window(span.offset..end))
            }
        };
        Ok(match step {
            Step::Fence => unreachable!("fences lie between phases"),
            Step::Send { to, span } => self.send(view(span)?, *to),
            Step::Receive { from, span } => self.receive(view(span)?, *from),
            Step::Copy { from, to } => self.core.start_copy(view(from)?, view(to)?),
            Step::Fold { sources, into } => {
                let reduction = self.call.reduction.as_ref().expect("only reductions fold");
                let mut operands = SmallVec::new();
                for source in sources {
                    operands.push(view(source)?);
                }
                self.core.start_fold(operands, view(into)?, reduction)
            }
        })
    }
}

#[cold]
fn mismatch(kind: ErrorKind, sent: usize, room: usize) -> Error {
    let cure = "make the send and receive counts describe the same data";
    Error::new(
        kind,
        format!("this rank gives {sent} bytes where its own receive arguments say {room}: {cure}"),
    )
}
