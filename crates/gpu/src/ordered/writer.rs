//! Turns fills, signals, waits and drains into the fewest driver calls that this system allows.
//!
//! | | first choice | then | last |
//! |---|---|---|---|
//! | move | the kernel | | a copy engine |
//! | signal, reset | a launch that is there anyway | a stream write | the kernel, or a copy of a constant |
//! | wait | in a graph, the kernel | a stream wait | the kernel, or a host function |
//!
//! A kernel's wait shares a launch with the moves around it, which takes a third off a short step. But
//! it keeps a time-sliced GPU from the process that it waits for, and a watchdog would end it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use weft_layout::{Layout, Tile};

use super::flags::Word;
use super::launch::{Launch, Mirroring, Stage};
use super::{Capture, Depot, Flags, Pinned, UserStream};
use crate::context::Entered;
use crate::driver::{
    Error, KernelNode, MEMORY_OPERATIONS_PER_CALL, MemoryOperation, Raw, WAIT_32, WRITE_32, call,
};
use crate::kernels::THREADS;
use crate::stream::CopyStream;
use crate::{Allocation, Direction, Operand};

/// One block moves up to this many words, in four trips over the bus. More get a launch of their own.
const NARROW_WORDS: u64 = 4 * THREADS as u64;
/// Enough loads in flight to keep the bus busy.
const MOST_BLOCKS: u64 = 64;
/// A copy engine is as fast as the kernel for a longer block, and leaves the multiprocessors free.
const KERNEL_LIMIT: usize = 128 << 10;

/// How some bytes of a GPU buffer get to and from their mirror.
pub struct Move(Way);

enum Way {
    Kernel(Mirroring),
    Copies { base: usize, layout: Layout, start: usize, len: usize, host: usize },
}

impl Move {
    /// Whether a drain stops at the end of the message. If not, it writes the whole mirror back.
    pub fn stops_short(&self) -> bool {
        matches!(self.0, Way::Kernel(_))
    }
}

/// Work for a stream, in the order of the fields. Each awaited release is reset at the end.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Orders<'a> {
    pub fills: Vec<&'a Move>,
    pub signals: Vec<&'a Flags>,
    pub awaits: Vec<&'a Flags>,
    pub drains: Vec<&'a Move>,
}

/// The last node of a graph that is being captured, if that is a launch of one block.
pub struct Tail {
    node: usize,
    launch: Launch,
}

/// Puts work on a stream, for the length of one MPI call.
pub struct Writer<'a> {
    depot: &'a Depot,
    entered: Entered,
    user: UserStream,
    stream: Raw,
    capture: Option<Capture>,
    kernel: Option<Raw>,
    is_time_sliced: bool,
    spins: bool,
    // What has been gathered for the next driver call. At most one of the two holds anything.
    launch: Launch,
    operations: Vec<MemoryOperation>,
}

impl<'a> Writer<'a> {
    /// A writer for a stream of the depot's context.
    pub fn new(
        depot: &'a Depot,
        stream: UserStream,
        capture: Option<Capture>,
        is_time_sliced: bool,
    ) -> Self {
        let is_captured = capture.is_some();
        let (kernel, spinning_pays) = (depot.kernel(), is_captured && !is_time_sliced);
        Writer {
            depot,
            entered: stream.enter(),
            user: stream,
            stream: stream.raw(),
            capture,
            kernel,
            is_time_sliced,
            spins: kernel.is_some()
                && !depot.has_watchdog
                && (spinning_pays || !depot.has_memory_operations),
            launch: Launch::new(depot.lifeline, !is_captured),
            operations: Vec::new(),
        }
    }

    /// Chooses the way between `len` bytes of `gpu` and a mirror, which is at an offset in a block.
    /// For a drain that may stop short, `partial` has how many bytes of the buffer come before these.
    pub fn plan(
        &self,
        (gpu, allocation): (Operand, &Allocation),
        len: usize,
        (block, offset): (&Pinned, usize),
        flags: &Flags,
        partial: Option<usize>,
    ) -> Move {
        let host = block.word(offset);
        // A copy engine needs no turn on a time-sliced GPU, but only the kernel can stop short.
        let copies_are_better = gpu.block().is_some()
            && partial.is_none()
            && (self.is_time_sliced || len > KERNEL_LIMIT);
        let may_launch = self.kernel.is_some() && self.depot.reaches(allocation);
        let Some(side) = (may_launch && !copies_are_better).then(|| self.depot.side(gpu)).flatten()
        else {
            let (base, layout, start) = (gpu.base, gpu.layout.clone(), gpu.start);
            return Move(Way::Copies { base, layout, start, len, host: host.host });
        };
        let bits = gpu.address_bits() | host.device | len;
        Move(Way::Kernel(Mirroring {
            host: host.device as u64,
            len: len as u64,
            word_size: [16, 8, 4].into_iter().find(|&size| bits.is_multiple_of(size)).unwrap_or(1)
                as u64,
            arrived: flags.arrived().device as u64,
            skip: partial.unwrap_or(0) as u64,
            block: gpu.block().unwrap_or(0) as u64,
            gpu: side,
        }))
    }

    /// Enqueues the work. After a failure any first part of it may be in the stream.
    ///
    /// # Safety
    /// The buffers, mirrors and flags stay valid for as long as the stream, or its graph, can come to them.
    pub unsafe fn write(mut self, orders: &Orders, tail: &mut Option<Tail>) -> Result<(), Error> {
        *tail = tail.take().and_then(|tail| self.join(orders, tail));
        if tail.is_some() && orders.awaits.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's promise is all that these need.
        unsafe {
            if tail.take().is_none() {
                orders.fills.iter().try_for_each(|fill| self.transfer(Stage::Fill, fill))?;
                let signal = |flags: &&Flags| self.set(Stage::Signal, flags.reached());
                orders.signals.iter().try_for_each(signal)?;
            }
            orders.awaits.iter().try_for_each(|flags| self.wait(flags.released()))?;
            orders.drains.iter().try_for_each(|drain| self.transfer(Stage::Drain, drain))?;
            orders.awaits.iter().try_for_each(|flags| self.set(Stage::Reset, flags.released()))?;
        }
        let launch = (self.capture.is_some() && !self.launch.is_empty()).then_some(self.launch);
        // SAFETY: the caller's promise.
        unsafe { self.flush() }?;
        *tail = launch
            .and_then(|launch| Some(Tail { node: self.user.capture().ok()??.last_node?, launch }));
        Ok(())
    }

    /// Adds starts to the launch before them, if nothing has come between. A halo's many starts then cost
    /// one node, and the next node is begun while the host is at work on them. A wait never joins, since
    /// another stream may depend on that launch through an event.
    fn join(&self, orders: &Orders, Tail { node, mut launch }: Tail) -> Option<Tail> {
        (!orders.signals.is_empty() && self.capture.as_ref()?.last_node == Some(node))
            .then_some(())?;
        let (fills, signals) = launch.starting_stages();
        for Move(way) in &orders.fills {
            match way {
                Way::Kernel(fill) if fill.words() <= NARROW_WORDS => {
                    launch.add_move(fills, fill)?
                }
                _ => return None,
            }
        }
        orders
            .signals
            .iter()
            .try_for_each(|flags| launch.add_flag(signals, flags.reached().device))?;
        let (function, argument) = (self.kernel?, (&raw mut launch).cast());
        let (grid, block, arguments) = ([1; 3], [THREADS, 1, 1], &raw const argument);
        let new = KernelNode {
            function,
            grid,
            block,
            shared_bytes: 0,
            arguments,
            extra: std::ptr::null(),
        };
        // SAFETY: the node is a launch of this kernel, and the driver copies the argument during the call.
        unsafe { call!(self.entered, cuGraphKernelNodeSetParams(node as Raw, &new)) }.ok()?;
        Some(Tail { node, launch })
    }
}

/// These share the promise that [`Writer::write`] asks for.
impl Writer<'_> {
    unsafe fn flush(&mut self) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.operations.is_empty() {
                self.entered.operate_on_memory(self.stream, &mut self.operations)?;
                self.operations.clear();
            }
            if self.launch.is_empty() { Ok(()) } else { self.launch_on(1) }
        }
    }

    unsafe fn launch_on(&mut self, blocks: u32) -> Result<(), Error> {
        let (kernel, argument) = (self.kernel.expect("there is a kernel"), &raw mut self.launch);
        // SAFETY: the argument is this kernel's, and the caller vouches for what it names.
        unsafe { self.entered.launch(kernel, [blocks, THREADS], self.stream, argument.cast()) }?;
        self.launch.clear();
        Ok(())
    }

    unsafe fn add_to_launch(
        &mut self,
        add: impl Fn(&mut Launch) -> Option<()>,
    ) -> Result<(), Error> {
        while !self.operations.is_empty() || add(&mut self.launch).is_none() {
            // SAFETY: the caller's promise.
            unsafe { self.flush() }?;
        }
        Ok(())
    }

    unsafe fn add_operation(&mut self, kind: u32, flag: Word, value: u64) -> Result<(), Error> {
        if !self.launch.is_empty() || self.operations.len() == MEMORY_OPERATIONS_PER_CALL {
            // SAFETY: the caller's promise.
            unsafe { self.flush() }?;
        }
        self.operations.push(MemoryOperation::new(kind, flag.device, value));
        Ok(())
    }

    unsafe fn transfer(&mut self, stage: Stage, Move(way): &Move) -> Result<(), Error> {
        // SAFETY: the caller's promise, and the tiles lie within the move.
        unsafe {
            match way {
                Way::Kernel(mirroring) => {
                    let words = mirroring.words();
                    if words <= NARROW_WORDS {
                        return self.add_to_launch(|launch| launch.add_move(stage, mirroring));
                    }
                    self.flush()?;
                    self.launch.add_move(stage, mirroring);
                    self.launch_on(words.div_ceil(2 * u64::from(THREADS)).min(MOST_BLOCKS) as u32)
                }
                &Way::Copies { base, ref layout, start, len, host } => {
                    self.flush()?;
                    let direction =
                        if stage == Stage::Fill { Direction::ToHost } else { Direction::ToGpu };
                    let (stream, gpu) = (
                        CopyStream { raw: self.stream, direction },
                        Operand { base, layout, start },
                    );
                    stream.copy(&self.entered, gpu, host, len, self.is_time_sliced)
                }
            }
        }
    }

    unsafe fn set(&mut self, stage: Stage, flag: Word) -> Result<(), Error> {
        let value = u64::from(stage == Stage::Signal);
        // SAFETY: the caller's promise, and the constants last as long as the depot.
        unsafe {
            if self.spins || !self.launch.is_empty() {
                self.add_to_launch(|launch| launch.add_flag(stage, flag.device))
            } else if self.depot.has_memory_operations {
                self.add_operation(WRITE_32, flag, value)
            } else {
                let (stream, word) =
                    (CopyStream { raw: self.stream, direction: Direction::ToHost }, 8);
                let tile = Tile { offset: word * value as isize, width: 4, pitch: 4, rows: 1 };
                stream.copy_tile(&self.entered, self.depot.constants, flag.host, tile, false)
            }
        }
    }

    unsafe fn wait(&mut self, flag: Word) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.spins {
                self.add_to_launch(|launch| launch.add_flag(Stage::Await, flag.device))
            } else if self.depot.has_memory_operations {
                self.add_operation(WAIT_32, flag, 1)
            } else {
                self.flush()?;
                call!(self.entered, cuLaunchHostFunc(self.stream, wait_on_host, flag.host as Raw))
            }
        }
    }
}

unsafe extern "C" fn wait_on_host(flag: Raw) {
    // SAFETY: it is an aligned flag, which lasts until the stream has reset it.
    let flag = unsafe { AtomicU64::from_ptr(flag.cast()) };
    while flag.load(Acquire) == 0 {
        std::thread::sleep(Duration::from_micros(20));
    }
}
