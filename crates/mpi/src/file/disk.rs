//! One rank's descriptor of a file, and the system calls on it.

use std::fs;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};
use weft_os::Locking;

use super::extent::{Cluster, Extent};
use super::{FileMode, FileModes, Flow};
use crate::{Class, Error, Result, ensure};

/// Reading across a hole of this size costs about what another system call would.
pub(super) const SIEVE_HOLE: usize = 4 << 10;
/// A sieve holds this much of the file, which stays in the cache until it is picked over.
const SIEVE_BYTES: usize = 256 << 10;

pub(super) struct Disk {
    descriptor: fs::File,
    pub(super) path: PathBuf,
    /// It is a pipe or the like, which has no offsets.
    pub(super) is_stream: bool,
    /// It is an ordinary file, whose size says where reads end.
    pub(super) is_regular: bool,
    /// It has been changed since it was last flushed.
    dirty: AtomicBool,
    /// The kernel's lock belongs to the descriptor, so it does not keep this rank's threads apart.
    turn: Mutex<()>,
}

/// Keeps other ranks and threads in atomic mode from some bytes of a file.
pub(super) struct RangeLock<'a> {
    disk: &'a Disk,
    bytes: Range<usize>,
    _turn: MutexGuard<'a, ()>,
}

pub(super) fn failure(action: &str, path: &Path, error: io::Error) -> Error {
    use ErrorKind::*;
    let class = match error.kind() {
        NotFound => Class::NoSuchFile,
        PermissionDenied => Class::Access,
        AlreadyExists => Class::FileExists,
        StorageFull | FileTooLarge | WriteZero => Class::NoSpace,
        QuotaExceeded => Class::Quota,
        ReadOnlyFilesystem => Class::ReadOnly,
        ResourceBusy | ExecutableFileBusy => Class::FileInUse,
        InvalidFilename | IsADirectory | NotADirectory => Class::BadFile,
        _ => Class::Io,
    };
    Error::new(class, format_args!("could not {action} {}: {error}", path.display()))
}

impl Disk {
    /// Opens a file. Given `permissions`, it also creates it if the mode says so.
    pub(super) fn open(path: &Path, mode: FileModes, permissions: Option<u32>) -> Result<Disk> {
        let failed = |error| failure("open", path, error);
        let mut options = fs::OpenOptions::new();
        options.read(mode.can_read()).write(mode.can_write());
        if let Some(permissions) = permissions {
            options.custom_flags(mode.creation_flags()).mode(permissions);
        }
        let mut descriptor = options.open(path).map_err(failed)?;
        let kind = descriptor.metadata().map_err(failed)?.file_type();
        if kind.is_dir() {
            return Err(failed(ErrorKind::IsADirectory.into()));
        }
        let is_stream = descriptor.stream_position().is_err();
        ensure!(
            !is_stream || mode.has(FileMode::Sequential),
            Amode,
            "{} has no offsets, so amode must have MPI_MODE_SEQUENTIAL",
            path.display()
        );
        Ok(Disk {
            descriptor,
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            is_stream,
            is_regular: kind.is_file(),
            dirty: AtomicBool::new(false),
            turn: Mutex::default(),
        })
    }

    fn failure(&self, action: &str) -> impl Fn(io::Error) -> Error {
        move |error| failure(action, &self.path, error)
    }

    fn changed(&self, action: &str, result: io::Result<()>) -> Result<()> {
        self.dirty.store(true, SeqCst);
        result.map_err(self.failure(action))
    }

    /// Fills `bytes` from an offset. Returns fewer only at the end of the file.
    pub(super) fn read_at(&self, offset: usize, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < bytes.len() {
            let found = match self.is_stream {
                true => (&self.descriptor).read(&mut bytes[done..]),
                false => self.descriptor.read_at(&mut bytes[done..], (offset + done) as u64),
            };
            match found {
                Ok(0) => break,
                Ok(len) => done += len,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.failure("read")(error)),
            }
        }
        Ok(done)
    }

    /// Writes all of `bytes` at an offset, or fails.
    pub(super) fn write_at(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let result = match self.is_stream {
            true => (&self.descriptor).write_all(bytes),
            false => self.descriptor.write_all_at(bytes, offset as u64),
        };
        self.changed("write", result)
    }

    /// Fills `bytes` from an extent of their length. Returns fewer only at the end of the file.
    pub(super) fn read(&self, extent: &Extent, bytes: &mut [u8]) -> Result<usize> {
        let (mut done, mut sieve) = (0, Vec::new());
        for cluster in extent.clusters(SIEVE_HOLE, SIEVE_BYTES) {
            let wanted = &mut bytes[done..done + cluster.stream.len()];
            let found = match cluster.file.len() == wanted.len() {
                true => self.read_at(cluster.file.start, wanted)?,
                false => self.sift(extent, &cluster, &mut sieve, wanted)?,
            };
            done += found;
            if found < wanted.len() {
                break;
            }
        }
        Ok(done)
    }

    /// Reads a cluster with its holes, and keeps the rest.
    fn sift(
        &self,
        extent: &Extent,
        Cluster { stream, file }: &Cluster,
        sieve: &mut Vec<u8>,
        bytes: &mut [u8],
    ) -> Result<usize> {
        sieve.resize(file.len(), 0);
        let end = file.start + self.read_at(file.start, sieve)?;
        let cluster = Extent { stream: stream.clone(), ascends: true, ..extent.clone() };
        let kept =
            &mut bytes[..if end < file.end { cluster.bytes_before(end) } else { stream.len() }];
        let window = stream.start..stream.start + kept.len();
        let base = sieve.as_ptr().wrapping_sub(file.start);
        // SAFETY: the window's runs lie in `file`, which the sieve holds, and `kept` is as long as they.
        unsafe { extent.layout.pack(base, window, kept.as_mut_ptr()) };
        Ok(kept.len())
    }

    /// Writes `bytes` to an extent of their length, and touches none of its holes.
    pub(super) fn write(&self, extent: &Extent, mut bytes: &[u8]) -> Result<()> {
        extent.clusters(0, usize::MAX).try_for_each(|Cluster { file, .. }| {
            let run = bytes.split_off(..file.len()).expect("the extent is as long as the bytes");
            self.write_at(file.start, run)
        })
    }

    /// Sends this rank's changes to the storage device.
    pub(super) fn flush(&self) -> Result<()> {
        match self.dirty.swap(false, SeqCst).then(|| self.descriptor.sync_data()) {
            // Devices and pipes have nothing to flush, and say so.
            Some(Err(error)) if error.kind() != ErrorKind::InvalidInput => {
                self.changed("flush", Err(error))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn size(&self) -> Result<usize> {
        Ok(self.descriptor.metadata().map_err(self.failure("examine"))?.len() as usize)
    }

    pub(super) fn resize(&self, size: usize) -> Result<()> {
        self.changed("resize", self.descriptor.set_len(size as u64))
    }

    /// Reserves storage for the first `size` bytes.
    pub(super) fn reserve(&self, size: usize) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        self.changed("reserve space for", weft_os::reserve(&self.descriptor, size))
    }

    /// Waits until no conflicting access holds any of some bytes, of which there is at least one.
    pub(super) fn lock(&self, flow: Flow, bytes: Range<usize>) -> Result<RangeLock<'_>> {
        let lock = RangeLock { disk: self, bytes, _turn: self.turn.lock() };
        let kind = if flow == Flow::Read { Locking::Shared } else { Locking::Exclusive };
        lock.set(kind).map_err(self.failure("lock"))?;
        Ok(lock)
    }
}

impl RangeLock<'_> {
    /// A network file system can fail at this, which would leave other ranks waiting unexplained.
    pub(super) fn release(mut self) -> Result<()> {
        self.set(Locking::Unlocked).map_err(self.disk.failure("unlock"))?;
        self.bytes = 0..0;
        Ok(())
    }

    fn set(&self, how: Locking) -> io::Result<()> {
        weft_os::lock_range(&self.disk.descriptor, &self.bytes, how)
    }
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        // The access has failed already, and closing the file unlocks it too.
        if !self.bytes.is_empty() {
            let _ = self.set(Locking::Unlocked);
        }
    }
}
