//! Finds the operators that have caches, and the files that need be read only on a miss.

use std::path::PathBuf;

use super::Placed;
use crate::graph::{NodeDef, Port};
use crate::operator::Body;

/// What an operator's arguments say of its cache.
#[derive(Clone, PartialEq)]
pub(crate) struct CacheArguments {
    pub megabytes: f64,
    pub folder: Option<PathBuf>,
}

impl CacheArguments {
    pub fn of(node: &NodeDef) -> Option<Self> {
        node.op.body.facts().has_cache.then_some(())?;
        let given = node.op.constants_where(|it| it.name.starts_with("cache_")).unwrap_or_default();
        let megabytes = given.get("cache_size").and_then(|it| it.as_f64()).unwrap_or(0.0);
        Some(Self {
            megabytes,
            folder: given.get("cache_dir").and_then(|it| it.as_str()).map(Into::into),
        })
    }

    fn has_store(&self) -> bool {
        self.megabytes > 0.0 || self.folder.is_some()
    }
}

impl Placed {
    /// The outputs of readers that go only to operators which may find them in a cache.
    pub(crate) fn unread_ports(&self) -> Vec<Port> {
        let (mut cached, mut needed) =
            (Vec::new(), Vec::from_iter(self.outputs.iter().map(|it| it.0)));
        for (_, node) in self.live() {
            let has_store = CacheArguments::of(node).is_some_and(|it| it.has_store());
            for (place, port) in node.reads().enumerate() {
                if matches!(self.nodes[port.node].op.body, Body::Reader(_)) {
                    (if has_store && place == 0 { &mut cached } else { &mut needed }).push(port);
                }
            }
        }
        cached.retain(|port| !needed.contains(port));
        cached
    }
}
