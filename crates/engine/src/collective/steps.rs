//! Begins the steps of a schedule.

use std::cell::RefCell;

use smallvec::SmallVec;
use weft_schedule::{Slot, Span, Step};

use super::call::{Call, mismatch};
use super::{Team, Turn};
use crate::core::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::message::SHORTEST_DEPOSIT;
use crate::mover::fold_host_blocks;
use crate::{Buffer, Mode, Outcome, Request};

/// What a schedule's ranks and slots stand for. Its methods need the engine's lock.
pub(crate) struct Steps<'a> {
    pub core: &'static Core,
    pub team: &'a Team,
    pub turn: Turn,
    pub call: &'a Call,
    pub scratch: &'a Buffer,
    pub mode: Mode,
    /// Where to note each receive, if that is wanted.
    pub receipts: Option<&'a Receipts>,
}

/// Receives that have begun, each with its room.
pub(crate) type Receipts = RefCell<SmallVec<[(Span, Request); 4]>>;

/// The steps under way, each with the fewest bytes that it may bring.
pub(crate) type Running = SmallVec<[(Request, usize); 4]>;

/// How a step ended that had to bring `least` bytes.
#[inline(always)]
pub(crate) fn judge(outcome: Outcome, least: usize) -> Result<()> {
    let len = outcome.into_result()?.len;
    if len < least { Err(too_short(len, least)) } else { Ok(()) }
}

#[cold]
fn too_short(len: usize, least: usize) -> Error {
    let cure = "give every rank counts that describe the same data";
    Error::new(ErrorKind::Mismatch, format!("{len} bytes arrived where {least} were due: {cure}"))
}

impl Steps<'_> {
    /// The fewest bytes that a step may bring.
    #[inline(always)]
    pub(crate) fn least(&self, step: &Step) -> usize {
        match step {
            Step::Receive { span, .. } if self.call.is_exact() => span.len,
            _ => 0,
        }
    }

    #[inline(always)]
    fn slot(&self, slot: Slot) -> &Buffer {
        match slot {
            Slot::Input(index) => &self.call.inputs[index as usize],
            Slot::Output(index) => &self.call.outputs[index as usize],
            Slot::Scratch => self.scratch,
        }
    }

    /// `None` if the program's counts disagree, so that the buffer is too short.
    #[inline(always)]
    pub(crate) fn view(&self, span: &Span) -> Option<Buffer> {
        let (buffer, end) = (self.slot(span.slot), span.offset + span.len);
        (end <= buffer.len()).then(|| buffer.window(span.offset..end))
    }

    /// If a phase begins with sends of the same bytes to several ranks, deposits those once for them all.
    /// Gives the steps that are left.
    #[inline(always)]
    pub(crate) fn send_jointly<'s>(&self, phase: &'s [Step]) -> &'s [Step] {
        match phase {
            [Step::Send { span, .. }, Step::Send { .. }, ..] if span.len >= SHORTEST_DEPOSIT => {
                &phase[self.deposit(phase, span).unwrap_or(0)..]
            }
            _ => phase,
        }
    }

    #[inline(never)]
    fn deposit(&self, phase: &[Step], common: &Span) -> Option<usize> {
        let readers = phase.iter().map_while(|step| match step {
            Step::Send { to, span } if span == common => Some(self.team.peer(*to)),
            _ => None,
        });
        let (readers, buffer) = (SmallVec::<[_; 16]>::from_iter(readers), self.view(common)?);
        (self.mode == Mode::Standard).then_some(())?;
        self.core.deposit(&buffer, &readers, self.team.envelope(self.turn))
    }

    /// Does a step on short host buffers if that needs no waiting, and says whether it has.
    #[inline(always)]
    pub(crate) fn take_at_once(&self, step: &Step) -> bool {
        let attempt = || match step {
            Step::Send { to, span } => {
                let (peer, envelope) = (self.team.peer(*to), self.team.envelope(self.turn));
                self.core.send_at_once(&self.view(span)?, peer, envelope).then_some(())
            }
            Step::Fold { sources, into } => {
                let [left, right] = &sources[..] else { return None };
                let operands = [self.view(left)?, self.view(right)?];
                fold_host_blocks(&operands, &self.view(into)?, self.call.reduction.as_ref()?)
            }
            Step::Copy { from, to } => {
                self.view(from)?.copy_to(&self.view(to)?);
                Some(())
            }
            Step::Receive { .. } | Step::Fence => None,
        };
        attempt().is_some()
    }

    /// Adds the step to `running` unless it is over at once. `result` keeps the first failure.
    pub(crate) fn begin(&self, step: &Step, running: &mut Running, result: &mut Result<()>) {
        let Steps { core, team, turn, call, .. } = *self;
        // All that a rank sends after a loss could derive from what it lacks.
        if let (Step::Send { to, .. }, Err(error)) = (step, &*result)
            && error.is_loss()
        {
            let news = core.send_loss(team.peer(*to), team.envelope(turn), error.clone());
            return running.push((news, 0));
        }
        // A rank that has no right data to send sends none, so that its receiver neither waits for
        // ever nor takes wrong data for right.
        if let Step::Send { to, span } = step
            && (result.is_err() && call.is_exact()
                || span.offset + span.len > self.slot(span.slot).len())
        {
            if result.is_ok() {
                *result = Err(mismatch(
                    ErrorKind::Mismatch,
                    self.slot(span.slot).len(),
                    span.offset + span.len,
                ));
            }
            let nothing =
                core.send(Buffer::empty(), team.peer(*to), team.envelope(turn), Mode::Standard);
            return running.push((nothing, 0));
        }
        let least = self.least(step);
        match self.start(step) {
            Ok(request) if request.was_immediate() => {}
            Ok(request) => running.push((request, least)),
            Err(error) => {
                if result.is_ok() {
                    *result = Err(error);
                }
                // A message that there is no room for is taken all the same, so that its send ends.
                if let Step::Receive { from, .. } = step {
                    running.push((core.receive(Buffer::empty(), team.pattern(turn, *from)), 0));
                }
            }
        }
    }

    #[inline(always)]
    fn start(&self, step: &Step) -> Result<Request> {
        let Steps { core, team, turn, .. } = *self;
        let view = |span: &Span| {
            self.view(span).ok_or_else(|| {
                mismatch(ErrorKind::Mismatch, self.slot(span.slot).len(), span.offset + span.len)
            })
        };
        Ok(match step {
            Step::Fence => unreachable!("fences lie between phases"),
            Step::Send { to, span } => {
                core.send(view(span)?, team.peer(*to), team.envelope(turn), self.mode)
            }
            Step::Receive { from, span } => {
                let request = core.receive(view(span)?, team.pattern(turn, *from));
                self.receipts.inspect(|list| list.borrow_mut().push((*span, request.share())));
                request
            }
            Step::Copy { from, to } => core.start_copy(view(from)?, view(to)?),
            Step::Fold { sources, into } => {
                let reduction = self.call.reduction.as_ref().expect("only reductions fold");
                let mut operands = SmallVec::new();
                for source in sources {
                    operands.push(view(source)?);
                }
                core.start_fold(operands, view(into)?, reduction)
            }
        })
    }
}
