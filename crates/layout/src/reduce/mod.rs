//! The built-in reductions on the host. Every result has the bits that the GPU kernels give.

mod kinds;
mod number;
mod operands;

use half::f16;

pub use self::kinds::{Op, Scalar};
use self::number::{Binary128, Located, Number, Unsigned, max, min};
use self::operands::Operands;

impl Op {
    /// Whether [`combine`] has a loop for this operation on `scalar`.
    pub fn supports(self, scalar: Scalar) -> bool {
        dispatch(self, scalar, Operands::NONE).is_some()
    }
}

/// Sets `out[i] = left[i] op right[i]` for `count` elements, at any alignment.
///
/// # Safety
/// `left` and `right` are readable and `out` is writable for `count` elements. `out` is either
/// exactly an operand or disjoint from it.
///
/// # Panics
/// Unless `op.supports(scalar)`.
pub unsafe fn combine(
    op: Op,
    scalar: Scalar,
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    count: usize,
) {
    // SAFETY: the caller's promise, in bytes.
    let operands = unsafe { Operands::new(left, right, out, count * scalar.size()) };
    dispatch(op, scalar, operands).unwrap_or_else(|| panic!("{op:?} is not defined on {scalar:?}"));
}

/// Runs the loop, if there is one. Signed and unsigned integers share those that ignore the sign.
fn dispatch(op: Op, scalar: Scalar, on: Operands) -> Option<()> {
    use Scalar::*;
    match (op, scalar) {
        (Op::Replace, _) => on.keep_right(),
        (Op::NoOp, _) => on.keep_left(),
        (_, I8) => signed::<i8, u8>(op, on)?,
        (_, I16) => signed::<i16, u16>(op, on)?,
        (_, I32) => signed::<i32, u32>(op, on)?,
        (_, I64) => signed::<i64, u64>(op, on)?,
        (_, I128) => signed::<i128, u128>(op, on)?,
        (_, U8) => unsigned::<u8>(op, on)?,
        (_, U16) => unsigned::<u16>(op, on)?,
        (_, U32) => unsigned::<u32>(op, on)?,
        (_, U64) => unsigned::<u64>(op, on)?,
        (_, U128) => unsigned::<u128>(op, on)?,
        (_, F16) => binary16(op, on)?,
        (_, Bf16) => real::<number::Bf16>(op, on)?,
        (_, F32) => real::<f32>(op, on)?,
        (_, F64) => real::<f64>(op, on)?,
        (_, F128) => real::<Binary128>(op, on)?,
        (_, LongDouble) => real::<number::LongDouble>(op, on)?,
        (_, ComplexF16) => complex::<f16>(op, on)?,
        (_, ComplexF32) => complex::<f32>(op, on)?,
        (_, ComplexF64) => complex::<f64>(op, on)?,
        (_, ComplexF128) => complex::<Binary128>(op, on)?,
        (_, ComplexLongDouble) => complex::<number::LongDouble>(op, on)?,
        (_, F32I32) => located::<f32, i32>(op, on)?,
        (_, F64I32) => located::<f64, i32>(op, on)?,
        (_, I64I32) => located::<i64, i32>(op, on)?,
        (_, I32I32) => located::<i32, i32>(op, on)?,
        (_, I16I32) => located::<i16, i32>(op, on)?,
        (_, F32F32) => located::<f32, f32>(op, on)?,
        (_, F64F64) => located::<f64, f64>(op, on)?,
        (_, LongDoubleI32) => located::<number::LongDouble, i32>(op, on)?,
    }
    Some(())
}

fn real<T: Number>(op: Op, on: Operands) -> Option<()> {
    match op {
        Op::Sum => on.zip(T::add),
        Op::Prod => on.zip(T::mul),
        Op::Min => on.zip(min::<T>),
        Op::Max => on.zip(max::<T>),
        _ => return None,
    }
    Some(())
}

fn binary16(op: Op, on: Operands) -> Option<()> {
    match op {
        Op::Sum => on.zip_widened(f32::add),
        Op::Prod => on.zip_widened(f32::mul),
        Op::Min => on.zip_widened(min),
        Op::Max => on.zip_widened(max),
        _ => return None,
    }
    Some(())
}

fn signed<S: Number, U: Unsigned>(op: Op, on: Operands) -> Option<()> {
    match op {
        Op::Min => on.zip(min::<S>),
        Op::Max => on.zip(max::<S>),
        _ => unsigned::<U>(op, on)?,
    }
    Some(())
}

fn unsigned<T: Unsigned>(op: Op, on: Operands) -> Option<()> {
    match op {
        Op::LogicalAnd => on.zip(|a: T, b| T::from(a.is_true() & b.is_true())),
        Op::LogicalOr => on.zip(|a: T, b| T::from(a.is_true() | b.is_true())),
        Op::LogicalXor => on.zip(|a: T, b| T::from(a.is_true() ^ b.is_true())),
        Op::BitAnd => on.zip(<u8 as std::ops::BitAnd>::bitand),
        Op::BitOr => on.zip(<u8 as std::ops::BitOr>::bitor),
        Op::BitXor => on.zip(<u8 as std::ops::BitXor>::bitxor),
        _ => real::<T>(op, on)?,
    }
    Some(())
}

fn complex<T: Number>(op: Op, on: Operands) -> Option<()> {
    match op {
        Op::Sum => on.zip(T::add),
        Op::Prod => on.zip(|[ar, ai]: [T; 2], [br, bi]| {
            [ar.mul(br).sub(ai.mul(bi)), ar.mul(bi).add(ai.mul(br))]
        }),
        _ => return None,
    }
    Some(())
}

fn located<V: Number, I: Number>(op: Op, on: Operands) -> Option<()> {
    match op {
        Op::MinLoc => on.zip(|a: Located<V, I>, b| a.best(b, V::lt)),
        Op::MaxLoc => on.zip(|a: Located<V, I>, b| a.best(b, V::gt)),
        _ => return None,
    }
    Some(())
}
