//! Says which of the process's limits a failed system call has met.

use std::io;

use rustix::io::Errno;

/// The same error, with the cure if it comes from a limit.
pub fn naming_limit(error: impl Into<io::Error>) -> io::Error {
    let error = error.into();
    let cure = match Errno::from_io_error(&error) {
        Some(Errno::MFILE) => "raise the limit on open files, `ulimit -n`",
        Some(Errno::NFILE) => "the whole system has too many; raise fs.file-max",
        Some(Errno::NOMEM) => "check `ulimit -v`, vm.max_map_count and the container's memory",
        Some(Errno::AGAIN) => {
            "check `ulimit -u`, `ulimit -v` and the container's limit on processes"
        }
        _ => return error,
    };
    io::Error::new(error.kind(), format!("{error}; {cure}"))
}
