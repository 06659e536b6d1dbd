//! The arithmetic of each element type.

use std::cmp::Ordering;
use std::marker::PhantomData;

use half::f16;
use rustc_apfloat::{Float, ieee};

/// A type that can be read from any bytes.
///
/// # Safety
/// Every bit pattern is a value, and the type has no padding.
pub(super) unsafe trait Element: Copy {}

/// An element with arithmetic. Each operation rounds once.
pub(super) trait Number: Element + PartialOrd {
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;

    /// The same value, with the bits that the format does not use cleared.
    #[inline]
    fn tidy(self) -> Self {
        self
    }
}

/// An integer that can stand for a truth value.
pub(super) trait Unsigned: Number + From<bool> {
    #[inline]
    fn is_true(self) -> bool {
        self != Self::from(false)
    }
}

impl<T: Number + From<bool>> Unsigned for T {}

#[inline]
pub(super) fn min<T: Number>(a: T, b: T) -> T {
    if b < a { b } else { a }.tidy()
}

#[inline]
pub(super) fn max<T: Number>(a: T, b: T) -> T {
    if b > a { b } else { a }.tidy()
}

macro_rules! numbers {
    ($($type:ty),*: |$a:ident, $b:ident| $add:expr, $sub:expr, $mul:expr) => {$(
        // SAFETY: integers and floats have neither padding nor invalid bit patterns.
        unsafe impl Element for $type {}

        impl Number for $type {
            #[inline]
            fn add(self, $b: Self) -> Self { let $a = self; $add }
            #[inline]
            fn sub(self, $b: Self) -> Self { let $a = self; $sub }
            #[inline]
            fn mul(self, $b: Self) -> Self { let $a = self; $mul }
        }
    )*};
}

numbers!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128:
    |a, b| a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b));
numbers!(f32, f64: |a, b| a + b, a - b, a * b);
numbers!(f16, Bf16: |a, b|
    Self::from_f32(a.to_f32() + b.to_f32()),
    Self::from_f32(a.to_f32() - b.to_f32()),
    Self::from_f32(a.to_f32() * b.to_f32()));

// SAFETY: an array adds no padding to its elements.
unsafe impl<T: Element, const N: usize> Element for [T; N] {}

/// A bfloat16. `half`'s conversions branch, which keeps a loop from vectorising.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Bf16(u16);

impl Bf16 {
    #[inline]
    fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }

    /// Rounds the result of an operation on widened values to nearest even. The low half of such a
    /// result is zero if it is a NaN, so no carry can make a number of it.
    #[inline]
    fn from_f32(value: f32) -> Bf16 {
        let bits = value.to_bits();
        Bf16((bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16) as u16)
    }
}

impl PartialEq for Bf16 {
    fn eq(&self, other: &Self) -> bool {
        self.to_f32() == other.to_f32()
    }
}

impl PartialOrd for Bf16 {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.to_f32().partial_cmp(&other.to_f32())
    }

    #[inline]
    fn lt(&self, other: &Self) -> bool {
        self.to_f32() < other.to_f32()
    }

    #[inline]
    fn gt(&self, other: &Self) -> bool {
        other.lt(self)
    }
}

/// The 16 bytes of a float that Rust has no type for, computed in software.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Soft<F>(u128, PhantomData<F>);

pub(super) type Binary128 = Soft<ieee::Quad>;
#[cfg(target_arch = "x86_64")]
pub(super) type LongDouble = Soft<ieee::X87DoubleExtended>;
#[cfg(not(target_arch = "x86_64"))]
pub(super) type LongDouble = Binary128;

impl<F: Float> Soft<F> {
    fn new(value: F) -> Self {
        Soft(value.to_bits(), PhantomData)
    }

    fn get(self) -> F {
        F::from_bits(self.tidy().0)
    }
}

// SAFETY: it is a `u128`.
unsafe impl<F: Float> Element for Soft<F> {}

impl<F: Float> Number for Soft<F> {
    fn add(self, other: Self) -> Self {
        Self::new((self.get() + other.get()).value)
    }

    fn sub(self, other: Self) -> Self {
        Self::new((self.get() - other.get()).value)
    }

    fn mul(self, other: Self) -> Self {
        Self::new((self.get() * other.get()).value)
    }

    fn tidy(self) -> Self {
        Soft(self.0 & (u128::MAX >> (128 - F::BITS)), PhantomData)
    }
}

impl<F: Float> PartialEq for Soft<F> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl<F: Float> PartialOrd for Soft<F> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.get().partial_cmp(&other.get())
    }
}

/// A value and where it came from.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Located<V: Copy, I: Copy>(V, I);

// SAFETY: two elements, packed.
unsafe impl<V: Element, I: Element> Element for Located<V, I> {}

impl<V: Number, I: Number> Located<V, I> {
    /// `other` if its value beats ours. A tie keeps our value, with the smaller index.
    #[inline]
    pub(super) fn best(self, other: Self, beats: impl Fn(&V, &V) -> bool) -> Self {
        let (Located(a, a_index), Located(b, b_index)) = (self, other);
        if beats(&b, &a) {
            Located(b.tidy(), b_index)
        } else {
            Located(a.tidy(), if b == a { min(a_index, b_index) } else { a_index })
        }
    }
}
