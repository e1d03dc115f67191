//! Which instruction sets the machine has.

use std::sync::LazyLock;

use dali_core::{Error, Result};
use dali_simd::Token;

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct Isa(Token);

impl From<Isa> for Token {
    fn from(isa: Isa) -> Self {
        isa.0
    }
}

impl Isa {
    /// Every set that the machine has, the fastest last.
    pub fn available() -> Vec<Self> {
        Token::within(fearless_simd::Level::new()).into_iter().map(Self).collect()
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
        dali_simd::dispatch!(self, simd => fearless_simd::Simd::level(simd))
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
