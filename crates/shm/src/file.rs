//! The files behind shared memory, which have no name and lie in no file system.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Resource, getrlimit};
use weft_os::naming_limit;

/// A file of `len` zeros. `label` shows in `/proc`.
pub(crate) fn memory_file(label: &str, len: usize) -> io::Result<OwnedFd> {
    // Going past this limit would raise SIGXFSZ.
    if let Some(most) = getrlimit(Resource::Fsize).current.filter(|&most| most < len as u64) {
        let message = format!(
            "it counts as a file of {len} bytes, and the limit on those is {most}; raise `ulimit -f`"
        );
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    let file = memfd_create(label, MemfdFlags::CLOEXEC).map_err(|error| match error {
        Errno::PERM | Errno::ACCESS | Errno::NOSYS => io::Error::other(format!(
            "memfd_create failed: {error}; allow that call in the container's seccomp profile"
        )),
        _ => naming_limit(error),
    })?;
    retry_on_intr(|| ftruncate(&file, len as u64))?;
    Ok(file)
}
