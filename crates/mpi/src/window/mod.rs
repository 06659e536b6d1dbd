//! Windows that are synchronised by fences.
//!
//! An access is checked and queued at its origin. The fence tells each target what is coming, and then
//! the data moves as ordinary messages, so a window can be any kind of memory.

mod access;
mod fence;

use std::sync::Arc;

use parking_lot::Mutex;
use weft_layout::Layout;

use access::Access;
pub use access::Target;

use crate::staging::Staging;
use crate::{
    Address, Attributed, Attributes, Comm, Group, Handler, HandlerSlot, Id, Info, Kind, Object,
};
use crate::{Policy, Result, ensure, memory};

/// How a window got its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// The program gave it.
    Create,
    /// The library allocated it.
    Allocate,
    /// The program attaches it, piece by piece.
    Dynamic,
    /// The library allocated it, and every rank can load from and store to all of it.
    Shared,
}

/// Whether a lock admits others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockType {
    /// It admits none.
    Exclusive,
    /// It admits other shared locks.
    Shared,
}

/// A window. Clones are the same window.
#[derive(Clone)]
pub struct Window(Arc<Inner>);

struct Inner {
    id: Id,
    comm: Comm,
    base: Address,
    /// Each rank's size and displacement unit, in bytes.
    extents: Vec<[isize; 2]>,
    /// The memory, if the library allocated it.
    allocation: Option<Staging>,
    /// The accesses of the open epoch, if one is open.
    epoch: Mutex<Option<Vec<Access>>>,
    name: Mutex<String>,
    handler: HandlerSlot,
    attributes: Attributes,
}

impl Window {
    fn new(
        comm: &Comm,
        memory: Result<(Address, Option<Staging>)>,
        size: isize,
        unit: isize,
    ) -> Result<Window> {
        let check = || {
            ensure!(size >= 0, Size, "size is {size}, but must not be negative");
            ensure!(unit > 0, Disp, "disp_unit is {unit}, but must be at least 1");
            let (base, allocation) = memory?;
            base.check(0, size as usize)?;
            base.buffer(Layout::block(size as usize))?;
            Ok((base, allocation))
        };
        let (base, allocation) = comm.agree(check())?;
        let comm = comm.twin(None)?;
        Ok(Window(Arc::new(Inner {
            id: Id::fresh(),
            extents: comm.share([size, unit])?,
            comm,
            base,
            allocation,
            epoch: Mutex::default(),
            name: Mutex::default(),
            handler: HandlerSlot::new(Kind::Window, Handler::Predefined(Policy::AreFatal)),
            attributes: Attributes::default(),
        })))
    }

    /// A window on the program's memory.
    pub fn create(comm: &Comm, base: Address, size: isize, unit: isize) -> Result<Window> {
        Window::new(comm, Ok((base, None)), size, unit)
    }

    /// A window on new host memory, with that memory's address.
    pub fn allocate(comm: &Comm, size: isize, unit: isize, info: &Info) -> Result<(usize, Window)> {
        let memory = memory::aligned_as_asked(size, info).map(|memory| {
            // SAFETY: the window keeps the memory, and no access is allowed beyond its size.
            (unsafe { Address::new(memory.start(), "the window") }, Some(memory))
        });
        let window = Window::new(comm, memory, size, unit)?;
        Ok((window.base(), window))
    }

    /// Does what `MPI_Win_free` does besides dropping it.
    pub fn retire(&self) -> Result<()> {
        let idle = self.0.epoch.lock().as_ref().is_none_or(Vec::is_empty);
        ensure!(idle, RmaSync, "win has accesses that no MPI_Win_fence has completed");
        self.delete_attributes()?;
        self.0.comm.barrier()?.complete()
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.0.id
    }

    /// Where this rank's memory starts.
    pub fn base(&self) -> usize {
        self.0.base.value()
    }

    /// This rank's size and displacement unit, at an address that lasts as long as the window.
    pub fn extent(&self) -> &[isize; 2] {
        &self.0.extents[self.0.comm.rank()]
    }

    /// How it got its memory.
    pub fn flavor(&self) -> Flavor {
        if self.0.allocation.is_some() { Flavor::Allocate } else { Flavor::Create }
    }

    /// Its processes.
    pub fn group(&self) -> &Group {
        self.0.comm.group()
    }

    /// Its name.
    pub fn name(&self) -> String {
        self.0.name.lock().clone()
    }

    /// Names it.
    pub fn set_name(&self, name: &str) {
        name.trim_end_matches(' ').clone_into(&mut self.0.name.lock());
    }

    /// Its error handler.
    pub fn handler(&self) -> &HandlerSlot {
        &self.0.handler
    }
}

impl Attributed for Window {
    fn attributes(&self) -> (Object<'_>, &Attributes) {
        (Object::Window(self), &self.0.attributes)
    }
}
