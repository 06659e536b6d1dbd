//! The arguments that only file calls have.

use std::ffi::{OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use weft_mpi::{FileMode, FileModes, Result, ensure};

use crate::text::bytes;
use crate::{Abi, Arg, Binding, Int, TextPlace};

impl<A: Abi> Binding<A> {
    /// Reads a file name, without any prefix by which other libraries choose a file system's driver.
    pub fn path(self, arg: Arg<*const c_char>) -> Result<PathBuf> {
        let name = bytes(arg)?;
        let bare = ["ufs:", "nfs:", "lustre:", "gpfs:"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix.as_bytes()));
        Ok(OsStr::from_bytes(bare.unwrap_or(&name)).into())
    }

    /// Reads a file's access mode.
    pub fn file_mode(self, arg: Arg<c_int>) -> Result<FileModes> {
        let mode = FileMode::ALL
            .into_iter()
            .filter(|&flag| arg.value.widen() & A::encode(flag) != 0)
            .collect();
        let known = self.put_file_mode(mode)? == arg.value;
        ensure!(
            known,
            Amode,
            "{} is {}, which has bits that are no file mode",
            arg.name,
            arg.value
        );
        Ok(mode)
    }

    /// Writes a file's access mode.
    pub fn put_file_mode(self, mode: FileModes) -> Result<c_int> {
        self.number(
            FileMode::ALL.into_iter().filter(|&flag| mode.has(flag)).map(A::encode).sum::<isize>(),
        )
    }

    /// Reads where the name of a data representation goes.
    pub fn datarep_text(self, start: Arg<*mut c_char>) -> Result<TextPlace> {
        TextPlace::fixed(start, A::MAX_DATAREP_STRING)
    }
}
