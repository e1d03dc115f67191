// The twelve element types, and their conversions to and from the two that kernels compute in.

typedef float f32;
typedef double f64;
struct f16 { u16 bits; };
struct b8 { u8 byte; };

template <class R, class T> DEVICE R to_real(T value) { return (R)value; }
template <class R> DEVICE R to_real(b8 value) { return value.byte != 0; }

// The byte becomes the low bits of 2^23. That spares the conversion unit, which is slow.
template <class R> DEVICE R to_real(u8 value) {
  f32 biased;
  asm("or.b32 %0, %1, 0x4B000000;" : "=f"(biased) : "r"((u32)value));
  return biased - 8388608.0f;
}

template <class R> DEVICE R to_real(f16 value) {
  f32 single;
  asm("cvt.f32.f16 %0, %1;" : "=f"(single) : "h"(value.bits));
  return single;
}

// With 0.5 itself, the largest number below a half would round up.
DEVICE f32 plus_half(f32 value) { return value + copysignf(0.49999997f, value); }
DEVICE f64 plus_half(f64 value) { return value + copysign(0.49999999999999994, value); }

// Halves round away from zero, integers saturate, and NaN becomes integer 0.
template <class T>
struct Rounded {
  template <class R> static DEVICE T of(R value) {
    constexpr bool is_signed = (T)-1 < (T)1;
    constexpr T low = is_signed ? (T)(1ull << (8 * sizeof(T) - 1)) : 0, high = (T)~low;
    const R moved = plus_half(value);
    return moved >= (R)high ? high : moved > (R)low ? (T)moved : moved == moved ? low : 0;
  }
};

// The instruction saturates, and makes 0 of a NaN.
template <> template <> DEVICE u8 Rounded<u8>::of(f32 value) {
  u16 rounded;
  asm("cvt.rzi.u8.f32 %0, %1;" : "=h"(rounded) : "f"(value + 0.49999997f));
  return rounded;
}

template <> struct Rounded<f32> { template <class R> static DEVICE f32 of(R value) { return (f32)value; } };
template <> struct Rounded<f64> { template <class R> static DEVICE f64 of(R value) { return value; } };

template <> struct Rounded<b8> {
  template <class R> static DEVICE b8 of(R value) { return {!(value > (R)-0.5 && value < (R)0.5)}; }
};

template <> struct Rounded<f16> {
  template <class R> static DEVICE f16 of(R value) {
    // With the last bit of a finite number set, the rounding meets no tie.
    const u32 bits = __float_as_uint((f32)value);
    const f32 untied = __uint_as_float(bits | ((bits & 0x7F800000) != 0x7F800000));
    f16 half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(untied));
    return half;
  }
};

template <class T, class R> DEVICE T from_real(R value) { return Rounded<T>::of(value); }

// From one type to another through Real, unless that would lose digits.
template <class To, class Real, class From>
struct Conversion {
  static DEVICE To of(From value) { return from_real<To>(to_real<Real>(value)); }
};
template <class T, class R> struct Conversion<T, R, T> { static DEVICE T of(T value) { return value; } };
template <> struct Conversion<u64, f64, i64> { static DEVICE u64 of(i64 value) { return max(value, 0ll); } };
template <> struct Conversion<i64, f64, u64> { static DEVICE i64 of(u64 value) { return min(value, ~0ull >> 1); } };
template <> struct Conversion<f32, f64, i64> { static DEVICE f32 of(i64 value) { return (f32)value; } };
template <> struct Conversion<f32, f64, u64> { static DEVICE f32 of(u64 value) { return (f32)value; } };

DEVICE f32 fused(f32 value, f32 factor, f32 addend) { return fmaf(value, factor, addend); }
DEVICE f64 fused(f64 value, f64 factor, f64 addend) { return fma(value, factor, addend); }

// Whether `index` is in `0..len`.
DEVICE bool is_below(i32 index, i32 len) { return (u32)index < (u32)len; }
DEVICE bool is_below(i64 index, i64 len) { return (u64)index < (u64)len; }

// The place of an element among N axes, outermost first. Stepping it costs no division.
template <int N, class Index = u64>
struct Odometer {
  Index at[N];

  // The extent of the outermost axis is not read.
  DEVICE Odometer(Index index, const u64 *extents) {
#pragma unroll
    for (int axis = N - 1; axis > 0; axis--) {
      const Index outer = index / (Index)extents[axis];
      at[axis] = index - outer * (Index)extents[axis];
      index = outer;
    }
    at[0] = index;
  }

  DEVICE void step(const u64 *extents) {
    bool carry = true;
#pragma unroll
    for (int axis = N - 1; axis > 0; axis--) {
      at[axis] += carry;
      carry = at[axis] == (Index)extents[axis];
      if (carry) at[axis] = 0;
    }
    at[0] += carry;
  }
};

// The first of the N elements that this thread has in one of its block's STEPS.
template <int N, class Index = u64>
DEVICE Index first_element(u32 block, int step) {
  return (((Index)block * STEPS + step) * THREADS + (Index)threadIdx.x) * N;
}

enum { WARP = 32, WARPS = THREADS / WARP };

