//! Single instructions against Rust's arithmetic.

use std::cmp::Ordering::{self, Greater, Less};

use half::f16;

use crate::{Gpu, address, compile, grid};

/// PTX that computes `d` from some of `a`, `b`, `c` and `e`, with `p` as a spare predicate.
struct Case {
    ptx: String,
    /// Of the result, then of each source.
    types: Vec<&'static str>,
    expected: Box<dyn Fn([u64; 4]) -> u64>,
}

trait Value: Copy {
    const TYPE: &str;
    fn decode(bits: u64) -> Self;
    fn encode(self) -> u64;
}

macro_rules! values {
    ($($type:ident $name:literal),*) => {$(
        impl Value for $type {
            const TYPE: &str = $name;
            fn decode(bits: u64) -> Self {
                Self::from_le_bytes(*bits.to_le_bytes().first_chunk().unwrap())
            }
            fn encode(self) -> u64 {
                self.to_le_bytes().iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte))
            }
        }
    )*};
}

values!(u8 "u8", i8 "s8", u16 "u16", i16 "s16", u32 "u32", i32 "s32", u64 "u64", i64 "s64");
values!(f16 "f16", f32 "f32", f64 "f64");

/// A case from an opcode, or from whole statements, and a closure whose types are the registers'.
macro_rules! case {
    ($ptx:literal, |$($source:ident: $type:ty),*| -> $result:ty $body:block) => {{
        let ptx = format!($ptx);
        let operands = concat!(" d", $(", ", stringify!($source)),*);
        Case {
            ptx: if ptx.contains(' ') { ptx } else { ptx + operands },
            types: vec![<$result>::TYPE, $(<$type>::TYPE),*],
            expected: Box::new(move |[$($source,)* ..]| {
                $(let $source = <$type>::decode($source);)*
                <$result>::encode($body)
            }),
        }
    }};
}

/// Repeats a block with `$T` standing for each of some types.
macro_rules! for_types {
    ($T:ident in [$($type:ty),*] $body:block) => {$({
        type $T = $type;
        $body
    })*};
}

fn statement(index: usize, case: &Case) -> String {
    let declare = |(name, ty): (&str, &&str)| format!(".reg .{ty} {name};");
    let registers =
        String::from_iter(["d", "a", "b", "c", "e"].into_iter().zip(&case.types).map(declare));
    let sources = ["a", "b", "c", "e"].into_iter().zip(&case.types[1..]).zip([0, 8, 16, 24]);
    let load = |((name, ty), at): ((_, &&str), _)| format!("ld.b{} {name}, [%1+{at}];", &ty[1..]);
    let (loads, ptx, bits) = (String::from_iter(sources.map(load)), &case.ptx, &case.types[0][1..]);
    format!(
        r#"asm volatile("{{ .reg .pred p; {registers} {loads} {ptx}; st.b{bits} [%0], d; }}"
            :: "l"(results + {index}), "l"(sources) : "memory");"#
    )
}

fn is_nan(ty: &str, bits: u64) -> bool {
    match ty {
        "f16" => f16::decode(bits).is_nan(),
        "f32" => f32::decode(bits).is_nan(),
        "f64" => f64::decode(bits).is_nan(),
        _ => false,
    }
}

fn check(cases: &[Case], rows: &[[u64; 4]]) {
    let gpu = Gpu::new();
    let body = String::from_iter(cases.iter().enumerate().map(|(at, case)| statement(at, case)));
    let source = format!(
        "KERNEL(u64 *results, const u64 *sources, u64 rows) {{
            u64 row = blockIdx.x * 64 + threadIdx.x;
            if (row >= rows) return;
            results += row * {}; sources += row * 4; {body} }}",
        cases.len()
    );
    // With a real architecture NVIDIA's assembler runs too, and refuses PTX that is not valid.
    let module = gpu.stream.context().load_module(compile(&source, "sm_80")).unwrap();
    let results = gpu.upload(&vec![0u64; rows.len() * cases.len()]);
    let sources = gpu.upload(rows.as_flattened());
    let arguments = [address(&results), address(&sources), rows.len() as u64];
    let config = grid(rows.len().div_ceil(64) as u32, 64);
    gpu.run(&module.load_function("run").unwrap(), config, &arguments).unwrap();
    for (row, results) in rows.iter().zip(gpu.download(&results).chunks(cases.len())) {
        for (case, &result) in cases.iter().zip(results) {
            let expected = (case.expected)(*row);
            assert!(
                result == expected
                    || [result, expected].map(|x| is_nan(case.types[0], x)) == [true; 2],
                "`{}` of {row:#x?} gives {result:#x}, not {expected:#x}",
                case.ptx
            );
        }
    }
}

/// Every pair of values, with others as the third and the fourth.
fn pairs(values: &[u64]) -> Vec<[u64; 4]> {
    let len = values.len();
    let row = |at: usize| [at / len, at, at / len + at, at / 7].map(|index| values[index % len]);
    (0..len * len).map(row).collect()
}

fn singles(values: impl IntoIterator<Item = u64>) -> Vec<[u64; 4]> {
    values.into_iter().map(|value| [value; 4]).collect()
}

fn random_bits(count: usize) -> impl Iterator<Item = u64> {
    let next = |state: &u64| Some((state ^ state >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9));
    std::iter::successors(Some(0x1234_5678_9abc_def1), next).take(count)
}

fn integers() -> Vec<u64> {
    let powers = [1, 3, 4, 5, 6, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63].map(|power| 1u64 << power);
    let near = powers.into_iter().flat_map(|at| [at - 1, at, at + 1, at.wrapping_neg(), !at]);
    near.chain([0, u64::MAX]).chain(random_bits(12)).collect()
}

/// Ties, the ends of every type's range, subnormal numbers, and their neighbours.
fn floats() -> Vec<f64> {
    let powers = [-1074, -149, -150, -126, -25, -24, -14, 0, 24, 31, 32, 63, 64, 128];
    let others =
        [0.0, 0.1, 0.5, 1.5, 2.5, 127.5, 255.5, 2049.0, 32767.5, 65504.0, 65520.0, 65535.5];
    let powers = powers.map(|power| f64::from(power).exp2());
    let all = powers.into_iter().chain(others).chain([f64::MAX, f64::INFINITY, f64::NAN]);
    all.flat_map(|x| [x, -x, x.next_up(), x.next_down()]).collect()
}

#[test]
fn integer_arithmetic() {
    let mut cases = Vec::new();
    for_types!(T in [u16, i16, u32, i32, u64, i64] {
        let (t, n) = (T::TYPE, T::BITS);
        cases.extend([
            case!("add.{t}", |a: T, b: T| -> T { a.wrapping_add(b) }),
            case!("sub.{t}", |a: T, b: T| -> T { a.wrapping_sub(b) }),
            case!("mul.lo.{t}", |a: T, b: T| -> T { a.wrapping_mul(b) }),
            case!("mul.hi.{t}", |a: T, b: T| -> T {
                ((a as u128).wrapping_mul(b as u128) >> n) as T
            }),
            case!("mad.lo.{t}", |a: T, b: T, c: T| -> T { a.wrapping_mul(b).wrapping_add(c) }),
            case!("or.b{n} b, b, 2; div.{t} d, a, b", |a: T, b: T| -> T { a.wrapping_div(b | 2) }),
            case!("or.b{n} b, b, 2; rem.{t} d, a, b", |a: T, b: T| -> T { a.wrapping_rem(b | 2) }),
            case!("min.{t}", |a: T, b: T| -> T { a.min(b) }),
            case!("max.{t}", |a: T, b: T| -> T { a.max(b) }),
            case!("shl.b{n}", |a: T, b: u32| -> T { (i128::from(a) << b.min(64)) as T }),
            case!("shr.{t}", |a: T, b: u32| -> T { (i128::from(a) >> b.min(64)) as T }),
            case!("setp.lt.{t} p, a, b; selp.{t} d, c, 3, p", |a: T, b: T, c: T| -> T {
                if a < b { c } else { 3 }
            }),
            case!("setp.ge.{t} p, a, b; mov.{t} d, 1; @!p mov.{t} d, 0", |a: T, b: T| -> T {
                (a >= b).into()
            }),
        ]);
    });
    cases.extend([
        case!("mul.wide.s16", |a: i16, b: i16| -> i32 { i32::from(a) * i32::from(b) }),
        case!("mul.wide.u32", |a: u32, b: u32| -> u64 { u64::from(a) * u64::from(b) }),
        case!("mad.wide.s32", |a: i32, b: i32, c: i64| -> i64 {
            c.wrapping_add(a as i64 * b as i64)
        }),
        case!("add.sat.s32", |a: i32, b: i32| -> i32 { a.saturating_add(b) }),
        case!("abs.s32", |a: i32| -> i32 { a.wrapping_abs() }),
        case!("neg.s64", |a: i64| -> i64 { a.wrapping_neg() }),
        case!("set.ne.u32.s16", |a: i16, b: i16| -> u32 { if a != b { u32::MAX } else { 0 } }),
        case!("dp4a.u32.s32", |a: u32, b: i32, c: i32| -> i32 {
            let product = |at| i32::from((a >> at) as u8) * i32::from((b >> at) as i8);
            c.wrapping_add([0, 8, 16, 24].map(product).iter().sum())
        }),
    ]);
    check(&cases, &pairs(&integers()));
}

/// Builds a word bit by bit, as the PTX manual defines these instructions.
fn from_bits(bit: impl Fn(u32) -> bool) -> u64 {
    (0..64).map(|index| u64::from(bit(index)) << index).sum()
}

#[test]
fn bit_instructions() {
    let mut cases = Vec::new();
    for_types!(T in [u32, i32, u64, i64] {
        let (t, n) = (T::TYPE, T::BITS);
        cases.extend([
            case!("xor.b{n} d, a, b; and.b{n} d, d, c; not.b{n} d, d", |a: T, b: T, c: T| -> T {
                !((a ^ b) & c)
            }),
            case!("popc.b{n}", |a: T| -> u32 { a.count_ones() }),
            case!("clz.b{n}", |a: T| -> u32 { a.leading_zeros() }),
            case!("brev.b{n}", |a: T| -> T { a.reverse_bits() }),
            case!("bfe.{t}", |a: T, b: u32, c: u32| -> T {
                let (start, len, bit) = (b & 255, c & 255, |at: u32| a >> at & 1 != 0);
                let sign = T::MIN != 0 && len > 0 && bit((start + len - 1).min(n - 1));
                from_bits(|at| if at < len && start + at < n { bit(start + at) } else { sign }) as T
            }),
            case!("bfi.b{n}", |a: T, b: T, c: u32, e: u32| -> T {
                let (start, len, bit) = (c & 255, e & 255, |of: T, at| of as u128 >> at & 1 != 0);
                let in_field = |at| (start..start + len).contains(&at);
                from_bits(|at| if in_field(at) { bit(a, at - start) } else { bit(b, at) }) as T
            }),
        ]);
    });
    cases.extend([
        case!("bfind.u32", |a: u32| -> u32 { 31u32.wrapping_sub(a.leading_zeros()) }),
        case!("shf.l.wrap.b32", |a: u32, b: u32, c: u32| -> u32 {
            b << (c % 32) | a.unbounded_shr(32 - c % 32)
        }),
        case!("shf.r.clamp.b32", |a: u32, b: u32, c: u32| -> u32 {
            a.unbounded_shr(c) | b.unbounded_shl(32 - c.min(32))
        }),
        case!("mov.b64 d, {{a, b}}", |a: u32, b: u32| -> u64 { u64::from(b) << 32 | u64::from(a) }),
        case!("mov.b32 {{_, d}}, a", |a: u32| -> u16 { (a >> 16) as u16 }),
        case!("prmt.b32", |a: u32, b: u32, c: u32| -> u32 {
            let bytes = [a, b].map(u32::to_le_bytes).concat();
            from_bits(|at| {
                let selector = (c as usize) >> (at / 8 * 4);
                bytes[selector & 7] >> if selector & 8 != 0 { 7 } else { at % 8 } & 1 != 0
            }) as u32
        }),
        case!("cvt.pack.sat.u8.s32.b32", |a: i32, b: i32, c: u32| -> u32 {
            c << 16 | (a.clamp(0, 255) << 8 | b.clamp(0, 255)) as u32
        }),
    ]);
    check(&cases, &pairs(&integers()));
}

#[test]
fn float_arithmetic() {
    for_types!(T in [f32, f64] {
        let t = T::TYPE;
        let mut cases = vec![
            case!("add.rn.{t}", |a: T, b: T| -> T { a + b }),
            case!("sub.{t}", |a: T, b: T| -> T { a - b }),
            case!("mul.rn.{t}", |a: T, b: T| -> T { a * b }),
            case!("div.rn.{t}", |a: T, b: T| -> T { a / b }),
            case!("fma.rn.{t}", |a: T, b: T, c: T| -> T { a.mul_add(b, c) }),
            case!("sqrt.rn.{t}", |a: T| -> T { a.sqrt() }),
            case!("rcp.rn.{t}", |a: T| -> T { a.recip() }),
            case!("abs.{t} d, a; neg.{t} d, d", |a: T| -> T { -a.abs() }),
            case!("copysign.{t}", |a: T, b: T| -> T { b.copysign(a) }),
            case!("min.{t}", |a: T, b: T| -> T {
                if a == b && a.is_sign_negative() || a < b || b.is_nan() { a } else { b }
            }),
            case!("max.{t}", |a: T, b: T| -> T {
                if a == b && a.is_sign_positive() || a > b || b.is_nan() { a } else { b }
            }),
            case!("testp.finite.{t} p, a; selp.u32 d, 1, 0, p", |a: T| -> u32 {
                a.is_finite().into()
            }),
        ];
        // Whether each holds for less, equal, greater and unordered.
        let tests = [("eq", 0b0100), ("ne", 0b1010), ("lt", 0b1000), ("le", 0b1100), ("gt", 0b0010),
            ("ge", 0b0110), ("equ", 0b0101), ("neu", 0b1011), ("ltu", 0b1001), ("leu", 0b1101),
            ("gtu", 0b0011), ("geu", 0b0111), ("num", 0b1110), ("nan", 0b0001)];
        cases.extend(tests.map(|(name, holds)| {
            case!("setp.{name}.{t} p, a, b; selp.u32 d, 1, 0, p", |a: T, b: T| -> u32 {
                holds >> a.partial_cmp(&b).map_or(0, |order| 2 - order as i8) & 1
            })
        }));
        check(&cases, &pairs(&Vec::from_iter(floats().into_iter().map(|x| (x as T).encode()))));
    });
}

const MODES: [&str; 4] = ["rn", "rz", "rm", "rp"];

/// The nearest float, or its neighbour if it is on the wrong `side` of the exact value.
fn directed<F: Value + Into<f64>>(mode: &str, nearest: F, side: Option<Ordering>) -> F {
    let (bits, negative) = (nearest.encode(), nearest.into().is_sign_negative());
    let down = mode == "rm" || mode == "rz" && !negative;
    F::decode(match side {
        _ if mode == "rn" => bits,
        Some(Greater) if down => {
            if negative {
                bits + 1
            } else {
                bits - 1
            }
        }
        Some(Less) if !down => {
            if negative {
                bits - 1
            } else {
                bits + 1
            }
        }
        _ => bits,
    })
}

fn to_single(mode: &str, exact: f64) -> f32 {
    directed(mode, exact as f32, f64::from(exact as f32).partial_cmp(&exact))
}

fn to_half(mode: &str, exact: f64) -> f16 {
    // An odd last bit stands for what is lost, so that rounding twice does no harm.
    let short = to_single("rz", exact);
    let short = f32::from_bits(short.to_bits() | u32::from(f64::from(short) != exact));
    let nearest = f16::from_f32(short);
    directed(mode, nearest, f64::from(nearest).partial_cmp(&exact))
}

fn to_integral(mode: &str, value: f64) -> f64 {
    match mode {
        "rn" => value.round_ties_even(),
        "rz" => value.trunc(),
        "rm" => value.floor(),
        _ => value.ceil(),
    }
}

#[test]
fn directed_products() {
    let cases = MODES.map(|mode| {
        case!("mul.{mode}.f32", |a: f32, b: f32| -> f32 { to_single(mode, a as f64 * b as f64) })
    });
    check(&cases, &pairs(&Vec::from_iter(floats().into_iter().map(|x| (x as f32).encode()))));
}

#[test]
fn conversions_from_integers() {
    let mut cases = Vec::new();
    for_types!(F in [u8, i8, u16, i16, u32, i32, u64, i64] {
        let f = F::TYPE;
        for_types!(T in [u8, i8, u16, i16, u32, i32, u64, i64] {
            let (t, min, max) = (T::TYPE, i128::from(T::MIN), i128::from(T::MAX));
            cases.push(case!("cvt.{t}.{f}", |a: F| -> T { a as T }));
            // PTX forbids `.sat` where it can do nothing.
            if i128::from(F::MIN) < min || i128::from(F::MAX) > max {
                cases.push(case!("cvt.sat.{t}.{f}", |a: F| -> T {
                    i128::from(a).clamp(min, max) as T
                }));
            }
        });
        for mode in MODES {
            cases.push(case!("cvt.{mode}.f16.{f}", |a: F| -> f16 { to_half(mode, a as f64) }));
            for_types!(T in [f32, f64] {
                let t = T::TYPE;
                cases.push(case!("cvt.{mode}.{t}.{f}", |a: F| -> T {
                    directed(mode, a as T, (a as T as i128).partial_cmp(&a.into()))
                }));
            });
        }
    });
    check(&cases, &singles(integers().into_iter().chain(random_bits(200))));
}

#[test]
fn conversions_from_floats() {
    for_types!(F in [f16, f32, f64] {
        let (f, mut cases) = (F::TYPE, Vec::new());
        let exact: fn(F) -> f64 = Into::into;
        for mode in MODES {
            for_types!(T in [u8, i8, u16, i16, u32, i32, u64, i64] {
                let t = T::TYPE;
                // Unlike Rust, PTX takes NaN to the top bit when either type has 64 bits.
                let of_nan = if f == "f64" || T::BITS == 64 { 1 << (T::BITS - 1) } else { 0 };
                cases.push(case!("cvt.{mode}i.{t}.{f}", |a: F| -> T {
                    if a.is_nan() { of_nan } else { to_integral(mode, exact(a)) as T }
                }));
            });
            cases.extend(match f {
                "f16" => vec![case!("cvt.{mode}i.f16.f16", |a: f16| -> f16 {
                    to_half("rn", to_integral(mode, a.into()))
                })],
                "f32" => vec![
                    case!("cvt.{mode}i.f32.f32", |a: f32| -> f32 {
                        to_integral(mode, a.into()) as f32
                    }),
                    case!("cvt.{mode}.f16.f32", |a: f32| -> f16 { to_half(mode, a.into()) }),
                ],
                _ => vec![
                    case!("cvt.{mode}i.f64.f64", |a: f64| -> f64 { to_integral(mode, a) }),
                    case!("cvt.{mode}.f32.f64", |a: f64| -> f32 { to_single(mode, a) }),
                    case!("cvt.{mode}.f16.f64", |a: f64| -> f16 { to_half(mode, a) }),
                ],
            });
        }
        cases.push(case!("cvt.f64.{f}", |a: F| -> f64 { exact(a) }));
        cases.push(case!("cvt.sat.f64.{f}", |a: F| -> f64 {
            if exact(a) > 0.0 { exact(a).min(1.0) } else { 0.0 }
        }));
        let bits = |x: f64| match f {
            "f16" => to_half("rn", x).encode(),
            "f32" => (x as f32).encode(),
            _ => x.encode(),
        };
        let neighbours = |at: u64| [at.wrapping_sub(1), at, at.wrapping_add(1)];
        let near = floats().into_iter().map(bits).flat_map(neighbours);
        check(&cases, &singles(near.chain(random_bits(500))));
    });
}
