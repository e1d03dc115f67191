//! Loads PTX: places its variables in device memory and decodes its kernels.

use std::collections::HashMap;
use std::ops::Range;

use crate::decode::decode;
use crate::device::{CONSTANT_BYTES, MODELS};
use crate::error::{Result, ensure, error};
use crate::kernel::Kernel;
use crate::memory::{Access, Kind, Memory};
use crate::ptx::{self, Module, Operand, StateSpace, Variable};

/// Where the `.global` and `.const` variables of a module are.
pub(crate) type Addresses = HashMap<String, Range<u64>>;

pub(crate) fn load(
    text: &str,
    device: usize,
    memory: &mut Memory,
) -> Result<(Vec<Kernel>, Addresses)> {
    let module = ptx::parse(text)?;
    let (wanted, offered) = (module.architecture, MODELS[device].architecture);
    ensure!(wanted <= offered, InvalidPtx, "PTX for sm_{wanted} does not run on sm_{offered}");
    let mut addresses = Addresses::new();
    let kernels = place_variables(&module, device, memory, &mut addresses).and_then(|()| {
        let entries = module.functions.iter().filter(|function| function.is_kernel);
        entries.map(|entry| decode(&module, entry, &addresses)).collect()
    });
    if kernels.is_err() {
        addresses.values().for_each(|range| memory.free(range.start));
    }
    Ok((kernels?, addresses))
}

fn place_variables(
    module: &Module,
    device: usize,
    memory: &mut Memory,
    addresses: &mut Addresses,
) -> Result {
    let in_space = |space| module.variables.iter().filter(move |variable| variable.space == space);
    let constants: u64 = in_space(StateSpace::Const).map(Variable::bytes).sum();
    ensure!(constants <= CONSTANT_BYTES.into(), InvalidPtx, "{constants} bytes of constants");
    let spaces = [(StateSpace::Const, Access::Read), (StateSpace::Global, Access::ReadWrite)];
    for (space, access) in spaces {
        for variable in in_space(space) {
            ensure!(variable.bytes() > 0, InvalidPtx, "`{}` has no size", variable.name);
            let start = memory.allocate(device, variable.bytes(), Kind::Variable, access)?;
            addresses.insert(variable.name.into(), start..start + variable.bytes());
        }
    }
    // Only now, since an initialiser may hold the address of another variable.
    for variable in in_space(StateSpace::Const).chain(in_space(StateSpace::Global)) {
        memory.write(addresses[variable.name].start, &initial_bytes(variable, addresses)?)?;
    }
    Ok(())
}

fn initial_bytes(variable: &Variable, addresses: &Addresses) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for value in &variable.initialiser {
        let bits = match *value {
            Operand::Name(name, offset) => {
                addresses.get(name).map(|at| at.start.wrapping_add(offset))
            }
            _ => value.literal(variable.element),
        };
        let bits = bits.ok_or_else(|| error!(InvalidPtx, "unknown initialiser {value:?}"))?;
        bytes.extend(&bits.to_le_bytes()[..variable.element.bytes()]);
    }
    bytes.resize(variable.bytes() as usize, 0);
    Ok(bytes)
}
