//! Files. Each rank has its own descriptor, and collective reads and writes are independent ones.

mod access;
mod mode;
mod view;

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

pub use mode::{FileMode, FileModes};
use view::View;
pub use view::Whence;

use crate::{
    Class, Comm, Error, Group, Handler, HandlerSlot, Id, Info, Kind, Outcome, Policy, Result,
};
use crate::{ensure, error};

/// An open file. Clones are the same file.
#[derive(Clone)]
pub struct File(Arc<Inner>);

struct Inner {
    id: Id,
    comm: Comm,
    path: PathBuf,
    mode: FileModes,
    descriptor: fs::File,
    handler: HandlerSlot,
    state: Mutex<State>,
}

struct State {
    view: View,
    /// The individual file pointer, in etypes.
    position: usize,
    atomic: bool,
    /// The result of a split collective that has begun and not ended.
    split: Option<Outcome>,
}

/// The handler of `MPI_FILE_NULL`, which each file starts with.
static DEFAULT_HANDLER: HandlerSlot =
    HandlerSlot::new(Kind::File, Handler::Predefined(Policy::Return));

fn failure(action: &str, path: &Path, error: io::Error) -> Error {
    let class = match error.kind() {
        ErrorKind::NotFound => Class::NoSuchFile,
        ErrorKind::PermissionDenied => Class::Access,
        ErrorKind::AlreadyExists => Class::FileExists,
        ErrorKind::StorageFull => Class::NoSpace,
        ErrorKind::QuotaExceeded => Class::Quota,
        ErrorKind::ReadOnlyFilesystem => Class::ReadOnly,
        ErrorKind::ResourceBusy | ErrorKind::ExecutableFileBusy => Class::FileInUse,
        ErrorKind::InvalidFilename | ErrorKind::IsADirectory | ErrorKind::NotADirectory => {
            Class::BadFile
        }
        _ => Class::Io,
    };
    Error::new(class, format_args!("could not {action} {}: {error}", path.display()))
}

fn non_negative(name: &str, value: isize) -> Result<usize> {
    value.try_into().map_err(|_| error!(Arg, "{name} is {value}, but must not be negative"))
}

impl File {
    /// Opens a file on every rank, or on none.
    pub fn open(comm: &Comm, path: &Path, mode: FileModes) -> Result<File> {
        let comm = comm.twin(None)?;
        let same = comm.share(mode.bits())?.iter().all(|&bits| bits == mode.bits());
        ensure!(same, NotSame, "amode is not the same on every rank");
        mode.check()?;

        let open = |flags| {
            let mut options = fs::OpenOptions::new();
            options.read(mode.can_read()).write(mode.can_write()).custom_flags(flags);
            options.open(path).map_err(|error| failure("open", path, error))
        };
        // The first rank creates the file alone, so that MPI_MODE_EXCL does not trip the others.
        let first =
            comm.agree((comm.rank() == 0).then(|| open(mode.creation_flags())).transpose())?;
        let descriptor = comm.agree(first.map_or_else(|| open(0), Ok))?;
        let file = File(Arc::new(Inner {
            id: Id::fresh(),
            comm,
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            mode,
            descriptor,
            handler: HandlerSlot::new(Kind::File, DEFAULT_HANDLER.get()),
            state: Mutex::new(State {
                view: View::bytes(),
                position: 0,
                atomic: false,
                split: None,
            }),
        }));
        if mode.has(FileMode::Append) {
            file.0.state.lock().position = file.0.comm.agree(file.size())?;
        }
        Ok(file)
    }

    /// Deletes a file that is not open.
    pub fn delete(path: &Path) -> Result<()> {
        fs::remove_file(path).map_err(|error| failure("delete", path, error))
    }

    /// Does what `MPI_File_close` does besides dropping it.
    pub fn close(&self) -> Result<()> {
        let doomed = self.0.mode.has(FileMode::DeleteOnClose);
        self.0.comm.agree(if doomed { Ok(()) } else { self.flush() })?;
        if doomed { self.on_first_rank(|| File::delete(&self.0.path)) } else { Ok(()) }
    }

    fn failure(&self, action: &str) -> impl Fn(io::Error) -> Error {
        move |error| failure(action, &self.0.path, error)
    }

    /// Has one rank act for all, once all have arrived.
    fn on_first_rank(&self, action: impl FnOnce() -> Result<()>) -> Result<()> {
        let comm = &self.0.comm;
        comm.barrier()?.complete()?;
        comm.agree(if comm.rank() == 0 { action() } else { Ok(()) })
    }

    fn flush(&self) -> Result<()> {
        match self.0.mode.can_write().then(|| self.0.descriptor.sync_data()) {
            // Devices and pipes have nothing to flush, and say so.
            Some(Err(error)) if error.kind() != ErrorKind::InvalidInput => {
                Err(self.failure("flush")(error))
            }
            _ => Ok(()),
        }
    }

    /// Sends every rank's writes to the storage device.
    pub fn sync(&self) -> Result<()> {
        self.0.comm.agree(self.flush())
    }

    /// Its size in bytes.
    pub fn size(&self) -> Result<usize> {
        Ok(self.0.descriptor.metadata().map_err(self.failure("examine"))?.len() as usize)
    }

    /// Checks a new size, which every rank must give alike.
    fn agreed_size(&self, size: isize) -> Result<usize> {
        let same = self.0.comm.share(size)?.iter().all(|&other| other == size);
        ensure!(same, NotSame, "size is not the same on every rank");
        self.0.mode.check_write()?;
        non_negative("size", size)
    }

    /// Cuts or extends it.
    pub fn set_size(&self, size: isize) -> Result<()> {
        let size = self.agreed_size(size)?;
        self.on_first_rank(|| {
            self.0.descriptor.set_len(size as u64).map_err(self.failure("resize"))
        })
    }

    /// Reserves storage for its first `size` bytes.
    pub fn preallocate(&self, size: isize) -> Result<()> {
        use std::os::fd::AsRawFd;
        let size = self.agreed_size(size)?;
        self.on_first_rank(|| {
            // SAFETY: the call takes only numbers, and the descriptor is open.
            match (size > 0).then(|| unsafe {
                libc::posix_fallocate(self.0.descriptor.as_raw_fd(), 0, size as _)
            }) {
                None | Some(0) => Ok(()),
                Some(code) => {
                    Err(self.failure("reserve space for")(io::Error::from_raw_os_error(code)))
                }
            }
        })
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.0.id
    }

    /// The processes that opened it.
    pub fn group(&self) -> &Group {
        self.0.comm.group()
    }

    /// How it was opened.
    pub fn mode(&self) -> FileModes {
        self.0.mode
    }

    /// The hints in force. Weft acts on none that a program can give.
    pub fn hints(&self) -> Info {
        let hints = Info::default();
        hints.set("filename", &self.0.path.to_string_lossy());
        hints
    }

    /// Whether overlapping accesses are kept apart.
    pub fn is_atomic(&self) -> bool {
        self.0.state.lock().atomic
    }

    /// Sets whether overlapping accesses are kept apart.
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        let same =
            self.0.comm.share(u8::from(atomic))?.iter().all(|&other| other == u8::from(atomic));
        ensure!(same, NotSame, "flag is not the same on every rank");
        self.0.state.lock().atomic = atomic;
        Ok(())
    }

    /// The error handler of a file, or of `MPI_FILE_NULL`.
    pub fn handler(file: Option<&File>) -> &HandlerSlot {
        file.map_or(&DEFAULT_HANDLER, |file| &file.0.handler)
    }
}
