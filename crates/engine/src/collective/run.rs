//! Runs a collective as a task.

use std::sync::Arc;

use weft_schedule::{Schedule, plan_slices, slices};

use super::steps::Receipts;
use super::{Call, Running, Steps, Team, Turn, judge, whereabouts_of_step};
use crate::core::Core;
use crate::error::Result;
use crate::message::EAGER_LIMIT;
use crate::{Buffer, Mode, Request};

/// One collective under way.
pub(super) struct Run {
    pub core: &'static Core,
    pub team: Arc<Team>,
    pub turn: Turn,
    pub call: Call,
    /// That of its sends.
    pub mode: Mode,
    /// A failure from before its steps, which those tell the other ranks of.
    pub so_far: Result<()>,
    /// Kept by a run that must know how much of its outputs it has filled.
    pub receipts: Option<Receipts>,
}

impl Core {
    pub(crate) fn collective(&'static self, team: Arc<Team>, turn: Turn, call: Call) -> Request {
        self.collective_after(Ok(()), team, turn, call)
    }

    /// A rank that has lost data takes part only to say so.
    pub(crate) fn collective_after(
        &'static self,
        so_far: Result<()>,
        team: Arc<Team>,
        turn: Turn,
        call: Call,
    ) -> Request {
        let whereabouts = whereabouts_of_step(team.pattern(turn, 0));
        let mut run =
            Run { core: self, team, turn, call, mode: Mode::Standard, so_far, receipts: None };
        let request = self.start(async move { run.run().await });
        request.set_whereabouts(whereabouts.expect("the pattern is a collective's"));
        request
    }
}

impl Run {
    async fn run(&mut self) -> Result<()> {
        let (rank, size) = (self.team.rank(), self.team.size());
        let is_on_host = self.call.inputs.iter().chain(&self.call.outputs).all(Buffer::is_host);
        if !is_on_host {
            let inputs = self.core.make_ready(&mut self.call.inputs).await;
            self.so_far = inputs.and(self.core.make_ready(&mut self.call.outputs).await);
        }
        if let Some(slices) = slices(size, self.team.placement(), &self.call.shape) {
            let pending = Box::pin(self.reduce_directly(&slices)).await?;
            if !pending.contains(&false) {
                self.follow(&self.core.plans.get(&self.team, &self.call.shape)).await?;
            } else if pending.contains(&true) {
                self.follow(&plan_slices(rank, size, &self.call.shape, &pending)).await?;
            }
        } else if is_on_host {
            self.follow(&self.core.plans.get(&self.team, &self.call.shape)).await?;
        } else {
            let schedule = self.core.plans.get(&self.team, &self.call.shape);
            Box::pin(self.follow_in_shadow(&schedule)).await?;
        }
        self.call.check_own_block()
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
            gpu.and_then(|memory| self.core.gpu_of(memory).ok()).filter(|gpu| gpu.has_kernels());
        if let Some(staged) =
            gpu.as_ref().and_then(|gpu| gpu.staging.take(&gpu.context, schedule.scratch))
        {
            return Box::pin(self.take_steps(schedule, staged.buffer(), self.so_far.clone())).await;
        }
        let (scratch, none) = (
            (schedule.scratch > 0).then(|| self.core.scratch.take(schedule.scratch)),
            Buffer::empty(),
        );
        let (scratch, so_far) = match &scratch {
            Some(Ok(scratch)) => (scratch.buffer(), Ok(())),
            Some(Err(error)) => (&none, Err(error.clone())),
            None => (&none, Ok(())),
        };
        self.take_steps(schedule, scratch, self.so_far.clone().and(so_far)).await
    }

    /// After a failure, such as a lack of scratch space, it takes part only to say so.
    async fn take_steps(
        &self,
        schedule: &Schedule,
        scratch: &Buffer,
        mut result: Result<()>,
    ) -> Result<()> {
        let Run { core, ref team, turn, ref call, mode, .. } = *self;
        let steps =
            Steps { core, team, turn, call, scratch, mode, receipts: self.receipts.as_ref() };
        let mut running = Running::new();
        for phase in schedule.phases() {
            let rest = if result.is_ok() { steps.send_jointly(phase) } else { phase };
            rest.iter().for_each(|step| steps.begin(step, &mut running, &mut result));
            while let Some((request, least)) = running.pop() {
                core.tasks.until(|| request.is_complete()).await;
                result = result.and(judge(request.outcome().expect("it is complete"), least));
            }
        }
        result
    }
}
