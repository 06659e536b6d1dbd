//! The named datatypes.

use std::ffi::c_char;

use weft_layout::Scalar::{self, *};

/// The standard's groups of named types, which decide the operations that apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Category {
    Integer,
    Float,
    Complex,
    Logical,
    Byte,
    /// No operation applies.
    Opaque,
    /// It has no bytes, and sets a bound.
    Marker,
    /// A value and its index.
    Pair(Basic, Basic),
}

const CHAR: Scalar = if c_char::MIN == 0 { U8 } else { I8 };

macro_rules! basics {
    ($($variant:ident $name:ident $scalar:ident, $category:expr;)*) => {
        /// A named datatype.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Basic { $(#[doc = concat!("`", stringify!($name), "`")] $variant),* }

        const ROWS: &[(Basic, &str, Scalar, Category)] = {
            use Category::*;
            &[$((Basic::$variant, stringify!($name), $scalar, $category)),*]
        };
    };
}

basics! {
    Char MPI_CHAR CHAR, Integer;
    SignedChar MPI_SIGNED_CHAR I8, Integer;
    UnsignedChar MPI_UNSIGNED_CHAR U8, Integer;
    Short MPI_SHORT I16, Integer;
    UnsignedShort MPI_UNSIGNED_SHORT U16, Integer;
    Int MPI_INT I32, Integer;
    Unsigned MPI_UNSIGNED U32, Integer;
    Long MPI_LONG I64, Integer;
    UnsignedLong MPI_UNSIGNED_LONG U64, Integer;
    LongLongInt MPI_LONG_LONG_INT I64, Integer;
    UnsignedLongLong MPI_UNSIGNED_LONG_LONG U64, Integer;
    Int8T MPI_INT8_T I8, Integer;
    Int16T MPI_INT16_T I16, Integer;
    Int32T MPI_INT32_T I32, Integer;
    Int64T MPI_INT64_T I64, Integer;
    Uint8T MPI_UINT8_T U8, Integer;
    Uint16T MPI_UINT16_T U16, Integer;
    Uint32T MPI_UINT32_T U32, Integer;
    Uint64T MPI_UINT64_T U64, Integer;
    Aint MPI_AINT I64, Integer;
    Offset MPI_OFFSET I64, Integer;
    Count MPI_COUNT I64, Integer;
    Character MPI_CHARACTER I8, Integer;
    Integer MPI_INTEGER I32, Integer;
    Integer1 MPI_INTEGER1 I8, Integer;
    Integer2 MPI_INTEGER2 I16, Integer;
    Integer4 MPI_INTEGER4 I32, Integer;
    Integer8 MPI_INTEGER8 I64, Integer;
    Integer16 MPI_INTEGER16 I128, Integer;
    CFloat16 MPIX_C_FLOAT16 F16, Float;
    Bfloat16 MPIX_BFLOAT16 Bf16, Float;
    Float MPI_FLOAT F32, Float;
    Double MPI_DOUBLE F64, Float;
    LongDouble MPI_LONG_DOUBLE LongDouble, Float;
    Real MPI_REAL F32, Float;
    DoublePrecision MPI_DOUBLE_PRECISION F64, Float;
    Real2 MPI_REAL2 F16, Float;
    Real4 MPI_REAL4 F32, Float;
    Real8 MPI_REAL8 F64, Float;
    Real16 MPI_REAL16 F128, Float;
    CFloatComplex MPI_C_COMPLEX ComplexF32, Complex;
    CDoubleComplex MPI_C_DOUBLE_COMPLEX ComplexF64, Complex;
    CLongDoubleComplex MPI_C_LONG_DOUBLE_COMPLEX ComplexLongDouble, Complex;
    CxxFloatComplex MPI_CXX_FLOAT_COMPLEX ComplexF32, Complex;
    CxxDoubleComplex MPI_CXX_DOUBLE_COMPLEX ComplexF64, Complex;
    CxxLongDoubleComplex MPI_CXX_LONG_DOUBLE_COMPLEX ComplexLongDouble, Complex;
    Complex MPI_COMPLEX ComplexF32, Complex;
    DoubleComplex MPI_DOUBLE_COMPLEX ComplexF64, Complex;
    Complex4 MPI_COMPLEX4 ComplexF16, Complex;
    Complex8 MPI_COMPLEX8 ComplexF32, Complex;
    Complex16 MPI_COMPLEX16 ComplexF64, Complex;
    Complex32 MPI_COMPLEX32 ComplexF128, Complex;
    CBool MPI_C_BOOL U8, Logical;
    CxxBool MPI_CXX_BOOL U8, Logical;
    Logical MPI_LOGICAL I32, Logical;
    Logical1 MPI_LOGICAL1 I8, Logical;
    Logical2 MPI_LOGICAL2 I16, Logical;
    Logical4 MPI_LOGICAL4 I32, Logical;
    Logical8 MPI_LOGICAL8 I64, Logical;
    Logical16 MPI_LOGICAL16 I128, Logical;
    Byte MPI_BYTE U8, Byte;
    Packed MPI_PACKED U8, Opaque;
    Wchar MPI_WCHAR U32, Opaque;
    Lb MPI_LB U8, Marker;
    Ub MPI_UB U8, Marker;
    FloatInt MPI_FLOAT_INT F32I32, Pair(Basic::Float, Basic::Int);
    DoubleInt MPI_DOUBLE_INT F64I32, Pair(Basic::Double, Basic::Int);
    LongInt MPI_LONG_INT I64I32, Pair(Basic::Long, Basic::Int);
    ShortInt MPI_SHORT_INT I16I32, Pair(Basic::Short, Basic::Int);
    LongDoubleInt MPI_LONG_DOUBLE_INT LongDoubleI32, Pair(Basic::LongDouble, Basic::Int);
    TwoInt MPI_2INT I32I32, Pair(Basic::Int, Basic::Int);
    TwoInteger MPI_2INTEGER I32I32, Pair(Basic::Integer, Basic::Integer);
    TwoReal MPI_2REAL F32F32, Pair(Basic::Real, Basic::Real);
    TwoDoublePrecision MPI_2DOUBLE_PRECISION F64F64, Pair(Basic::DoublePrecision, Basic::DoublePrecision);
}

impl Basic {
    /// Every named type, in the order of their numbers. A pair comes after its members.
    pub(crate) fn all() -> impl Iterator<Item = Basic> {
        ROWS.iter().map(|row| row.0)
    }

    /// Its name in C.
    pub fn name(self) -> &'static str {
        ROWS[self as usize].1
    }

    pub(crate) fn scalar(self) -> Scalar {
        ROWS[self as usize].2
    }

    pub(crate) fn category(self) -> Category {
        ROWS[self as usize].3
    }

    /// Its packed bytes.
    pub(crate) fn size(self) -> usize {
        if self.category() == Category::Marker { 0 } else { self.scalar().size() }
    }

    /// The size of each number in it, which is also its alignment. A complex value has two.
    pub(crate) fn word_size(self) -> usize {
        if self.category() == Category::Complex { self.size() / 2 } else { self.size() }
    }
}
