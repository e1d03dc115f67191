//! An instruction's name, types and modifiers. Decoding takes the modifiers that it honours.

use super::unknown;
use crate::error::{Result, ensure};
use crate::kernel::Space;
use crate::ptx::Type;

pub(super) struct Opcode<'a> {
    pub name: &'a str,
    pub types: Vec<Type>,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        Self {
            name: parts.next().unwrap_or_default(),
            types: parts.clone().filter_map(Type::parse).collect(),
            modifiers: parts.filter(|part| Type::parse(part).is_none()).collect(),
        }
    }

    /// The last type, which is that of the sources.
    pub fn ty(&self) -> Result<Type> {
        self.types.last().copied().ok_or_else(unknown)
    }

    pub fn take_any(&mut self, choices: &[&str]) -> Option<&'a str> {
        let index = self.modifiers.iter().position(|modifier| choices.contains(modifier))?;
        Some(self.modifiers.remove(index))
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take_as<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let index = self.modifiers.iter().position(|modifier| meaning(modifier).is_some())?;
        meaning(self.modifiers.remove(index))
    }

    pub fn take_space(&mut self) -> Space {
        let space = self.take_as(|modifier| match modifier {
            "global" | "const" => Some(Space::Global),
            "shared" | "shared::cta" => Some(Space::Shared),
            "local" => Some(Space::Local),
            "param" | "param::entry" | "param::func" => Some(Space::Param),
            _ => None,
        });
        space.unwrap_or(Space::Generic)
    }

    /// Drops what concerns caches and memory ordering, of which the machine has neither.
    pub fn take_hints(&mut self) {
        const CACHE: [&str; 8] = ["nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"];
        const ORDER: [&str; 6] = ["weak", "volatile", "relaxed", "acquire", "release", "acq_rel"];
        const SCOPE: [&str; 3] = ["cta", "gpu", "sys"];
        self.modifiers.retain(|modifier| {
            let listed = [&CACHE[..], &ORDER, &SCOPE].iter().any(|hints| hints.contains(modifier));
            !(listed || modifier.starts_with("L1::") || modifier.starts_with("L2::"))
        });
    }

    pub fn uses_carry(&self) -> bool {
        matches!(self.name, "addc" | "subc" | "madc") || self.modifiers.contains(&"cc")
    }

    pub fn check_all_taken(&self) -> Result {
        let left = &self.modifiers;
        ensure!(left.is_empty(), InvalidPtx, "unknown instruction: modifier .{}", left.join("."));
        Ok(())
    }
}
