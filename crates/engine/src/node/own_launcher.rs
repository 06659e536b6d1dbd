//! Weft's `mpiexec` for a process that has no launcher and wants to spawn.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use weft_pmi::Client;

use crate::error::{Error, ErrorKind, Result};

/// The file that this code was loaded from. Unlike the loader's name for it, this is never relative.
fn library() -> Option<PathBuf> {
    let (here, maps) = (library as *const () as usize, std::fs::read("/proc/self/maps").ok()?);
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
        (start?..end?).contains(&here).then(|| line.find('/').map(|at| line[at..].into()))?
    })
}

/// Starts the launcher that is installed beside the library, and has it take this process as a job.
pub(super) fn start() -> Result<Client> {
    let failed = |why: String| {
        Error::new(ErrorKind::Launch, format!("{why}; start the program with mpiexec"))
    };
    let library = library().unwrap_or_default();
    let mut places = library.ancestors().skip(2).take(2).map(|prefix| prefix.join("bin/weft"));
    let command = places.find(|file| file.is_file());
    let command = command
        .ok_or_else(|| failed(format!("no bin/weft is installed beside {}", library.display())))?;
    let socket = detach(&command)
        .map_err(|error| failed(format!("cannot run {}: {error}", command.display())))?;
    Ok(Client::connect(socket, 0, 1)?)
}

/// The process that this starts forks the launcher and exits, so the application is left no child.
fn detach(command: &Path) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut child =
        Command::new(command).args(["mpiexec", "--adopt"]).stdin(OwnedFd::from(theirs)).spawn()?;
    // The application may have reaped it, and the socket tells whether all went well.
    let _ = child.wait();
    Ok(ours)
}
