//! What all the streams of one context share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::pinned::Pool;
use super::{Flags, Pinned, lifeline};
use crate::context::Entered;
use crate::driver::{Driver, Error, MemoryOperation, NOT_READY, Raw, SUCCESS, WAIT_32, WRITE_32};
use crate::kernels::{Side, Tables};
use crate::pointer::may_remain;
use crate::stream::CopyStream;
use crate::{Allocation, Context, ContextId, Direction, Gate, Kind, Operand};

const PTX: &str = concat!(include_str!("../../kernels/relay.ptx"), "\0");

/// Any thread may use it, and none of its methods waits for the application's work for long.
pub struct Depot {
    driver: &'static Driver,
    id: ContextId,
    device: i32,
    sentinel: (usize, u64),
    pool: Arc<Pool>,
    /// The kernel's handle, or 0.
    kernel: AtomicUsize,
    pub(super) has_memory_operations: bool,
    pub(super) has_watchdog: bool,
    /// Where kernels see the lifeline.
    pub(super) lifeline: usize,
    /// Two words of GPU memory that hold 0 and 1, for a stream that can set a flag only by copying.
    pub(super) constants: usize,
    own: Mutex<Own>,
}

struct Own {
    context: Context,
    copies: CopyStream,
    tables: Tables,
    module: Option<Raw>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Own {}

impl Depot {
    /// Gets ready for the streams of a context.
    pub fn new(id: ContextId) -> Result<Depot, Error> {
        let context = Context::adopt(id)?;
        let copies = CopyStream { raw: context.new_stream()?, direction: Direction::ToGpu };
        let (constants, mut values) = (context.allocate(16)?, [0u64, 1]);
        // SAFETY: the memory was allocated just now with this length, and the lifeline is never freed.
        let lifeline = unsafe {
            let values = bytemuck::cast_slice_mut(&mut values);
            copies.copy_now(&context, Direction::ToGpu, constants, values)?;
            context.pin(lifeline::page())?
        };
        // Some systems have the call and refuse it. This pair changes nothing and never waits.
        let mut trial = [WRITE_32, WAIT_32].map(|kind| MemoryOperation::new(kind, constants, 0));
        // SAFETY: the word lasts as long as the stream does.
        let trial = unsafe { context.enter().operate_on_memory(copies.raw, &mut trial) };
        copies.drain(&context)?;
        Ok(Depot {
            driver: context.driver,
            id,
            device: context.device(),
            sentinel: context.sentinel,
            pool: Arc::default(),
            kernel: AtomicUsize::new(0),
            has_memory_operations: trial.is_ok(),
            has_watchdog: context.has_watchdog(),
            lifeline,
            constants,
            own: Mutex::new(Own { context, copies, tables: Tables::for_streams(), module: None }),
        })
    }

    fn enter(&self) -> Entered {
        Entered::new(self.driver, self.id)
    }

    /// Has the driver compile and load the kernel, unless it has done so.
    pub fn load_kernel(&self, gate: &Gate) -> Result<(), Error> {
        let (entered, mut own) = (self.enter(), self.own.lock());
        if own.module.is_none() {
            let module = *own.module.insert(entered.load(PTX, gate)?);
            // SAFETY: the module was loaded just now.
            let kernel = unsafe { entered.function(module, c"weft_relay") }?;
            self.kernel.store(kernel as usize, Release);
        }
        Ok(())
    }

    pub(super) fn kernel(&self) -> Option<Raw> {
        Some(self.kernel.load(Acquire) as Raw).filter(|kernel| !kernel.is_null())
    }

    /// Whether streams can wait for a flag without a kernel or a host function.
    pub fn has_memory_operations(&self) -> bool {
        self.has_memory_operations
    }

    /// False once the application has destroyed the context.
    pub fn is_alive(&self) -> bool {
        may_remain(self.driver, self.sentinel)
    }

    /// Whether its streams can still advance, which they cannot after a kernel has faulted.
    pub fn works(&self) -> bool {
        // SAFETY: the stream was made in the context, which is alive.
        let query = || unsafe { (self.enter().cuStreamQuery)(self.own.lock().copies.raw) };
        // A fault is reported every time.
        self.is_alive() && (0..2).any(|_| matches!(query(), SUCCESS | NOT_READY))
    }

    /// Flags for an operation.
    pub fn flags(&self) -> Result<Flags, Error> {
        self.pool.take(&self.enter(), Flags::LEN).map(Flags)
    }

    /// The capacity of the block that [`Depot::mirror`] gives for `len` bytes.
    pub fn capacity_for(len: usize) -> usize {
        // Longer than flags, whose blocks must come back clear.
        len.next_power_of_two().max(2 * Flags::LEN)
    }

    /// Room for `len` bytes of mirrors.
    pub fn mirror(&self, len: usize) -> Result<Pinned, Error> {
        self.pool.take(&self.enter(), Depot::capacity_for(len))
    }

    /// What stands for memory that the driver does not know yet, since a graph will allocate it.
    pub fn future_allocation(&self) -> Allocation {
        Allocation {
            kind: Kind::Private,
            id: 0,
            range: 0..usize::MAX,
            device: self.device,
            context: None,
        }
    }

    /// Whether the context's kernels can use an allocation.
    pub(super) fn reaches(&self, allocation: &Allocation) -> bool {
        allocation.kind == Kind::Managed
            || allocation.context.map_or(allocation.device == self.device, |id| id == self.id)
    }

    pub(super) fn side(&self, operand: Operand) -> Option<Side> {
        let Own { context, copies, tables, .. } = &mut *self.own.lock();
        tables.side(context, *copies, operand)
    }

    /// Makes room for new layouts if it has run out. No stream or graph may hold a move.
    pub fn forget_layouts(&self) {
        self.own.lock().tables.recycle();
    }

    /// The bytes of pinned memory that [`Depot::trim`] would free.
    pub fn surplus(&self) -> usize {
        self.pool.surplus()
    }

    /// Frees the pinned memory that is not in use.
    pub fn trim(&self, gate: &Gate) {
        self.pool.trim(&self.enter(), gate);
    }

    /// Frees all that it holds. No stream or graph uses it any more.
    pub fn release(self, gate: &Gate) {
        self.trim(gate);
        let (entered, own) = (self.enter(), self.own.into_inner());
        // SAFETY: the module was loaded in this context, and the gate shows that nothing runs.
        own.module.map(|module| unsafe { (entered.cuModuleUnload)(module) });
        own.context.release(gate);
    }
}
