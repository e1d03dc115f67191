//! Checks that branches are joined before their values are used elsewhere, and that they fit.

use super::Placed;
use crate::graph::{NodeDef, Port};
use crate::operator::Route;
use crate::{DType, Error, Result};

/// The branches that a value is in, outermost first: each a choice, and which branch of it.
type Scope = Vec<(Port, usize)>;

impl Placed {
    pub(crate) fn check_branches(&self) -> Result<()> {
        if self.live().all(|(_, node)| node.op.body.facts().route.is_none()) {
            return Ok(());
        }
        let (mut scopes, mut types) =
            (vec![Scope::new(); self.nodes.len()], vec![None; self.nodes.len()]);
        for (index, node) in self.live() {
            let at_site = |error: Error| error.at_site(&node.site);
            scopes[index] = scope_of(node, &scopes).map_err(at_site)?;
            types[index] = type_of(node, &types).map_err(at_site)?;
        }
        match self.outputs.iter().find(|(port, _)| !scopes[port.node].is_empty()) {
            Some((port, name)) => Err(Error::graph(format!(
                "the output `{name}` is inside a branch, so only some samples have it"
            ))
            .at_site(&self.nodes[port.node].site)),
            None => Ok(()),
        }
    }
}

fn scope_of(node: &NodeDef, scopes: &[Scope]) -> Result<Scope> {
    if let (Some(Route::Merge), [(_, choice)]) = (node.op.body.facts().route, &node.arguments[..]) {
        let mut outer = scopes[choice.node].clone();
        for (branch, input) in node.inputs.iter().enumerate() {
            let scope = &scopes[input.node];
            let around = scope.strip_suffix(&[(*choice, branch)]).unwrap_or(scope);
            let is_misplaced = around.iter().any(|(other, _)| other == choice);
            outer = deeper(outer, around).filter(|_| !is_misplaced).ok_or_else(|| {
                Error::graph(format!(
                    "input {branch} comes from another branch than branch {branch} of `choice`"
                ))
            })?;
        }
        return Ok(outer);
    }
    let scope =
        node.reads().try_fold(Scope::new(), |scope, port| deeper(scope, &scopes[port.node]));
    let mut scope = scope
        .ok_or_else(|| Error::graph("it reads values from different branches; join them first"))?;
    if let (Some(Route::Select(branch)), [(_, choice)]) =
        (node.op.body.facts().route, &node.arguments[..])
        && !scope.contains(&(*choice, branch))
    {
        scope.push((*choice, branch));
    }
    Ok(scope)
}

/// The one that is inside the other. What is drawn in a branch from no input is not in that branch's scope, so a
/// scope may lack outer branches.
fn deeper(first: Scope, second: &[(Port, usize)]) -> Option<Scope> {
    if second.iter().all(|branch| first.contains(branch)) {
        Some(first)
    } else {
        first.iter().all(|branch| second.contains(branch)).then(|| second.to_vec())
    }
}

/// The type of the node's first output, where it is known before any data.
fn type_of(node: &NodeDef, types: &[Option<DType>]) -> Result<Option<DType>> {
    let known = |port: &Port| types[port.node].filter(|_| port.output == 0);
    if node.op.body.facts().route == Some(Route::Merge) {
        let mut branches = node
            .inputs
            .iter()
            .enumerate()
            .filter_map(|(branch, port)| Some((branch, known(port)?)));
        let Some((first, dtype)) = branches.next() else { return Ok(None) };
        return match branches.find(|&(_, other)| other != dtype) {
            Some((second, other)) => Err(Error::graph(format!(
                "branch {first} gives {dtype}, but branch {second} gives {other}; for `if_else`, 1 is the true one"
            ))),
            None => Ok(Some(dtype)),
        };
    }
    Ok(node.op.known_type(node.inputs.first().and_then(known)))
}
