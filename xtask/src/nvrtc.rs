//! NVRTC, NVIDIA's CUDA C++ compiler in a library. It needs no GPU and no driver.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use anyhow::{Result, ensure};
use libloading::Library;

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetText = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

/// A file as the compiler sees it: by a bare name, so that no path reaches the output.
pub(crate) struct Source {
    pub(crate) name: CString,
    pub(crate) text: CString,
}

pub(crate) struct Nvrtc {
    library: Library,
    _builtins: Library,
}

impl Nvrtc {
    /// Loads NVRTC 11.8 from `folder`.
    pub(crate) fn load(folder: &Path) -> Result<Nvrtc> {
        // SAFETY: the initialisers of NVIDIA's two libraries ask nothing of the caller.
        unsafe {
            // NVRTC opens this one by its bare name, which finds it only if it is loaded already.
            let _builtins = Library::new(folder.join("libnvrtc-builtins.so.11.8"))?;
            Ok(Nvrtc { library: Library::new(folder.join("libnvrtc.so.11.2"))?, _builtins })
        }
    }

    /// Compiles `main` to PTX. A warning is an error.
    pub(crate) fn compile(
        &self,
        main: &Source,
        headers: &[Source],
        flags: &[&CStr],
    ) -> Result<String> {
        let texts: Vec<_> = headers.iter().map(|header| header.text.as_ptr()).collect();
        let names: Vec<_> = headers.iter().map(|header| header.name.as_ptr()).collect();
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let mut program = ptr::null_mut();
        // SAFETY: the types are those of nvrtc.h, each array is as long as its count says, its
        // strings outlive the calls, and the program is not used after it is destroyed.
        let (status, log, ptx) = unsafe {
            let status = self.library.get::<Create>(b"nvrtcCreateProgram")?(
                &mut program,
                main.text.as_ptr(),
                main.name.as_ptr(),
                headers.len().try_into()?,
                texts.as_ptr(),
                names.as_ptr(),
            );
            ensure!(status == 0, "nvrtcCreateProgram failed with status {status}");
            let compile = self.library.get::<Compile>(b"nvrtcCompileProgram")?;
            let status = compile(program, flags.len().try_into()?, flags.as_ptr());
            let log = self.text(program, "nvrtcGetProgramLog");
            let ptx = self.text(program, "nvrtcGetPTX");
            self.library.get::<Destroy>(b"nvrtcDestroyProgram")?(&mut program);
            (status, log?, ptx)
        };
        ensure!(status == 0 && log.trim().is_empty(), "NVRTC rejects {:?}:\n{log}", main.name);
        ptx
    }

    /// Reads one of a program's outputs.
    ///
    /// # Safety
    /// `program` is live, and `getter` names a function of type [`GetText`].
    unsafe fn text(&self, program: Program, getter: &str) -> Result<String> {
        let mut size = 0;
        // SAFETY: each getter has a `Size` twin, which counts the bytes that the getter writes.
        let bytes = unsafe {
            let get_size = self.library.get::<GetSize>(format!("{getter}Size").as_bytes())?;
            ensure!(get_size(program, &mut size) == 0, "{getter}Size failed");
            let mut bytes = vec![0; size + 1];
            let get_text = self.library.get::<GetText>(getter.as_bytes())?;
            ensure!(get_text(program, bytes.as_mut_ptr()) == 0, "{getter} failed");
            bytes
        };
        Ok(CStr::from_bytes_until_nul(&bytes)?.to_string_lossy().into())
    }
}
