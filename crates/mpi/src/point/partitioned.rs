//! Partitioned communication.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use weft_engine::{Buffer, Envelope, PartReceiver, PartSender, Parts, Pattern, Usage};

use super::{Filter, Route};
use crate::comm::Context;
use crate::comm::source::PLAN;
use crate::environment::{self, engine};
use crate::request::{Described, Recurring, Repeatable, Task};
use crate::stream::{Enqueued, Start};
use crate::{
    Comm, Data, Outcome, Rank, Request, Result, Status, Tag, Work, ensure, error, precautions,
};

#[derive(Default)]
struct Partition {
    is_ready: AtomicBool,
    send: OnceLock<weft_engine::Request>,
}

/// An active partitioned send. Any thread may declare a partition ready.
struct Sending {
    /// `None` for `MPI_PROC_NULL`.
    sender: Option<PartSender>,
    comm: Comm,
    whole: Buffer,
    partitions: Vec<Partition>,
    /// The partitions before this one are known to have gone.
    gone: AtomicUsize,
}

/// An active partitioned receive.
struct Receiving {
    /// `None` for `MPI_PROC_NULL`.
    parts: Option<Parts>,
    status: Status,
}

impl Task for Sending {
    fn is_complete(&self) -> bool {
        let has_gone = |part: &&Partition| part.send.get().is_some_and(|send| send.is_complete());
        let known = self.gone.load(Acquire);
        let gone = known + self.partitions[known..].iter().take_while(has_gone).count();
        self.gone.store(gone, Release);
        gone == self.partitions.len()
    }

    fn outcome(&self) -> Outcome {
        let error = self.partitions.iter().find_map(|part| part.send.get()?.outcome()?.error);
        Outcome { status: Status::EMPTY, error: error.map(|error| (*error).into()) }
    }
}

impl Task for Receiving {
    fn is_complete(&self) -> bool {
        self.parts.as_ref().is_none_or(|parts| parts.request.is_complete())
    }

    fn outcome(&self) -> Outcome {
        let Some(parts) = &self.parts else { return Status::FROM_NULL.into() };
        let (sent, room) = (parts.sent().unwrap_or(0), self.status.len);
        let error = match sent > room {
            true => Some(error!(
                Truncate,
                "the partitions sent have {sent} bytes, but these hold {room}"
            )),
            false => parts.request.outcome().and_then(|end| Outcome::from(end).error),
        };
        Outcome { status: Status { len: sent.min(room), ..self.status }, error }
    }
}

fn member(partition: i32, partitions: usize) -> Result<usize> {
    ensure!(
        (partition as usize) < partitions,
        Arg,
        "partition is {partition}, but must be at least 0 and below {partitions}"
    );
    Ok(partition as usize)
}

/// Marks some of `count` partitions as ready, or none if one is wrong. `swap` sets a mark and gives its
/// former value.
pub(crate) fn mark_ready(
    indices: impl Iterator<Item = i32> + Clone,
    count: usize,
    mut swap: impl FnMut(usize, bool) -> bool,
) -> Result<()> {
    indices.clone().try_for_each(|index| member(index, count).map(drop))?;
    let Some((done, index)) =
        indices.clone().enumerate().find(|&(_, index)| swap(index as usize, true))
    else {
        return Ok(());
    };
    indices.take(done).for_each(|index| _ = swap(index as usize, false));
    Err(error!(Arg, "partition {index} has been made ready already"))
}

impl Comm {
    /// A persistent send of some partitions, each like the `first`.
    pub fn send_partitioned(
        &self,
        (first, partitions): (Data, usize),
        dest: Rank,
        tag: Tag,
    ) -> Result<Request> {
        let (Route(route), data) = (self.route(dest, "tag", tag)?, first.repeated(partitions)?);
        let context = self.channel()?.context.private();
        let sender = route.map(|(peer, Envelope { source, tag, .. })| {
            let plan = (peer, Envelope { context, source: source | PLAN, tag });
            PartSender::new(engine(), plan, Context::fresh().public(), [partitions, first.len()])
        });
        let send = PartitionedSend { comm: self.clone(), data, sender, partitions };
        Ok(Request::persistent(self.clone(), send))
    }

    /// A persistent receive of some partitions, each like the `first`. The sender may have other ones.
    pub fn receive_partitioned(
        &self,
        (first, partitions): (Data, usize),
        source: Rank,
        tag: Tag,
    ) -> Result<Request> {
        ensure!(source != Rank::Any, Rank, "source is MPI_ANY_SOURCE, which cannot be partitioned");
        ensure!(tag.is_some(), Tag, "tag is MPI_ANY_TAG, which cannot be partitioned");
        let (Filter(pattern, _), data) =
            (self.filter(source, "tag", tag)?, first.repeated(partitions)?);
        let context = self.channel()?.context.private();
        let receiver = pattern.map(|Pattern { source, tag, .. }| {
            let source = source.map(|rank| rank | PLAN);
            PartReceiver::new(engine(), Pattern { context, source, tag })
        });
        let status = Status { source, tag, len: data.len(), cancelled: false };
        let (comm, receiver) = (self.clone(), receiver.map(Arc::new));
        Ok(Repeatable(PartitionedReceive { comm, data, receiver, status, partitions }).persist())
    }
}

struct PartitionedSend {
    comm: Comm,
    data: Data,
    sender: Option<PartSender>,
    partitions: usize,
}

impl PartitionedSend {
    /// Its partitions may not have been written yet, and need not fit the receiver's types one by one.
    fn whole(&self) -> Result<Buffer> {
        self.data.address.buffer(self.data.datatype.layout_of(self.data.count)?)
    }
}

impl Recurring for PartitionedSend {
    fn post(&self) -> Result<Work> {
        let partitions = std::iter::repeat_with(Partition::default).take(self.partitions).collect();
        let (sender, comm, whole) = (self.sender, self.comm.clone(), self.whole()?);
        Ok(Work::task(Sending { sender, comm, whole, partitions, gone: 0.into() }))
    }

    fn plan(&self) -> Result<Start> {
        Ok(Start::Partitions { sender: self.sender, whole: self.whole()?, count: self.partitions })
    }
}

#[derive(Clone)]
struct PartitionedReceive {
    comm: Comm,
    data: Data,
    receiver: Option<Arc<PartReceiver>>,
    status: Status,
    partitions: usize,
}

impl Described for PartitionedReceive {
    fn parts(&self) -> (&Comm, &Data, Usage) {
        (&self.comm, &self.data, Usage::Receive)
    }

    fn post_on(&self, buffer: impl FnOnce() -> Result<Buffer>) -> Result<Work> {
        let receive =
            |from: &Arc<PartReceiver>| buffer().map(|whole| from.receive(engine(), whole));
        let parts = self.receiver.as_ref().map(receive).transpose()?;
        Ok(Work::task(Receiving { parts, status: self.status }))
    }
}

impl Request {
    /// Sends these partitions of an active partitioned send. If one is wrong, none is sent.
    pub fn make_ready(&self, partitions: impl Iterator<Item = i32> + Clone) -> Result<()> {
        if let Some(enqueued) = self.task::<Enqueued>() {
            return enqueued.make_ready(partitions).map_err(|error| error.owned_by(self.owner()));
        }
        self.on_task("an active partitioned send", |sending: &Sending| {
            let all = &sending.partitions;
            sending.comm.await_stream()?;
            mark_ready(partitions.clone(), all.len(), |index, to| {
                all[index].is_ready.swap(to, Relaxed)
            })?;
            let len = sending.whole.len() / all.len().max(1);
            let part = |index: usize| sending.whole.window(index * len..(index + 1) * len);
            if precautions::are_needed() {
                let indices = || partitions.clone().map(|index| index as usize);
                indices()
                    .try_for_each(|index| precautions::before_touching(&part(index), "a partition"))
                    .inspect_err(|_| {
                        indices().for_each(|it| all[it].is_ready.store(false, Relaxed))
                    })?;
            }
            environment::batch(|| {
                for index in partitions.map(|index| index as usize) {
                    all[index].send.get_or_init(|| match &sending.sender {
                        Some(sender) => sender.send(engine(), part(index), index),
                        None => weft_engine::Request::finished(),
                    });
                }
            });
            // Another thread may be asleep in a wait for the whole send.
            engine().wake_waiters();
            Ok(())
        })
    }

    /// The same for a range, which includes both ends.
    pub fn make_range_ready(&self, low: i32, high: i32) -> Result<()> {
        ensure!(low <= high, Arg, "partition_low is {low}, which is above partition_high, {high}");
        self.make_ready(low..=high)
    }

    /// Whether a partition of a partitioned receive has arrived, now or after one round of progress.
    pub fn has_arrived(&self, partition: i32) -> Result<bool> {
        if !self.is_active() {
            return Ok(true);
        }
        self.look_for(partition).map_err(|error| error.owned_by(self.owner()))
    }

    fn look_for(&self, partition: i32) -> Result<bool> {
        let not_such = || error!(Request, "request is not a partitioned receive");
        let receive = self.recurring::<Repeatable<PartitionedReceive>>();
        let partitions = receive.ok_or_else(not_such)?.0.partitions;
        let index = member(partition, partitions)?;
        let Some(receiving) = self.task::<Receiving>() else {
            // It has been enqueued, and then its partitions reach the GPU together.
            return Ok(self.is_complete() && self.outcome().check().map(|()| true)?);
        };
        let len = receiving.status.len / partitions;
        let is_there = || {
            let parts = receiving.parts.as_ref();
            parts.map_or(Ok(true), |parts| parts.have(index * len..(index + 1) * len))
        };
        if !is_there()? {
            environment::progress();
        }
        Ok(is_there()?)
    }
}
