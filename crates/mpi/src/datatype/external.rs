//! The `external32` representation: big-endian, with fixed sizes and IEEE formats.

use weft_layout::Scalar;

use super::Basic;

/// The bytes that one value takes.
pub(crate) fn size(basic: Basic) -> usize {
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

/// The size of each number in a value, in memory and in `external32`.
fn word_sizes(basic: Basic) -> (usize, usize) {
    (basic.word_size(), size(basic) * basic.word_size() / basic.size())
}

fn reverse<const N: usize>(input: &[u8], output: &mut [u8]) {
    for (from, to) in input.as_chunks::<N>().0.iter().zip(output.as_chunks_mut().0) {
        *to = *from;
        to.reverse();
    }
}

/// Converts `count` numbers from the front of the input to the front of the output, and advances both.
/// `word` does one whose form is not just its bytes in reverse.
fn convert(
    count: usize,
    (input, from): (&mut &[u8], usize),
    (output, to): (&mut &mut [u8], usize),
    word: impl Fn(&[u8], &mut [u8]),
) {
    let input = input.split_off(..count * from).expect("the same signature gave its length");
    let output = output.split_off_mut(..count * to).expect("the same signature gave its length");
    match (from, to) {
        (1, 1) => output.copy_from_slice(input),
        (2, 2) => reverse::<2>(input, output),
        (4, 4) => reverse::<4>(input, output),
        (8, 8) => reverse::<8>(input, output),
        _ => input.chunks(from).zip(output.chunks_mut(to)).for_each(|(from, to)| word(from, to)),
    }
}

/// Writes `count` values in `external32`, and advances both slices.
pub(super) fn encode(basic: Basic, count: usize, input: &mut &[u8], output: &mut &mut [u8]) {
    let (native, external) = word_sizes(basic);
    convert(count * basic.size() / native, (input, native), (output, external), |from, to| {
        let bits = from.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        let bits = if is_extended(basic) { extended_to_quad(bits) } else { bits };
        to.copy_from_slice(&bits.to_be_bytes()[16 - external..]);
    });
}

/// Reads `count` values from `external32`, and advances both slices.
pub(super) fn decode(basic: Basic, count: usize, input: &mut &[u8], output: &mut &mut [u8]) {
    let (native, external) = word_sizes(basic);
    convert(count * basic.size() / native, (input, external), (output, native), |from, to| {
        let sign = if basic == Basic::Long && from[0] >= 0x80 { u128::MAX } else { 0 };
        let bits = from.iter().fold(sign, |bits, &byte| bits << 8 | u128::from(byte));
        let bits = if is_extended(basic) { quad_to_extended(bits) } else { bits };
        to.copy_from_slice(&bits.to_le_bytes()[..native]);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(basic: Basic, native: &[u8], external: &[u8]) {
        type Convert = fn(Basic, usize, &mut &[u8], &mut &mut [u8]);
        for (convert, mut from, to) in
            [(encode as Convert, native, external), (decode, external, native)]
        {
            let mut output = vec![0; to.len()];
            convert(basic, 1, &mut from, &mut &mut output[..]);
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
