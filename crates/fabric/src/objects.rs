//! The libfabric objects behind an endpoint, and the calls on them.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};

use rustix::process::{Resource, getrlimit};

use crate::abi::*;
use crate::library::{Library, Version};
use crate::offers::{Offer, Terms};
use crate::{Error, MAX_NAME};

/// Calls a function in one of an object's tables, as the inline functions of libfabric's headers do.
macro_rules! call {
    ($object:expr, $table:ident.$function:ident($($argument:expr),*)) => {{
        let object = $object.as_ptr();
        ((*(*object).$table).$function)(object.cast(), $($argument),*)
    }};
}
pub(crate) use call;

/// An open object, which starts with a `fid`. It is closed on drop.
pub(crate) struct Object<T>(NonNull<T>);

impl<T> Object<T> {
    /// # Safety
    /// If `open` returns 0, it has stored a pointer to an open object.
    pub(crate) unsafe fn new(open: impl FnOnce(*mut *mut T) -> c_int) -> Result<Object<T>, c_int> {
        let mut object = null_mut();
        match open(&mut object) {
            0 => NonNull::new(object).map(Object).ok_or(-libc::EINVAL),
            status => Err(status),
        }
    }

    pub(crate) fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }

    fn fid(&self) -> NonNull<fid> {
        self.0.cast()
    }

    pub(crate) fn bind<U>(&self, other: &Object<U>, flags: u64) -> Result<(), c_int> {
        // SAFETY: both objects are open.
        status(unsafe { call!(self.fid(), ops.bind(other.fid().as_ptr(), flags)) } as isize)
    }

    pub(crate) fn enable(&self) -> Result<(), c_int> {
        // SAFETY: the object is open, and this command has no argument.
        status(unsafe { call!(self.fid(), ops.control(FI_ENABLE, null_mut())) } as isize)
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: the object is open, and is not used again.
        unsafe { call!(self.fid(), ops.close()) };
    }
}

pub(crate) fn status(returned: isize) -> Result<(), c_int> {
    if returned == 0 { Ok(()) } else { Err(returned as c_int) }
}

/// An enabled endpoint with all that it stands on. The fields close in this order.
pub(crate) struct Objects {
    pub endpoint: Object<fid_ep>,
    addresses: Object<fid_av>,
    completions: Object<fid_cq>,
    pub domain: Object<fid_domain>,
    _fabric: Object<fid_fabric>,
    pub terms: Terms,
    pub takes_gpu_memory: bool,
    pub origin: Origin,
}

/// Which library, provider and adapter an endpoint uses.
pub(crate) struct Origin {
    pub library: Library,
    pub provider: String,
    pub adapter: String,
}

impl Objects {
    /// `gpu` says that the offer has `FI_HMEM`. At most `operations` will be outstanding.
    pub(crate) fn open(
        library: Library,
        offer: Offer,
        gpu: bool,
        operations: usize,
    ) -> Result<Objects, Error> {
        let candidate = offer.candidate();
        let origin = Origin { library, provider: candidate.provider, adapter: candidate.adapter };
        let failed = |call| {
            let origin = &origin;
            move |status| origin.failure_to_open(call, status)
        };
        let info = offer.as_ptr();
        let mut table = fi_av_attr { r#type: FI_AV_TABLE, ..Default::default() };
        // Some providers also queue an entry for each injected packet that fails.
        let size = operations + offer.terms().transmit_depth.min(4096);
        let mut queue = fi_cq_attr { size, format: FI_CQ_FORMAT_MSG, ..Default::default() };
        // SAFETY: these are the calls of libfabric's manual, each on objects that were opened before it.
        unsafe {
            let fabric = Object::new(|new| (library.fabric)((*info).fabric_attr, new, null_mut()))
                .map_err(failed("fi_fabric"))?;
            let domain = Object::new(|new| call!(fabric, ops.domain(info, new, null_mut())))
                .map_err(failed("fi_domain"))?;
            let completions =
                Object::new(|new| call!(domain, ops.cq_open(&mut queue, new, null_mut())))
                    .map_err(failed("fi_cq_open"))?;
            let addresses =
                Object::new(|new| call!(domain, ops.av_open(&mut table, new, null_mut())))
                    .map_err(failed("fi_av_open"))?;
            let endpoint = Object::new(|new| call!(domain, ops.endpoint(info, new, null_mut())))
                .map_err(failed("fi_endpoint"))?;
            endpoint.bind(&addresses, 0).map_err(failed("fi_ep_bind"))?;
            endpoint.bind(&completions, FI_SEND | FI_RECV).map_err(failed("fi_ep_bind"))?;
            let takes_gpu_memory = gpu && reads_without_cuda(&endpoint, &origin);
            endpoint.enable().map_err(failed("fi_enable"))?;
            let terms = offer.terms();
            Ok(Objects {
                endpoint,
                addresses,
                completions,
                domain,
                _fabric: fabric,
                terms,
                takes_gpu_memory,
                origin,
            })
        }
    }

    pub(crate) fn name(&self) -> Result<Vec<u8>, Error> {
        let (mut name, mut len) = ([0; MAX_NAME], MAX_NAME);
        // SAFETY: the buffer is as long as `len` says.
        match unsafe { call!(self.endpoint, cm.getname(name.as_mut_ptr(), &mut len)) } {
            0 if len <= MAX_NAME => Ok(name[..len].to_vec()),
            status if status == 0 || status == -FI_ETOOSMALL => {
                let provider = &self.origin.provider;
                Err(Error::new(format!(
                    "the addresses of libfabric's provider {provider} have {len} bytes, and Weft takes {MAX_NAME}"
                ))
                .with_cure("Name another provider in FI_PROVIDER"))
            }
            status => Err(self.origin.failure_to_open("fi_getname", status)),
        }
    }

    /// Enters an address, and returns the provider's number for it.
    pub(crate) fn insert(&self, name: &[u8]) -> Result<u64, c_int> {
        // Aligned, and ended by zeros however the provider measures it.
        #[repr(align(8))]
        struct Padded([u8; 4 * MAX_NAME]);
        let mut padded = Padded([0; _]);
        padded.0[..name.len()].copy_from_slice(name);
        let mut number = FI_ADDR_NOTAVAIL;
        // SAFETY: there is one address, and room for one number.
        match unsafe {
            call!(self.addresses, ops.insert(padded.0.as_ptr(), 1, &mut number, 0, null_mut()))
        } {
            1 if number != FI_ADDR_NOTAVAIL => Ok(number),
            status if status < 0 => Err(status),
            _ => Err(-libc::EADDRNOTAVAIL),
        }
    }

    /// The operations that have succeeded. `FI_EAVAIL` says that a failed one is next.
    #[inline]
    pub(crate) fn completed<'a>(
        &self,
        room: &'a mut [MaybeUninit<fi_cq_msg_entry>],
    ) -> Result<&'a [fi_cq_msg_entry], c_int> {
        let entries = room.as_mut_ptr().cast();
        // SAFETY: the queue has this format, and fills as many entries as it returns.
        unsafe {
            match call!(self.completions, ops.read(entries, room.len())) {
                count @ 0.. => Ok(std::slice::from_raw_parts(entries, count as usize)),
                status => Err(status as c_int),
            }
        }
    }

    /// The context and the error number of the next operation that has failed.
    pub(crate) fn failed(&self) -> Option<(*mut c_void, c_int)> {
        let mut entry = fi_cq_err_entry::default();
        // SAFETY: the entry is at least as long as any release's, and asks for no copy of the details.
        let count = unsafe { call!(self.completions, ops.readerr(&mut entry, 0)) };
        (count > 0).then_some((entry.op_context, entry.err))
    }
}

/// Forbids the provider to call CUDA, whose copies could wait for the application's kernels, and says
/// whether it can read GPU memory all the same.
fn reads_without_cuda(endpoint: &Object<fid_ep>, origin: &Origin) -> bool {
    // Earlier releases lack the option, so their providers have to be trusted.
    if origin.library.version < Version(1, 18) {
        return true;
    }
    let permitted = false;
    // SAFETY: this option is one C `bool`.
    let status = unsafe {
        call!(
            endpoint,
            ops.setopt(
                FI_OPT_ENDPOINT,
                FI_OPT_CUDA_API_PERMITTED,
                (&raw const permitted).cast(),
                1
            )
        )
    };
    // rxm needs CUDA only for messages. It hands reads to the adapter as they are.
    let only_for_messages = origin.provider.ends_with(";ofi_rxm");
    status == 0 || only_for_messages && matches!(-status, FI_EOPNOTSUPP | FI_ENOPROTOOPT)
}

impl Origin {
    /// `what` failed. Where a limit of the process is the likely cause, the error says how to raise it.
    pub(crate) fn failure(&self, what: &str, status: c_int) -> Error {
        let error = self.cause(what, status);
        match limit_to_raise(status) {
            Some(cure) => error.with_cure(cure),
            None => error,
        }
    }

    pub(crate) fn failure_to_open(&self, call: &str, status: c_int) -> Error {
        let otherwise = "FI_LOG_LEVEL=warn may say why, and FI_PROVIDER=tcp works on any network";
        self.cause(call, status).with_cure(limit_to_raise(status).as_deref().unwrap_or(otherwise))
    }

    fn cause(&self, what: &str, status: c_int) -> Error {
        let Origin { library, provider, adapter } = self;
        let reason = library.describe(status);
        Error::new(format!(
            "{what} failed in libfabric's provider {provider} on {adapter}: {reason}"
        ))
    }
}

fn limit_to_raise(status: c_int) -> Option<String> {
    match status.saturating_abs() {
        FI_ENOMEM | FI_EPERM => getrlimit(Resource::Memlock).current.map(|bytes| {
            format!(
                "This process may lock only {} KiB of memory: raise that with `ulimit -l unlimited` on \
                 every node, or in the launcher's configuration",
                bytes >> 10
            )
        }),
        FI_EMFILE => Some("Allow more open files with `ulimit -n` on every node".into()),
        _ => None,
    }
}
