//! Finds the driver that the application has loaded, however late.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::driver::Driver;
use crate::loader::{Bookmark, libraries_loaded};

const SONAME: &CStr = c"libcuda.so.1";

static DRIVER: OnceLock<Driver> = OnceLock::new();

/// The application has loaded a driver that lacks some entry point.
static IS_TOO_OLD: AtomicBool = AtomicBool::new(false);

/// How many libraries the process had loaded when the driver was last found absent.
static ABSENT_AT: AtomicU64 = AtomicU64::new(0);
/// The driver is none of the libraries before this.
static ABSENT_UP_TO: Bookmark = Bookmark::new();

impl Driver {
    /// The driver, if the application has loaded one by now. Without one no GPU pointer can exist.
    #[inline]
    pub(crate) fn get() -> Option<&'static Driver> {
        DRIVER.get().or_else(Self::get_if_new)
    }

    #[inline(never)]
    fn get_if_new() -> Option<&'static Driver> {
        let loaded = libraries_loaded();
        if loaded != ABSENT_AT.load(Ordering::Relaxed) {
            ABSENT_UP_TO
                .pass_first_libraries(|| Self::search(loaded).is_none() && !driver_is_too_old());
        }
        DRIVER.get()
    }

    /// The driver, if [`Driver::get`] has found it before.
    #[inline]
    pub(crate) fn known() -> Option<&'static Driver> {
        DRIVER.get()
    }

    #[cold]
    fn search(loaded: u64) -> Option<&'static Driver> {
        // SAFETY: with RTLD_NOLOAD no code runs. The reference is kept, so the entry points stay valid.
        let library = unsafe { libc::dlopen(SONAME.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        if !library.is_null() {
            match Self::resolve(library) {
                Ok(driver) => return Some(DRIVER.get_or_init(|| driver)),
                Err(_) if IS_TOO_OLD.swap(true, Ordering::Relaxed) => {}
                Err(name) => eprintln!(
                    "weft: the CUDA driver has no {name}, so GPU buffers cannot be used. \
                     Install a driver for CUDA 11.4 or later."
                ),
            }
        }
        // SAFETY: this only clears the message that the failed search left for the application.
        unsafe { libc::dlerror() };
        ABSENT_AT.store(loaded, Ordering::Relaxed);
        None
    }
}

pub(crate) fn driver_is_too_old() -> bool {
    IS_TOO_OLD.load(Ordering::Relaxed)
}

/// Whether the application has loaded a driver by now, be it one that Weft cannot use.
#[inline(always)]
pub fn gpu_memory_can_exist() -> bool {
    !ABSENT_UP_TO.is_at_end() && (Driver::get().is_some() || driver_is_too_old())
}

/// Whether the application has loaded a driver that Weft can use.
pub fn driver_is_loaded() -> bool {
    gpu_memory_can_exist() && Driver::known().is_some()
}

/// Whether this machine has a driver that Weft can use. It is not initialised, and does not stay loaded.
pub fn driver_is_installed() -> bool {
    if driver_is_loaded() {
        return true;
    }
    // SAFETY: the driver does nothing until cuInit, and no entry point is kept past the dlclose.
    unsafe {
        let library = libc::dlopen(SONAME.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL);
        if library.is_null() {
            libc::dlerror();
            return false;
        }
        let usable = Driver::resolve(library).is_ok();
        libc::dlclose(library);
        usable
    }
}
