//! Strings.

use std::ffi::{CStr, c_char, c_int};

use weft_mpi::{Result, ensure, error};

use crate::{Abi, Arg, Binding, Place};

/// What a call reports of the length of a string that it returns.
enum Length {
    Nothing,
    /// The bytes stored, without the terminator.
    Stored(Place<c_int>),
    /// The bytes that the whole string needs, with the terminator.
    Needed(Place<c_int>),
}

/// Where a string goes.
pub struct TextPlace {
    start: *mut c_char,
    /// Bytes, with the terminator.
    room: usize,
    length: Length,
}

impl TextPlace {
    fn new(start: Arg<*mut c_char>, room: usize, length: Length) -> Result<TextPlace> {
        Ok(TextPlace {
            start: if room == 0 { start.value } else { start.non_null()? },
            room,
            length,
        })
    }

    /// A place of `room` bytes, whose string's length is not reported.
    pub(crate) fn fixed(start: Arg<*mut c_char>, room: isize) -> Result<TextPlace> {
        TextPlace::new(start, room as usize, Length::Nothing)
    }

    fn counted(start: Arg<*mut c_char>, room: isize, length: Arg<*mut c_int>) -> Result<TextPlace> {
        TextPlace::new(start, room as usize, Length::Stored(Place::new(length)?))
    }

    /// Stores as much of a string as fits.
    pub fn store(self, text: String) -> Result<()> {
        let len = text.len().min(self.room.saturating_sub(1));
        if self.room > 0 {
            // SAFETY: the pointer is not null, so `Arg::new` was promised `room` bytes, and `len` is less.
            unsafe {
                self.start.copy_from_nonoverlapping(text.as_ptr().cast(), len);
                self.start.add(len).write(0);
            }
        }
        match self.length {
            Length::Nothing => {}
            Length::Stored(place) => place.set(len as c_int),
            Length::Needed(place) => place.set(text.len() as c_int + 1),
        }
        Ok(())
    }
}

pub(crate) fn bytes(arg: Arg<*const c_char>) -> Result<Vec<u8>> {
    // SAFETY: the pointer is not null, so `Arg::new` was promised a terminated string.
    Ok(unsafe { CStr::from_ptr(arg.non_null()?) }.to_bytes().to_owned())
}

/// A key or a value with other bytes in it would name something else.
fn utf8(arg: Arg<*const c_char>) -> Result<Option<String>> {
    Ok(String::from_utf8(bytes(arg)?).ok())
}

impl<A: Abi> Binding<A> {
    /// Reads a string. Bytes that are not UTF-8 are replaced.
    pub fn text(self, arg: Arg<*const c_char>) -> Result<String> {
        Ok(String::from_utf8_lossy(&bytes(arg)?).into_owned())
    }

    /// Reads an info object's key.
    pub fn info_key(self, arg: Arg<*const c_char>) -> Result<String> {
        let (key, most) = (
            utf8(arg)?.ok_or_else(|| error!(InfoKey, "{} is not UTF-8", arg.name))?,
            A::MAX_INFO_KEY as usize,
        );
        let fits = (1..=most).contains(&key.len());
        ensure!(fits, InfoKey, "{} has {} bytes, but must have 1 to {most}", arg.name, key.len());
        Ok(key)
    }

    /// Reads an info object's value.
    pub fn info_value(self, arg: Arg<*const c_char>) -> Result<String> {
        let (value, most) = (
            utf8(arg)?.ok_or_else(|| error!(InfoValue, "{} is not UTF-8", arg.name))?,
            A::MAX_INFO_VAL as usize,
        );
        ensure!(
            value.len() <= most,
            InfoValue,
            "{} has {} bytes, but may have {most}",
            arg.name,
            value.len()
        );
        Ok(value)
    }

    /// Reads where an object's name goes.
    pub fn object_name(
        self,
        start: Arg<*mut c_char>,
        length: Arg<*mut c_int>,
    ) -> Result<TextPlace> {
        TextPlace::counted(start, A::MAX_OBJECT_NAME, length)
    }

    /// Reads where the node's name goes.
    pub fn processor_name(
        self,
        start: Arg<*mut c_char>,
        length: Arg<*mut c_int>,
    ) -> Result<TextPlace> {
        TextPlace::counted(start, A::MAX_PROCESSOR_NAME, length)
    }

    /// Reads where the library's version goes.
    pub fn library_version(
        self,
        start: Arg<*mut c_char>,
        length: Arg<*mut c_int>,
    ) -> Result<TextPlace> {
        TextPlace::counted(start, A::MAX_LIBRARY_VERSION_STRING, length)
    }

    /// Reads where an error's description goes.
    pub fn error_text(self, start: Arg<*mut c_char>, length: Arg<*mut c_int>) -> Result<TextPlace> {
        TextPlace::counted(start, A::MAX_ERROR_STRING, length)
    }

    /// Reads where an info object's key goes.
    pub fn key_text(self, start: Arg<*mut c_char>) -> Result<TextPlace> {
        TextPlace::new(start, A::MAX_INFO_KEY as usize + 1, Length::Nothing)
    }

    /// Reads where a string of the tool interface goes. Either pointer may be null.
    pub fn told_text(self, start: Arg<*mut c_char>, room: Arg<*mut c_int>) -> Result<TextPlace> {
        let Some(room) = Place::optional(room) else { return TextPlace::fixed(start, 0) };
        // Programs that only ask for the length, or do not want the string, leave the room unset.
        let bytes = if start.value.is_null() { 0 } else { room.get().value.max(0) as usize };
        TextPlace::new(start, bytes, Length::Needed(room))
    }

    /// Reads where a string goes, given its room without the terminator.
    pub fn clipped_text(self, room: Arg<c_int>, start: Arg<*mut c_char>) -> Result<TextPlace> {
        TextPlace::new(start, self.size(room)? + 1, Length::Nothing)
    }

    /// Reads where a string goes, given its room with the terminator in a place that learns the need.
    pub fn measured_text(
        self,
        room: Arg<*mut c_int>,
        start: Arg<*mut c_char>,
    ) -> Result<TextPlace> {
        let room = Place::new(room)?;
        TextPlace::new(start, self.size(room.get())?, Length::Needed(room))
    }
}
