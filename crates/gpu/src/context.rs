//! One of the application's contexts, and the calls in it that never wait for its kernels.

use std::cell::RefCell;
use std::ffi::c_int;
use std::ops::{Deref, Range};
use std::ptr;
use std::sync::atomic::AtomicU64;

use crate::driver::{ALREADY_REGISTERED, Driver, Error, Raw, SUCCESS, call};
use crate::pointer::{SYNC_MEMOPS, buffer_id, may_remain};
use crate::{Allocation, Gate};

/// A device's identity, which is the same in every process. Its ordinal is not.
pub type Uuid = [u8; 16];

/// A context's handle. A primary context keeps its handle when it is destroyed and made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextId(pub(crate) usize);

const MULTIPROCESSOR_COUNT: c_int = 16;
const KERNEL_EXEC_TIMEOUT: c_int = 17;
const THREADS_PER_MULTIPROCESSOR: c_int = 39;
const CONCURRENT_MANAGED_ACCESS: c_int = 89;
const MPS_ENABLED: c_int = 133;
const CAPTURE_MODE_RELAXED: c_int = 2;
const STREAM_NON_BLOCKING: u32 = 1;
pub(crate) const EVENT_DISABLE_TIMING: u32 = 2;
const REGISTER_PORTABLE_MAPPED: u32 = 3;

impl ContextId {
    /// The calling thread's context, or else an active primary context.
    pub fn existing() -> Option<ContextId> {
        let driver = Driver::get()?;
        Self::current(driver).map(|(id, _)| id).or_else(|| {
            (0..device_count(driver)).find_map(|device| Self::active_primary(driver, device))
        })
    }

    /// The context of an allocation, or one on its device if it has none of its own.
    pub fn of(allocation: &Allocation) -> Result<ContextId, Error> {
        allocation.context.map_or_else(|| Self::for_device(allocation.device), Ok)
    }

    fn for_device(device: i32) -> Result<ContextId, Error> {
        let driver = Driver::get().expect("GPU memory comes from a driver");
        let current = || Self::current(driver).filter(|&(_, on)| on == device).map(|(id, _)| id);
        Self::active_primary(driver, device)
            .or_else(current)
            .map_or_else(|| Self::retain(driver, device), Ok)
    }

    fn current(driver: &Driver) -> Option<(ContextId, i32)> {
        let (mut raw, mut device) = (ptr::null_mut(), 0);
        // SAFETY: both are valid places for the results.
        unsafe {
            call!(driver, cuCtxGetCurrent(&mut raw)).ok()?;
            call!(driver, cuCtxGetDevice(&mut device)).ok()?;
        }
        Some((ContextId(raw as usize), device))
    }

    /// Keeps no reference, so that the context ends when the application lets go of it.
    fn active_primary(driver: &Driver, device: i32) -> Option<ContextId> {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: both are valid places for the results.
        unsafe { call!(driver, cuDevicePrimaryCtxGetState(device, &mut flags, &mut active)) }
            .ok()?;
        let id = (active != 0).then(|| Self::retain(driver, device))?.ok()?;
        // SAFETY: this gives back the reference just taken.
        unsafe { (driver.cuDevicePrimaryCtxRelease_v2)(device) };
        Some(id)
    }

    fn retain(driver: &Driver, device: i32) -> Result<ContextId, Error> {
        let mut raw = ptr::null_mut();
        // SAFETY: `raw` is a valid place for the result.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut raw, device)) }?;
        Ok(ContextId(raw as usize))
    }
}

fn device_count(driver: &Driver) -> i32 {
    let mut count = 0;
    // SAFETY: `count` is a valid place for the result, and stays 0 on failure.
    unsafe { (driver.cuDeviceGetCount)(&mut count) };
    count
}

fn uuid(driver: &Driver, device: i32) -> Result<Uuid, Error> {
    let mut uuid = Uuid::default();
    // SAFETY: `uuid` is a valid place for the result.
    unsafe { call!(driver, cuDeviceGetUuid_v2(&mut uuid, device)) }.map(|()| uuid)
}

/// Makes a context current and the thread's capture mode relaxed, so that the application's graph
/// captures survive our calls. Dropping it puts both back.
pub(crate) struct Entered {
    driver: &'static Driver,
    previous: Option<Raw>,
    mode: c_int,
}

impl Entered {
    pub(crate) fn new(driver: &'static Driver, id: ContextId) -> Entered {
        let (mut current, mut mode) = (ptr::null_mut(), CAPTURE_MODE_RELAXED);
        // SAFETY: the places are valid. Should the context be unusable, the calls made in it say so.
        let previous = unsafe {
            (driver.cuThreadExchangeStreamCaptureMode)(&mut mode);
            let is_other =
                (driver.cuCtxGetCurrent)(&mut current) == SUCCESS && current as usize != id.0;
            (is_other && (driver.cuCtxSetCurrent)(id.0 as Raw) == SUCCESS).then_some(current)
        };
        Entered { driver, previous, mode }
    }

    /// Page-locks host memory for every context.
    ///
    /// # Safety
    /// The range stays mapped for as long as it is locked.
    pub(crate) unsafe fn register(&self, range: Range<usize>) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(self, cuMemHostRegister_v2(range.start, range.len(), REGISTER_PORTABLE_MAPPED))
        }
    }

    /// Where kernels see page-locked memory.
    pub(crate) fn device_address(&self, pinned: usize) -> Result<usize, Error> {
        let mut address = 0;
        // SAFETY: `address` is a valid place for the result.
        unsafe { call!(self, cuMemHostGetDevicePointer_v2(&mut address, pinned, 0)) }
            .map(|()| address)
    }
}

impl Deref for Entered {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.driver
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: both values are those that the driver gave this thread in `new`.
        unsafe {
            if let Some(previous) = self.previous {
                (self.driver.cuCtxSetCurrent)(previous);
            }
            (self.driver.cuThreadExchangeStreamCaptureMode)(&mut self.mode);
        }
    }
}

type CacheLine = [AtomicU64; 8];

/// Host words that the GPU uses. Large enough to fill a page of any size.
#[repr(C, align(65536))]
pub(crate) struct Page {
    pub launches: CacheLine,
    /// One for each direction of copies.
    pub marks: [CacheLine; 2],
    pub courier: CacheLine,
    /// It begins at a multiple of 128 bytes, which is a line of the GPU's.
    pub mailbox: [AtomicU64; 512],
}

const _: () = assert!(std::mem::offset_of!(Page, mailbox) % 128 == 0);

/// A context of the application's, with what Weft has made in it.
pub struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) id: ContextId,
    device: i32,
    uuid: Uuid,
    /// Never freed: a kernel that was taken back may write to it at any later time.
    pub(crate) page: &'static Page,
    /// An address and its buffer id, which goes when the context does and never comes back.
    pub(crate) sentinel: (usize, u64),
    made: RefCell<Vec<Resource>>,
}

enum Resource {
    Stream(Raw),
    Event(Raw),
    Memory(usize),
    Registration(usize),
}

impl Context {
    /// Starts to use the context `id`.
    pub fn adopt(id: ContextId) -> Result<Context, Error> {
        let driver = Driver::get().expect("a context comes from a driver");
        let entered = Entered::new(driver, id);
        let mut device = 0;
        // SAFETY: `device` is a valid place for the result.
        unsafe { call!(entered, cuCtxGetDevice(&mut device)) }?;
        let uuid = uuid(driver, device)?;
        // SAFETY: zero is a valid value of an atomic word.
        let page: &'static Page = Box::leak(unsafe { Box::new_zeroed().assume_init() });
        let mut context =
            Context { driver, id, device, uuid, page, sentinel: (0, 0), made: RefCell::default() };
        // SAFETY: the page is never freed.
        let pinned =
            unsafe { context.pin(context.page_range()) }.map(|_| context.page_range().start);
        let address = pinned.or_else(|_| context.allocate(1))?;
        context.sentinel = (address, buffer_id(driver, address));
        Ok(context)
    }

    pub(crate) fn page_range(&self) -> Range<usize> {
        let start = ptr::from_ref(self.page) as usize;
        start..start + size_of::<Page>()
    }

    pub(crate) fn enter(&self) -> Entered {
        Entered::new(self.driver, self.id)
    }

    /// The context's handle.
    pub fn id(&self) -> ContextId {
        self.id
    }

    /// The device's ordinal in this process.
    pub fn device(&self) -> i32 {
        self.device
    }

    /// The device's identity.
    pub fn uuid(&self) -> Uuid {
        self.uuid
    }

    /// False once the application has destroyed the context. Nothing made in it may be used then.
    pub fn is_alive(&self) -> bool {
        may_remain(self.driver, self.sentinel)
    }

    pub(crate) fn attribute(&self, name: c_int) -> i32 {
        let mut value = 0;
        // SAFETY: `value` is a valid place, and stays 0 if the driver is too old to know the name.
        unsafe { (self.driver.cuDeviceGetAttribute)(&mut value, name, self.device) };
        value
    }

    /// How many threads the GPU holds at a time.
    pub(crate) fn capacity(&self) -> u32 {
        (self.attribute(MULTIPROCESSOR_COUNT).max(1)
            * self.attribute(THREADS_PER_MULTIPROCESSOR).max(1024)) as u32
    }

    /// Whether the driver ends a kernel that runs for some seconds, as it does on a display's GPU.
    pub(crate) fn has_watchdog(&self) -> bool {
        self.attribute(KERNEL_EXEC_TIMEOUT) != 0
    }

    /// Whether processes share this device through MPS, and so without context switches.
    pub fn uses_mps(&self) -> bool {
        self.attribute(MPS_ENABLED) != 0
    }

    /// False before Pascal, where the CPU faults on all managed memory while any kernel runs.
    pub fn has_concurrent_managed_access(&self) -> bool {
        self.attribute(CONCURRENT_MANAGED_ACCESS) != 0
    }

    /// The devices whose memory this context's kernels can use: its own, and its peers.
    pub fn reachable_devices(&self) -> Vec<Uuid> {
        let is_peer = |other| {
            let mut can = 0;
            // SAFETY: `can` is a valid place, and stays 0 on failure.
            unsafe { (self.driver.cuDeviceCanAccessPeer)(&mut can, self.device, other) };
            can != 0
        };
        (0..device_count(self.driver))
            .filter(|&other| other == self.device || is_peer(other))
            .filter_map(|device| uuid(self.driver, device).ok())
            .collect()
    }

    /// Makes later `cudaMemcpy` calls on this allocation finish before they return. The driver
    /// honours that for `cudaMalloc` memory only.
    pub fn make_copies_synchronous(&self, allocation: &Allocation) -> Result<(), Error> {
        // SAFETY: the value is read during the call only.
        unsafe {
            call!(self.enter(), cuPointerSetAttribute(&1, SYNC_MEMOPS, allocation.range.start))
        }
    }

    /// Device memory that lasts until [`Context::release`].
    pub fn allocate(&self, len: usize) -> Result<usize, Error> {
        let address = self.briefly(move |entered| {
            let mut address = 0;
            // SAFETY: `address` is a valid place for the result.
            unsafe { call!(entered, cuMemAlloc_v2(&mut address, len)) }.map(|()| address)
        })?;
        self.made.borrow_mut().push(Resource::Memory(address));
        Ok(address)
    }

    /// Page-locks host memory, and gives the address at which kernels see it.
    ///
    /// # Safety
    /// The range stays mapped for the rest of the process.
    pub unsafe fn pin(&self, range: Range<usize>) -> Result<usize, Error> {
        let whole = range.clone();
        // SAFETY: the caller keeps the range mapped.
        match self.briefly(move |entered| unsafe { entered.register(whole) }) {
            Ok(()) => self.made.borrow_mut().push(Resource::Registration(range.start)),
            Err(error) if error.status == ALREADY_REGISTERED => {}
            Err(error) => return Err(error),
        }
        self.enter().device_address(range.start)
    }

    /// A stream of the highest priority that does not wait for the default stream.
    pub(crate) fn new_stream(&self) -> Result<Raw, Error> {
        let (entered, mut stream) = (self.enter(), ptr::null_mut());
        let (mut lowest, mut highest) = (0, 0);
        // SAFETY: all are valid places for the results.
        unsafe {
            call!(entered, cuCtxGetStreamPriorityRange(&mut lowest, &mut highest))?;
            call!(entered, cuStreamCreateWithPriority(&mut stream, STREAM_NON_BLOCKING, highest))?;
        }
        self.made.borrow_mut().push(Resource::Stream(stream));
        Ok(stream)
    }

    pub(crate) fn new_event(&self) -> Result<Raw, Error> {
        let mut event = ptr::null_mut();
        // SAFETY: `event` is a valid place for the result.
        unsafe { call!(self.enter(), cuEventCreate(&mut event, EVENT_DISABLE_TIMING)) }?;
        self.made.borrow_mut().push(Resource::Event(event));
        Ok(event)
    }

    /// Frees all that Weft made in the context. It no longer counts as alive afterwards.
    pub fn release(&self, _: &Gate) {
        let entered = self.enter();
        for resource in self.made.take() {
            // SAFETY: each was made in this context and is freed once. The gate shows that none is in use.
            unsafe {
                match resource {
                    Resource::Stream(stream) => (entered.cuStreamDestroy_v2)(stream),
                    Resource::Event(event) => (entered.cuEventDestroy_v2)(event),
                    Resource::Memory(address) => (entered.cuMemFree_v2)(address),
                    Resource::Registration(address) => (entered.cuMemHostUnregister)(address),
                };
            }
        }
    }
}
