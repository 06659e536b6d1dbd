//! The driver's entry points that Weft uses, their structures and their errors.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::Range;
use std::{fmt, ptr};

/// A context, stream, event, module or function.
pub(crate) type Raw = *mut c_void;
pub(crate) type Status = c_int;
/// A function that the driver calls on a thread of its own.
pub(crate) type HostFunction = unsafe extern "C" fn(Raw);

pub(crate) const SUCCESS: Status = 0;
pub(crate) const OUT_OF_MEMORY: Status = 2;
pub(crate) const DEINITIALIZED: Status = 4;
pub(crate) const INVALID_CONTEXT: Status = 201;
pub(crate) const INVALID_HANDLE: Status = 400;
pub(crate) const NOT_READY: Status = 600;
pub(crate) const ALREADY_REGISTERED: Status = 712;
pub(crate) const NOT_PERMITTED: Status = 800;
const NOT_SUPPORTED: Status = 801;
/// What calls return that do not go with a graph capture.
pub(crate) const CAPTURE_ERRORS: Range<Status> = 900..909;

/// A driver call that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    pub(crate) call: &'static str,
    pub(crate) status: Status,
}

impl Error {
    /// Whether the call was merely held up, and may succeed later.
    pub fn is_overdue(self) -> bool {
        self.status == NOT_READY
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} returned {}", self.call, self.status)?;
        let mut name = ptr::null();
        if let Some(driver) = Driver::get()
            // SAFETY: `name` is a valid place for the result.
            && unsafe { (driver.cuGetErrorName)(self.status, &mut name) } == SUCCESS
        {
            // SAFETY: on success the driver has stored the address of a static C string.
            write!(f, " ({})", unsafe { CStr::from_ptr(name) }.to_string_lossy())?;
        }
        Ok(())
    }
}

/// Calls an entry point, and turns its status into a `Result` that names it.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match ($driver.$name)($($argument),*) {
            $crate::driver::SUCCESS => Ok(()),
            status => Err($crate::driver::Error { call: stringify!($name), status }),
        }
    };
}
pub(crate) use call;

/// `CUDA_MEMCPY2D`'s description of one end.
#[repr(C)]
pub(crate) struct Plane {
    pub x: usize,
    pub y: usize,
    pub memory_type: c_uint,
    pub host: usize,
    pub device: usize,
    pub array: usize,
    pub pitch: usize,
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub(crate) struct Copy2d {
    pub from: Plane,
    pub to: Plane,
    pub width: usize,
    pub rows: usize,
}

/// `CUmemcpyAttributes`.
#[repr(C)]
pub(crate) struct CopyAttributes {
    pub order: c_uint,
    pub location_hints: [c_int; 4],
    pub flags: c_uint,
}

/// `CUDA_KERNEL_NODE_PARAMS`, as CUDA 11 has it.
#[repr(C)]
pub(crate) struct KernelNode {
    pub function: Raw,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub arguments: *const Raw,
    pub extra: *const Raw,
}

pub(crate) const WAIT_32: c_uint = 1;
pub(crate) const WRITE_32: c_uint = 2;
pub(crate) const WRITE_64: c_uint = 5;
/// One call takes fewer than 256 of them.
pub(crate) const MEMORY_OPERATIONS_PER_CALL: usize = 128;

/// `CUstreamBatchMemOpParams`, as a write or as a wait for at least the value.
#[repr(C)]
pub(crate) struct MemoryOperation {
    operation: c_uint,
    address: usize,
    value: u64,
    flags: c_uint,
    reserved: [u64; 2],
}

impl MemoryOperation {
    pub(crate) fn new(operation: c_uint, address: usize, value: u64) -> MemoryOperation {
        MemoryOperation { operation, address, value, flags: 0, reserved: [0; 2] }
    }
}

macro_rules! entry_points {
    (required { $($name:ident($($type:ty),*);)* } optional { $($newer:ident($($newer_type:ty),*);)* }) => {
        /// The driver's entry points. All the required ones exist in CUDA 11.4.
        #[allow(non_snake_case, clippy::type_complexity)]
        pub(crate) struct Driver {
            $(pub $name: unsafe extern "C" fn($($type),*) -> Status,)*
            $(pub $newer: Option<unsafe extern "C" fn($($newer_type),*) -> Status>,)*
        }

        impl Driver {
            /// Fails with the name of an entry point that the library lacks.
            pub(crate) fn resolve(library: Raw) -> Result<Driver, &'static str> {
                // SAFETY: each name is paired with the signature that the driver's manual gives it.
                unsafe {
                    Ok(Driver {
                        $($name: symbol(library, concat!(stringify!($name), "\0")).ok_or(stringify!($name))?,)*
                        $($newer: symbol(library, concat!(stringify!($newer), "\0")),)*
                    })
                }
            }
        }
    };
}

entry_points! {
    required {
        cuGetErrorName(Status, *mut *const c_char);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGetUuid_v2(*mut [u8; 16], c_int);
        cuDeviceGetAttribute(*mut c_int, c_int, c_int);
        cuDeviceGetPCIBusId(*mut c_char, c_int, c_int);
        cuDeviceCanAccessPeer(*mut c_int, c_int, c_int);
        cuDevicePrimaryCtxGetState(c_int, *mut c_uint, *mut c_int);
        cuDevicePrimaryCtxRetain(*mut Raw, c_int);
        cuDevicePrimaryCtxRelease_v2(c_int);
        cuCtxGetCurrent(*mut Raw);
        cuCtxSetCurrent(Raw);
        cuCtxGetDevice(*mut c_int);
        cuCtxGetFlags(*mut c_uint);
        cuCtxGetStreamPriorityRange(*mut c_int, *mut c_int);
        cuThreadExchangeStreamCaptureMode(*mut c_int);
        cuPointerGetAttributes(c_uint, *const c_int, *const *mut u64, usize);
        cuPointerSetAttribute(*const c_int, c_int, usize);
        cuMemGetAddressRange_v2(*mut usize, *mut usize, usize);
        cuMemAlloc_v2(*mut usize, usize);
        cuMemFree_v2(usize);
        cuMemHostRegister_v2(usize, usize, c_uint);
        cuMemHostUnregister(usize);
        cuMemHostGetDevicePointer_v2(*mut usize, usize, c_uint);
        cuStreamCreateWithPriority(*mut Raw, c_uint, c_int);
        cuStreamDestroy_v2(Raw);
        cuStreamQuery(Raw);
        cuStreamIsCapturing(Raw, *mut c_int);
        cuStreamSynchronize(Raw);
        cuStreamGetCtx(Raw, *mut Raw);
        cuStreamGetCaptureInfo_v2(Raw, *mut c_int, *mut u64, *mut Raw, *mut *const Raw, *mut usize);
        cuGraphKernelNodeSetParams(Raw, *const KernelNode);
        cuLaunchHostFunc(Raw, HostFunction, Raw);
        cuUserObjectCreate(*mut Raw, Raw, HostFunction, c_uint, c_uint);
        cuUserObjectRelease(Raw, c_uint);
        cuGraphRetainUserObject(Raw, Raw, c_uint, c_uint);
        cuEventCreate(*mut Raw, c_uint);
        cuEventRecord(Raw, Raw);
        cuEventQuery(Raw);
        cuEventDestroy_v2(Raw);
        cuMemcpyHtoDAsync_v2(usize, usize, usize, Raw);
        cuMemcpyDtoHAsync_v2(usize, usize, usize, Raw);
        cuMemcpy2DAsync_v2(*const Copy2d, Raw);
        cuIpcGetMemHandle(*mut crate::IpcHandle, usize);
        cuIpcOpenMemHandle_v2(*mut usize, crate::IpcHandle, c_uint);
        cuIpcCloseMemHandle(usize);
        cuMemRetainAllocationHandle(*mut u64, usize);
        cuMemExportToShareableHandle(*mut c_int, u64, c_int, u64);
        cuMemImportFromShareableHandle(*mut u64, usize, c_int);
        cuMemRelease(u64);
        cuMemAddressReserve(*mut usize, usize, usize, usize, u64);
        cuMemAddressFree(usize, usize);
        cuMemMap(usize, usize, usize, u64, u64);
        cuMemUnmap(usize, usize);
        cuMemSetAccess(usize, usize, *const [c_int; 3], usize);
        cuModuleLoadData(*mut Raw, *const c_char);
        cuModuleGetFunction(*mut Raw, Raw, *const c_char);
        cuModuleUnload(Raw);
        cuLaunchKernel(Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *const Raw, *const Raw);
    }
    optional {
        cuCtxSetFlags(c_uint);
        cuCtxRecordEvent(Raw, Raw);
        cuMemGetHandleForAddressRange(*mut c_int, usize, usize, c_int, u64);
        cuMemcpyBatchAsync(*const usize, *const usize, *const usize, usize, *const CopyAttributes, *const usize, usize, *mut usize, Raw);
        cuStreamBatchMemOp_v2(Raw, c_uint, *mut MemoryOperation, c_uint);
    }
}

impl Driver {
    /// Puts `operations` on a stream of the current context.
    ///
    /// # Safety
    /// Their addresses stay valid until the stream has passed them.
    pub(crate) unsafe fn operate_on_memory(
        &self,
        stream: Raw,
        operations: &mut [MemoryOperation],
    ) -> Result<(), Error> {
        let (count, list) = (operations.len() as u32, operations.as_mut_ptr());
        // SAFETY: the list is read during the call only, and the caller vouches for the addresses.
        let status =
            self.cuStreamBatchMemOp_v2.map(|batch| unsafe { batch(stream, count, list, 0) });
        match status.unwrap_or(NOT_SUPPORTED) {
            SUCCESS => Ok(()),
            status => Err(Error { call: "cuStreamBatchMemOp", status }),
        }
    }
}

/// # Safety
/// `F` is the function pointer type of the symbol, and `name` ends in a NUL.
unsafe fn symbol<F>(library: Raw, name: &str) -> Option<F> {
    // SAFETY: `library` came from dlopen and is never closed.
    let address = unsafe { libc::dlsym(library, name.as_ptr().cast()) };
    // SAFETY: the caller vouches for the type.
    (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
}
