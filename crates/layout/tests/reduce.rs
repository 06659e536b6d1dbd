//! The reduction loops against element-by-element references.

use half::{bf16, f16};
use proptest::collection::vec;
use proptest::prelude::*;
use weft_layout::{Op, Scalar, combine};

/// `left op right`, after checking that misalignment and each kind of aliasing change nothing.
fn combined(op: Op, scalar: Scalar, left: &[u8], right: &[u8]) -> Vec<u8> {
    let len = left.len();
    let [apart, onto_left, onto_right] = [2, 0, 1].map(|out| {
        let mut buffers =
            [left, right, &vec![0xee; len]].map(|data| [&[7], data, &[7; 64]].concat());
        let at = buffers.each_mut().map(|buffer| buffer[1..].as_mut_ptr());
        // SAFETY: each buffer has `len` bytes after its first.
        unsafe { combine(op, scalar, at[0], at[1], at[out], len / scalar.size()) };
        assert!(buffers[out][0] == 7 && buffers[out][1 + len..] == [7; 64], "guard overwritten");
        buffers[out][1..=len].to_vec()
    });
    assert!(apart == onto_left && apart == onto_right, "{op:?} on {scalar:?} differs in place");
    apart
}

trait Bytes: Copy {
    fn bytes(self) -> Vec<u8>;
}

macro_rules! bytes {
    ($($type:ty),*) => {$(
        impl Bytes for $type {
            fn bytes(self) -> Vec<u8> { self.to_ne_bytes().to_vec() }
        }
    )*};
}
bytes!(i8, u8, i16, u16, i32, u32, i64, u64, i128, u128, f16, bf16, f32, f64);

impl<A: Bytes, B: Bytes> Bytes for (A, B) {
    fn bytes(self) -> Vec<u8> {
        [self.0.bytes(), self.1.bytes()].concat()
    }
}

fn check<T: Bytes>(op: Op, scalar: Scalar, pairs: &[(T, T)], reference: impl Fn(T, T) -> T) {
    let pack =
        |f: &dyn Fn(T, T) -> T| Vec::from_iter(pairs.iter().flat_map(|&(a, b)| f(a, b).bytes()));
    let got = combined(op, scalar, &pack(&|a, _| a), &pack(&|_, b| b));
    assert_eq!(got, pack(&reference), "{op:?} on {scalar:?}");
}

/// Checks one element against a known result, in both the batched loop and its tail.
fn known<T: Bytes>(op: Op, scalar: Scalar, a: T, b: T, expected: T) {
    check(op, scalar, &[(a, b); 35], |_, _| expected);
}

fn check_order<T: Bytes + PartialOrd>(scalar: Scalar, pairs: &[(T, T)]) {
    check(Op::Min, scalar, pairs, |a, b| if b < a { b } else { a });
    check(Op::Max, scalar, pairs, |a, b| if b > a { b } else { a });
    check(Op::Replace, scalar, pairs, |_, b| b);
    check(Op::NoOp, scalar, pairs, |a, _| a);
}

fn check_located<V: Bytes + PartialOrd + From<i8>, I: Bytes + PartialOrd + From<i8>>(
    scalar: Scalar,
    raw: &[[i8; 4]],
) {
    let pair = |value: i8, index: i8| (V::from(value), I::from(index));
    let pairs = Vec::from_iter(raw.iter().map(|&[a, i, b, j]| (pair(a, i), pair(b, j))));
    check(Op::MinLoc, scalar, &pairs, |a, b| if b < a { b } else { a });
    check(Op::MaxLoc, scalar, &pairs, |a, b| if (a.0, b.1) < (b.0, a.1) { b } else { a });
}

macro_rules! check_integers {
    ($raw:expr, $($scalar:ident $type:ty),*) => {$({
        let scalar = Scalar::$scalar;
        let pairs = Vec::from_iter($raw.iter().map(|&(a, b)| (a as $type, b as $type)));
        check_order(scalar, &pairs);
        check(Op::Sum, scalar, &pairs, <$type>::wrapping_add);
        check(Op::Prod, scalar, &pairs, <$type>::wrapping_mul);
        check(Op::LogicalAnd, scalar, &pairs, |a, b| (a != 0 && b != 0).into());
        check(Op::LogicalOr, scalar, &pairs, |a, b| (a != 0 || b != 0).into());
        check(Op::LogicalXor, scalar, &pairs, |a, b| ((a != 0) != (b != 0)).into());
        check(Op::BitAnd, scalar, &pairs, |a, b| a & b);
        check(Op::BitOr, scalar, &pairs, |a, b| a | b);
        check(Op::BitXor, scalar, &pairs, |a, b| a ^ b);
    })*};
}

macro_rules! check_floats {
    ($raw:expr, $scalar:ident $($complex:ident)?, $from:expr) => {{
        let pairs = Vec::from_iter($raw.iter().map(|&(a, b)| ($from(a), $from(b))));
        check_order(Scalar::$scalar, &pairs);
        check(Op::Sum, Scalar::$scalar, &pairs, |a, b| a + b);
        check(Op::Prod, Scalar::$scalar, &pairs, |a, b| a * b);
        $(
            let pairs = Vec::from_iter(pairs.windows(2).map(|two| (two[0], two[1])));
            check(Op::Sum, Scalar::$complex, &pairs, |a, b| (a.0 + b.0, a.1 + b.1));
            check(Op::Prod, Scalar::$complex, &pairs, |a, b| (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0));
        )?
    }};
}

fn pairs_of<S: Strategy + Clone>(value: S) -> impl Strategy<Value = Vec<(S::Value, S::Value)>> {
    vec((value.clone(), value), 0..80)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..Default::default() })]

    #[test]
    fn integers(raw in pairs_of(prop_oneof![Just(0), Just(256), any::<u128>()])) {
        check_integers!(raw, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32);
        check_integers!(raw, I64 i64, U64 u64, I128 i128, U128 u128);
    }

    #[test]
    fn inexact_floats(raw in pairs_of(prop_oneof![-100.0..100.0, -1e-4..1e-4, Just(-0.0), Just(0.0)])) {
        check_floats!(raw, F64 ComplexF64, f64::from);
        check_floats!(raw, F32 ComplexF32, |x: f64| x as f32);
        check_floats!(raw, F16 ComplexF16, f16::from_f64);
        check_floats!(raw, Bf16, bf16::from_f64);
    }

    #[test]
    fn values_with_indices(raw in vec([-2..2i8, -9..9, -2..2, -9..9], 0..40)) {
        check_located::<f32, i32>(Scalar::F32I32, &raw);
        check_located::<f64, i32>(Scalar::F64I32, &raw);
        check_located::<i64, i32>(Scalar::I64I32, &raw);
        check_located::<i32, i32>(Scalar::I32I32, &raw);
        check_located::<i16, i32>(Scalar::I16I32, &raw);
        check_located::<f32, f32>(Scalar::F32F32, &raw);
        check_located::<f64, f64>(Scalar::F64F64, &raw);
    }
}

#[test]
fn short_floats_round_ties_to_even() {
    for (op, scalar, a, b, expected) in [
        (Op::Sum, Scalar::F16, 0x3c00u16, 0x1000, 0x3c00), // 1 + 2^-11, down
        (Op::Sum, Scalar::F16, 0x3c01, 0x1000, 0x3c02),    // its odd neighbour, up
        (Op::Sum, Scalar::F16, 0x3c00, 0x1001, 0x3c01),    // just over the tie
        (Op::Sum, Scalar::F16, 0x7bff, 0x4c00, 0x7c00),    // 65504 + 16, to infinity
        (Op::Prod, Scalar::F16, 0x0001, 0x3800, 0x0000),   // half the least subnormal
        (Op::Prod, Scalar::F16, 0x0003, 0x3800, 0x0002),
        (Op::Sum, Scalar::Bf16, 0x3f80, 0x3b80, 0x3f80), // 1 + 2^-8
        (Op::Sum, Scalar::Bf16, 0x3f81, 0x3b80, 0x3f82),
        (Op::Sum, Scalar::Bf16, 0x3f80, 0x3b81, 0x3f81),
        (Op::Sum, Scalar::Bf16, 0x7f7f, 0x7b00, 0x7f80),
        (Op::Prod, Scalar::Bf16, 0x0001, 0x3f00, 0x0000),
        (Op::Prod, Scalar::Bf16, 0x0003, 0x3f00, 0x0002),
    ] {
        known(op, scalar, a, b, expected);
    }
}

#[test]
fn every_bfloat16_agrees_with_the_half_crate() {
    let all = (0..=u16::MAX).map(|a| [a, a.wrapping_mul(251) ^ 0x7f80].map(bf16::from_bits));
    let [left, right] =
        [0, 1].map(|i| Vec::from_iter(all.clone().flat_map(|x| x[i].to_ne_bytes())));
    for op in [Op::Sum, Op::Prod] {
        let result = combined(op, Scalar::Bf16, &left, &right);
        for ([a, b], got) in all.clone().zip(result.chunks(2)) {
            let got = bf16::from_ne_bytes([got[0], got[1]]);
            let expected = if op == Op::Sum { a + b } else { a * b };
            assert!(got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan());
        }
    }
}

#[test]
fn a_complex_product_is_not_fused() {
    // A fused multiply-add would keep the 2^-24 that rounding the square drops.
    let x = 1.0 + 1.0 / 4096.0f32;
    known(Op::Prod, Scalar::ComplexF32, (x, x), (x, x), (0.0, 2.0 + 1.0 / 1024.0));
}

#[test]
fn unordered_and_equal_values_keep_the_left() {
    let pairs = [(f64::NAN, 1.0), (1.0, f64::NAN), (0.0, -0.0), (-0.0, 0.0)].repeat(9);
    check_order(Scalar::F64, &pairs);
    check_order(Scalar::F32, &Vec::from_iter(pairs.iter().map(|&(a, b)| (a as f32, b as f32))));
    let narrow = |&(a, b): &(f64, f64)| (f16::from_f64(a), f16::from_f64(b));
    check_order(Scalar::F16, &Vec::from_iter(pairs.iter().map(narrow)));
    for op in [Op::MinLoc, Op::MaxLoc] {
        known(op, Scalar::F64I32, (-0.0f64, 5), (0.0, 2), (-0.0, 2));
        known(op, Scalar::F64I32, (1.0f64, 5), (f64::NAN, 2), (1.0, 5));
    }
}

/// Checks a 16-byte format with `digits` significant bits, given its encoder of sign, power of two
/// and significand. `junk` has the bits that the format ignores.
fn check_wide(
    real: Scalar,
    complex: Scalar,
    digits: i32,
    junk: u128,
    encode: fn(bool, i32, u128) -> u128,
) {
    let top = 1 << (digits - 1);
    let [one, odd, even] = [0, 1, 2].map(|ulps| encode(false, 0, top + ulps));
    let (half_ulp, minus_one, two) =
        (encode(false, -digits, top), encode(true, 0, top), encode(false, 1, top));
    known(Op::Sum, real, one | junk, half_ulp | junk, one);
    known(Op::Sum, real, odd, half_ulp, even);
    known(Op::Prod, real, odd, odd, even);
    known(Op::Min, real, one | junk, minus_one | junk, minus_one);
    known(Op::Max, real, odd | junk, one, odd);
    known(Op::Sum, complex, (one, odd), (one, half_ulp), (two, even));
    known(Op::Prod, complex, (one, one), (one, one), (0, two));
    if real == Scalar::LongDouble {
        known(Op::MinLoc, Scalar::LongDoubleI32, (one | junk, 7), (one, 3), (one, 3));
        known(Op::MaxLoc, Scalar::LongDoubleI32, (one, 1), (odd | junk, 3), (odd, 3));
    }
}

#[test]
fn wide_floats() {
    fn head(negative: bool, power: i32) -> u128 {
        u128::from(negative) << 15 | (16383 + power) as u128
    }
    let binary128 =
        |negative, power, digits: u128| head(negative, power) << 112 | (digits - (1 << 112));
    check_wide(Scalar::F128, Scalar::ComplexF128, 113, 0, binary128);
    let (real, complex) = (Scalar::LongDouble, Scalar::ComplexLongDouble);
    if cfg!(target_arch = "x86_64") {
        check_wide(real, complex, 64, !0 << 80, |negative, power, digits| {
            head(negative, power) << 64 | digits
        });
    } else {
        check_wide(real, complex, 113, 0, binary128);
    }
}

#[test]
fn supported_pairs() {
    let count = |op: Op| Scalar::ALL.into_iter().filter(|&scalar| op.supports(scalar)).count();
    // 10 integers, 6 reals, 5 complex types and 8 pairs.
    assert_eq!(Op::ALL.map(count), [21, 21, 16, 16, 10, 10, 10, 10, 10, 10, 8, 8, 29, 29]);
    assert!(Scalar::ALL.into_iter().enumerate().all(|(i, scalar)| scalar as usize == i));
}

/// Invalid encodings included: every bit pattern is some user's data.
#[test]
fn any_bytes_are_accepted() {
    let noise = |seed: u32, len| {
        (0..len as u32).map(move |i| ((i * i + seed).wrapping_mul(0x9e37_79b1) >> 24) as u8)
    };
    for scalar in Scalar::ALL {
        let [left, right] = [1, 2].map(|seed| Vec::from_iter(noise(seed, 300 * scalar.size())));
        for op in Op::ALL.into_iter().filter(|op| op.supports(scalar)) {
            let result = combined(op, scalar, &left, &right);
            assert!(op == Op::NoOp || result != left, "{op:?} on {scalar:?} did nothing");
        }
    }
}

#[test]
#[should_panic(expected = "BitOr is not defined on F32")]
fn an_unsupported_pair_panics() {
    combined(Op::BitOr, Scalar::F32, &[0; 4], &[0; 4]);
}
