//! Which instruction sets the machine has, and dispatch to them.

use std::sync::LazyLock;

use dali_core::{Error, Result};

#[cfg(target_arch = "x86_64")]
pub(crate) type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
pub(crate) type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) type Baseline = fearless_simd::Fallback;

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub(crate) Token);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Token {
    Baseline(Baseline),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

impl Isa {
    /// Every set that the machine has, the fastest last.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let tokens = {
            let level = fearless_simd::Level::new();
            [
                level.as_sse2().map(Token::Baseline),
                level.as_avx2().map(Token::Avx2),
                level.as_avx512().map(Token::Avx512),
            ]
        };
        #[cfg(target_arch = "aarch64")]
        let tokens = [fearless_simd::Level::new().as_neon().map(Token::Baseline)];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let tokens = [Some(Token::Baseline(Baseline::new()))];
        tokens.into_iter().flatten().map(Self).collect()
    }

    /// The set that the environment variable `DALI_SIMD` names, or else the fastest.
    pub fn selected() -> Result<Self> {
        static SELECTED: LazyLock<Result<Isa>> = LazyLock::new(|| {
            let wanted = std::env::var_os("DALI_SIMD").filter(|name| !name.is_empty());
            let available = Isa::available();
            let found =
                available.iter().rfind(|isa| wanted.as_ref().is_none_or(|name| name == isa.name()));
            found.copied().ok_or_else(|| {
                let names: Vec<&str> = available.iter().map(|isa| isa.name()).collect();
                let wanted = wanted.unwrap_or_default();
                Error::argument(format!(
                    "DALI_SIMD is {wanted:?}, but this machine has {}",
                    names.join(", ")
                ))
            })
        });
        SELECTED.clone()
    }

    /// The name that `DALI_SIMD` takes.
    pub fn name(self) -> &'static str {
        match self.0 {
            Token::Baseline(_) if cfg!(target_arch = "x86_64") => "sse2",
            Token::Baseline(_) if cfg!(target_arch = "aarch64") => "neon",
            Token::Baseline(_) => "scalar",
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(_) => "avx512",
        }
    }

    /// The set, for other crates that use `fearless_simd`.
    pub fn level(self) -> fearless_simd::Level {
        use fearless_simd::Simd;
        match self.0 {
            Token::Baseline(simd) => simd.level(),
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(simd) => simd.level(),
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(simd) => simd.level(),
        }
    }

    /// Whether a fused multiply-add is one instruction.
    pub(crate) fn has_fused_multiply_add(self) -> bool {
        cfg!(target_arch = "aarch64") || !matches!(self.0, Token::Baseline(_))
    }

    /// How many `T` fit in a vector.
    pub(crate) fn lanes<T>(self) -> usize {
        let bytes = match self.0 {
            Token::Baseline(_) => 16,
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(_) => 32,
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(_) => 64,
        };
        bytes / size_of::<T>()
    }
}

/// Compiles `$body` once for each instruction set, and runs the one for `$isa`. What it calls
/// must be `#[inline(always)]` to be compiled that way too.
macro_rules! dispatch {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa.0 {
            $crate::simd::Token::Baseline($simd) => dispatch!(@with $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx2($simd) => dispatch!(@with $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx512($simd) => dispatch!(@with $simd, $body),
        }
    };
    (@with $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}
pub(crate) use dispatch;

/// As [`dispatch`], for an `$isa` that has fused multiply-adds. The others' code would be huge.
macro_rules! dispatch_fused {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa.0 {
            #[cfg(not(target_arch = "x86_64"))]
            $crate::simd::Token::Baseline($simd) => $crate::simd::dispatch!(@with $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Baseline(_) => unreachable!("SSE2 has no fused multiply-add"),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx2($simd) => $crate::simd::dispatch!(@with $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Token::Avx512($simd) => $crate::simd::dispatch!(@with $simd, $body),
        }
    };
}
pub(crate) use dispatch_fused;
