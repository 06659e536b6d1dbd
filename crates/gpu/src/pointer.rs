//! What kind of memory an address points to.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::ptr;

use crate::ContextId;
use crate::driver::{DEINITIALIZED, Driver, Error, NOT_PERMITTED, SUCCESS, Status};
use crate::search::driver_is_too_old;

/// The driver hands out GPU addresses in aligned blocks of this size, so host and GPU memory never
/// share one.
pub const BLOCK: usize = 2 << 20;

/// How GPU memory was allocated, as far as it matters for moving it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `cudaMalloc` memory, which other processes can open by an IPC handle.
    Device,
    /// Virtual memory whose chunks can be passed on as file descriptors.
    Shareable,
    /// Pool memory and other virtual memory, which only this process can reach.
    Private,
    /// Managed memory. Touching it drags its pages to the host, or faults, so it counts as GPU memory.
    Managed,
}

/// The GPU allocation that an address lies in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// How it was made.
    pub kind: Kind,
    /// Never used again in this process, even when the address is. Each virtual chunk has its own.
    pub id: u64,
    /// Its addresses. For virtual memory this is the whole reservation, mapped or not.
    pub range: Range<usize>,
    /// The device's ordinal in this process.
    pub device: i32,
    /// Pool and virtual memory belong to no context.
    pub context: Option<ContextId>,
}

/// Why the driver has not said what an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// The calling thread is running a stream callback, where it answers no question.
    InCallback,
    /// The query has failed.
    Failed(Error),
    /// The driver lacks calls that Weft needs.
    TooOld,
}

thread_local! {
    /// The driver has answered this thread. It runs callbacks on threads of its own, so one probe does.
    static IS_ORDINARY: Cell<bool> = const { Cell::new(false) };
}

// CUpointer_attribute
const CONTEXT: c_int = 1;
const MEMORY_TYPE: c_int = 2;
pub(crate) const SYNC_MEMOPS: c_int = 6;
const BUFFER_ID: c_int = 7;
const IS_MANAGED: c_int = 8;
const DEVICE_ORDINAL: c_int = 9;
const IS_LEGACY_IPC_CAPABLE: c_int = 10;
const RANGE_START: c_int = 11;
const RANGE_SIZE: c_int = 12;
const ALLOWED_HANDLE_TYPES: c_int = 14;

pub(crate) const MEMORY_TYPE_HOST: u32 = 1;
pub(crate) const MEMORY_TYPE_DEVICE: u32 = 2;
pub(crate) const HANDLE_TYPE_DESCRIPTOR: c_int = 1;

/// A driver says these of an address that it does not know (1, 201, 709), and of any address if it is
/// not initialised (3), is the toolkit's stub (34) or has no device (100).
const STRANGE_ADDRESS: [Status; 6] = [1, 3, 34, 100, 201, 709];

/// All zero where the driver does not know the address, or has not been initialised.
fn attributes<const N: usize>(
    driver: &Driver,
    names: [c_int; N],
    address: usize,
) -> Result<[u64; N], Unanswered> {
    const { assert!(cfg!(target_endian = "little"), "narrow results are read as 64 bits") };
    let (mut values, mut places) = ([0; N], [ptr::null_mut(); N]);
    places.iter_mut().zip(&mut values).for_each(|(place, value)| *place = value);
    // SAFETY: there are N names and N places, and no attribute is wider than 64 bits.
    let ask = || unsafe {
        (driver.cuPointerGetAttributes)(N as u32, names.as_ptr(), places.as_ptr(), address)
    };
    let mut status = ask();
    // A wrong "unknown" would pass for freed memory or a destroyed context, so it is worth a second try.
    if status != SUCCESS && status != NOT_PERMITTED && !STRANGE_ADDRESS.contains(&status) {
        status = ask();
    }
    match status {
        SUCCESS => Ok(values),
        NOT_PERMITTED => {
            IS_ORDINARY.set(false);
            Err(Unanswered::InCallback)
        }
        _ if STRANGE_ADDRESS.contains(&status) => Ok([0; N]),
        _ => Err(Unanswered::Failed(Error { call: "cuPointerGetAttributes", status })),
    }
}

/// Whether the CPU can read the byte at `address`. Asking is harmless either way.
pub fn is_readable(address: usize) -> bool {
    let (word, at_once) = (address & !3, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the call only compares the word with a value, and checks its address.
    let result = unsafe { libc::syscall(libc::SYS_futex, word, wait, 0x9e37_79b9_u32, &at_once) };
    result == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// The GPU allocation that holds `address`, or `None` for memory that the CPU can use, pinned
/// memory included. This costs one driver query, and needs no context.
#[inline]
pub fn classify(address: usize) -> Result<Option<Allocation>, Unanswered> {
    let answer = match Driver::get() {
        Some(driver) => ask(driver, address),
        None if driver_is_too_old() => Err(Unanswered::TooOld),
        None => Ok(None),
    };
    // Host memory works however broken the driver is.
    answer.or_else(|why| {
        if why != Unanswered::InCallback && is_readable(address) { Ok(None) } else { Err(why) }
    })
}

fn ask(driver: &Driver, address: usize) -> Result<Option<Allocation>, Unanswered> {
    let names = [
        MEMORY_TYPE,
        IS_MANAGED,
        CONTEXT,
        BUFFER_ID,
        DEVICE_ORDINAL,
        IS_LEGACY_IPC_CAPABLE,
        ALLOWED_HANDLE_TYPES,
        RANGE_START,
        RANGE_SIZE,
    ];
    let [memory_type, managed, context, id, device, ipc, handle_types, start, size] =
        attributes(driver, names, address)?;
    let kind = if managed != 0 {
        Kind::Managed
    } else if memory_type != u64::from(MEMORY_TYPE_DEVICE) {
        return Ok(None);
    } else if ipc != 0 {
        Kind::Device
    } else if handle_types & HANDLE_TYPE_DESCRIPTOR as u64 != 0 {
        Kind::Shareable
    } else {
        Kind::Private
    };
    Ok(Some(Allocation {
        kind,
        id,
        range: start as usize..(start + size) as usize,
        device: device as i32,
        context: (context != 0).then_some(ContextId(context as usize)),
    }))
}

/// The context that has page-locked the host memory at `address`, if one has.
pub fn pinned_by(address: usize) -> Option<ContextId> {
    let [context] = attributes(Driver::get()?, [CONTEXT], address).ok()?;
    (context != 0).then_some(ContextId(context as usize))
}

/// The id of the allocation or registration at `address`, or 0 if there is none.
pub(crate) fn buffer_id(driver: &Driver, address: usize) -> u64 {
    attributes(driver, [BUFFER_ID], address).map_or(0, |[id]| id)
}

/// False once the driver says that it or what had this id at this address has gone, and in a callback,
/// where nothing may be used. A failed query changes nothing here, whereas a cache takes it for a miss.
pub(crate) fn may_remain(driver: &Driver, (address, id): (usize, u64)) -> bool {
    match attributes(driver, [BUFFER_ID], address) {
        Ok([found]) => found == id,
        Err(Unanswered::Failed(error)) => error.status != DEINITIALIZED,
        Err(why) => why != Unanswered::InCallback,
    }
}

fn probe(driver: &Driver) -> Status {
    let mut context = ptr::null_mut();
    // SAFETY: `context` is a valid place for the result.
    unsafe { (driver.cuCtxGetCurrent)(&mut context) }
}

/// Whether the driver has shut down, as it does when the process exits.
pub fn has_shut_down() -> bool {
    Driver::known().is_some_and(|driver| probe(driver) == DEINITIALIZED)
}

/// Whether the calling thread is running a stream callback. It is false until [`classify`] has met
/// the driver, when there is also nothing that the driver could refuse.
#[inline]
pub fn in_callback() -> bool {
    Driver::known().is_some_and(|driver| {
        !IS_ORDINARY.get() && {
            IS_ORDINARY.set(probe(driver) != NOT_PERMITTED);
            !IS_ORDINARY.get()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mapped_memory_is_readable() {
        let (text, word) = ("constant", 0x9e37_79b9_u32);
        assert!(is_readable(text.as_ptr() as usize + 1) && is_readable(&raw const word as usize));
        assert!(!is_readable(16));
    }
}
