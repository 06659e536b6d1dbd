//! Copies between GPU and host memory on the copy engines, which run whatever the kernels do.

use std::collections::VecDeque;

use weft_layout::Tile;

use crate::context::Entered;
use crate::driver::{Copy2d, Error, NOT_READY, Plane, Raw, call};
use crate::pointer::{MEMORY_TYPE_DEVICE, MEMORY_TYPE_HOST};
use crate::{Context, Fate, Operand, Pending};

/// The driver sends a shorter copy to the GPU through the compute engine, where it costs a context
/// switch of 140 µs if another process was there last. As two rows it takes a copy engine and 8 µs.
const INLINE_LIMIT: usize = 32 << 10;

/// The widest pitch that a 2-D copy accepts.
const MAX_PITCH: usize = i32::MAX as usize;

/// Which way a queue copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From GPU memory to host memory.
    ToHost,
    /// From host memory to GPU memory.
    ToGpu,
}

/// A stream of copies in one direction. One event covers all those between two flushes.
pub struct CopyQueue {
    direction: Direction,
    stream: Raw,
    open: Option<Pending>,
    recorded: VecDeque<(Raw, Pending)>,
    spare_events: Vec<Raw>,
    /// Copies since the queue was last empty.
    burst: usize,
}

impl CopyQueue {
    /// An empty queue in `context`, which is the one to pass to every method.
    pub fn new(context: &Context, direction: Direction) -> Result<CopyQueue, Error> {
        Ok(CopyQueue {
            direction,
            stream: context.new_stream()?,
            open: None,
            recorded: VecDeque::new(),
            spare_events: Vec::new(),
            burst: 0,
        })
    }

    /// Starts to copy `len` bytes between `gpu` and the block at `host`. With `avoid_switch` it
    /// keeps off the compute engine, at a small cost.
    ///
    /// # Safety
    /// Both ends are valid, and are left alone until the result has a fate.
    pub unsafe fn copy(
        &mut self,
        context: &Context,
        gpu: Operand,
        mut host: usize,
        len: usize,
        avoid_switch: bool,
    ) -> Result<Pending, Error> {
        let entered = context.enter();
        let issued = gpu.layout.tiles(gpu.start..gpu.start + len).try_for_each(|tile| {
            let at = host;
            host += tile.width * tile.rows;
            // SAFETY: the tile lies within the two ends that the caller vouches for.
            unsafe { self.copy_tile(&entered, gpu.base, at, tile, avoid_switch) }
        });
        if issued.is_err() {
            // SAFETY: the stream is ours. The caller may reuse both ends as soon as it has the error.
            unsafe { (entered.cuStreamSynchronize)(self.stream) };
        }
        self.burst += 1;
        issued.map(|()| self.open.get_or_insert_default().clone())
    }

    /// # Safety
    /// As for `copy`.
    unsafe fn copy_tile(
        &self,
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
                (0..rows).map(|row| (gpu + row * pitch, host + row * width)).try_for_each(
                    |(gpu, host)| match self.direction {
                        Direction::ToHost => {
                            call!(driver, cuMemcpyDtoHAsync_v2(host, gpu, width, self.stream))
                        }
                        Direction::ToGpu => {
                            call!(driver, cuMemcpyHtoDAsync_v2(gpu, host, width, self.stream))
                        }
                    },
                )
            }
        }
    }

    /// # Safety
    /// As for `copy`.
    unsafe fn copy_rows(
        &self,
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
        unsafe { call!(driver, cuMemcpy2DAsync_v2(&Copy2d { from, to, width, rows }, self.stream)) }
    }

    /// Puts `bytes` at `address` and waits for that alone.
    ///
    /// # Safety
    /// The GPU memory is Weft's own and not in use.
    pub(crate) unsafe fn upload(
        &self,
        context: &Context,
        address: usize,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let entered = context.enter();
        // SAFETY: `bytes` outlives the copy, which has ended when the stream is synchronised.
        unsafe {
            call!(
                entered,
                cuMemcpyHtoDAsync_v2(address, bytes.as_ptr() as usize, bytes.len(), self.stream)
            )?;
            call!(entered, cuStreamSynchronize(self.stream))
        }
    }

    /// Lets the copies started so far come to a fate.
    pub fn flush(&mut self, context: &Context) {
        let Some(pending) = self.open.take() else { return };
        let recorded =
            self.spare_events.pop().map_or_else(|| context.new_event(), Ok).and_then(|event| {
                // SAFETY: the event and the stream were made in this context.
                unsafe { call!(context.enter(), cuEventRecord(event, self.stream)) }.map(|()| event)
            });
        match recorded {
            Ok(event) => self.recorded.push_back((event, pending)),
            Err(_) => {
                // SAFETY: the stream is ours, and holds only copies, which always end.
                let waited = unsafe { call!(context.enter(), cuStreamSynchronize(self.stream)) };
                pending.settle(waited.map_or_else(Fate::Failed, |()| Fate::Done));
            }
        }
    }

    /// Settles the copies that have ended, and says whether there were any.
    pub fn poll(&mut self, context: &Context) -> bool {
        let before = self.recorded.len();
        while let Some((event, pending)) = self.recorded.front() {
            // SAFETY: the event was made in this context.
            match unsafe { call!(context.enter(), cuEventQuery(*event)) } {
                Err(error) if error.status == NOT_READY => break,
                result => pending.settle(result.map_or_else(Fate::Failed, |()| Fate::Done)),
            }
            self.spare_events.push(*event);
            self.recorded.pop_front();
        }
        if self.is_idle() {
            self.burst = 0;
        }
        self.recorded.len() < before
    }

    /// Whether every copy has its fate.
    pub fn is_idle(&self) -> bool {
        self.open.is_none() && self.recorded.is_empty()
    }

    /// How many copies have been started since the queue was last idle.
    pub fn burst(&self) -> usize {
        self.burst
    }
}
