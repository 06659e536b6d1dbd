//! The arguments of spawning and of ports. Most are significant at the root only, so they are read late.

use std::ffi::{OsString, c_char, c_int};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStringExt;

use weft_mpi::{Class, Comm, Info, Launch, Result, ensure};

use crate::handles::COMMS;
use crate::text::bytes;
use crate::{Abi, Arg, Binding, Places, Space, TextPlace};

/// Reads a string that need not be UTF-8.
fn word(Arg { value, name }: Arg<*mut c_char>) -> Result<OsString> {
    bytes(Arg { value: value.cast_const(), name }).map(OsString::from_vec)
}

/// Reads strings up to a null pointer. `MPI_ARGV_NULL` is none.
fn words(list: Arg<*mut *mut c_char>) -> Result<Vec<OsString>> {
    let items = (0..).map_while(|index| list.item(index).ok().filter(|item| !item.value.is_null()));
    items.map(word).collect()
}

impl<A: Abi> Binding<A> {
    /// Reads one program to spawn.
    pub fn launch(
        self,
        command: Arg<*const c_char>,
        arguments: Arg<*mut *mut c_char>,
        most: Arg<c_int>,
        info: Arg<A::Handle>,
    ) -> Result<impl FnOnce() -> Result<Vec<Launch>>> {
        Ok(move || {
            let (command, arguments) = (OsString::from_vec(bytes(command)?), words(arguments)?);
            Ok(vec![Launch { command, arguments, most: self.size(most)?, info: self.hints(info)? }])
        })
    }

    /// Reads several.
    pub fn launches(
        self,
        count: Arg<c_int>,
        commands: Arg<*mut *mut c_char>,
        lists: Arg<*mut *mut *mut c_char>,
        mosts: Arg<*const c_int>,
        infos: Arg<*const A::Handle>,
    ) -> Result<impl FnOnce() -> Result<Vec<Launch>>> {
        let launch = move |index| {
            Ok(Launch {
                command: word(commands.item(index)?)?,
                // `MPI_ARGVS_NULL` has no items.
                arguments: lists.item(index).map_or(Ok(Vec::new()), words)?,
                most: self.size(mosts.item(index)?)?,
                info: self.hints(infos.item(index)?)?,
            })
        };
        Ok(move || (0..self.size(count)?).map(launch).collect())
    }

    /// Reads where each spawned process's error code goes. `MPI_ERRCODES_IGNORE` is nowhere.
    pub fn error_codes(
        self,
        codes: Arg<*mut c_int>,
    ) -> Result<impl FnOnce(&mut dyn Iterator<Item = bool>) -> Result<()>> {
        let places = Places::new(codes, if codes.value.is_null() { 0 } else { usize::MAX });
        let code = |started| Ok(if started { 0 } else { A::encode(Class::Spawn) as c_int });
        Ok(move |started: &mut dyn Iterator<Item = bool>| places.fill(started, code))
    }

    /// Writes the parent communicator, whose one handle is freed once however often it was asked for.
    pub fn put_parent(self, parent: Option<Comm>) -> Result<A::Handle> {
        match parent.as_ref().and_then(|parent| COMMS.find(parent.id())) {
            Some(key) => self.issue(Space::Comm, Ok(key)),
            None => self.put_comm(parent),
        }
    }

    /// Reads a port's name and the hints that go with it.
    pub fn port_and_hints(
        self,
        name: Arg<*const c_char>,
        info: Arg<A::Handle>,
    ) -> Result<impl FnOnce() -> Result<(String, Info)>> {
        Ok(move || Ok((self.text(name)?, self.hints(info)?)))
    }

    /// Reads where a port's name goes.
    pub fn port_text(self, start: Arg<*mut c_char>) -> Result<TextPlace> {
        TextPlace::fixed(start, A::MAX_PORT_NAME)
    }

    /// Reads a file descriptor.
    pub fn descriptor(self, arg: Arg<c_int>) -> Result<BorrowedFd<'static>> {
        ensure!(arg.value >= 0, Arg, "{} is {}, which is no descriptor", arg.name, arg.value);
        // SAFETY: `Arg::new` was promised what the standard demands: that it is open during the call.
        Ok(unsafe { BorrowedFd::borrow_raw(arg.value) })
    }
}
