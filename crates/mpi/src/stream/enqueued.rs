//! A request whose start is in a stream, and whose wait is not yet.

use std::sync::Arc;

use parking_lot::Mutex;
use weft_engine::{Buffer, PartSender, Passage, Usage};

use super::errand::Errand;
use super::{Plan, Stream};
use crate::environment::engine;
use crate::point::mark_ready;
use crate::request::{State, Task};
use crate::{Comm, Outcome, Result, Status, Work, ensure, error};

pub(crate) struct Enqueued {
    pub(super) comm: Comm,
    pub(super) stream: Stream,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// One, or one for each partition of a partitioned send that has been made ready.
    parts: Vec<(Passage, Arc<Errand>)>,
    partitions: Option<Partitions>,
    /// The copies from its mirrors, once the host has found it ended.
    copies: Option<Vec<weft_engine::Request>>,
    /// The program has asked how it ended.
    is_heard: bool,
}

pub(super) struct Partitions {
    pub sender: Option<PartSender>,
    pub whole: Buffer,
    pub are_ready: Vec<bool>,
}

impl Partitions {
    fn plan(&self, index: usize) -> Plan {
        let (sender, len) = (self.sender, self.whole.len() / self.are_ready.len());
        let part = sender.map(|_| (self.whole.window(index * len..(index + 1) * len), Usage::Read));
        Plan::new(part, move |part| {
            let send = |sender: PartSender| Work(State::Send(sender.send(engine(), part, index)));
            Ok(sender.map_or(Work::DONE, send))
        })
    }

    fn unready(&self) -> impl Iterator<Item = i32> {
        (0..).zip(&self.are_ready).filter(|(_, is_ready)| !**is_ready).map(|(index, _)| index)
    }
}

impl Enqueued {
    pub(super) fn new(
        comm: &Comm,
        stream: Stream,
        part: Option<(Passage, Arc<Errand>)>,
        partitions: Option<Partitions>,
    ) -> Enqueued {
        let progress = Progress { parts: Vec::from_iter(part), partitions, ..Progress::default() };
        Enqueued { comm: comm.clone(), stream, progress: Mutex::new(progress) }
    }

    /// Enqueues the sends of some partitions. If one is wrong, none is sent.
    pub(crate) fn make_ready(&self, indices: impl Iterator<Item = i32> + Clone) -> Result<()> {
        let Progress { parts, partitions, .. } = &mut *self.progress.lock();
        let not_such = || error!(Request, "request is not an active partitioned send");
        let partitions = partitions.as_mut().ok_or_else(not_such)?;
        let (count, before) = (partitions.are_ready.len(), partitions.are_ready.clone());
        mark_ready(indices.clone(), count, |index, to| {
            std::mem::replace(&mut partitions.are_ready[index], to)
        })?;
        let errand = |index| Errand::new(&self.comm, partitions.plan(index as usize), None);
        let (errands, starts): (Vec<_>, _) = indices.map(errand).unzip();
        let passages = self.stream.cuda().enqueue(starts, None);
        parts.extend(
            passages.inspect_err(|_| partitions.are_ready = before)?.into_iter().zip(errands),
        );
        Ok(())
    }

    /// All that its wait has to wait for. That makes the remaining partitions ready.
    pub(super) fn parts(&self) -> Result<Vec<(Passage, Arc<Errand>)>> {
        let unready =
            Vec::from_iter(self.progress.lock().partitions.iter().flat_map(Partitions::unready));
        if !unready.is_empty() {
            self.make_ready(unready.into_iter())?;
        }
        self.end_copies();
        Ok(self.started())
    }

    pub(super) fn started(&self) -> Vec<(Passage, Arc<Errand>)> {
        self.progress.lock().parts.clone()
    }

    /// The stream will make the same copies again, and its mirrors may then go to another operation.
    fn end_copies(&self) {
        let copies = self.progress.lock().copies.take();
        copies.into_iter().flatten().for_each(|copy| drop(engine().wait(copy)));
    }

    /// Enqueues the waits without which some data of a freed request would never reach the GPU.
    fn let_run_on(&self, parts: &[(Passage, Arc<Errand>)]) -> Result<()> {
        let is_lost = |passage: &Passage| passage.is_captured() && !passage.is_awaited();
        ensure!(
            !parts.iter().any(|part| is_lost(&part.0)),
            Request,
            "a request that is part of a graph cannot be freed; use MPIX_Wait_enqueue"
        );
        let is_owed = |passage: &Passage| passage.needs_wait() && !passage.is_awaited();
        let owed = Vec::from_iter(parts.iter().map(|part| part.0.clone()).filter(is_owed));
        if !owed.is_empty() {
            self.stream.cuda().enqueue(Vec::new(), Some(&owed))?;
        }
        Ok(())
    }
}

/// How some errands of one request ended.
pub(super) fn outcome_of<'a>(errands: impl Iterator<Item = &'a Arc<Errand>>) -> Outcome {
    let merge =
        |first: Outcome, next: Outcome| Outcome { error: first.error.or(next.error), ..first };
    errands.map(|errand| errand.outcome()).reduce(merge).unwrap_or(Status::EMPTY.into())
}

/// The host's own wait. It puts nothing on the stream, whose later operations may wait for the host.
impl Task for Enqueued {
    fn is_complete(&self) -> bool {
        let Progress { parts, partitions, copies, .. } = &mut *self.progress.lock();
        if parts.iter().any(|(passage, _)| passage.is_captured()) {
            return true;
        }
        let deliver = || parts.iter().flat_map(|(passage, _)| passage.deliver(engine())).collect();
        partitions.as_ref().is_none_or(|all| all.unready().next().is_none())
            && parts.iter().all(|(passage, _)| passage.has_ended())
            && copies.get_or_insert_with(deliver).iter().all(weft_engine::Request::is_complete)
    }

    fn outcome(&self) -> Outcome {
        let Progress { parts, copies, is_heard, .. } = &mut *self.progress.lock();
        *is_heard = true;
        let Outcome { status, error } = outcome_of(parts.iter().map(|part| &part.1));
        let error = match parts.iter().any(|(passage, _)| passage.is_captured()) {
            true => Some(error!(Request, "request is part of a graph; use MPIX_Wait_enqueue")),
            false => error.or_else(|| {
                copies.iter().flatten().find_map(|it| Outcome::from(it.outcome()?).error)
            }),
        };
        Outcome { status, error }
    }
}

impl Drop for Enqueued {
    fn drop(&mut self) {
        let is_delivered = self.progress.get_mut().copies.is_some();
        self.end_copies();
        let Progress { parts, is_heard, .. } = std::mem::take(self.progress.get_mut());
        if !(is_delivered || is_heard)
            && let Err(error) = self.let_run_on(&parts)
        {
            super::failures::add(&self.comm, error);
        }
        for (passage, errand) in parts {
            passage.detach();
            if !is_heard {
                errand.leave();
            }
        }
    }
}
