// One element of an expression. STATEMENTS, which is generated, computes it from the functions here.

// A sample's table has the error record and its tag, and then each input's address and walk.
struct Inputs {
  const u64 *__restrict__ table;
  u64 index;

  template <class T> DEVICE T whole(int at) const { return global<const T>(table[at])[index]; }
  template <class T> DEVICE T scalar(int at) const { return *global<const T>(table[at]); }

  // The walk is an extent and a stride for each of N axes, innermost first.
  template <class T, int N> DEVICE T walked(int at) const {
    u64 rest = index, offset = 0;
#pragma unroll
    for (int axis = 0; axis < N; axis++) {
      const u64 extent = table[at + 1 + 2 * axis], outer = axis + 1 < N ? rest / extent : 0;
      offset += (rest - outer * extent) * table[at + 2 + 2 * axis];
      rest = outer;
    }
    return global<const T>(table[at])[offset];
  }

  // 1 stands in for a divisor of 0, which is reported.
  template <class T> DEVICE T divisor(T value, u64 step) const {
    if (value != 0) return value;
    atomicMin(global<u64>(table[0]), table[1] + step);
    return 1;
  }
};

template <class T> DEVICE T plain(T value) { return value; }
DEVICE u8 plain(b8 value) { return value.byte != 0; }
template <class T, class V> struct Typed { static DEVICE T of(V value) { return (T)value; } };
template <class V> struct Typed<b8, V> { static DEVICE b8 of(V value) { return {(u8)value}; } };
template <class T, class V> DEVICE T typed(V value) { return Typed<T, V>::of(value); }

// Signed overflow is undefined, so integers are added and multiplied as unsigned ones.
template <class T> struct Wrapping { typedef u32 Type; };
template <> struct Wrapping<i64> { typedef u64 Type; };
template <> struct Wrapping<u64> { typedef u64 Type; };
template <> struct Wrapping<f32> { typedef f32 Type; };
template <> struct Wrapping<f64> { typedef f64 Type; };
#define WIDE(value) ((typename Wrapping<T>::Type)(value))

#define UNARY(name, result) template <class T> DEVICE T do_##name(T a) { return (T)(result); }
#define BINARY(name, result) template <class T> DEVICE T do_##name(T a, T b) { return (T)(result); }
#define COMPARISON(name, operator)                                                       \
  template <class T> DEVICE bool do_##name(T a, T b) { return a operator b; }            \
  DEVICE bool do_##name(i64 a, u64 b) { return a < 0 ? 0 operator 1 : (u64)a operator b; } \
  DEVICE bool do_##name(u64 a, i64 b) { return b < 0 ? 1 operator 0 : a operator(u64) b; }
#define LIBRARY(name) DEVICE f32 do_##name(f32 a) { return name##f(a); } DEVICE f64 do_##name(f64 a) { return name(a); }
#define LIBRARY2(name, call) \
  DEVICE f32 do_##name(f32 a, f32 b) { return call##f(a, b); } DEVICE f64 do_##name(f64 a, f64 b) { return call(a, b); }

BINARY(add, WIDE(a) + WIDE(b)) BINARY(sub, WIDE(a) - WIDE(b)) BINARY(mul, WIDE(a) * WIDE(b)) BINARY(div, a / b)
BINARY(and, a & b) BINARY(or, a | b) BINARY(xor, a ^ b) BINARY(min, a < b ? a : b) BINARY(max, a > b ? a : b)
UNARY(neg, -WIDE(a)) UNARY(abs, a > 0 ? a : do_neg(a)) UNARY(rsqrt, 1 / sqrt(a))
COMPARISON(eq, ==) COMPARISON(ne, !=) COMPARISON(lt, <) COMPARISON(le, <=) COMPARISON(gt, >) COMPARISON(ge, >=)
LIBRARY(fabs) LIBRARY(floor) LIBRARY(ceil) LIBRARY(sqrt) LIBRARY(cbrt) LIBRARY(exp) LIBRARY(log) LIBRARY(log2)
LIBRARY(log10) LIBRARY(sin) LIBRARY(cos) LIBRARY(tan) LIBRARY(asin) LIBRARY(acos) LIBRARY(atan) LIBRARY(sinh)
LIBRARY(cosh) LIBRARY(tanh) LIBRARY(asinh) LIBRARY(acosh) LIBRARY(atanh)
LIBRARY2(mod, fmod) LIBRARY2(pow, pow) LIBRARY2(fpow, pow) LIBRARY2(atan2, atan2)
DEVICE f32 do_abs(f32 a) { return fabsf(a); }
DEVICE f64 do_abs(f64 a) { return fabs(a); }
DEVICE f32 do_idiv(f32 a, f32 b) { return a / b; }
DEVICE f64 do_idiv(f64 a, f64 b) { return a / b; }

// The least integer over -1 overflows.
template <class T> DEVICE bool is_minus_one(T value) { return (T)-1 < (T)1 && value == (T)-1; }
BINARY(idiv, is_minus_one(b) ? do_neg(a) : a / b) BINARY(mod, is_minus_one(b) ? 0 : a % b)

template <class T> DEVICE T do_clamp(T a, T low, T high) {
  const T raised = a < low ? low : a;
  return raised > high ? high : raised;
}

template <class T> DEVICE T do_pow(T base, T power) {
  T result = power > 0 || power == 0;
  for (; power > 0; power >>= 1, base = do_mul(base, base))
    if (power & 1) result = do_mul(result, base);
  return result;
}

DEVICE RESULT evaluate(u64 table, u64 index) {
  const Inputs inputs = {global<const u64>(table), index};
  STATEMENTS
}
