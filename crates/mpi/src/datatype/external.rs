//! The `external32` representation: big-endian, with fixed sizes and IEEE formats.

use weft_layout::Scalar;

use super::Basic;

/// Takes a number of values from the front of the input, and appends their other form to the output.
pub(super) type Convert = fn(Basic, usize, &mut &[u8], &mut Vec<u8>);

/// The bytes that one value takes.
pub(super) fn size(basic: Basic) -> usize {
    match basic {
        Basic::Long | Basic::UnsignedLong => 4,
        Basic::Wchar => 2,
        _ => basic.size(),
    }
}

/// Whether its numbers have the x87's 80 bits in memory, where `external32` has IEEE binary128.
fn is_extended(basic: Basic) -> bool {
    cfg!(target_arch = "x86_64")
        && matches!(basic.scalar(), Scalar::LongDouble | Scalar::ComplexLongDouble)
}

// Both formats have a sign and 15 bits of exponent. The x87's 64-bit significand spells out its leading
// one, and binary128's 112 bits imply it.
fn extended_to_quad(bits: u128) -> u128 {
    (bits >> 64 & 0xffff) << 112 | (bits & ((1 << 63) - 1)) << 49
}

fn quad_to_extended(bits: u128) -> u128 {
    let leading = u128::from(bits >> 112 & 0x7fff != 0);
    (bits >> 112) << 64 | leading << 63 | (bits & ((1 << 112) - 1)) >> 49
}

/// The numbers in `count` values, and the size of each in memory and in `external32`.
fn words(basic: Basic, count: usize) -> (usize, usize, usize) {
    let each = basic.size().checked_div(basic.word_size()).unwrap_or(1);
    (count * each, basic.word_size(), size(basic) / each)
}

fn take<'a>(input: &mut &'a [u8], len: usize) -> &'a [u8] {
    input.split_off(..len).expect("the input was sized by the same signature")
}

pub(super) fn encode(basic: Basic, count: usize, input: &mut &[u8], output: &mut Vec<u8>) {
    let (count, native, external) = words(basic, count);
    for _ in 0..count {
        let bits =
            take(input, native).iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        let bits = if is_extended(basic) { extended_to_quad(bits) } else { bits };
        output.extend_from_slice(&bits.to_be_bytes()[16 - external..]);
    }
}

pub(super) fn decode(basic: Basic, count: usize, input: &mut &[u8], output: &mut Vec<u8>) {
    let (count, native, external) = words(basic, count);
    for _ in 0..count {
        let bytes = take(input, external);
        let sign = if basic == Basic::Long && bytes[0] >= 0x80 { u128::MAX } else { 0 };
        let bits = bytes.iter().fold(sign, |bits, &byte| bits << 8 | u128::from(byte));
        let bits = if is_extended(basic) { quad_to_extended(bits) } else { bits };
        output.extend_from_slice(&bits.to_le_bytes()[..native]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(basic: Basic, native: &[u8], external: &[u8]) {
        for (convert, mut from, to) in
            [(encode as Convert, native, external), (decode, external, native)]
        {
            let mut output = Vec::new();
            convert(basic, 1, &mut from, &mut output);
            assert_eq!((from.len(), &output[..]), (0, to), "{basic:?}");
        }
    }

    #[test]
    fn numbers_have_their_portable_form() {
        check(Basic::Long, &(-2i64).to_ne_bytes(), &[0xff, 0xff, 0xff, 0xfe]);
        check(Basic::UnsignedLong, &0x8000_0001u64.to_ne_bytes(), &[0x80, 0, 0, 1]);
        check(Basic::CFloatComplex, &[1, 2, 3, 4, 5, 6, 7, 8], &[4, 3, 2, 1, 8, 7, 6, 5]);
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn minus_three_as_a_long_double() {
        check(
            Basic::LongDouble,
            &(0xc000_c000u128 << 48).to_ne_bytes(),
            &(0xc000_8000u128 << 96).to_be_bytes(),
        );
    }
}
