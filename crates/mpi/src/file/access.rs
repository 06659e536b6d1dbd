//! Reading and writing files.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use weft_engine::Buffer;
use weft_layout::Layout;

use super::{File, non_negative};
use crate::{Data, Error, Operation, Outcome, Result, Status, Work, ensure, error, staging};

/// Data that is not one block of host memory goes through this much at a time.
const STAGING_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Read,
    Write,
}

/// A lock on some bytes of a file, against other ranks in atomic mode.
struct RangeLock<'a> {
    file: &'a File,
    bytes: Range<isize>,
}

impl RangeLock<'_> {
    fn set(&self, kind: i32) -> io::Result<()> {
        let lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: self.bytes.start as _,
            l_len: self.bytes.len() as _,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and this command reads one `flock`.
        while unsafe { libc::fcntl(self.file.0.descriptor.as_raw_fd(), libc::F_OFD_SETLKW, &lock) }
            != 0
        {
            let error = io::Error::last_os_error();
            if error.kind() != ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        // Unlocking a range that is held cannot fail, and closing the file would unlock it too.
        let _ = self.set(libc::F_UNLCK);
    }
}

impl File {
    /// Fills `bytes` from a place in the view's stream. Returns fewer only at the end of the file.
    fn read_stream(&self, layout: &Layout, start: usize, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        for run in layout.runs(start..start + bytes.len()) {
            let (first, end) = (done, done + run.len);
            while done < end {
                match self
                    .0
                    .descriptor
                    .read_at(&mut bytes[done..end], run.offset as u64 + (done - first) as u64)
                {
                    Ok(0) => return Ok(done),
                    Ok(len) => done += len,
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) => return Err(self.failure("read")(error)),
                }
            }
        }
        Ok(done)
    }

    fn write_stream(&self, layout: &Layout, start: usize, bytes: &[u8]) -> Result<usize> {
        let mut done = 0;
        for run in layout.runs(start..start + bytes.len()) {
            let piece = &bytes[done..done + run.len];
            self.0
                .descriptor
                .write_all_at(piece, run.offset as u64)
                .map_err(self.failure("write"))?;
            done += run.len;
        }
        Ok(done)
    }

    fn transfer(
        &self,
        direction: Direction,
        layout: &Layout,
        start: usize,
        buffer: Buffer,
    ) -> Result<usize> {
        let len = buffer.len();
        if let Some(block) = buffer.as_host_block() {
            // SAFETY: the engine knows these bytes to be host memory, and the program lent them to this
            // call, for writing if it is a read.
            return unsafe {
                match direction {
                    Direction::Read => {
                        self.read_stream(layout, start, std::slice::from_raw_parts_mut(block, len))
                    }
                    Direction::Write => {
                        self.write_stream(layout, start, std::slice::from_raw_parts(block, len))
                    }
                }
            };
        }
        let mut room = vec![0; len.min(STAGING_BYTES)];
        for done in (0..len).step_by(STAGING_BYTES) {
            let piece = &mut room[..STAGING_BYTES.min(len - done)];
            if direction == Direction::Write {
                staging::read(buffer.window(done..done + piece.len()), piece)?;
                self.write_stream(layout, start + done, piece)?;
            } else {
                let found = self.read_stream(layout, start + done, piece)?;
                staging::write(&piece[..found], buffer.window(done..done + found))?;
                if found < piece.len() {
                    return Ok(done + found);
                }
            }
        }
        Ok(len)
    }

    fn lock(
        &self,
        direction: Direction,
        layout: &Layout,
        stream: Range<usize>,
    ) -> Result<RangeLock<'_>> {
        let at = |byte: usize| layout.runs(byte..byte + 1).next().map_or(0, |run| run.offset);
        let lock = RangeLock { file: self, bytes: at(stream.start)..at(stream.end - 1) + 1 };
        let kind = if direction == Direction::Read { libc::F_RDLCK } else { libc::F_WRLCK };
        lock.set(kind).map_err(self.failure("lock"))?;
        Ok(lock)
    }

    /// Does a whole access, at an offset or else at the file pointer.
    fn access(&self, direction: Direction, offset: Option<isize>, data: &Data) -> Result<Work> {
        self.0.mode.check_seekable()?;
        let offset = offset.map(|offset| non_negative("offset", offset)).transpose()?;
        let (len, buffer) = (data.len(), data.buffer()?);
        let mut state = self.0.state.lock();
        let (view, atomic, position) = (state.view.clone(), state.atomic, state.position);
        let unit = view.etype.size();
        ensure!(
            len % unit == 0,
            Type,
            "the data has {len} bytes, which is not a whole number of {unit}-byte etypes"
        );
        if offset.is_none() {
            state.position += len / unit;
        }
        drop(state);
        if len == 0 {
            return Ok(Work::done(Status::EMPTY));
        }

        let start = view.bytes_before(offset.unwrap_or(position))?;
        let end = start.checked_add(len).ok_or_else(Error::overflow)?;
        let layout = view.layout(end)?;
        let _lock = atomic.then(|| self.lock(direction, &layout, start..end)).transpose()?;
        let done = self.transfer(direction, &layout, start, buffer)?;
        if offset.is_none() && done < len {
            self.0.state.lock().position = position + done / unit;
        }
        Ok(Work::done(Status { len: done, ..Status::EMPTY }))
    }

    /// A read at an offset in etypes, or else at the file pointer. It is over when it has been started.
    pub fn read(
        &self,
        offset: Option<isize>,
        data: Data,
    ) -> Result<Operation<impl FnOnce() -> Result<Work>>> {
        ensure!(self.0.mode.can_read(), Access, "fh was opened with MPI_MODE_WRONLY");
        Ok(Operation::new(self.id(), move || self.access(Direction::Read, offset, &data)))
    }

    /// A write at an offset in etypes, or else at the file pointer. It is over when it has been started.
    pub fn write(
        &self,
        offset: Option<isize>,
        data: Data,
    ) -> Result<Operation<impl FnOnce() -> Result<Work>>> {
        self.0.mode.check_write()?;
        Ok(Operation::new(self.id(), move || self.access(Direction::Write, offset, &data)))
    }

    /// Begins a split collective access.
    pub fn begin(&self, access: Operation<impl FnOnce() -> Result<Work>>) -> Result<()> {
        ensure!(
            self.0.state.lock().split.is_none(),
            Io,
            "fh has a split collective that has not ended"
        );
        let outcome = access.run()?;
        self.0.state.lock().split = Some(outcome);
        Ok(())
    }

    /// Ends a split collective access.
    pub fn end(&self) -> Result<Outcome> {
        self.0
            .state
            .lock()
            .split
            .take()
            .ok_or_else(|| error!(Io, "fh has no split collective that has begun"))
    }
}
