//! The individual and shared file pointers. Both count etypes of the view.

use super::{File, non_negative};
use crate::Result;

/// What a seek is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    /// The start of the view.
    Set,
    /// The file pointer.
    Cur,
    /// The end of the file.
    End,
}

impl File {
    /// Where a seek leads a pointer that is at `current`.
    fn destination(&self, current: usize, offset: isize, whence: Whence) -> Result<usize> {
        let origin = match whence {
            Whence::Set => 0,
            Whence::Cur => current,
            Whence::End => self.current_view().first_beyond(self.size()?)?,
        };
        non_negative("the new position", offset.saturating_add_unsigned(origin))
    }

    /// This rank's pointer.
    pub fn position(&self) -> Result<usize> {
        self.0.mode.check_seekable()?;
        Ok(self.0.state.lock().position)
    }

    /// Moves this rank's pointer.
    pub fn seek(&self, offset: isize, whence: Whence) -> Result<()> {
        let position = self.destination(self.position()?, offset, whence)?;
        self.0.state.lock().position = position;
        Ok(())
    }

    /// Moves this rank's pointer past some etypes, and says where they start.
    pub(super) fn advance(&self, etypes: usize) -> usize {
        let position = &mut self.0.state.lock().position;
        std::mem::replace(position, position.saturating_add(etypes))
    }

    /// The shared pointer.
    pub fn shared_position(&self) -> Result<usize> {
        self.0.mode.check_seekable()?;
        self.0.shared.get()
    }

    /// Moves the shared pointer, once every rank has come to do so.
    pub fn seek_shared(&self, offset: isize, whence: Whence) -> Result<()> {
        self.check_same("offset or whence", [offset, whence as isize])?;
        let position = self.shared_position().and_then(|at| self.destination(at, offset, whence));
        self.place_shared(self.0.comm.agree(position)?)
    }

    /// Sets the shared pointer, which no rank is using, to rank 0's value.
    pub(super) fn place_shared(&self, position: usize) -> Result<()> {
        if self.0.comm.rank() == 0 {
            self.0.shared.set(position);
        }
        self.0.comm.barrier()?.complete()
    }

    /// Moves the shared pointer past every rank's etypes, in rank order, and says where this one's start.
    pub(super) fn advance_in_order(&self, etypes: usize) -> Result<usize> {
        self.0.collective_lane.drain();
        let comm = &self.0.comm;
        let all = comm.share(etypes)?;
        let sum = |counts: &[usize]| counts.iter().copied().fold(0, usize::saturating_add);
        // Only rank 0 moves it, but the others must fail too if it does not exist.
        let start =
            comm.follow(self.0.shared.add(if comm.rank() == 0 { sum(&all) } else { 0 })?)?;
        Ok(start.saturating_add(sum(&all[..comm.rank()])))
    }
}
