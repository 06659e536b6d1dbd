//! Attribute keys, and the predefined attributes.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use weft_mpi::{
    Attributed, Comm, CopyAttribute, DeleteAttribute, Error, Keyval, Kind, Result, Window,
};
use weft_mpi::{ensure, environment, error};

use crate::{Abi, Arg, Binding, Codes, Inquiry, Int, Place};

/// A key stays usable after it is freed, for as long as an attribute has it.
struct Key {
    unfreed: Option<Arc<Keyval>>,
    keyval: Weak<Keyval>,
}

/// The keys, and how many have ever been made. Their numbers are not reused.
static KEYS: Mutex<(BTreeMap<c_int, Key>, isize)> = Mutex::new((BTreeMap::new(), 0));

/// Where a pointer goes.
pub struct PointerPlace(Place<usize>);

impl PointerPlace {
    /// Stores it.
    pub fn store(self, address: usize) -> Result<()> {
        self.0.set(address);
        Ok(())
    }
}

/// The address of an `int` that has this value for ever, which is how C gets a predefined attribute.
fn lasting(value: isize) -> usize {
    static VALUES: Mutex<BTreeMap<isize, &c_int>> = Mutex::new(BTreeMap::new());
    std::ptr::from_ref(
        *VALUES.lock().entry(value).or_insert_with(|| Box::leak(Box::new(value as c_int))),
    ) as usize
}

impl<A: Abi> Binding<A> {
    /// Reads where a pointer goes.
    pub fn pointer(self, arg: Arg<*mut c_void>) -> Result<PointerPlace> {
        Place::new(Arg { value: arg.value.cast(), name: arg.name }).map(PointerPlace)
    }

    fn copier(self, function: Option<usize>, number: c_int, state: usize) -> CopyAttribute {
        type Function<H> =
            unsafe extern "C-unwind" fn(H, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
        Box::new(move |object, value| {
            let Some(function) = function else { return Ok(None) };
            let (lent, mut copy, mut flag) = (self.lend(object)?, 0, 0);
            // SAFETY: the program gave this address as such a function.
            let code = unsafe {
                let function = transmute::<usize, Function<A::Handle>>(function);
                function(Int::narrow(lent.handle), number, state, value, &mut copy, &mut flag)
            };
            Error::check_callback("attribute's copy", code).map(|()| (flag != 0).then_some(copy))
        })
    }

    fn deleter(self, function: Option<usize>, number: c_int, state: usize) -> DeleteAttribute {
        type Function<H> = unsafe extern "C-unwind" fn(H, c_int, usize, usize) -> c_int;
        Box::new(move |object, value| {
            let Some(function) = function else { return Ok(()) };
            let lent = self.lend(object)?;
            // SAFETY: the program gave this address as such a function.
            let code = unsafe {
                transmute::<usize, Function<A::Handle>>(function)(
                    Int::narrow(lent.handle),
                    number,
                    value,
                    state,
                )
            };
            Error::check_callback("attribute's delete", code)
        })
    }

    /// Makes a key.
    pub fn create_keyval(
        self,
        kind: Kind,
        copy: Option<usize>,
        delete: Option<usize>,
        state: usize,
    ) -> Result<c_int> {
        let (keys, made) = &mut *KEYS.lock();
        let number = c_int::try_from(A::FIRST_KEYVAL + *made)
            .map_err(|_| error!(NoMem, "no keyval is left"))?;
        *made += 1;
        let (copy, delete) =
            (self.copier(copy, number, state), self.deleter(delete, number, state));
        let keyval = Arc::new(Keyval { kind, copy, delete });
        keys.retain(|_, key| key.keyval.strong_count() > 0);
        keys.insert(number, Key { keyval: Arc::downgrade(&keyval), unfreed: Some(keyval) });
        Ok(number)
    }

    /// Reads one of the program's keys.
    pub fn keyval(self, Arg { value, name }: Arg<c_int>) -> Result<Arc<Keyval>> {
        let predefined = <A as Codes<Inquiry>>::decode(value.widen()).is_some();
        ensure!(!predefined, Keyval, "{name} is predefined, so it cannot be changed");
        ensure!(value.widen() != A::KEYVAL_INVALID, Keyval, "{name} is MPI_KEYVAL_INVALID");
        let keyval = KEYS.lock().0.get(&value).and_then(|key| key.keyval.upgrade());
        keyval.ok_or_else(|| {
            error!(Keyval, "{name} ({value:#x}) is not an attribute key, or has been freed")
        })
    }

    fn numbered_keyval(self, value: c_int) -> Result<Arc<Keyval>> {
        self.keyval(Arg { value, name: "keyval" })
    }

    /// Frees a key, and returns `MPI_KEYVAL_INVALID`.
    pub fn free_keyval(self, kind: Kind, number: c_int) -> Result<isize> {
        self.numbered_keyval(number)?.check(kind)?;
        KEYS.lock().0.entry(number).and_modify(|key| key.unfreed = None);
        Ok(A::KEYVAL_INVALID)
    }

    /// A communicator's attribute, predefined or not.
    pub fn comm_attribute(self, comm: &Comm, number: c_int) -> Result<Option<usize>> {
        let Some(inquiry) = A::decode(number.widen()) else {
            return comm.attribute(&self.numbered_keyval(number)?);
        };
        let value = match inquiry {
            Inquiry::TagUb => Some(c_int::MAX.widen()),
            Inquiry::Host => Some(A::PROC_NULL),
            Inquiry::Io => Some(A::ANY_SOURCE),
            Inquiry::WtimeIsGlobal => Some(0),
            Inquiry::UniverseSize => environment::universe_size().map(|size| size as isize),
            Inquiry::Appnum => environment::appnum().map(|number| number as isize),
            Inquiry::Lastusedcode => Some(self.last_used_class()),
            _ => return Err(error!(Keyval, "keyval is for windows, not communicators")),
        };
        Ok(value.map(lasting))
    }

    /// A window's attribute, predefined or not.
    pub fn window_attribute(self, window: &Window, number: c_int) -> Result<Option<usize>> {
        let Some(inquiry) = A::decode(number.widen()) else {
            return window.attribute(&self.numbered_keyval(number)?);
        };
        let [size, unit] = window.extent();
        Ok(Some(match inquiry {
            Inquiry::WinBase => window.base(),
            Inquiry::WinSize => std::ptr::from_ref(size) as usize,
            Inquiry::WinDispUnit => lasting(*unit),
            Inquiry::WinCreateFlavor => lasting(A::encode(window.flavor())),
            Inquiry::WinModel => lasting(A::WIN_UNIFIED),
            _ => return Err(error!(Keyval, "keyval is for communicators, not windows")),
        }))
    }
}
