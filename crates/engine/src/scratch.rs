//! Private host memory for the time of an operation.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use crate::Buffer;
use crate::error::{Error, ErrorKind, Result};

/// Fresh pages cost a fault each, so this much is kept between operations.
const KEPT_BYTES: usize = 40 << 20;
const KEPT_BLOCKS: usize = 16;
/// A block of more words serves no much shorter request, and is freed when it has lain idle.
const LARGE: usize = (1 << 20) / size_of::<Word>();
/// Beside this, the faults hardly matter.
const IDLE: Duration = Duration::from_secs(1);

/// Aligned for any element.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Word([u8; 16]);

struct Kept {
    memory: Vec<Word>,
    /// When it was last used, if it is large.
    since: Option<Instant>,
}

/// Its blocks are in the order of their last use.
#[derive(Default)]
pub(crate) struct ScratchPool(RefCell<Vec<Kept>>);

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
        let capacities = kept.iter().map(|block| block.memory.capacity()).enumerate();
        let fitting = capacities
            .filter(|(_, capacity)| (words..=words.saturating_mul(4).max(LARGE)).contains(capacity))
            .min_by_key(|&(_, capacity)| capacity);
        let mut memory = fitting.map(|(index, _)| kept.remove(index).memory).unwrap_or_default();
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
        kept.retain(|block| block.since.is_none_or(|since| since.elapsed() < IDLE));
        let memory = std::mem::take(&mut self.memory);
        kept.push(Kept { since: (memory.capacity() > LARGE).then(Instant::now), memory });
        while kept.len() > KEPT_BLOCKS || bytes_in(&kept) > KEPT_BYTES {
            kept.remove(0);
        }
    }
}

fn bytes_in(blocks: &[Kept]) -> usize {
    blocks.iter().map(|block| block.memory.capacity() * size_of::<Word>()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_requests_do_not_keep_a_large_block() {
        let pool = ScratchPool::default();
        let kept_after = |len| {
            drop(pool.take(len));
            bytes_in(&pool.0.borrow())
        };
        assert_eq!([8 << 20, 3 << 20].map(kept_after), [8 << 20; 2]);
        std::thread::sleep(IDLE);
        assert_eq!([4096, 64].map(kept_after), [4096; 2]);
    }
}
