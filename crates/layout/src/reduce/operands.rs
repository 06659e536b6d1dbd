//! The element-wise loop.
//!
//! The compiler guards a plain loop with an overlap test that sends `out == left` down the scalar
//! path. So the loop here loads a whole batch of both operands before it stores any result.

use half::f16;

use super::number::Element;

/// Two inputs and an output of `len` bytes, valid for as long as the value lives.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    len: usize,
}

impl Operands {
    /// Nothing to do.
    pub(super) const NONE: Operands = Operands {
        left: std::ptr::null(),
        right: std::ptr::null(),
        out: std::ptr::null_mut(),
        len: 0,
    };

    /// # Safety
    /// While the value is in use, `left` and `right` are readable and `out` is writable for `len`
    /// bytes, and `out` is either exactly an input or disjoint from it.
    pub(super) unsafe fn new(left: *const u8, right: *const u8, out: *mut u8, len: usize) -> Self {
        Operands { left, right, out, len }
    }

    pub(super) fn keep_left(self) {
        if self.len > 0 && self.left != self.out {
            // SAFETY: both are valid for `len` bytes, and disjoint since they differ.
            unsafe { std::ptr::copy_nonoverlapping(self.left, self.out, self.len) }
        }
    }

    pub(super) fn keep_right(self) {
        Operands { left: self.right, ..self }.keep_left();
    }

    /// Applies `f` to each pair of elements.
    pub(super) fn zip<T: Element>(self, f: impl Fn(T, T) -> T) {
        // Only these sizes fit vector lanes; the test is constant, so the others get no more code.
        if const { matches!(size_of::<T>(), 1 | 2 | 4 | 8) } {
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the CPU has AVX2.
                return unsafe { self.zip_avx2(f) };
            }
            self.zip_batched(f);
        } else {
            self.each(f);
        }
    }

    /// The same loop in wider registers. Rust never fuses operations, so the bits are the same.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn zip_avx2<T: Element>(self, f: impl Fn(T, T) -> T) {
        self.zip_batched(f);
    }

    #[inline(always)]
    fn zip_batched<T: Element>(self, f: impl Fn(T, T) -> T) {
        let rest = match const { size_of::<T>() } {
            1 => self.batches::<T, 32>(&f),
            2 => self.batches::<T, 16>(&f),
            _ => self.batches::<T, 8>(&f),
        };
        rest.each(f);
    }

    #[inline(always)]
    fn batches<T: Element, const N: usize>(self, f: &impl Fn(T, T) -> T) -> Operands {
        self.each(
            #[inline(always)]
            |mut a: [T; N], b: [T; N]| {
                for i in 0..N {
                    a[i] = f(a[i], b[i]);
                }
                a
            },
        )
    }

    /// Applies `f` to each pair of binary16 values, widened, and rounds the result to nearest even.
    pub(super) fn zip_widened(self, f: impl Fn(f32, f32) -> f32) {
        let scalar = |a: f16, b: f16| f16::from_f32(f(a.to_f32(), b.to_f32()));
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") {
            // SAFETY: the CPU has both features.
            unsafe { self.batches_f16c(&f) }.each(scalar);
            return;
        }
        self.each(scalar);
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,f16c")]
    fn batches_f16c(self, f: &impl Fn(f32, f32) -> f32) -> Operands {
        use std::arch::x86_64::*;
        use std::mem::transmute;

        // SAFETY: each transmutation is between a vector and the array of its lanes.
        self.each(|a: [f16; 8], b: [f16; 8]| unsafe {
            let widen = |x| transmute::<__m256, [f32; 8]>(_mm256_cvtph_ps(x));
            let mut wide = widen(transmute::<[f16; 8], __m128i>(a));
            let other = widen(transmute::<[f16; 8], __m128i>(b));
            for i in 0..8 {
                wide[i] = f(wide[i], other[i]);
            }
            let wide = transmute::<[f32; 8], __m256>(wide);
            transmute::<__m128i, [f16; 8]>(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(wide))
        })
    }

    /// Applies `f` to as many whole elements as there are, and returns the bytes left over.
    #[inline(always)]
    fn each<T: Element>(mut self, f: impl Fn(T, T) -> T) -> Operands {
        let size = size_of::<T>();
        while self.len >= size {
            // SAFETY: `size` bytes remain of each operand, any bytes are a `T`, and both inputs are
            // read before the output is written.
            unsafe {
                let a = self.left.cast::<T>().read_unaligned();
                let b = self.right.cast::<T>().read_unaligned();
                self.out.cast::<T>().write_unaligned(f(a, b));
                (self.left, self.right) = (self.left.add(size), self.right.add(size));
                self.out = self.out.add(size);
            }
            self.len -= size;
        }
        self
    }
}
