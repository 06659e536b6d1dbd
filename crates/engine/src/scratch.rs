//! Private host memory for the time of an operation.

use std::cell::RefCell;

use crate::Buffer;
use crate::error::{Error, ErrorKind, Result};

/// Fresh pages cost a fault each, so this much is kept between operations.
const KEPT_BYTES: usize = 40 << 20;
const KEPT_BLOCKS: usize = 16;

/// Aligned for any element.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Word([u8; 16]);

#[derive(Default)]
pub(crate) struct ScratchPool(RefCell<Vec<Vec<Word>>>);

/// Memory with any contents, which goes back to its pool when this is dropped.
pub(crate) struct Scratch<'a> {
    pool: &'a ScratchPool,
    memory: Vec<Word>,
    buffer: Buffer,
}

impl ScratchPool {
    pub(crate) fn take(&self, len: usize) -> Result<Scratch<'_>> {
        let words = len.div_ceil(size_of::<Word>());
        let mut kept = self.0.borrow_mut();
        let fitting = (0..kept.len())
            .filter(|&i| kept[i].capacity() >= words)
            .min_by_key(|&i| kept[i].capacity());
        let mut memory = fitting.map(|index| kept.remove(index)).unwrap_or_default();
        memory.try_reserve_exact(words).map_err(|_| {
            Error::new(
                ErrorKind::NoMemory,
                format!("there is no host memory for {len} bytes of scratch space"),
            )
        })?;
        // SAFETY: the memory is reserved, and `Scratch::buffer` says how long it lasts.
        let buffer = unsafe { Buffer::host(memory.as_mut_ptr().cast(), len) };
        Ok(Scratch { pool: self, memory, buffer })
    }
}

impl Scratch<'_> {
    /// Every operation on it must end before the scratch is dropped.
    pub(crate) fn buffer(&self) -> &Buffer {
        &self.buffer
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        let mut kept = self.pool.0.borrow_mut();
        kept.push(std::mem::take(&mut self.memory));
        while kept.len() > KEPT_BLOCKS
            || kept.iter().map(Vec::capacity).sum::<usize>() * size_of::<Word>() > KEPT_BYTES
        {
            kept.remove(0);
        }
    }
}
