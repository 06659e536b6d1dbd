//! Notices, at next to no cost, that the process has loaded another library.
//!
//! The driver may be loaded at any time, and every call with a buffer has to know.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The public part of the loader's record of a library.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
    dynamic: usize,
    next: AtomicPtr<LinkMap>,
}

/// The library that was last in the loader's list when Weft was loaded. It came with the program or
/// with Weft, so holding on to it keeps nothing loaded that the program means to unload.
static LAST_AT_START: OnceLock<CString> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = note_last_library;

extern "C" fn note_last_library() {
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, last: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record with a name, and `last` is the local below.
        unsafe { CStr::from_ptr((*info).dlpi_name).clone_into(&mut *last.cast::<CString>()) };
        0
    }
    let mut last = CString::default();
    // SAFETY: `each` writes only to `last`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut last).cast()) };
    LAST_AT_START.get_or_init(|| last);
}

/// A place in the loader's list, which only ever grows at its end.
pub(crate) struct Bookmark(AtomicPtr<LinkMap>);

impl Bookmark {
    /// A bookmark that has everything after it.
    pub(crate) const fn new() -> Bookmark {
        Bookmark(AtomicPtr::new(ptr::null_mut()))
    }

    /// Moves past the libraries that the program started with, if `may_pass` says so once they are
    /// certain to stay.
    pub(crate) fn pass_first_libraries(&self, may_pass: impl FnOnce() -> bool) {
        let mut record: *mut LinkMap = ptr::null_mut();
        if let Some(name) = LAST_AT_START.get().filter(|_| self.0.load(Relaxed).is_null()) {
            // SAFETY: with RTLD_NOLOAD no code runs, and `record` is a valid place for the answer.
            unsafe {
                let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
                if !library.is_null() {
                    libc::dlinfo(library, libc::RTLD_DI_LINKMAP, (&raw mut record).cast());
                }
            }
        }
        if may_pass() && !record.is_null() {
            self.0.store(record, Release);
        }
    }

    /// Whether no library comes after it.
    #[inline(always)]
    pub(crate) fn is_at_end(&self) -> bool {
        // SAFETY: the library is never closed, so its record stays.
        unsafe { self.0.load(Acquire).as_ref() }
            .is_some_and(|record| record.next.load(Relaxed).is_null())
    }
}

/// The loader's count of libraries ever added, which costs far less to read than a search by name.
#[inline]
pub(crate) fn libraries_loaded() -> u64 {
    unsafe extern "C" fn first(
        info: *mut libc::dl_phdr_info,
        _: usize,
        count: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, and `count` is the local below.
        unsafe { *count.cast::<u64>() = (*info).dlpi_adds };
        1
    }
    let mut count = 0u64;
    // SAFETY: `first` writes only to `count`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}
