//! Error codes: the library's, which remember their sentences, and the program's.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;

use parking_lot::Mutex;
use weft_mpi::tool::Refusal;
use weft_mpi::{Class, Error, Result, ensure, error};

use crate::{Abi, Binding, Codes, Int};

/// One of the library's codes is a serial number above a class.
const CLASS_BITS: u32 = 7;
/// The sentences of this many errors are kept. An older code is described by its class.
const REMEMBERED: usize = 256;

struct Recent {
    serial: c_int,
    sentences: VecDeque<(c_int, String)>,
}

static RECENT: Mutex<Recent> = Mutex::new(Recent { serial: 0, sentences: VecDeque::new() });

/// A class or code that the program added.
struct Added {
    class: c_int,
    text: Option<String>,
}

static ADDED: Mutex<BTreeMap<c_int, Added>> = Mutex::new(BTreeMap::new());

fn not_added(code: c_int) -> Error {
    error!(Arg, "{code} is not an error class or code that the program has added")
}

impl<A: Abi> Binding<A> {
    /// A code whose string is the error's message, after `context`.
    #[cold]
    pub(crate) fn error_code(self, context: &str, error: &Error) -> c_int {
        let class = A::encode(error.class()) as c_int;
        // Programs compare with MPI_ERR_IN_STATUS directly, and find the details in the statuses.
        if let Some(code) =
            error.callback_code().or((error.class() == Class::InStatus).then_some(class))
        {
            return code;
        }
        let mut recent = RECENT.lock();
        recent.serial = recent.serial % ((A::ERR_LASTCODE as c_int >> CLASS_BITS) - 1) + 1;
        let code = recent.serial << CLASS_BITS | class;
        recent.sentences.retain(|entry| entry.0 != code);
        recent.sentences.truncate(REMEMBERED - 1);
        recent.sentences.push_front((code, format!("{context}: {error}")));
        code
    }

    /// `MPI_Error_class`.
    pub fn error_class(self, code: c_int) -> Result<c_int> {
        if <A as Codes<Refusal>>::decode(code.widen()).is_some() {
            return Ok(code);
        }
        if (0..=A::ERR_LASTCODE).contains(&code.widen()) {
            return Ok(code % (1 << CLASS_BITS));
        }
        let class = ADDED.lock().get(&code).map(|added| added.class);
        class.ok_or_else(|| error!(Arg, "errorcode is {code}, which is not an error code"))
    }

    /// `MPI_Error_string`.
    pub fn error_string(self, code: c_int) -> Result<String> {
        let class = self.error_class(code)?;
        if let Some(added) = ADDED.lock().get(&code) {
            return Ok(added.text.clone().unwrap_or_default());
        }
        if let Some((_, sentence)) = RECENT.lock().sentences.iter().find(|entry| entry.0 == code) {
            return Ok(sentence.clone());
        }
        let meaning = A::decode(class.widen()).map(Class::meaning);
        Ok(match meaning.or_else(|| A::decode(class.widen()).map(Refusal::meaning)) {
            Some(meaning) => meaning.to_owned(),
            None if code == 0 => "no error".to_owned(),
            None => format!("an error of class {class}"),
        })
    }

    /// Adds a code to a class, or else a class.
    pub fn add_error(self, class: Option<c_int>) -> Result<c_int> {
        if let Some(class) = class {
            ensure!(
                self.error_class(class).ok() == Some(class),
                Arg,
                "errorclass is {class}, which is not a class"
            );
        }
        let mut added = ADDED.lock();
        let code = added.last_key_value().map_or(A::ERR_LASTCODE as c_int, |(&last, _)| last) + 1;
        added.insert(code, Added { class: class.unwrap_or(code), text: None });
        Ok(code)
    }

    /// Sets or removes the string of an added class or code.
    pub fn set_error_string(self, code: c_int, text: Option<String>) -> Result<()> {
        let mut added = ADDED.lock();
        let entry = added.get_mut(&code).ok_or_else(|| not_added(code))?;
        ensure!(text.is_some() || entry.text.is_some(), Arg, "errorcode {code} has no string");
        entry.text = text;
        Ok(())
    }

    /// Removes an added class or code, which must have no string and no codes left.
    pub fn remove_error(self, code: c_int, is_class: bool) -> Result<()> {
        let mut added = ADDED.lock();
        let entry = added
            .get(&code)
            .filter(|entry| (entry.class == code) == is_class)
            .ok_or_else(|| not_added(code))?;
        ensure!(
            entry.text.is_none(),
            Arg,
            "{code} still has a string; call MPI_Remove_error_string first"
        );
        let has_codes = added.iter().any(|(&other, entry)| other != code && entry.class == code);
        ensure!(!has_codes, Arg, "class {code} still has codes; call MPI_Remove_error_code first");
        added.remove(&code);
        Ok(())
    }

    /// The value of `MPI_LASTUSEDCODE`.
    pub(crate) fn last_used_class(self) -> isize {
        ADDED.lock().values().map(|added| added.class.widen()).fold(A::ERR_LASTCODE, isize::max)
    }
}
