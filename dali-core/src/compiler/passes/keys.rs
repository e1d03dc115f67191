//! Gives each node the key of its random numbers.

use std::collections::HashMap;

use super::Placed;
use crate::compiler::Options;
use crate::graph::NodeDef;
use crate::operator::Body;
use crate::panics::catch_panic;
use crate::random::StreamKey;

/// Keys count unused nodes too, so that the choice of outputs changes no random value.
pub(crate) fn stream_keys(placed: &Placed, options: &Options) -> Vec<StreamKey> {
    // Shards read different places, which tells their numbers apart. Other ranks need other keys.
    let is_sharded = placed.live().any(|(_, node)| {
        let Body::Reader(reader) = &node.op.body else { return false };
        options.shards_readers
            || catch_panic(|| Ok(reader.sampling().num_shards > 1)).unwrap_or(false)
    });
    let rank = if is_sharded { 0 } else { options.rank };
    let mut seen = HashMap::new();
    let key = |node: &NodeDef| {
        let place = seen.entry(node.op.name.clone()).and_modify(|place| *place += 1).or_insert(0);
        let key = StreamKey::new(options.seed, &node.op.name, *place, node.op.own_seed());
        if matches!(node.op.body, Body::Reader(_)) { key } else { key.of_rank(rank) }
    };
    placed.nodes.iter().map(key).collect()
}
