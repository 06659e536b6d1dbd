//! C arguments, and the places and arrays that they point to.

use weft_mpi::{Result, ensure};

/// One of C's integer types, or a handle.
pub trait Int: Copy + 'static {
    /// Its largest value.
    const MAX: isize;
    /// Its value.
    fn widen(self) -> isize;
    /// The low bits of a value.
    fn narrow(value: isize) -> Self;
    /// Its low bits, as another type.
    fn cast<T: Int>(self) -> T {
        T::narrow(self.widen())
    }
}

/// A result that C receives as an integer.
pub trait Number {
    /// Its value, unless that is `MPI_UNDEFINED`.
    fn value(self) -> Option<isize>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Int for $type {
            const MAX: isize = <$type>::MAX as isize;
            #[inline]
            fn widen(self) -> isize { self as isize }
            #[inline]
            fn narrow(value: isize) -> Self { value as Self }
        }
        impl Number for $type {
            fn value(self) -> Option<isize> { Some(self.widen()) }
        }
    )*};
}
integers!(i32, i64, isize);

impl Number for usize {
    fn value(self) -> Option<isize> {
        self.try_into().ok()
    }
}

impl<T: Number> Number for Option<T> {
    fn value(self) -> Option<isize> {
        self?.value()
    }
}

/// A pointer, with or without `const`.
pub trait Pointer: Copy {
    /// What it points to.
    type Target;
    /// The pointer. Only one that was not `const` may be written through.
    fn raw(self) -> *mut Self::Target;
}

impl<T> Pointer for *const T {
    type Target = T;
    #[inline]
    fn raw(self) -> *mut T {
        self.cast_mut()
    }
}

impl<T> Pointer for *mut T {
    type Target = T;
    #[inline]
    fn raw(self) -> *mut T {
        self
    }
}

/// An argument of a C call, with its name for error messages.
#[derive(Clone, Copy)]
pub struct Arg<T> {
    pub(crate) value: T,
    pub(crate) name: &'static str,
}

impl<T> Arg<T> {
    /// Wraps an argument.
    ///
    /// # Safety
    /// A pointer must be null, a sentinel, or valid in the way and for as long as the standard demands
    /// of this argument. A handle must not be freed by another thread during the call.
    #[inline]
    pub unsafe fn new(value: T, name: &'static str) -> Arg<T> {
        Arg { value, name }
    }

    /// The bare value.
    pub fn value(self) -> T {
        self.value
    }
}

impl<P: Pointer> Arg<P> {
    #[inline]
    pub(crate) fn non_null(self) -> Result<*mut P::Target> {
        ensure!(!self.value.raw().is_null(), Arg, "{} is a null pointer", self.name);
        Ok(self.value.raw())
    }

    /// An item of the array, whose length the standard says is more than `index`.
    #[inline]
    pub(crate) fn item(self, index: usize) -> Result<Arg<P::Target>> {
        // SAFETY: the pointer is not null, so `Arg::new` was promised that the array is there.
        Ok(Arg { value: unsafe { self.non_null()?.add(index).read() }, name: self.name })
    }
}

/// Converts each item of an input array.
pub fn array<P: Pointer, T>(
    items: Arg<P>,
    len: usize,
    convert: impl Fn(Arg<P::Target>) -> Result<T>,
) -> Result<Vec<T>> {
    let item = |index| {
        convert(items.item(index)?).map_err(|error| error.about(&format!("at index {index}")))
    };
    (0..len).map(item).collect()
}

/// The handle at a pointer, or one that is not valid if the pointer is null.
///
/// # Safety
/// The pointer must be null or readable.
pub unsafe fn peek<T: Int>(handle: *mut T) -> isize {
    // SAFETY: the caller's promise.
    unsafe { handle.as_ref() }.map_or(0, |handle| handle.widen())
}

/// Where one result goes.
#[derive(Clone, Copy)]
pub struct Place<T>(Arg<*mut T>);

impl<T: Copy> Place<T> {
    /// Checks an output pointer.
    #[inline]
    pub fn new(pointer: Arg<*mut T>) -> Result<Place<T>> {
        pointer.non_null().map(|_| Place(pointer))
    }

    /// Takes an output pointer that is null if the result is not wanted.
    pub fn optional(pointer: Arg<*mut T>) -> Option<Place<T>> {
        (!pointer.value.is_null()).then_some(Place(pointer))
    }

    /// What is there, for an argument that is also an input.
    #[inline]
    pub fn get(self) -> Arg<T> {
        // SAFETY: the pointer is not null, so `Arg::new` was promised that it is valid.
        Arg { value: unsafe { self.0.value.read() }, name: self.0.name }
    }

    /// Stores the result.
    #[inline]
    pub fn set(self, value: T) {
        // SAFETY: as for `get`.
        unsafe { self.0.value.write(value) };
    }
}

/// Where an array of results goes.
pub struct Places<T> {
    start: Arg<*mut T>,
    room: usize,
}

impl<T> Places<T> {
    /// An output array with room for some items. It may be null if none are stored.
    pub fn new(start: Arg<*mut T>, room: usize) -> Places<T> {
        Places { start, room }
    }

    /// Converts and stores as many values as there is room for.
    pub fn fill<V>(
        self,
        values: impl IntoIterator<Item = V>,
        convert: impl Fn(V) -> Result<T>,
    ) -> Result<()> {
        for (index, value) in values.into_iter().take(self.room).enumerate() {
            let start = self.start.non_null()?;
            // SAFETY: the pointer is not null, so `Arg::new` was promised that it has this room.
            unsafe { start.add(index).write(convert(value)?) };
        }
        Ok(())
    }
}
