//! Short host messages and short collectives, done on the caller's stack.
//!
//! They send and accept the same frames as the general way, which each of them falls back on. They
//! only spare the request, the matcher and the task.

use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::Arc;

use weft_schedule::{SHORT, Schedule, Step};

use super::lock::Guard;
use super::{Engine, Locked};
use crate::collective::{Call, Copies, Receipts, Running, Steps, judge};
use crate::error::Result;
use crate::{
    Buffer, Collective, Envelope, Mode, Outcome, Pattern, Peer, Request, Status, Team, Turn,
};

/// How often a receiver looks at its sender's lane alone. That takes a few microseconds, after which
/// the general way adds little to the wait.
const LOOKS: usize = 128;

/// A phase of up to so many steps has too few receives to gain by preparing for them.
const FEW_STEPS: usize = 4;

/// The scratch space of a collective that runs on the stack, in words that suit any element.
const SCRATCH_WORDS: usize = 192;

impl Locked<'_> {
    /// Asks for the cells of all that a phase receives. Gives how often to look for each, which is longer
    /// for many, since the rest must then go the general way too.
    #[inline(never)]
    fn expect_all(&self, team: &Team, phase: &[Step]) -> usize {
        let inbound = self.inbound.borrow();
        let arrivals = phase.iter().filter_map(|step| match step {
            Step::Receive { from, .. } => inbound.arrival(self.node.lane_of(team.peer(*from))?),
            _ => None,
        });
        LOOKS * arrivals.inspect(|arrival| arrival.prefetch()).count().max(1)
    }

    /// Receives into a host buffer straight from `peer`'s lane, if the message comes within so many looks.
    #[inline(always)]
    fn catch_soon(
        &mut self,
        buffer: &Buffer,
        (pattern, peer): (Pattern, Peer),
        looks: usize,
    ) -> Option<Status> {
        let lane = self.node.lane_of(peer)?;
        let arrival = self.inbound.borrow().arrival(lane).filter(|_| self.may_catch(pattern))?;
        if !arrival.has_come() {
            if self.engine.is_crowded() {
                return None;
            }
            Guard::unlocked(&mut self.guard, || {
                for _ in (0..looks).take_while(|_| !arrival.has_come()) {
                    std::hint::spin_loop();
                }
            });
            self.catch_up();
            self.may_catch(pattern).then_some(())?;
        }
        self.catch(buffer, pattern, (peer, lane))
    }
}

impl Engine {
    /// Sends, and waits for the end.
    #[inline(always)]
    pub fn send_and_wait(
        &self,
        buffer: Buffer,
        to: Peer,
        envelope: Envelope,
        mode: Mode,
    ) -> Result<()> {
        let block = buffer.as_bare_block().filter(|_| mode == Mode::Standard);
        if block.is_some_and(|block| self.try_send_blocking(block, to, envelope)) {
            return Ok(());
        }
        self.wait(self.start_awaited(buffer, to, envelope, mode)).into_result().map(drop)
    }

    /// Starts a standard send that the caller will wait for before it leaves MPI.
    #[inline(always)]
    pub fn send_awaited(&self, buffer: Buffer, to: Peer, envelope: Envelope) -> Request {
        if buffer.as_bare_block().is_some_and(|block| self.try_send(block, to, envelope)) {
            return Request::finished();
        }
        self.start_awaited(buffer, to, envelope, Mode::Standard)
    }

    #[inline(never)]
    fn start_awaited(&self, buffer: Buffer, to: Peer, envelope: Envelope, mode: Mode) -> Request {
        self.submit(move |core| core.send_awaited(buffer, to, envelope, mode))
    }

    /// Receives, and waits for the end. `from` is the process that `pattern` names, if it names one.
    #[inline(always)]
    pub fn receive_and_wait(
        &self,
        buffer: Buffer,
        pattern: Pattern,
        from: Option<Peer>,
    ) -> Outcome {
        match from.and_then(|from| self.receive_on_the_spot(&buffer, pattern, from)) {
            Some(status) => Outcome { status, error: None },
            None => self.wait(self.submit(move |core| core.receive_awaited(buffer, pattern))),
        }
    }

    #[inline(never)]
    fn receive_on_the_spot(&self, buffer: &Buffer, pattern: Pattern, from: Peer) -> Option<Status> {
        if !buffer.is_host() || weft_gpu::in_callback() {
            return None;
        }
        let mut core = self.enter();
        let status = core.catch_soon(buffer, (pattern, from), LOOKS);
        core.launch_and_leave();
        status
    }

    /// Runs a collective to its end.
    #[inline(always)]
    pub fn run_collective(
        &self,
        team: &Arc<Team>,
        turn: Turn,
        collective: Collective,
    ) -> Result<()> {
        let call = Call::new(collective, team);
        let result = match call.is_brief() {
            _ if self.is_checking => None,
            true => self.follow_on_the_spot(team, turn, &call, None),
            false => self.follow_in_shadow(team, turn, &call),
        };
        match result {
            Some(result) => result.and_then(|()| call.check_own_block()),
            None => self.run_call(team, turn, call),
        }
    }

    /// Follows a call with short GPU buffers on copies of those. `None` if it has sent nothing.
    #[inline(never)]
    fn follow_in_shadow(&self, team: &Team, turn: Turn, call: &Call) -> Option<Result<()>> {
        (call.fits_shadows() && !weft_gpu::in_callback()).then_some(())?;
        let mut memory = [MaybeUninit::<[u128; SHORT / 16]>::uninit(); 2];
        let [input, output] = memory.each_mut().map(|words| words.as_mut_ptr().cast());
        let shadows = |side: &[Buffer], room| {
            // SAFETY: it has room for a side's one buffer, and every copy and step has ended when this returns.
            side.iter().map(|real| unsafe { Buffer::host(room, real.len()) }).collect()
        };
        let shadow = call.with(shadows(&call.inputs, input), shadows(&call.outputs, output));
        let finish = |copies: Copies| {
            self.wait_until(|| copies.are_complete());
            copies.result()
        };
        finish(self.visit(|core| core.fill_shadows(call, &shadow, team.rank()))).ok()?;
        let receipts = Receipts::default();
        let result = self.follow_on_the_spot(team, turn, &shadow, Some(&receipts))?;
        Some(result.and_then(|()| {
            finish(self.visit(|core| {
                core.deliver_shadows(&shadow, call, &core.plans.get(team, &call.shape), receipts)
            }))
        }))
    }

    #[inline(never)]
    fn run_call(&self, team: &Arc<Team>, turn: Turn, call: Call) -> Result<()> {
        self.batch(|| self.wait(self.start_call(team, turn, call))).into_result().map(drop)
    }

    #[inline(never)]
    fn follow_on_the_spot(
        &self,
        team: &Team,
        turn: Turn,
        call: &Call,
        receipts: Option<&Receipts>,
    ) -> Option<Result<()>> {
        if weft_gpu::in_callback() {
            return None;
        }
        let mut core = self.enter();
        // Its count is not atomic, so it is dropped under the lock.
        let schedule: Rc<Schedule> = core.plans.get(team, &call.shape);
        let mut words = MaybeUninit::<[u128; SCRATCH_WORDS]>::uninit();
        if schedule.scratch > size_of_val(&words) {
            drop(schedule);
            core.launch_and_leave();
            return None;
        }
        // SAFETY: every step has ended when this returns.
        let scratch = unsafe { Buffer::host(words.as_mut_ptr().cast(), schedule.scratch) };
        let steps = Steps {
            core: *core,
            team,
            turn,
            call,
            scratch: &scratch,
            mode: Mode::Standard,
            receipts,
        };
        let (mut running, mut result) = (Running::new(), Ok(()));
        for phase in schedule.phases() {
            let rest = if result.is_ok() { steps.send_jointly(phase) } else { phase };
            for step in rest.iter().filter(|step| !matches!(step, Step::Receive { .. })) {
                if result.is_err() || !steps.take_at_once(step) {
                    steps.begin(step, &mut running, &mut result);
                }
            }
            let looks = if phase.len() > FEW_STEPS { core.expect_all(team, phase) } else { LOOKS };
            for step in phase {
                let Step::Receive { from, span } = step else { continue };
                let source = (team.pattern(turn, *from), team.peer(*from));
                let buffer = steps.view(span).filter(|_| running.is_empty());
                let caught = buffer.and_then(|buffer| core.catch_soon(&buffer, source, looks));
                if let Some((status, receipts)) = caught.zip(receipts) {
                    receipts
                        .borrow_mut()
                        .push((*span, Request::ended(Outcome { status, error: None })));
                }
                match caught {
                    Some(status) if status.len == span.len => {}
                    Some(status) => {
                        result =
                            result.and(judge(Outcome { status, error: None }, steps.least(step)))
                    }
                    None => steps.begin(step, &mut running, &mut result),
                }
            }
            if !running.is_empty() {
                core.launch_and_leave();
                while let Some((request, least)) = running.pop() {
                    result = result.and(judge(self.wait(request), least));
                }
                core = self.enter();
            }
        }
        drop(schedule);
        core.launch_and_leave();
        Some(result)
    }
}
