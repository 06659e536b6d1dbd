//! The calls that put a start, a wait or both on a stream.

use std::sync::Arc;

use super::enqueued::{Partitions, outcome_of};
use super::errand::{Errand, Listener};
use super::{Enqueued, Plan, Start, Stream};
use crate::{Comm, Error, Outcome, Request, Result, Status, Work, ensure, error, precautions};

/// Is told the outcome of the request at an index, when its stream has come to the wait.
pub type Reporter = Arc<dyn Fn(usize, &Outcome) + Send + Sync>;

impl Comm {
    /// Enqueues an operation and its wait.
    pub(crate) fn enqueue(
        &self,
        plan: impl FnOnce() -> Result<Plan>,
        reporter: Option<Reporter>,
    ) -> Result<()> {
        let stream = self.cuda_stream()?;
        let listener =
            reporter.map(|report| Box::new(move |end: &Outcome| report(0, end)) as Listener);
        self.enqueue_on(&stream, precautions::for_later(plan)?, listener)
    }

    fn enqueue_on(&self, stream: &Stream, plan: Plan, listener: Option<Listener>) -> Result<()> {
        let (errand, start) = Errand::new(self, plan, listener);
        errand.leave();
        Ok(stream.cuda().enqueue(vec![start], Some(&[])).map(drop)?)
    }

    /// Enqueues the start of an operation.
    pub(crate) fn enqueue_start(&self, plan: impl FnOnce() -> Result<Plan>) -> Result<Request> {
        let stream = self.cuda_stream()?;
        let start = Start::Whole(precautions::for_later(plan)?);
        let work = start_on(&stream, vec![(self.clone(), start)])?.pop().expect("one was started");
        Ok(Request::new(Some(self.id()), work))
    }
}

#[cfg(feature = "cudarc")]
impl Request {
    /// Enqueues the start of a persistent request's operation as a request of its own. This one stays
    /// inactive. `stream` must be its communicator's.
    pub(crate) fn enqueue_copy(&self, stream: &Stream) -> Result<Request> {
        let restart = self.restart()?;
        ensure!(
            restart.comm.stream_at(0).is_some_and(|own| own.id() == stream.id()),
            Comm,
            "the operation was not set up on this stream's communicator"
        );
        let work = start_on(stream, vec![restart.plan()?])?.pop().expect("one was started");
        Ok(Request::new(self.owner(), work))
    }
}

/// Enqueues several starts as one, so that they can share a launch.
fn start_on(stream: &Stream, starts: Vec<(Comm, Start)>) -> Result<Vec<Work>> {
    let mut wholes = Vec::new();
    let take_apart = |(comm, start)| match start {
        Start::Whole(plan) => {
            let (errand, start) = Errand::new(&comm, plan, None);
            wholes.push(start);
            (comm, Some(errand), None)
        }
        Start::Partitions { sender, whole, count } => {
            (comm, None, Some(Partitions { sender, whole, are_ready: vec![false; count] }))
        }
    };
    let all = Vec::from_iter(starts.into_iter().map(take_apart));
    let mut passages = stream.cuda().enqueue(wholes, None)?.into_iter();
    let work = |(comm, errand, partitions): (Comm, Option<_>, _)| {
        let part = errand.map(|errand| (passages.next().expect("each has a passage"), errand));
        Work::task(Enqueued::new(&comm, stream.clone(), part, partitions))
    };
    Ok(all.into_iter().map(work).collect())
}

/// Sorts things by their stream, and keeps their order within each.
fn by_stream<T>(items: Vec<(Stream, T)>) -> Vec<(Stream, Vec<T>)> {
    let mut groups: Vec<(Stream, Vec<T>)> = Vec::new();
    for (stream, item) in items {
        match groups.iter_mut().find(|group| group.0.id() == stream.id()) {
            Some(group) => group.1.push(item),
            None => groups.push((stream, vec![item])),
        }
    }
    groups
}

fn numbered<T>(index: usize, count: usize, result: Result<T>) -> Result<T> {
    result
        .map_err(|error| if count > 1 { error.about(&format!("at index {index}")) } else { error })
}

/// Enqueues the starts of persistent requests, each on its communicator's stream. If one is wrong,
/// none is started.
pub fn start_enqueued(requests: &mut [&mut Request]) -> Result<()> {
    let describe = |(index, request): (usize, &&mut Request)| {
        let described = request
            .restart()
            .and_then(|restart| Ok((restart.comm.cuda_stream()?, (index, restart.plan()?))));
        numbered(index, requests.len(), described.map_err(|error| error.owned_by(request.owner())))
    };
    for (stream, group) in
        by_stream(requests.iter().enumerate().map(describe).collect::<Result<_>>()?)
    {
        let (indices, starts): (Vec<usize>, _) = group.into_iter().unzip();
        let works = start_on(&stream, starts)
            .map_err(|error| error.owned_by(requests[indices[0]].owner()))?;
        indices.into_iter().zip(works).for_each(|(index, work)| requests[index].activate(work));
    }
    Ok(())
}

/// Enqueues the waits for requests whose starts were enqueued, which then are inactive. `None` stands for
/// one that is inactive already.
pub fn wait_enqueued(
    requests: &mut [Option<&mut Request>],
    reporter: Option<Reporter>,
) -> Result<()> {
    let mut active = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        let Some(request) = request else { continue };
        let enqueued = request.task::<Enqueued>().ok_or_else(|| {
            error!(Request, "request was not started by an enqueue call; use MPI_Wait")
                .owned_by(request.owner())
        });
        active.push(
            numbered(index, requests.len(), enqueued).map(|it| (it.stream.clone(), (index, it)))?,
        );
    }
    let groups = by_stream(active);
    let blame =
        |group: &[(usize, &Enqueued)], error: Error| error.owned_by(Some(group[0].1.comm.id()));
    // The only group checks itself.
    for (stream, group) in groups.iter().filter(|_| groups.len() > 1) {
        let passages =
            Vec::from_iter(group.iter().flat_map(|it| it.1.started()).map(|part| part.0));
        stream.cuda().check_waits(&passages).map_err(|error| blame(group, error.into()))?;
    }
    for (stream, group) in &groups {
        wait_on(stream, group, reporter.clone()).map_err(|error| blame(group, error))?;
    }
    for (index, request) in requests.iter_mut().enumerate() {
        match (request, &reporter) {
            (Some(request), _) => request.deactivate(),
            (None, Some(report)) => report(index, &Status::EMPTY.into()),
            (None, None) => {}
        }
    }
    Ok(())
}

fn wait_on(
    stream: &Stream,
    group: &[(usize, &Enqueued)],
    reporter: Option<Reporter>,
) -> Result<()> {
    let (mut passages, mut errands) = (Vec::new(), Vec::new());
    for &(index, enqueued) in group {
        let (own_passages, own_errands): (Vec<_>, Vec<_>) = enqueued.parts()?.into_iter().unzip();
        ensure!(
            !own_passages.iter().any(|passage| passage.has_lost_its_wait()),
            Request,
            "an earlier wait for this request could not be enqueued; use MPI_Wait"
        );
        // After a failure some may have been awaited already.
        passages.extend(own_passages.into_iter().filter(|passage| !passage.is_awaited()));
        errands.push((index, own_errands));
    }
    stream.cuda().enqueue(Vec::new(), Some(&passages))?;
    let Some(report) = reporter else { return Ok(()) };
    // An operation may end long before its wait, when its status may still be another's. So the stream
    // makes one more stop.
    let tell = move |_| {
        errands.iter().for_each(|(index, errands)| report(*index, &outcome_of(errands.iter())));
        Ok(Work::DONE)
    };
    group[0].1.comm.enqueue_on(stream, Plan::new(None, tell), None)
}
