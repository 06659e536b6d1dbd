//! Getting a process's last words out before it is killed.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::fs::{FileType, fstat};
use rustix::io::ioctl_fionread;

/// Writes out what the C library's streams hold.
pub fn flush_streams() {
    // SAFETY: a null stream stands for all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Waits, for at most `patience`, until the standard output and error have been read, if they are pipes.
pub fn await_readers(patience: Duration) {
    drain(&[std::io::stdout().as_fd(), std::io::stderr().as_fd()], patience);
}

/// Says whether nothing is left unread.
fn drain(outputs: &[BorrowedFd], patience: Duration) -> bool {
    let start = Instant::now();
    while outputs.iter().any(has_unread) {
        if start.elapsed() >= patience {
            return false;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    true
}

/// Of a terminal, socket or file the count would be that of its input.
fn has_unread(output: &BorrowedFd) -> bool {
    fstat(output).is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Fifo)
        && ioctl_fionread(output).is_ok_and(|count| count > 0)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write, pipe};
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_pipe_is_waited_for_until_its_last_byte_is_read() {
        let ((_idle, empty), (mut reader, mut writer)) = (pipe().unwrap(), pipe().unwrap());
        writer.write_all(b"ab").unwrap();
        let outputs = [empty.as_fd(), writer.as_fd()];
        reader.read_exact(&mut [0]).unwrap();
        assert!(!drain(&outputs, Duration::from_millis(5)));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(20));
                reader.read_exact(&mut [0]).unwrap();
            });
            assert!(drain(&outputs, Duration::from_secs(60)));
        });
    }

    #[test]
    fn unread_input_is_not_waited_for() {
        let (output, mut other_end) = UnixStream::pair().unwrap();
        other_end.write_all(b"typed ahead").unwrap();
        assert!(drain(&[output.as_fd()], Duration::ZERO));
    }
}
