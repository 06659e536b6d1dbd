//! Files.
//!
//! Each rank has its own descriptor. An access goes down through these modules:
//!
//! | Module | What it settles |
//! |---|---|
//! | `access` | the checks, the place in the view, and the form: blocking, nonblocking or split |
//! | `lane` | the thread on which it goes on after its call has returned |
//! | `transfer` | conversion to the file's representation, and whether the ranks aggregate |
//! | `independent` | staging, for a buffer that is not one block of host memory |
//! | `exchange`, `aggregator` | the two phases of an aggregated access |
//! | `disk` | the system calls |

mod access;
mod aggregator;
mod counter;
mod coverage;
mod datarep;
mod disk;
mod exchange;
mod extent;
mod hints;
mod independent;
mod lane;
mod mode;
mod pointer;
mod room;
mod transfer;
mod view;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;

use access::Split;
pub use access::{FileAccess, FilePosition, Flow};
use counter::Counter;
pub use datarep::{Conversions, register_datarep};
use disk::Disk;
use hints::Buffering;
use lane::Lane;
pub use mode::{FileMode, FileModes};
pub use pointer::Whence;
use view::View;

use crate::{Comm, Group, Handler, HandlerSlot, Id, Info, Kind, Policy, Result, ensure, error};

/// An open file. Clones are the same file.
#[derive(Clone)]
pub struct File(Arc<Inner>);

struct Inner {
    id: Id,
    /// Its own. The collective lane uses it too, so any other use waits for that to be empty.
    comm: Comm,
    mode: FileModes,
    /// The name and the hints that it was opened with.
    name: String,
    first_hints: Info,
    disk: Disk,
    shared: Counter,
    /// There are two so that an independent access never queues behind one that waits for other ranks.
    independent_lane: Lane,
    collective_lane: Lane,
    handler: HandlerSlot,
    state: Mutex<State>,
}

struct State {
    view: Arc<View>,
    /// The individual file pointer.
    position: usize,
    atomic: bool,
    buffering: Buffering,
    split: Option<Split>,
}

/// The handler of `MPI_FILE_NULL`, which each file starts with.
static DEFAULT_HANDLER: HandlerSlot =
    HandlerSlot::new(Kind::File, Handler::Predefined(Policy::Return));

fn non_negative(name: &str, value: isize) -> Result<usize> {
    value.try_into().map_err(|_| error!(Arg, "{name} is {value}, but must not be negative"))
}

fn check_same<T: Pod + PartialEq>(comm: &Comm, name: &str, own: T) -> Result<()> {
    let same = comm.share(own)?.iter().all(|other| *other == own);
    ensure!(same, NotSame, "{name} is not the same on every rank");
    Ok(())
}

impl File {
    /// Opens a file on every rank, or on none.
    pub fn open(comm: &Comm, path: &Path, mode: FileModes, info: &Info) -> Result<File> {
        comm.require_intra()?;
        let comm = comm.twin(None)?;
        check_same(&comm, "amode", mode.bits())?;
        mode.check()?;

        // The first rank creates the file alone, so that MPI_MODE_EXCL does not trip the others.
        let create = || Disk::open(path, mode, Some(hints::permissions(info).unwrap_or(0o666)));
        let first = comm.agree((comm.rank() == 0).then(create).transpose())?;
        let opened = first
            .map_or_else(|| Disk::open(path, mode, None), Ok)
            .and_then(|disk| Ok((if mode.has(FileMode::Append) { disk.size()? } else { 0 }, disk)));
        let (position, disk) = comm.agree(opened)?;
        let (view, buffering) =
            (View::bytes().into(), Buffering::usual(&comm).following(&comm, info)?);
        let file = File(Arc::new(Inner {
            id: Id::fresh(),
            shared: Counter::new(&comm),
            comm,
            mode,
            name: path.to_string_lossy().into_owned(),
            first_hints: info.duplicate(),
            disk,
            independent_lane: Lane::default(),
            collective_lane: Lane::default(),
            handler: HandlerSlot::new(Kind::File, DEFAULT_HANDLER.get()),
            state: Mutex::new(State { view, position, atomic: false, buffering, split: None }),
        }));
        if mode.has(FileMode::Append) {
            file.place_shared(position)?;
        }
        Ok(file)
    }

    /// Deletes a file that is not open.
    pub fn delete(path: &Path) -> Result<()> {
        fs::remove_file(path).map_err(|error| disk::failure("delete", path, error))
    }

    /// Does what `MPI_File_close` does besides dropping it. Whatever fails, no access goes on.
    pub fn close(&self) -> Result<()> {
        let (comm, doomed) = (self.quiet_comm(), self.0.mode.has(FileMode::DeleteOnClose));
        let flushed = if doomed { Ok(()) } else { self.0.disk.flush() };
        let ended = comm.agree(self.check_no_split().and(self.check_unheard()).and(flushed));
        ended.and(if doomed {
            self.on_first_rank(|| File::delete(&self.0.disk.path))
        } else {
            Ok(())
        })
    }

    /// Its communicator, once every access that this rank has started has ended.
    fn quiet_comm(&self) -> &Comm {
        self.0.independent_lane.drain();
        self.0.collective_lane.drain();
        &self.0.comm
    }

    /// Checks an argument that every rank must give alike. No rank returns before all have called.
    fn check_same<T: Pod + PartialEq>(&self, name: &str, own: T) -> Result<()> {
        check_same(self.quiet_comm(), name, own)
    }

    fn check_unheard(&self) -> Result<()> {
        self.0.independent_lane.check_unheard().and(self.0.collective_lane.check_unheard())
    }

    /// Has one rank act for all.
    fn on_first_rank(&self, action: impl FnOnce() -> Result<()>) -> Result<()> {
        let comm = &self.0.comm;
        comm.agree(if comm.rank() == 0 { action() } else { Ok(()) })
    }

    /// Sends every rank's writes to the storage device.
    pub fn sync(&self) -> Result<()> {
        self.check_no_split()?;
        let comm = self.quiet_comm();
        comm.agree(self.check_unheard().and(self.0.disk.flush()))
    }

    /// Its size in bytes.
    pub fn size(&self) -> Result<usize> {
        self.0.disk.size()
    }

    fn change_size(&self, size: isize, change: fn(&Disk, usize) -> Result<()>) -> Result<()> {
        self.check_no_split()?;
        self.check_same("size", size)?;
        let size = non_negative("size", size)?;
        self.0.mode.check_flow(Flow::Write)?;
        self.0.mode.check_seekable()?;
        self.on_first_rank(|| change(&self.0.disk, size))
    }

    /// Cuts or extends it.
    pub fn set_size(&self, size: isize) -> Result<()> {
        self.change_size(size, Disk::resize)
    }

    /// Reserves storage for its first `size` bytes.
    pub fn preallocate(&self, size: isize) -> Result<()> {
        self.change_size(size, Disk::reserve)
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

    /// Whether overlapping accesses are kept apart.
    pub fn is_atomic(&self) -> bool {
        self.0.state.lock().atomic
    }

    /// Sets whether overlapping accesses are kept apart.
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        self.check_same("flag", u8::from(atomic))?;
        self.0.state.lock().atomic = atomic;
        Ok(())
    }

    /// The error handler of a file, or of `MPI_FILE_NULL`.
    pub fn handler(file: Option<&File>) -> &HandlerSlot {
        file.map_or(&DEFAULT_HANDLER, |file| &file.0.handler)
    }
}
