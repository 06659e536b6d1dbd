//! The calls on files that the standard library lacks.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// How some bytes of a file are held.
#[derive(Clone, Copy)]
pub enum Locking {
    /// Beside other readers.
    Shared,
    /// Alone.
    Exclusive,
    /// No longer.
    Unlocked,
}

/// Reserves storage for the first `size` bytes. The C library writes them where the file system cannot.
pub fn reserve(file: &File, size: usize) -> io::Result<()> {
    // SAFETY: the call takes only numbers, and the descriptor is open.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, size as _) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// Waits until this opening of the file holds some bytes so. An empty range stands for all from its start.
pub fn lock_range(file: &File, bytes: &Range<usize>, how: Locking) -> io::Result<()> {
    let kind = match how {
        Locking::Shared => libc::F_RDLCK,
        Locking::Exclusive => libc::F_WRLCK,
        Locking::Unlocked => libc::F_UNLCK,
    };
    let lock = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: bytes.start as _,
        l_len: bytes.len() as _,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and this command reads one `flock`.
    while unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } != 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}
