//! Single-copy access to another process's memory.

use std::{fmt, io};

use rustix::process::{PTracer, Pid, getpid, getppid, set_ptracer};

/// A process of the same user on this node.
#[derive(Clone, Copy, Debug)]
pub struct Process(pub(crate) Pid);

/// A transfer that has failed.
#[derive(Debug)]
pub struct Shortfall {
    /// Why.
    pub error: io::Error,
    /// Some of the bytes were copied.
    pub is_partial: bool,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

type Transfer = unsafe extern "C" fn(
    i32,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;

impl Process {
    /// The calling process.
    pub fn current() -> Process {
        Process(getpid())
    }

    /// Lets the launcher's other children use this process's memory where Yama would forbid it.
    pub fn admit_siblings() {
        if let Some(launcher) = getppid() {
            // Without Yama the call fails, and is not needed.
            let _ = set_ptracer(PTracer::ProcessID(launcher));
        }
    }

    /// Copies `len` bytes from `remote` there to `local` here.
    ///
    /// # Safety
    /// The local bytes may be written.
    pub unsafe fn read(self, remote: usize, local: usize, len: usize) -> Result<(), Shortfall> {
        // SAFETY: the caller's promise.
        unsafe { self.transfer(libc::process_vm_readv, remote, local, len) }
    }

    /// Copies `len` bytes from `local` here to `remote` there.
    ///
    /// # Safety
    /// The other process has asked for those bytes to be written.
    pub unsafe fn write(self, remote: usize, local: usize, len: usize) -> Result<(), Shortfall> {
        // SAFETY: the caller's promise.
        unsafe { self.transfer(libc::process_vm_writev, remote, local, len) }
    }

    /// # Safety
    /// The end that `call` writes to may be written.
    unsafe fn transfer(
        self,
        call: Transfer,
        remote: usize,
        local: usize,
        len: usize,
    ) -> Result<(), Shortfall> {
        let mut done = 0;
        // One call moves at most 2 GiB.
        while done < len {
            let rest = |base: usize| libc::iovec {
                iov_base: (base + done) as *mut _,
                iov_len: len - done,
            };
            let shortfall = |error| Err(Shortfall { error, is_partial: done > 0 });
            // SAFETY: the kernel checks both ranges.
            match unsafe {
                call(self.0.as_raw_nonzero().get(), &rest(local), 1, &rest(remote), 1, 0)
            } {
                ..0 => return shortfall(io::Error::last_os_error()),
                0 => return shortfall(io::ErrorKind::UnexpectedEof.into()),
                moved => done += moved as usize,
            }
        }
        Ok(())
    }
}
