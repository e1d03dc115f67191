//! How far a pipeline has got in its epoch.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Dealing, Places};
use crate::random::{Position, StreamKey};

/// What comes next in the pipeline as a whole, in each reader, and in each callback. A later cursor
/// compares as greater.
pub(crate) type Cursor = SmallVec<[Position; 2]>;

/// What was left of an epoch when the number of shards changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EpochRest {
    pub epoch: u64,
    /// The batches that each shard had delivered.
    pub batches: u64,
    pub places: Places,
    /// These two fix the order: how the epoch began, and the readers' keys in each of its shards.
    pub dealing: Dealing,
    pub keys: Vec<Vec<StreamKey>>,
}
