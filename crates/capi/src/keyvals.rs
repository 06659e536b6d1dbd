//! Attribute keys, and the ways of calling their callbacks.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use weft_mpi::{Error, Keyval, Kind, Object, Result, Value, ensure, error};

use crate::attributes::language_of;
use crate::{Abi, Arg, Binding, Int};

/// `MPI_Comm_copy_attr_function` and its kin, by the type of a handle.
type Copier<H> =
    unsafe extern "C-unwind" fn(H, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
/// `MPI_Comm_delete_attr_function` and its kin.
type Deleter<H> = unsafe extern "C-unwind" fn(H, c_int, usize, usize) -> c_int;

// What MPICH's libraries call Fortran and C++ callbacks with. That ABI's handles are `int`s.
type CopyProxy = unsafe extern "C-unwind" fn(
    function: *const c_void,
    handle: c_int,
    keyval: c_int,
    state: usize,
    language: c_int,
    value: usize,
    copy: *mut usize,
    flag: *mut c_int,
) -> c_int;
type DeleteProxy = unsafe extern "C-unwind" fn(
    function: *const c_void,
    handle: c_int,
    keyval: c_int,
    language: c_int,
    value: usize,
    state: usize,
) -> c_int;
type Proxies = Arc<OnceLock<(CopyProxy, DeleteProxy)>>;

/// A key stays usable after it is freed, for as long as an attribute has it.
struct Key {
    unfreed: Option<Arc<Keyval>>,
    keyval: Weak<Keyval>,
    proxies: Proxies,
}

/// The keys, and how many have ever been made. Their numbers are not reused.
static KEYS: Mutex<(BTreeMap<c_int, Key>, isize)> = Mutex::new((BTreeMap::new(), 0));

/// A key's callbacks, and what they are given.
struct Functions<H> {
    copy: Option<Copier<H>>,
    delete: Option<Deleter<H>>,
    number: c_int,
    state: usize,
    proxies: Proxies,
}

impl<A: Abi> Binding<A> {
    fn copy(
        self,
        functions: &Functions<A::Handle>,
        object: Object,
        value: &Value,
    ) -> Result<Option<Value>> {
        let &Functions { copy: Some(function), number, state, .. } = functions else {
            return Ok(None);
        };
        if Some(function as usize) == A::DUP_SENTINEL {
            return Ok(Some(value.clone()));
        }
        let (lent, proxies) = (self.lend(object)?, functions.proxies.get());
        let (mut copy, mut flag) = (0, 0);
        // SAFETY: the program, or the library of its language, gave each function for this.
        let code = unsafe {
            match proxies {
                None => {
                    function(lent.handle(), number, state, value.pointer(), &mut copy, &mut flag)
                }
                Some((proxy, _)) => {
                    let (function, handle) = (function as _, lent.handle());
                    let (language, value) = (language_of(value), value.integer());
                    proxy(function, handle, number, state, language, value, &mut copy, &mut flag)
                }
            }
        };
        Error::check_callback("attribute's copy", code)?;
        Ok((flag != 0).then(|| match value {
            // A pointer to an integer of the original's would dangle when that is deleted.
            _ if copy == value.pointer() => value.clone(),
            Value::Integer(_) if proxies.is_some() => Value::Integer(Arc::new(copy as isize)),
            _ => Value::Pointer(copy),
        }))
    }

    fn delete(self, functions: &Functions<A::Handle>, object: Object, value: &Value) -> Result<()> {
        let &Functions { delete: Some(function), number, state, .. } = functions else {
            return Ok(());
        };
        let lent = self.lend(object)?;
        // SAFETY: as for `copy`.
        let code = unsafe {
            match functions.proxies.get() {
                None => function(lent.handle(), number, value.pointer(), state),
                Some((_, proxy)) => {
                    let (language, value) = (language_of(value), value.integer());
                    proxy(function as _, lent.handle(), number, language, value, state)
                }
            }
        };
        Error::check_callback("attribute's delete", code)
    }

    /// Makes a key.
    pub fn create_keyval(
        self,
        kind: Kind,
        copy: Option<Copier<A::Handle>>,
        delete: Option<Deleter<A::Handle>>,
        state: usize,
    ) -> Result<c_int> {
        let (keys, made) = &mut *KEYS.lock();
        let number = c_int::try_from(A::FIRST_KEYVAL + *made)
            .map_err(|_| error!(NoMem, "no keyval is left"))?;
        *made += 1;
        let proxies = Proxies::default();
        let copier = Arc::new(Functions { copy, delete, number, state, proxies: proxies.clone() });
        let deleter = copier.clone();
        let keyval = Arc::new(Keyval {
            kind,
            copy: Box::new(move |object, value| self.copy(&copier, object, value)),
            delete: Box::new(move |object, value| self.delete(&deleter, object, value)),
        });
        // A sweep takes as long as there are keys, so one in that many calls makes it.
        if (*made as usize).is_multiple_of(keys.len().next_power_of_two().div_ceil(2)) {
            keys.retain(|_, key| key.keyval.strong_count() > 0);
        }
        keys.insert(
            number,
            Key { keyval: Arc::downgrade(&keyval), unfreed: Some(keyval), proxies },
        );
        Ok(number)
    }

    /// Has a key's callbacks called through proxies of MPICH's Fortran or C++ library.
    pub fn set_keyval_proxies(
        self,
        number: c_int,
        copy: CopyProxy,
        delete: DeleteProxy,
    ) -> Result<()> {
        self.numbered_keyval(number)?;
        KEYS.lock().0.entry(number).and_modify(|key| {
            key.proxies.get_or_init(|| (copy, delete));
        });
        Ok(())
    }

    /// Reads one of the program's keys.
    pub fn keyval(self, Arg { value, name }: Arg<c_int>) -> Result<Arc<Keyval>> {
        let predefined = self.inquiry(value).is_some();
        ensure!(!predefined, Keyval, "{name} is predefined, so it cannot be changed");
        ensure!(value.widen() != A::KEYVAL_INVALID, Keyval, "{name} is MPI_KEYVAL_INVALID");
        let keyval = KEYS.lock().0.get(&value).and_then(|key| key.keyval.upgrade());
        keyval.ok_or_else(|| {
            error!(Keyval, "{name} ({value:#x}) is not an attribute key, or has been freed")
        })
    }

    pub(crate) fn numbered_keyval(self, value: c_int) -> Result<Arc<Keyval>> {
        self.keyval(Arg { value, name: "keyval" })
    }

    /// Frees a key, and returns `MPI_KEYVAL_INVALID`.
    pub fn free_keyval(self, kind: Kind, number: c_int) -> Result<isize> {
        self.numbered_keyval(number)?.check(kind)?;
        KEYS.lock().0.entry(number).and_modify(|key| key.unfreed = None);
        Ok(A::KEYVAL_INVALID)
    }
}
