//! Moving bytes between a buffer in any memory and a file, with no help from other ranks.

use std::ops::Range;

use weft_engine::Buffer;

use super::Flow;
use super::disk::Disk;
use super::extent::Extent;
use super::room::Room;
use crate::Result;
use crate::environment::engine;

/// Data that is not one block of host memory goes through two rooms of this size. The engine copies
/// to or from one while the kernel works on the other.
const PART: usize = 2 << 20;

struct Pipeline<'a> {
    disk: &'a Disk,
    extent: &'a Extent,
    buffer: &'a Buffer,
    rooms: [Room; 2],
}

impl Pipeline<'_> {
    fn part(&self, index: usize) -> Range<usize> {
        let len = self.buffer.len();
        len.min(index * PART)..len.min((index + 1) * PART)
    }

    /// Starts to copy between some of the buffer and the room of a part, unattended.
    fn copy(&mut self, flow: Flow, index: usize, bytes: Range<usize>) {
        if bytes.is_empty() {
            return;
        }
        let user = self.buffer.window(bytes);
        self.rooms[index % 2].lend(0..user.len(), |room| {
            let (from, to) = if flow == Flow::Read { (room, user) } else { (user, room) };
            let copy = engine().copy(from, to);
            if self.buffer.len() > PART && !copy.is_complete() {
                engine().hurry();
            }
            copy
        });
    }

    fn write(mut self) -> Result<usize> {
        self.copy(Flow::Write, 0, self.part(0));
        for index in 0..self.buffer.len().div_ceil(PART) {
            self.rooms[index % 2].reclaim()?;
            self.copy(Flow::Write, index + 1, self.part(index + 1));
            let part = self.extent.part(self.part(index));
            self.disk.write(&part, &self.rooms[index % 2].reclaim()?[..part.len()])?;
        }
        Ok(self.buffer.len())
    }

    fn read(mut self) -> Result<usize> {
        let mut done = 0;
        for index in 0..self.buffer.len().div_ceil(PART) {
            let part = self.extent.part(self.part(index));
            let room = &mut self.rooms[index % 2].reclaim()?[..part.len()];
            let found = self.disk.read(&part, room)?;
            self.copy(Flow::Read, index, done..done + found);
            done += found;
            if found < part.len() {
                break;
            }
        }
        self.rooms.iter_mut().try_for_each(|room| room.reclaim().map(drop))?;
        Ok(done)
    }
}

impl Disk {
    /// Reads or writes an extent of the buffer's length. Moves less only at the end of the file.
    pub(super) fn transfer(&self, flow: Flow, extent: &Extent, buffer: &Buffer) -> Result<usize> {
        let len = buffer.len();
        if len == 0 {
            return Ok(0);
        }
        if let Some(block) = buffer.as_host_block() {
            // SAFETY: the engine knows these bytes to be host memory, and they are lent to this access,
            // for writing if it is a read.
            return unsafe {
                match flow {
                    Flow::Read => self.read(extent, std::slice::from_raw_parts_mut(block, len)),
                    Flow::Write => {
                        self.write(extent, std::slice::from_raw_parts(block, len)).map(|()| len)
                    }
                }
            };
        }
        let rooms = [Room::new(len.min(PART))?, Room::new(len.saturating_sub(PART).min(PART))?];
        let pipeline = Pipeline { disk: self, extent, buffer, rooms };
        if flow == Flow::Read { pipeline.read() } else { pipeline.write() }
    }
}
