//! Host memory of the library's own, as the engine sees it.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use weft_engine::{Buffer, Engine, Request};

use crate::{Result, environment, error};

struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, and hands out only raw pointers to them.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `start` came from the global allocator with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

/// Zeroed bytes that stay allocated for as long as any operation uses them.
#[derive(Clone)]
pub(crate) struct Staging {
    allocation: Arc<Allocation>,
    len: usize,
}

impl Staging {
    pub(crate) fn new(len: usize) -> Result<Staging> {
        Staging::aligned(len, 16)
    }

    pub(crate) fn aligned(len: usize, alignment: usize) -> Result<Staging> {
        let exhausted = || error!(NoMem, "{len} bytes of host memory could not be allocated");
        let layout = Layout::from_size_align(len.max(1), alignment).map_err(|_| exhausted())?;
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(exhausted)?;
        Ok(Staging { allocation: Arc::new(Allocation { start, layout }), len })
    }

    /// A packed copy of a buffer in any memory. It is whole when this returns.
    pub(crate) fn copy_of(from: Buffer) -> Result<Staging> {
        let staging = Staging::new(from.len())?;
        environment::run(|engine| engine.copy(from, staging.buffer()))?;
        Ok(staging)
    }

    /// Such a copy, to be sent in the buffer's place.
    pub(crate) fn stand_in(original: &Buffer) -> Result<Buffer> {
        Ok(Staging::copy_of(original.clone())?.buffer().described_like(original))
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.allocation.start.as_ptr()
    }

    pub(crate) fn buffer(&self) -> Buffer {
        // SAFETY: the bytes are host memory, and the buffer keeps them allocated.
        unsafe { Buffer::host(self.start(), self.len) }.keeping(self.allocation.clone())
    }
}

/// A word that an operation may write after the call that started it has returned.
pub(crate) struct Word(Arc<AtomicU64>);

impl Word {
    pub(crate) fn new(value: u64) -> Word {
        Word(Arc::new(value.into()))
    }

    pub(crate) fn buffer(&self) -> Buffer {
        // SAFETY: the word is host memory that may be written while shared, and the buffer keeps it.
        unsafe { Buffer::host(self.0.as_ptr().cast(), size_of::<u64>()) }.keeping(self.0.clone())
    }

    /// Call this once the operation is complete, which is what orders its write before this.
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Runs an operation that reads `input` and writes `output`.
pub(crate) fn lend<T: Pod, U: Pod>(
    input: &[T],
    output: &mut [U],
    post: impl FnOnce(&Engine, Buffer, Buffer) -> Request,
) -> Result<()> {
    // SAFETY: both slices are host memory, and stay borrowed until the operation is complete.
    let (input, output) = unsafe {
        let output_len = size_of_val(output);
        (
            Buffer::host(input.as_ptr().cast(), size_of_val(input)),
            Buffer::host(output.as_mut_ptr().cast(), output_len),
        )
    };
    environment::run(|engine| post(engine, input, output))
}

/// Copies a buffer in any memory into a slice of its length.
pub(crate) fn read(from: Buffer, into: &mut [u8]) -> Result<()> {
    lend::<u8, _>(&[], into, |engine, _, into| engine.copy(from, into))
}

/// Copies a slice into a buffer of its length in any memory.
pub(crate) fn write(from: &[u8], into: Buffer) -> Result<()> {
    lend::<_, u8>(from, &mut [], |engine, from, _| engine.copy(from, into))
}
