//! Finds and loads `libpmix`. PMIx has no stable wire protocol, so only that library can speak it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::Library;

use super::abi::Calls;
use crate::Error;

const NAME: &str = "libpmix.so.2";

/// Takes the user's copy, or else the launcher's own, or else the system's. It stays loaded.
pub(super) fn load() -> Result<Calls, Error> {
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let chosen = std::env::split_paths(&path).map(|folder| folder.join(NAME));
    // Scripts may stand between the launcher and a rank.
    let ancestors = weft_os::ancestry(std::os::unix::process::parent_id());
    let found = chosen.chain(ancestors.filter_map(mapped_by)).filter(|file| file.is_file());
    let mut first_failure = None;
    for file in found.chain([NAME.into()]) {
        match open(file) {
            Ok(calls) => return Ok(calls),
            Err(error) => drop(first_failure.get_or_insert(error)),
        }
    }
    Err(Error::Launcher(format!(
        "the launcher speaks PMIx, but {NAME} does not load ({}); install it (Debian's libpmix2, \
         Red Hat's pmix), add its folder to LD_LIBRARY_PATH, or start with `srun --mpi=pmi2`",
        first_failure.expect("one was tried")
    )))
}

fn open(file: PathBuf) -> Result<Calls, libloading::Error> {
    // SAFETY: the library is PMIx, whose functions have these types, and it is never unloaded.
    unsafe {
        let library = Library::new(file)?;
        let calls = Calls {
            init: *library.get(b"PMIx_Init")?,
            finalize: *library.get(b"PMIx_Finalize")?,
            abort: *library.get(b"PMIx_Abort")?,
            put: *library.get(b"PMIx_Put")?,
            commit: *library.get(b"PMIx_Commit")?,
            fence: *library.get(b"PMIx_Fence")?,
            get_nb: *library.get(b"PMIx_Get_nb")?,
            spawn: *library.get(b"PMIx_Spawn")?,
            error_string: *library.get(b"PMIx_Error_string")?,
        };
        std::mem::forget(library);
        Ok(calls)
    }
}

/// The copy that `process` has loaded. A wheel's has a hash in its name.
fn mapped_by(process: u32) -> Option<PathBuf> {
    let maps = fs::read(format!("/proc/{process}/maps")).ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let start = line.iter().position(|&byte| byte == b'/')?;
        let file = PathBuf::from(OsStr::from_bytes(&line[start..]));
        let name = file.file_name()?.as_bytes();
        (name.starts_with(b"libpmix.so") || name.starts_with(b"libpmix-")).then_some(file)
    })
}
