//! Attributes as each language sees them, and the predefined ones.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use parking_lot::Mutex;
use weft_mpi::{Attributed, Comm, Object, Result, Value, Window, environment, error};

use crate::{Abi, Arg, Binding, Inquiry, Int, Place};

/// MPICH's number for an attribute that is a C pointer. The others are Fortran integers of two sizes.
const POINTER: c_int = 0;
const ADDRESS_INTEGER: c_int = 1;

pub(crate) fn language_of(value: &Value) -> c_int {
    if matches!(value, Value::Pointer(_)) { POINTER } else { ADDRESS_INTEGER }
}

/// Where a pointer goes.
pub struct PointerPlace(Place<usize>);

impl PointerPlace {
    /// Stores it.
    pub fn store(self, address: usize) -> Result<()> {
        self.0.set(address);
        Ok(())
    }
}

/// An integer that has its address for ever. Its low half comes first, so C can read it as an `int`.
fn lasting(value: isize) -> Value {
    const { assert!(cfg!(target_endian = "little")) };
    static VALUES: Mutex<BTreeMap<isize, Arc<isize>>> = Mutex::new(BTreeMap::new());
    Value::Integer(VALUES.lock().entry(value).or_insert_with(|| Arc::new(value)).clone())
}

impl<A: Abi> Binding<A> {
    /// Reads where a pointer goes.
    pub fn pointer(self, arg: Arg<*mut c_void>) -> Result<PointerPlace> {
        Place::new(Arg { value: arg.value.cast(), name: arg.name }).map(PointerPlace)
    }

    /// The predefined attribute that has this number in C or in Fortran.
    pub(crate) fn inquiry(self, number: c_int) -> Option<Inquiry> {
        A::decode(number.widen()).or_else(|| A::decode(number.widen() - A::FORTRAN_KEYVAL_OFFSET))
    }

    fn about_job(self, inquiry: Inquiry) -> Result<Option<Value>> {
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

    fn about_window(self, window: &Window, inquiry: Inquiry, language: c_int) -> Result<Value> {
        let [size, unit] = window.extent();
        Ok(match inquiry {
            Inquiry::WinBase => Value::Pointer(window.base()),
            // Sizes are too many to keep for ever, so C is given the window's own.
            Inquiry::WinSize if language == POINTER => {
                Value::Pointer(std::ptr::from_ref(size) as usize)
            }
            Inquiry::WinSize => Value::Integer(Arc::new(*size)),
            Inquiry::WinDispUnit => lasting(*unit),
            Inquiry::WinCreateFlavor => lasting(A::encode(window.flavor())),
            Inquiry::WinModel => lasting(A::WIN_UNIFIED),
            _ => return Err(error!(Keyval, "keyval is for communicators, not windows")),
        })
    }

    /// The value that a language sets.
    pub fn attribute_from(self, language: c_int, bits: usize) -> Value {
        if language == POINTER {
            Value::Pointer(bits)
        } else {
            Value::Integer(Arc::new(bits as isize))
        }
    }

    /// An attribute, predefined or not, as a language sees it.
    pub fn attribute_for(
        self,
        language: c_int,
        object: &impl Attributed,
        number: c_int,
    ) -> Result<Option<usize>> {
        let value = match (self.inquiry(number), object.attributes().0) {
            (Some(inquiry), Object::Comm(_)) => self.about_job(inquiry)?,
            (Some(inquiry), Object::Window(window)) => {
                Some(self.about_window(window, inquiry, language)?)
            }
            _ => object.value(&self.numbered_keyval(number)?)?,
        };
        Ok(value.map(|value| if language == POINTER { value.pointer() } else { value.integer() }))
    }

    /// A communicator's attribute, as C sees it.
    pub fn comm_attribute(self, comm: &Comm, number: c_int) -> Result<Option<usize>> {
        self.attribute_for(POINTER, comm, number)
    }

    /// A window's attribute, as C sees it.
    pub fn window_attribute(self, window: &Window, number: c_int) -> Result<Option<usize>> {
        self.attribute_for(POINTER, window, number)
    }
}
