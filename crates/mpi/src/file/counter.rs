//! The word that holds a shared file pointer.
//!
//! It lies in a `memfd` of rank 0's, which the others open through `/proc`. So it leaves no file behind,
//! and a rank moves it with one atomic operation, whatever the others are doing.

use std::ffi::CString;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::{Comm, Result, error};

const LEN: usize = size_of::<AtomicUsize>();

/// A mapping of the word.
pub(super) struct Counter(NonNull<AtomicUsize>);

// SAFETY: it owns its mapping, which holds nothing but an atomic.
unsafe impl Send for Counter {}
// SAFETY: as above.
unsafe impl Sync for Counter {}

fn name(token: usize) -> String {
    format!("weft-file-pointer-{token:x}")
}

fn create(token: usize) -> io::Result<fs::File> {
    let name = CString::new(name(token))?;
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    let file = unsafe { fs::File::from_raw_fd(descriptor) };
    file.set_len(LEN as u64).map(|()| file)
}

/// On another node the same numbers mean another file, so the name is checked first.
fn open([process, descriptor, token]: [usize; 3]) -> io::Result<fs::File> {
    let path = format!("/proc/{process}/fd/{descriptor}");
    match fs::read_link(&path)?.to_string_lossy().contains(&name(token)) {
        true => fs::OpenOptions::new().read(true).write(true).open(path),
        false => Err(ErrorKind::NotFound.into()),
    }
}

impl Counter {
    fn map(file: &fs::File) -> io::Result<Counter> {
        let (access, descriptor) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe {
            libc::mmap(std::ptr::null_mut(), LEN, access, libc::MAP_SHARED, descriptor, 0)
        };
        let mapped = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        mapped.map(Counter).ok_or_else(io::Error::last_os_error)
    }

    fn word(&self) -> &AtomicUsize {
        // SAFETY: the mapping is aligned, lasts as long as `self`, and is used only atomically.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn get(&self) -> usize {
        self.word().load(SeqCst)
    }

    pub(super) fn set(&self, value: usize) {
        self.word().store(value, SeqCst);
    }

    /// Adds to it, and returns what it was.
    pub(super) fn add(&self, amount: usize) -> usize {
        self.word().fetch_add(amount, SeqCst)
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and no reference to it is left.
        unsafe { libc::munmap(self.0.as_ptr().cast(), LEN) };
    }
}

/// A counter on every rank, or on each the reason that there is none. Most programs never use it, so
/// its absence fails only the calls that do.
pub(super) struct SharedPointer(Result<Counter>);

impl SharedPointer {
    /// Makes one that starts at rank 0's value.
    pub(super) fn new(comm: &Comm, start: usize) -> Result<SharedPointer> {
        let token = RandomState::new().hash_one(()) as usize;
        let own = (comm.rank() == 0).then(|| create(token));
        let descriptor = own.iter().flatten().next().map_or(-1, AsRawFd::as_raw_fd);
        let place = comm.follow([std::process::id() as usize, descriptor as usize, token])?;
        // Rank 0 keeps its descriptor open until all have agreed.
        let file = own.unwrap_or_else(|| open(place));
        let counter = file.as_ref().map_err(|error| error.kind().into()).and_then(Counter::map);
        if let (0, Ok(counter)) = (comm.rank(), &counter) {
            counter.set(start);
        }
        Ok(SharedPointer(comm.agree(counter.map_err(|error| {
            error!(
                UnsupportedOperation,
                "the shared file pointer is out of this rank's reach: {error}"
            )
        }))))
    }

    pub(super) fn counter(&self) -> Result<&Counter> {
        self.0.as_ref().map_err(Clone::clone)
    }
}
