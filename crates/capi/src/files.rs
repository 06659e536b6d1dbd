//! The arguments that only file calls have.

use std::ffi::{OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use weft_mpi::{Conversions, Datatype, FileMode, FileModes, Flow, Object, Result, ensure};

use crate::text::bytes;
use crate::{Abi, Arg, Binding, Int, TextPlace};

/// `MPI_Datarep_extent_function`, by the type of a handle.
type Extent<H> = unsafe extern "C-unwind" fn(H, *mut isize, usize) -> c_int;
/// `MPI_Datarep_conversion_function` or its large-count twin, by the types of the count and of a handle.
type Convert<C, H> = unsafe extern "C-unwind" fn(usize, H, C, *mut u8, i64, usize) -> c_int;

/// The functions and state of a data representation that the program registers.
struct Datarep<A: Abi, C> {
    abi: Binding<A>,
    read: Option<Convert<C, A::Handle>>,
    write: Option<Convert<C, A::Handle>>,
    extent: Extent<A::Handle>,
    state: usize,
}

impl<A: Abi, C> Datarep<A, C> {
    fn function(&self, flow: Flow) -> Option<Convert<C, A::Handle>> {
        if flow == Flow::Read { self.read } else { self.write }
    }
}

impl<A: Abi, C: Int> Conversions for Datarep<A, C> {
    fn extent(&self, datatype: &Datatype) -> Result<isize> {
        let (lent, mut extent) = (self.abi.lend(Object::Datatype(datatype))?, 0);
        // SAFETY: the program gave the function for this state.
        let code = unsafe { (self.extent)(lent.handle(), &mut extent, self.state) };
        ensure!(code == 0, Conversion, "the extent function returned the error code {code}");
        ensure!(extent != A::UNDEFINED, ValueTooLarge, "the extent function gave MPI_UNDEFINED");
        Ok(extent)
    }

    fn converts(&self, flow: Flow) -> bool {
        self.function(flow).is_some()
    }

    fn convert(
        &self,
        flow: Flow,
        (memory, datatype): (usize, &Datatype),
        position: usize,
        count: usize,
        file: &mut [u8],
    ) -> Result<()> {
        let function = self.function(flow).expect("the caller has asked whether there is one");
        let lent = self.abi.lend(Object::Datatype(datatype))?;
        // They are converted a few million at a time, so the count fits either type.
        let (count, file) = (C::narrow(count as isize), file.as_mut_ptr());
        // SAFETY: the program gave the function for this state, and both buffers hold these numbers.
        let code =
            unsafe { function(memory, lent.handle(), count, file, position as i64, self.state) };
        ensure!(code == 0, Conversion, "the conversion function returned the error code {code}");
        Ok(())
    }
}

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

    /// Reads a view's displacement, which is `None` for `MPI_DISPLACEMENT_CURRENT`.
    pub fn view_displacement(self, arg: Arg<i64>) -> Result<Option<isize>> {
        Ok(Some(arg.value.widen()).filter(|&disp| disp != A::DISPLACEMENT_CURRENT))
    }

    /// Reads the name of a new data representation.
    pub fn datarep_name(self, arg: Arg<*const c_char>) -> Result<String> {
        let (name, most) =
            (String::from_utf8_lossy(&bytes(arg)?).into_owned(), A::MAX_DATAREP_STRING - 1);
        let len = name.len() as isize;
        ensure!(
            (1..=most).contains(&len),
            Arg,
            "{} has {len} bytes, but must have 1 to {most}",
            arg.name
        );
        Ok(name)
    }

    /// The functions of a data representation.
    pub fn conversions<C: Int>(
        self,
        read: Option<Convert<C, A::Handle>>,
        write: Option<Convert<C, A::Handle>>,
        extent: Extent<A::Handle>,
        state: usize,
    ) -> Box<dyn Conversions> {
        Box::new(Datarep { abi: self, read, write, extent, state })
    }

    /// Reads where the name of a data representation goes.
    pub fn datarep_text(self, start: Arg<*mut c_char>) -> Result<TextPlace> {
        TextPlace::fixed(start, A::MAX_DATAREP_STRING)
    }
}
