//! Copies between GPU and host memory on the copy engines, which run whatever the kernels do.

use std::collections::VecDeque;

use weft_layout::Tile;

use crate::driver::{Error, NOT_READY, Raw, call};
use crate::stream::CopyStream;
use crate::{Context, Direction, Fate, Operand, Pending};

/// A stream of copies in one direction. One event covers all those between two flushes.
pub struct CopyQueue {
    pub(crate) stream: CopyStream,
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
            stream: CopyStream { raw: context.new_stream()?, direction },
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
        let mut copy_tile = |base, tile: Tile| {
            let at = host;
            host += tile.width * tile.rows;
            // SAFETY: the tile lies within the two ends that the caller vouches for.
            unsafe { self.stream.copy_tile(&entered, base, at, tile, avoid_switch) }
        };
        let issued = match gpu.block() {
            Some(address) => {
                copy_tile(address, Tile { offset: 0, width: len, pitch: len, rows: 1 })
            }
            None => gpu
                .layout
                .tiles(gpu.start..gpu.start + len)
                .try_for_each(|tile| copy_tile(gpu.base, tile)),
        };
        if issued.is_err() {
            // The caller may reuse both ends as soon as it has the error.
            self.stream.drain(context)?;
        }
        self.burst += 1;
        issued.map(|()| self.open.get_or_insert_default().clone())
    }

    /// Lets the copies started so far come to a fate.
    pub fn flush(&mut self, context: &Context) {
        let Some(pending) = self.open.take() else { return };
        let recorded =
            self.spare_events.pop().map_or_else(|| context.new_event(), Ok).and_then(|event| {
                // SAFETY: the event and the stream were made in this context.
                unsafe { call!(context.enter(), cuEventRecord(event, self.stream.raw)) }
                    .map(|()| event)
            });
        match recorded {
            Ok(event) => self.recorded.push_back((event, pending)),
            Err(_) => pending
                .settle(self.stream.drain(context).map_or_else(Fate::Failed, |()| Fate::Done)),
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
