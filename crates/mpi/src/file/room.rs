//! Host memory that the engine and the system calls use in turn.

use std::ops::Range;

use weft_engine::{Buffer, Request};

use crate::{Result, environment, error};

/// Bytes that are lent to the engine's operations, and cannot be reached or freed until those end.
pub(super) struct Room {
    bytes: Vec<u8>,
    borrowers: Vec<Request>,
}

/// Waits for every request, even after one has failed.
pub(super) fn wait_all(requests: impl IntoIterator<Item = Request>) -> Result<()> {
    requests.into_iter().map(environment::wait).fold(Ok(()), Result::and)
}

impl Room {
    pub(super) fn new(len: usize) -> Result<Room> {
        let mut bytes = Vec::new();
        let exhausted = |_| error!(NoMem, "{len} bytes of host memory could not be allocated");
        bytes.try_reserve_exact(len).map_err(exhausted)?;
        bytes.resize(len, 0);
        Ok(Room { bytes, borrowers: Vec::new() })
    }

    /// Starts an operation on some of the bytes.
    pub(super) fn lend(&mut self, range: Range<usize>, post: impl FnOnce(Buffer) -> Request) {
        // SAFETY: the bytes are host memory, and nothing else reaches or frees them until the request
        // is complete.
        let whole = unsafe { Buffer::host(self.bytes.as_mut_ptr(), self.bytes.len()) };
        self.borrowers.push(post(whole.window(range)));
    }

    /// Lends all the bytes to a function that waits for whatever it starts.
    pub(super) fn with_buffer<T>(&mut self, work: impl FnOnce(&Buffer) -> T) -> T {
        // SAFETY: the bytes are host memory, and stay borrowed for as long as they are in use.
        work(&unsafe { Buffer::host(self.bytes.as_mut_ptr(), self.bytes.len()) })
    }

    /// The bytes, once the operations on them have ended.
    pub(super) fn reclaim(&mut self) -> Result<&mut [u8]> {
        wait_all(self.borrowers.drain(..))?;
        Ok(&mut self.bytes)
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        // An operation is left only when another failure is on its way to the caller.
        let _ = self.reclaim();
    }
}
