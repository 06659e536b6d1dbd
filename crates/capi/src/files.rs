//! The arguments that only file calls have.

use std::ffi::{OsStr, c_char, c_int};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use weft_mpi::{Conversions, Datatype, FileMode, FileModes, Flow, Object, Result, Width, ensure};

use crate::text::bytes;
use crate::{Abi, Arg, Binding, Int, TextPlace};

/// The functions and state of a data representation that the program registers.
struct Datarep<A> {
    abi: Binding<A>,
    read: Option<usize>,
    write: Option<usize>,
    extent: usize,
    state: usize,
    width: Width,
}

impl<A: Abi> Datarep<A> {
    fn function(&self, flow: Flow) -> Option<usize> {
        if flow == Flow::Read { self.read } else { self.write }
    }
}

impl<A: Abi> Conversions for Datarep<A> {
    fn extent(&self, datatype: &Datatype) -> Result<isize> {
        type Extent<H> = unsafe extern "C-unwind" fn(H, *mut isize, usize) -> c_int;
        let (lent, mut extent) = (self.abi.lend(Object::Datatype(datatype))?, 0);
        // SAFETY: the program gave this address as such a function.
        let code = unsafe {
            let function = transmute::<usize, Extent<A::Handle>>(self.extent);
            function(Int::narrow(lent.handle()), &mut extent, self.state)
        };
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
        type Convert<H, C> = unsafe extern "C-unwind" fn(usize, H, C, *mut u8, i64, usize) -> c_int;
        let function = self.function(flow).expect("the caller has asked whether there is one");
        let lent = self.abi.lend(Object::Datatype(datatype))?;
        let (handle, file, position) =
            (Int::narrow(lent.handle()), file.as_mut_ptr(), position as i64);
        // SAFETY: the program gave this address as such a function, and both buffers hold these numbers.
        // They are converted a few million at a time, so the count fits either type.
        let code = unsafe {
            match self.width {
                Width::Int => transmute::<usize, Convert<A::Handle, c_int>>(function)(
                    memory,
                    handle,
                    count as c_int,
                    file,
                    position,
                    self.state,
                ),
                Width::Large => transmute::<usize, Convert<A::Handle, i64>>(function)(
                    memory,
                    handle,
                    count as i64,
                    file,
                    position,
                    self.state,
                ),
            }
        };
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
    pub fn conversions(
        self,
        read: Option<usize>,
        write: Option<usize>,
        extent: usize,
        state: usize,
        width: Width,
    ) -> Box<dyn Conversions> {
        Box::new(Datarep { abi: self, read, write, extent, state, width })
    }

    /// Reads where the name of a data representation goes.
    pub fn datarep_text(self, start: Arg<*mut c_char>) -> Result<TextPlace> {
        TextPlace::fixed(start, A::MAX_DATAREP_STRING)
    }
}
