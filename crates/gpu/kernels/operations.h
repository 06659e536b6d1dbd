// The built-in operations on up to 16 bytes of elements. The results equal those of weft-layout's
// loops bit for bit, and the two enums follow its `Op` and `Scalar`.
#pragma once
#include "target.h"

enum Op : u32 { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC };
enum Scalar : u32 {
  I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64, COMPLEX_F32, COMPLEX_F64,
  F32_I32, F64_I32, I64_I32, I32_I32, I16_I32, F32_F32, F64_F64
};

template <class To, class From> DEVICE To bits_as(From from) {
  union {
    From from;
    To to;
  } both = {from};
  return both.to;
}

template <class T> struct Lanes {
  T lane[16 / sizeof(T)];
};

template <class T, class F> DEVICE Quad each_lane(Quad left, Quad right, F f) {
  Lanes<T> a = bits_as<Lanes<T>>(left), b = bits_as<Lanes<T>>(right);
  UNROLL for (u32 i = 0; i < 16 / sizeof(T); i++) a.lane[i] = f(a.lane[i], b.lane[i]);
  return bits_as<Quad>(a);
}

// `Wide` is unsigned and at least as wide as int, so that sums and products wrap. Flipping `sign`
// makes an unsigned comparison order signed values.
template <class T, class Wide> DEVICE Quad integers(u32 op, bool is_signed, Quad l, Quad r) {
  const T sign = T(is_signed) << (8 * sizeof(T) - 1);
  switch (op) {
    case SUM: return each_lane<T>(l, r, [](Wide a, Wide b) { return T(a + b); });
    case PROD: return each_lane<T>(l, r, [](Wide a, Wide b) { return T(a * b); });
    case MIN: return each_lane<T>(l, r, [=](T a, T b) { return T(b ^ sign) < T(a ^ sign) ? b : a; });
    case MAX: return each_lane<T>(l, r, [=](T a, T b) { return T(b ^ sign) > T(a ^ sign) ? b : a; });
    case LAND: return each_lane<T>(l, r, [](T a, T b) { return T(a && b); });
    case LOR: return each_lane<T>(l, r, [](T a, T b) { return T(a || b); });
    default: return each_lane<T>(l, r, [](T a, T b) { return T(!a != !b); });
  }
}

template <class T> DEVICE T real(u32 op, T a, T b) {
  return op == SUM ? a + b : op == PROD ? a * b : (op == MIN ? b < a : b > a) ? b : a;
}

DEVICE float bfloat_to_float(u16 bits) { return bits_as<float>(u32(bits) << 16); }

DEVICE u16 float_to_bfloat(float value) {
  const u32 bits = bits_as<u32>(value);
  return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class A, class B> struct Pair {
  A first;
  B second;
};

template <class T> DEVICE Quad complexes(u32 op, Quad l, Quad r) {
  typedef Pair<T, T> Z;
  return each_lane<Z>(l, r, [=](Z a, Z b) {
    if (op == SUM) return Z{a.first + b.first, a.second + b.second};
    return Z{a.first * b.first - a.second * b.second, a.first * b.second + a.second * b.first};
  });
}

template <class Value, class Index> DEVICE Quad locations(u32 op, Quad l, Quad r) {
  typedef Pair<Value, Index> P;
  return each_lane<P>(l, r, [=](P a, P b) {
    if (op == MINLOC ? b.first < a.first : b.first > a.first) return b;
    return P{a.first, b.first == a.first && b.second < a.second ? b.second : a.second};
  });
}

// A packed short and int lie in the first six bytes. These move the int to where a struct has it, and back.
DEVICE Quad pad_short(Quad q) { return {(q.low & 0xffff) | q.low >> 16 << 32, 0}; }
DEVICE Quad unpad_short(Quad q) { return {(q.low & 0xffff) | q.low >> 32 << 16, 0}; }

DEVICE Quad combine(u32 op, u32 scalar, Quad l, Quad r) {
  if (op == BAND) return {l.low & r.low, l.high & r.high};
  if (op == BOR) return {l.low | r.low, l.high | r.high};
  if (op == BXOR) return {l.low ^ r.low, l.high ^ r.high};
  switch (scalar) {
    case I8: case U8: return integers<u8, u32>(op, scalar == I8, l, r);
    case I16: case U16: return integers<u16, u32>(op, scalar == I16, l, r);
    case I32: case U32: return integers<u32, u32>(op, scalar == I32, l, r);
    case I64: case U64: return integers<u64, u64>(op, scalar == I64, l, r);
    case F16:
      return each_lane<u16>(
          l, r, [=](u16 a, u16 b) { return float_to_half(real(op, half_to_float(a), half_to_float(b))); });
    case BF16:
      return each_lane<u16>(l, r, [=](u16 a, u16 b) {
        return float_to_bfloat(real(op, bfloat_to_float(a), bfloat_to_float(b)));
      });
    case F32: return each_lane<float>(l, r, [=](float a, float b) { return real(op, a, b); });
    case F64: return each_lane<double>(l, r, [=](double a, double b) { return real(op, a, b); });
    case COMPLEX_F32: return complexes<float>(op, l, r);
    case COMPLEX_F64: return complexes<double>(op, l, r);
    case F32_I32: return locations<float, int>(op, l, r);
    case F64_I32: return locations<double, int>(op, l, r);
    case I64_I32: return locations<i64, int>(op, l, r);
    case I32_I32: return locations<int, int>(op, l, r);
    case I16_I32: return unpad_short(locations<short, int>(op, pad_short(l), pad_short(r)));
    case F32_F32: return locations<float, float>(op, l, r);
    default: return locations<double, double>(op, l, r);
  }
}
