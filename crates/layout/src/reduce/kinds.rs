//! The operations and the element types. Their discriminants are shared with the GPU kernels.

/// Declares an enum together with the list of its variants, so that the two cannot differ.
macro_rules! listed {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            /// Every variant, in the order of the discriminants.
            pub const ALL: [Self; [$($name::$variant),*].len()] = [$($name::$variant),*];
        }
    };
}

listed! {
    /// A built-in reduction of a left operand `a` and a right operand `b`.
    Op {
        /// `a + b`; integers wrap.
        Sum,
        /// `a * b`; integers wrap, and complex numbers use no fused multiply-add.
        Prod,
        /// `if b < a { b } else { a }`.
        Min,
        /// `if b > a { b } else { a }`.
        Max,
        /// 1 if both are nonzero, else 0.
        LogicalAnd,
        /// 1 if either is nonzero, else 0.
        LogicalOr,
        /// 1 if exactly one is nonzero, else 0.
        LogicalXor,
        /// `a & b`.
        BitAnd,
        /// `a | b`.
        BitOr,
        /// `a ^ b`.
        BitXor,
        /// `b` if its value is less, else `a`; equal values keep `a`'s, with the smaller index.
        MinLoc,
        /// `b` if its value is greater, else `a`; equal values keep `a`'s, with the smaller index.
        MaxLoc,
        /// `b`.
        Replace,
        /// `a`.
        NoOp,
    }
}

listed! {
    /// An element of a reduction. Pairs have no padding. From `I128` on, only the host has loops.
    Scalar {
        /// `i8`.
        I8,
        /// `u8`.
        U8,
        /// `i16`.
        I16,
        /// `u16`.
        U16,
        /// `i32`.
        I32,
        /// `u32`.
        U32,
        /// `i64`.
        I64,
        /// `u64`.
        U64,
        /// IEEE binary16, rounded to nearest even after every operation.
        F16,
        /// bfloat16, rounded to nearest even after every operation.
        Bf16,
        /// `f32`.
        F32,
        /// `f64`.
        F64,
        /// A complex `f32`.
        ComplexF32,
        /// A complex `f64`.
        ComplexF64,
        /// An `f32` value and an `i32` index.
        F32I32,
        /// An `f64` value and an `i32` index.
        F64I32,
        /// An `i64` value and an `i32` index.
        I64I32,
        /// An `i32` value and an `i32` index.
        I32I32,
        /// An `i16` value and an `i32` index.
        I16I32,
        /// An `f32` value and an `f32` index.
        F32F32,
        /// An `f64` value and an `f64` index.
        F64F64,
        /// `i128`.
        I128,
        /// `u128`.
        U128,
        /// C's `long double`: on x86-64 the 80-bit format, computed with zero padding; else binary128.
        LongDouble,
        /// A complex `long double`.
        ComplexLongDouble,
        /// A `long double` value and an `i32` index.
        LongDoubleI32,
        /// IEEE binary128.
        F128,
        /// A complex binary128.
        ComplexF128,
        /// A complex binary16.
        ComplexF16,
    }
}

impl Scalar {
    /// The packed size in bytes.
    pub const fn size(self) -> usize {
        use Scalar::*;
        match self {
            I8 | U8 => 1,
            I16 | U16 | F16 | Bf16 => 2,
            I32 | U32 | F32 | ComplexF16 => 4,
            I16I32 => 6,
            I64 | U64 | F64 | ComplexF32 | F32I32 | I32I32 | F32F32 => 8,
            F64I32 | I64I32 => 12,
            ComplexF64 | F64F64 | I128 | U128 | LongDouble | F128 => 16,
            LongDoubleI32 => 20,
            ComplexLongDouble | ComplexF128 => 32,
        }
    }
}
