use super::*;

pub fn uses(_seed: u64) -> Vec<Use> {
    Vec::new()
}
