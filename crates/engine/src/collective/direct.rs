//! Long reductions in one pass: each rank reads its slice of every input, and writes it to every
//! output. A kernel does so through mappings, and the CPU through single-copy access.
//!
//! No rank knows the others' memory, so all exchange descriptions first, and afterwards tell which
//! slices were done. The rest go by messages, which combine in the same order.

use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weft_gpu::Uuid;
use weft_schedule::{Shape, Target};

use super::run::Run;
use crate::error::{Error, ErrorKind, Failure, Result};
use crate::gpu::{End, Remote, Work};
use crate::message::EAGER_LIMIT;
use crate::message::wire::encode;
use crate::report::Counter;
use crate::{Buffer, Mode, Reduction, Request};

/// Room for the terms and two descriptions of blocks.
const RECORD: usize = 512;

/// What a rank says of its slice afterwards.
const DONE: u8 = 0;
const PENDING: u8 = 1;
const LOST: u8 = 2;

/// Where a rank's vectors are.
#[derive(Serialize, Deserialize)]
pub(super) struct Operands<Place> {
    pub input: Place,
    /// `None` if it gets no result.
    pub output: Option<Place>,
}

/// All that decides which bytes of the others' buffers a rank touches, so all must agree on it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Terms {
    len: usize,
    unit: usize,
    to: Recipients,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Recipients {
    All,
    Root(usize),
    /// A digest of the shares is enough, since each rank writes only its own.
    Each(u64),
}

impl Terms {
    fn of(shape: &Shape) -> Terms {
        let &Shape::Reduce { ref to, len, unit, .. } = shape else {
            unreachable!("only a reduction has slices");
        };
        let to = match to {
            Target::All => Recipients::All,
            Target::Root(root) => Recipients::Root(*root),
            Target::Scatter(lens) => Recipients::Each(FxBuildHasher.hash_one(lens)),
        };
        Terms { len, unit, to }
    }

    /// `theirs` is `None` if `rank` has sent something else than a record.
    #[cold]
    fn disagreement(self, rank: usize, theirs: Option<Terms>) -> Error {
        let (own, theirs) = (self.to_string(), theirs.map(|terms| terms.to_string()));
        let theirs = match &theirs {
            Some(same) if *same == own => "one with other counts",
            Some(theirs) => theirs,
            None => "another call, or a shorter one",
        };
        let cure = "give every rank the same call, root, counts and datatype";
        Error::new(
            ErrorKind::Mismatch,
            format!("this is {own}, but rank {rank} makes {theirs}: {cure}"),
        )
    }
}

impl fmt::Display for Terms {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to {
            Recipients::All => write!(formatter, "an all-reduce"),
            Recipients::Root(root) => write!(formatter, "a reduction to rank {root}"),
            Recipients::Each(_) => write!(formatter, "a reduce-scatter"),
        }?;
        write!(formatter, " of {} elements of {} bytes", self.len / self.unit.max(1), self.unit)
    }
}

/// What a rank tells the others, after its terms.
#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "it lives only to be encoded or taken apart")]
enum Record {
    Unreachable,
    Host(Operands<usize>),
    Gpu(Operands<Remote>, Standing),
}

/// How a rank stands on its GPU.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Standing {
    /// It needs no turn there.
    Free,
    Holds(Uuid),
    Waits(Uuid),
}

/// The rank that had better do every slice, which is one if all take turns on one GPU.
fn sole_worker(standings: &[Standing]) -> Option<usize> {
    let device = |standing: &Standing| match *standing {
        Standing::Free => None,
        Standing::Holds(device) | Standing::Waits(device) => Some(device),
    };
    let first = device(standings.first()?)?;
    let holder = standings.iter().position(|&it| it == Standing::Holds(first));
    standings.iter().all(|it| device(it) == Some(first)).then_some(holder.unwrap_or(0))
}

impl Run {
    /// Says which slices are still to do.
    pub(super) async fn reduce_directly(&self, slices: &[Range<usize>]) -> Result<Vec<bool>> {
        let (terms, size) = (Terms::of(&self.call.shape), slices.len());
        let own = match self.describe_on_host() {
            _ if self.so_far.is_err() => Record::Unreachable,
            Some(operands) => Record::Host(operands),
            None => self.describe_on_gpu().await.unwrap_or(Record::Unreachable),
        };
        let (mut on_host, mut on_gpu, mut dissent) = (Vec::new(), SmallVec::<[_; 4]>::new(), None);
        let mut standings = SmallVec::<[Standing; 16]>::new();
        self.exchange(&encode(&(terms, own)), |rank, bytes| {
            match postcard::take_from_bytes::<(Terms, Record)>(bytes) {
                Ok(((theirs, record), [])) if theirs == terms => match record {
                    Record::Host(operands) => on_host.push(operands),
                    Record::Gpu(operands, standing) => {
                        on_gpu.push(operands);
                        standings.push(standing);
                    }
                    Record::Unreachable => {}
                },
                Ok(((theirs, _), [])) => dissent = dissent.or(Some((rank, Some(theirs)))),
                _ => dissent = dissent.or(Some((rank, None))),
            }
        })
        .await?;
        // Every rank differs from some other then, so all stop here.
        if let Some((rank, theirs)) = dissent {
            return Err(terms.disagreement(rank, theirs));
        }
        let is_shared_out = matches!(terms.to, Recipients::Each(_));
        let worker = (on_gpu.len() == size && !is_shared_out).then(|| sole_worker(&standings));
        let (worker, stopwatch) = (worker.flatten(), self.core.report.stopwatch());
        let slice = match worker {
            None => slices[self.team.rank()].clone(),
            Some(rank) if rank == self.team.rank() => 0..terms.len,
            Some(_) => 0..0,
        };
        let len = slice.len();
        let count = |route| move |()| self.core.report.deliver(route, len, stopwatch);
        let result = match (on_host.len() == size, on_gpu.len() == size) {
            (false, false) => return Ok(vec![true; size]),
            _ if slice.is_empty() => Ok(()),
            (true, _) => self.reduce_across(&on_host, slice).await.map(count(Counter::SingleCopy)),
            (_, true) => self.reduce_by_kernel(&on_gpu, slice).await.map(count(Counter::Mapped)),
        };
        let own = match &result {
            Ok(()) => DONE,
            Err(Failure::Unavailable(_)) => PENDING,
            Err(Failure::Failed(_)) => LOST,
        };
        let mut states = SmallVec::<[_; 16]>::new();
        self.exchange(&[own], |_, state| states.push(state.first().copied())).await?;
        match result {
            Err(Failure::Failed(error)) => return Err(error),
            Err(Failure::Unavailable(reason)) => self.core.report.explain(&reason),
            Ok(()) => {}
        }
        if let Some(rank) = states.iter().position(|&state| state == Some(LOST)) {
            let message =
                format!("rank {rank} could not work out its part of the result; see its error");
            return Err(Error::new(ErrorKind::Other, message));
        }
        Ok((0..size).map(|rank| states[worker.unwrap_or(rank)] == Some(PENDING)).collect())
    }

    fn input(&self) -> &Buffer {
        self.call.inputs.first().unwrap_or(&self.call.outputs[0])
    }

    fn describe<Place>(&self, place: impl Fn(&Buffer) -> Option<Place>) -> Option<Operands<Place>> {
        let output = &self.call.outputs[0];
        let output = if output.is_empty() { None } else { Some(place(output)?) };
        Some(Operands { input: place(self.input())?, output })
    }

    /// Slices that travel with their envelopes go faster as messages, and so do all within one cache.
    fn describe_on_host(&self) -> Option<Operands<usize>> {
        let mut others = (0..self.team.size()).filter(|&rank| rank != self.team.rank());
        let is_worth_it = self.core.settings.single_copy
            && self.input().len() / self.team.size() > EAGER_LIMIT
            && matches!(self.call.reduction, Some(Reduction::Builtin(..)))
            && !others.all(|rank| self.core.node.shares_cache_with(self.team.peer(rank)));
        is_worth_it.then(|| self.describe(|buffer| Some(buffer.as_host_block()? as usize)))?
    }

    async fn describe_on_gpu(&self) -> Option<Record> {
        self.call.reduction.as_ref()?.for_kernel()?;
        let gpu = self.core.gpu_of(self.input().gpu()?).ok()?;
        self.core.kernels_soon(&gpu).await.then_some(())?;
        let standing = match gpu.other_holder() {
            _ if !gpu.is_time_sliced() => Standing::Free,
            Some(_) => Standing::Waits(gpu.uuid()),
            None => Standing::Holds(gpu.uuid()),
        };
        let operands = self.describe(|buffer| {
            buffer.address()?;
            self.core.export(&*self.core.gpu_of(buffer.gpu()?).ok()?, buffer)
        });
        Some(Record::Gpu(operands?, standing))
    }

    async fn reduce_by_kernel(
        &self,
        all: &[Operands<Remote>],
        slice: Range<usize>,
    ) -> Result<(), Failure> {
        let operation = self.call.reduction.as_ref().and_then(|reduction| reduction.for_kernel());
        let (Shape::Reduce { to, .. }, Some(operation), Some(memory)) =
            (&self.call.shape, operation, self.input().gpu())
        else {
            unreachable!("this rank has described its operands");
        };

        let output =
            |rank: usize, part: Range<usize>| Some(all[rank].output.as_ref()?.window(part));
        let sources: SmallVec<[_; 4]> =
            all.iter().map(|each| each.input.window(slice.clone())).collect();
        let targets: SmallVec<[_; 4]> = match to {
            Target::All => (0..all.len()).filter_map(|rank| output(rank, slice.clone())).collect(),
            Target::Root(root) => SmallVec::from_iter(output(*root, slice)),
            Target::Scatter(_) => SmallVec::from_iter(output(self.team.rank(), 0..slice.len())),
        };
        let work =
            Work::fold(sources.iter().map(End::Far), targets.iter().map(End::Far), operation);
        self.core.work(&*self.core.gpu_of(memory)?, work).await
    }

    /// Sends a record to every rank, and shows theirs to `read` in rank order.
    async fn exchange(&self, own: &[u8], mut read: impl FnMut(usize, &[u8])) -> Result<()> {
        let Run { core, ref team, turn, .. } = *self;
        let (rank, size) = (team.rank(), team.size());
        // Without these few bytes this rank could not even tell the others of a failure.
        let scratch = core.scratch.take(size * RECORD);
        let scratch = scratch.unwrap_or_else(|error| core.node.launcher.fail(&error));
        let room = |from: usize| scratch.buffer().window(from * RECORD..(from + 1) * RECORD);
        let record = room(rank).window(0..own.len());
        record.unpack(own);
        let others = || (0..size).filter(|&other| other != rank);
        let sends: SmallVec<[Request; 4]> = others()
            .map(|to| core.send(record.clone(), team.peer(to), team.envelope(turn), Mode::Standard))
            .collect();
        let receives: SmallVec<[Request; 4]> =
            others().map(|from| core.receive(room(from), team.pattern(turn, from))).collect();
        core.tasks.until(|| sends.iter().chain(&receives).all(Request::is_complete)).await;
        let (mut outcomes, mut bytes) = (receives.iter().filter_map(Request::outcome), [0; RECORD]);
        for from in 0..size {
            if from == rank {
                read(from, own);
            } else if let Some(outcome) = outcomes.next() {
                let bytes = &mut bytes[..outcome.into_result()?.len];
                room(from).pack(bytes);
                read(from, bytes);
            }
        }
        Ok(())
    }
}
