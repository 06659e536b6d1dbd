//! How a file is opened.

use super::Flow;
use crate::{Result, ensure};

/// One flag of a file's access mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileMode {
    /// For reading only.
    Rdonly,
    /// For reading and writing.
    Rdwr,
    /// For writing only.
    Wronly,
    /// Create it if it is missing.
    Create,
    /// Fail if it would be created and exists.
    Excl,
    /// Delete it when it is closed.
    DeleteOnClose,
    /// Nothing else has it open.
    UniqueOpen,
    /// Start at its end.
    Append,
    /// It is accessed through the shared pointer only.
    Sequential,
}

impl FileMode {
    /// Every flag.
    pub const ALL: [FileMode; 9] = {
        use FileMode::*;
        [Rdonly, Rdwr, Wronly, Create, Excl, DeleteOnClose, UniqueOpen, Append, Sequential]
    };
}

/// A set of flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileModes(u16);

impl FromIterator<FileMode> for FileModes {
    fn from_iter<I: IntoIterator<Item = FileMode>>(flags: I) -> FileModes {
        FileModes(flags.into_iter().fold(0, |bits, flag| bits | 1 << flag as u16))
    }
}

impl FileModes {
    /// Whether it has a flag.
    pub fn has(self, flag: FileMode) -> bool {
        self.0 & 1 << flag as u16 != 0
    }

    pub(super) fn bits(self) -> u16 {
        self.0
    }

    pub(super) fn can_read(self) -> bool {
        !self.has(FileMode::Wronly)
    }

    pub(super) fn can_write(self) -> bool {
        !self.has(FileMode::Rdonly)
    }

    pub(super) fn check(self) -> Result<()> {
        use FileMode::*;
        let directions = [Rdonly, Rdwr, Wronly].into_iter().filter(|&flag| self.has(flag)).count();
        ensure!(
            directions == 1,
            Amode,
            "amode must have exactly one of MPI_MODE_RDONLY, _RDWR and _WRONLY"
        );
        let creates = self.has(Create) || self.has(Excl);
        ensure!(
            self.can_write() || !creates,
            Amode,
            "amode has MPI_MODE_RDONLY with _CREATE or _EXCL"
        );
        ensure!(
            !(self.has(Rdwr) && self.has(Sequential)),
            Amode,
            "amode has MPI_MODE_RDWR with _SEQUENTIAL"
        );
        Ok(())
    }

    pub(super) fn check_flow(self, flow: Flow) -> Result<()> {
        match flow {
            Flow::Read => ensure!(self.can_read(), Access, "fh was opened with MPI_MODE_WRONLY"),
            Flow::Write => {
                ensure!(self.can_write(), ReadOnly, "fh was opened with MPI_MODE_RDONLY")
            }
        }
        Ok(())
    }

    pub(super) fn check_seekable(self) -> Result<()> {
        ensure!(
            !self.has(FileMode::Sequential),
            UnsupportedOperation,
            "fh was opened with MPI_MODE_SEQUENTIAL, which allows only access at the shared pointer"
        );
        Ok(())
    }

    pub(super) fn creation_flags(self) -> i32 {
        match (self.has(FileMode::Create), self.has(FileMode::Excl)) {
            (true, true) => libc::O_CREAT | libc::O_EXCL,
            (true, false) => libc::O_CREAT,
            (false, _) => 0,
        }
    }
}
