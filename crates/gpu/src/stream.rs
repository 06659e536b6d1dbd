//! The driver's copy calls, in the forms that the copy engines take.

use weft_layout::Tile;

use crate::{Context, Operand};

use crate::context::Entered;
use crate::driver::{Copy2d, Error, Plane, Raw, call};
use crate::pointer::{MEMORY_TYPE_DEVICE, MEMORY_TYPE_HOST};

/// The driver sends a shorter copy to the GPU through the compute engine, where it costs a context
/// switch of 140 µs if another process was there last. As two rows it takes a copy engine and 8 µs.
pub(crate) const INLINE_LIMIT: usize = 32 << 10;

/// The widest pitch that a 2-D copy accepts.
const MAX_PITCH: usize = i32::MAX as usize;

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From GPU memory to host memory.
    ToHost,
    /// From host memory to GPU memory.
    ToGpu,
}

/// A stream, for copies between host and GPU. One of Weft's holds only those, which always end.
#[derive(Clone, Copy)]
pub(crate) struct CopyStream {
    pub raw: Raw,
    pub direction: Direction,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for CopyStream {}

impl CopyStream {
    /// Waits for the stream's copies if a call has failed, since its caller may then reuse their ends.
    pub(crate) fn drain_on_failure(
        self,
        entered: &Entered,
        result: Result<(), Error>,
    ) -> Result<(), Error> {
        // SAFETY: the stream was made in this context.
        let drain = || unsafe { call!(entered, cuStreamSynchronize(self.raw)) };
        result.or_else(|error| drain().and(Err(error)))
    }

    /// Whether all its work has ended, as the error `NOT_READY` if not.
    pub(crate) fn query(self, entered: &Entered) -> Result<(), Error> {
        // SAFETY: the stream was made in this context.
        unsafe { call!(entered, cuStreamQuery(self.raw)) }
    }

    /// Starts to copy `len` bytes between `gpu` and the block at `host`.
    ///
    /// # Safety
    /// As for `copy_tile`.
    pub(crate) unsafe fn copy(
        self,
        entered: &Entered,
        gpu: Operand,
        mut host: usize,
        len: usize,
        avoid_switch: bool,
    ) -> Result<(), Error> {
        let mut copy_tile = |base, tile: Tile| {
            let at = host;
            host += tile.width * tile.rows;
            // SAFETY: the tile lies within the two ends that the caller vouches for.
            unsafe { self.copy_tile(entered, base, at, tile, avoid_switch) }
        };
        match gpu.block() {
            Some(address) => {
                copy_tile(address, Tile { offset: 0, width: len, pitch: len, rows: 1 })
            }
            None => gpu
                .layout
                .tiles(gpu.start..gpu.start + len)
                .try_for_each(|tile| copy_tile(gpu.base, tile)),
        }
    }

    /// Starts to copy between a tile at `base` and a block at `host`.
    ///
    /// # Safety
    /// Both ends are valid, and are left alone until the copy has ended.
    pub(crate) unsafe fn copy_tile(
        self,
        driver: &Entered,
        base: usize,
        host: usize,
        Tile { offset, width, pitch, rows }: Tile,
        avoid_switch: bool,
    ) -> Result<(), Error> {
        let gpu = base.wrapping_add_signed(offset);
        let as_rows = avoid_switch
            && self.direction == Direction::ToGpu
            && (2..INLINE_LIMIT).contains(&width);
        // SAFETY: each of these copies covers bytes of the tile only.
        unsafe {
            if rows > 1 && pitch <= MAX_PITCH {
                self.copy_rows(driver, gpu, host, width, pitch, rows)
            } else if rows == 1 && as_rows {
                self.copy_rows(driver, gpu, host, width / 2, width / 2, 2)?;
                if width % 2 == 1 {
                    self.copy_rows(driver, gpu + width - 2, host + width - 2, 1, 1, 2)?;
                }
                Ok(())
            } else {
                (0..rows).try_for_each(|row| {
                    self.copy_block(driver, gpu + row * pitch, host + row * width, width)
                })
            }
        }
    }

    /// # Safety
    /// As for `copy_tile`.
    pub(crate) unsafe fn copy_block(
        self,
        driver: &Entered,
        gpu: usize,
        host: usize,
        len: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.direction {
                Direction::ToHost => call!(driver, cuMemcpyDtoHAsync_v2(host, gpu, len, self.raw)),
                Direction::ToGpu => call!(driver, cuMemcpyHtoDAsync_v2(gpu, host, len, self.raw)),
            }
        }
    }

    /// # Safety
    /// As for `copy_tile`.
    unsafe fn copy_rows(
        self,
        driver: &Entered,
        device: usize,
        host: usize,
        width: usize,
        pitch: usize,
        rows: usize,
    ) -> Result<(), Error> {
        let gpu =
            Plane { x: 0, y: 0, memory_type: MEMORY_TYPE_DEVICE, host: 0, device, array: 0, pitch };
        let host = Plane { memory_type: MEMORY_TYPE_HOST, host, device: 0, pitch: width, ..gpu };
        let (from, to) =
            if self.direction == Direction::ToHost { (gpu, host) } else { (host, gpu) };
        // SAFETY: the caller vouches for the memory, and the description is read during the call only.
        unsafe { call!(driver, cuMemcpy2DAsync_v2(&Copy2d { from, to, width, rows }, self.raw)) }
    }

    /// Waits for the stream's copies.
    pub(crate) fn drain(self, context: &Context) -> Result<(), Error> {
        let raw = self.raw as usize;
        // SAFETY: the stream was made in this context.
        context.briefly(move |entered| unsafe { call!(entered, cuStreamSynchronize(raw as Raw)) })
    }

    /// Copies between `bytes` and the GPU memory at `address`, and waits for that. A copy that is
    /// overdue still happens, before any later one in the stream.
    ///
    /// # Safety
    /// The GPU memory is Weft's own, and as long.
    pub(crate) unsafe fn copy_now(
        self,
        context: &Context,
        direction: Direction,
        address: usize,
        bytes: &mut [u8],
    ) -> Result<(), Error> {
        let (mut copy, raw) = (bytes.to_vec(), self.raw as usize);
        let copy = context.briefly(move |entered| {
            let (host, width) = (copy.as_mut_ptr() as usize, copy.len());
            let tile = Tile { offset: 0, width, pitch: width, rows: 1 };
            let stream = CopyStream { raw: raw as Raw, direction };
            // SAFETY: `copy` outlives the copy, since the stream is drained whatever happens.
            unsafe {
                let started = stream.copy_tile(entered, address, host, tile, true);
                started.and(call!(entered, cuStreamSynchronize(stream.raw))).map(|()| copy)
            }
        })?;
        bytes.copy_from_slice(&copy);
        Ok(())
    }
}
