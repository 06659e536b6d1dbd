//! Loads and launches Weft's kernels.

use std::ffi::CStr;
use std::ptr;

use crate::Gate;
use crate::driver::{Driver, Error, Raw, call};

impl Driver {
    /// Loads a module into the current context, which waits for that context's kernels.
    pub(crate) fn load(&self, ptx: &str, _: &Gate) -> Result<Raw, Error> {
        assert!(ptx.ends_with('\0'));
        let mut module = ptr::null_mut();
        // SAFETY: the text ends in a NUL, and `module` is a valid place.
        unsafe { call!(self, cuModuleLoadData(&mut module, ptx.as_ptr().cast())) }.map(|()| module)
    }

    /// # Safety
    /// The module is loaded.
    pub(crate) unsafe fn function(&self, module: Raw, name: &CStr) -> Result<Raw, Error> {
        let mut function = ptr::null_mut();
        // SAFETY: the caller's promise, and `function` is a valid place.
        unsafe { call!(self, cuModuleGetFunction(&mut function, module, name.as_ptr())) }
            .map(|()| function)
    }

    /// Launches one of Weft's kernels, which all take one argument.
    ///
    /// # Safety
    /// The argument is the function's, and the memory that it names stays valid while that runs.
    pub(crate) unsafe fn launch(
        &self,
        function: Raw,
        [blocks, threads]: [u32; 2],
        stream: Raw,
        argument: Raw,
    ) -> Result<(), Error> {
        let (arguments, none) = (&raw const argument, ptr::null());
        // SAFETY: the caller's promise. The driver copies the argument during the call.
        unsafe {
            call!(
                self,
                cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, none)
            )
        }
    }
}
