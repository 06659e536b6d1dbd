//! Waiting for descriptors.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Waits until some of `files` can be read or `limit` has passed, and says for each if it can.
pub(super) fn readable<'a>(
    files: impl Iterator<Item = Option<BorrowedFd<'a>>>,
    limit: Option<Duration>,
) -> Vec<bool> {
    let files: Vec<_> = files.collect();
    let mut polled: Vec<_> =
        files.iter().flatten().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
    let timeout = limit.map_or(PollTimeout::NONE, |limit| {
        limit.as_micros().div_ceil(1000).try_into().unwrap_or(PollTimeout::MAX)
    });
    // It fails only if it is interrupted or memory is short, which passes.
    while poll(&mut polled, timeout).is_err() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let mut events = polled.iter().map(|fd| fd.any() != Some(false));
    files.iter().map(|file| file.is_some() && events.next() == Some(true)).collect()
}
