//! The instruction sets that kernels are compiled for, and dispatch to them.
//!
//! This crate serves the other crates of dali-rs alone, and its interface may change in any release.
#![expect(missing_docs)]

mod blocks;

pub use blocks::{BLOCK, Blocks};
pub use fearless_simd;
use fearless_simd::Level;

#[cfg(target_arch = "x86_64")]
pub type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
pub type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub type Baseline = fearless_simd::Fallback;

/// Proof that the machine has an instruction set.
#[derive(Clone, Copy, Debug)]
pub enum Token {
    Baseline(Baseline),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

impl Token {
    /// Every set that `level` includes, the fastest last.
    pub fn within(level: Level) -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let tokens = [
            Level::baseline().as_sse2().map(Self::Baseline),
            level.as_avx2().map(Self::Avx2),
            level.as_avx512().map(Self::Avx512),
        ];
        #[cfg(target_arch = "aarch64")]
        let tokens = [level.as_neon().or(Level::baseline().as_neon()).map(Self::Baseline)];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let (tokens, _) = ([Some(Self::Baseline(Baseline::new()))], level);
        tokens.into_iter().flatten().collect()
    }

    pub fn best_within(level: Level) -> Self {
        Self::within(level).pop().expect("every machine has the baseline")
    }
}

/// Compiles `$body` once for each instruction set, and runs the one for `$isa`. What it calls
/// must be `#[inline(always)]` to be compiled that way too.
#[macro_export]
macro_rules! dispatch {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $crate::Token::from($isa) {
            $crate::Token::Baseline($simd) => $crate::call(|| $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Token::Avx2($simd) => $crate::dispatch!(@with Avx2 avx2, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Token::Avx512($simd) => $crate::dispatch!(@with Avx512 avx512, $simd, $body),
        }
    };
    // The function is declared where it is used, so a profile shows it under its user's name.
    (@with $level:ident $name:ident, $simd:ident, $body:expr) => {{
        $crate::fearless_simd::kernel!(
            #[inline(always)]
            fn $name(_simd: $level, body: impl FnOnce()) {
                body()
            }
        );
        let mut result = None;
        $name($simd, #[inline(always)] || result = Some($crate::call(#[inline(always)] || $body)));
        result.expect("the body has run")
    }};
}

/// As [`dispatch`], for an `$isa` that has fused multiply-adds. The others' code would be huge.
#[macro_export]
macro_rules! dispatch_fused {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $crate::Token::from($isa) {
            #[cfg(not(target_arch = "x86_64"))]
            $crate::Token::Baseline($simd) => $crate::call(|| $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Token::Baseline(_) => unreachable!("SSE2 has no fused multiply-add"),
            #[cfg(target_arch = "x86_64")]
            $crate::Token::Avx2($simd) => $crate::dispatch!(@with Avx2 avx2, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Token::Avx512($simd) => $crate::dispatch!(@with Avx512 avx512, $simd, $body),
        }
    };
}

/// Keeps a `return` in a kernel's body from leaving the function around it.
#[inline(always)]
pub fn call<T>(body: impl FnOnce() -> T) -> T {
    body()
}
