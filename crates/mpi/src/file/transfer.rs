//! An access that has been checked and has its place in the file, and the two ways to carry it out.

use weft_engine::Buffer;

use super::datarep::Datarep;
use super::exchange::{Exchange, Reach};
use super::extent::Extent;
use super::room::Room;
use super::{File, Flow};
use crate::{Data, Result};

/// A nonblocking access of up to this much costs less than handing it to a thread would.
const BRIEF_BYTES: usize = 64 << 10;
const BRIEF_RUNS: usize = 16;

pub(super) struct Transfer {
    pub(super) file: File,
    pub(super) flow: Flow,
    pub(super) data: Data,
    pub(super) buffer: Buffer,
    pub(super) datarep: Datarep,
    pub(super) extent: Extent,
    pub(super) atomic: bool,
}

impl Transfer {
    /// Whether it is best done by the call that starts it.
    pub(super) fn is_brief(&self) -> bool {
        self.extent.len() <= BRIEF_BYTES
            && self.buffer.is_host()
            && !self.atomic
            && self.extent.clusters(0, usize::MAX).nth(BRIEF_RUNS).is_none()
    }

    /// Has `mover` move the data in the file's representation. Returns how many bytes of memory that was.
    fn run(&self, mut mover: impl FnMut(&Extent, &Buffer) -> Result<usize>) -> Result<usize> {
        if self.datarep.is_native() {
            return mover(&self.extent, &self.buffer);
        }
        let (memory, width) = ((&self.data, &self.buffer), |basic| self.datarep.width(basic));
        let mut done = 0;
        self.data.datatype.for_each_slice(self.data.count, &width, &mut |slice| {
            let len = slice.foreign.len();
            let (mut room, part) = (Room::new(len)?, self.extent.part(slice.foreign.clone()));
            if self.flow == Flow::Write {
                self.datarep.convert(self.flow, memory, slice, room.reclaim()?)?;
            }
            let moved = room.with_buffer(|buffer| mover(&part, buffer))?;
            slice.truncate(moved);
            if self.flow == Flow::Read && !slice.runs.is_empty() {
                let found = &mut room.reclaim()?[..slice.foreign.len()];
                self.datarep.convert(self.flow, memory, slice, found)?;
            }
            done = slice.native.end;
            Ok(moved == len)
        })?;
        Ok(done)
    }

    /// Carries it out with no help from other ranks.
    pub(super) fn alone(&self) -> Result<usize> {
        let disk = &self.file.0.disk;
        let locks = self.atomic && self.extent.len() > 0 && !disk.is_stream;
        let lock = locks.then(|| disk.lock(self.flow, self.extent.span())).transpose()?;
        let moved = self.run(|extent, buffer| disk.transfer(self.flow, extent, buffer))?;
        lock.map_or(Ok(()), |lock| lock.release()).map(|()| moved)
    }

    fn reach(&self) -> Reach {
        let end_is_known = self.flow == Flow::Write || self.file.0.disk.is_regular;
        if self.atomic || !end_is_known { Reach::PRIVATE } else { Reach::of(&self.extent) }
    }
}

impl File {
    /// Takes part in a collective access, even if this rank's own has failed its checks. It fails on
    /// every rank or on none.
    pub(super) fn together(&self, transfer: Result<Transfer>) -> Result<usize> {
        let (comm, disk) = (&self.0.comm, &self.0.disk);
        let buffering = self.0.state.lock().buffering;
        if disk.is_stream {
            let turn = |rank| {
                (rank == comm.rank())
                    .then(|| transfer.as_ref().map_err(Clone::clone)?.alone())
                    .transpose()
            };
            return (0..comm.size())
                .try_fold(0, |own, rank| Ok(comm.agree(turn(rank))?.unwrap_or(own)));
        }
        let span = match buffering.allowed != 0 && comm.size() > 1 {
            true => {
                let own = transfer.as_ref().map_or(Reach::PRIVATE, Transfer::reach);
                Reach::interleaved_span(comm.share(own)?)
            }
            false => None,
        };
        comm.agree(transfer.and_then(|transfer| {
            let Some(span) = span else { return transfer.alone() };
            let mut exchange = Exchange::new(comm, disk, transfer.flow, buffering, span);
            let own = transfer.run(|extent, buffer| exchange.transfer(extent, buffer));
            exchange.finish(own)
        }))
    }
}
