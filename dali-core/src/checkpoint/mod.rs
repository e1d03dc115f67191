//! A pipeline's place in its data, as a small JSON file.

mod identity;

pub(crate) use identity::Identity;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::files::{read_text, write_atomically};
use crate::order::{Cursor, Dealing, EpochRest, Shard};
use crate::random::{Position, StreamKey};
use crate::{Error, ErrorKind, Result};

const VERSION: u64 = 2;
/// No run gets this far, and counting on from it cannot overflow.
pub(crate) const LARGEST_COUNT: u64 = 1 << 62;

/// Where a pipeline stands after the last batch that it delivered. It serialises with serde.
///
/// [`Pipeline::checkpoint`](crate::Pipeline::checkpoint) makes one, and
/// [`PipelineBuilder::resume`](crate::PipelineBuilder::resume) goes on from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a checkpoint")]
pub struct Checkpoint {
    version: u64,
    pub(crate) progress: Progress,
    /// Absent in version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sharing: Option<Sharing>,
    pub(crate) pipeline: Identity,
}

/// How the pipeline shared its epochs with those of other processes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sharing {
    pub rank: Shard,
    /// That of its readers.
    pub shard: Shard,
    pub dealing: Dealing,
    /// The keys of the readers' orders: in each shard if they are known, and else in its own.
    pub keys: Vec<Vec<StreamKey>>,
    /// Whether every shard had taken as many samples, bad ones included.
    pub is_in_step: bool,
    pub rest: Option<EpochRest>,
}

/// What the consumer has taken. Prefetched work is no part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Progress {
    pub epoch: u64,
    /// Batches and errors delivered since the last reset.
    pub batch: u64,
    /// The bad samples skipped in `epoch`.
    pub skipped: u64,
    /// Each position as epoch and index. It may be empty at the start of an epoch.
    cursor: Vec<[u64; 2]>,
    pub total_batches: u64,
    pub total_samples: u64,
}

impl Progress {
    pub fn start_epoch(&mut self, epoch: u64) {
        *self = Self {
            epoch,
            total_batches: self.total_batches,
            total_samples: self.total_samples,
            ..Self::default()
        };
    }

    pub fn cursor(&self) -> Cursor {
        self.cursor.iter().map(|&[epoch, index]| Position { epoch, index }).collect()
    }

    pub fn advance_to(&mut self, cursor: &Cursor) {
        if *cursor > self.cursor() {
            self.set_cursor(cursor);
        }
    }

    pub fn set_cursor(&mut self, cursor: &Cursor) {
        self.cursor = cursor.iter().map(|position| [position.epoch, position.index]).collect();
    }
}

impl Checkpoint {
    pub(crate) fn new(progress: Progress, sharing: Sharing, pipeline: Identity) -> Self {
        Self { version: VERSION, progress, sharing: Some(sharing), pipeline }
    }

    pub(crate) fn dealing(&self) -> Dealing {
        self.sharing.as_ref().map_or(Dealing::BySeed, |sharing| sharing.dealing)
    }

    /// Notes what [`Pipeline::order_keys`](crate::Pipeline::order_keys) gives in each shard, so that
    /// another number of ranks can resume even if their seeds differed.
    #[doc(hidden)]
    #[must_use]
    pub fn with_order_keys(mut self, keys: &[Vec<u64>]) -> Self {
        if let Some(sharing) = self.sharing.as_mut().filter(|it| it.shard.count == keys.len()) {
            sharing.keys =
                keys.iter().map(|keys| keys.iter().map(|&key| StreamKey(key)).collect()).collect();
        }
        self
    }

    /// The epoch in which the pipeline goes on.
    pub fn epoch(&self) -> u64 {
        self.progress.epoch
    }

    /// The batches delivered in all epochs so far, with errors in place of batches.
    pub fn total_batches(&self) -> u64 {
        self.progress.total_batches
    }

    /// The samples delivered in all epochs so far, with padding.
    pub fn total_samples(&self) -> u64 {
        self.progress.total_samples
    }

    /// Parses JSON text.
    pub fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let damaged = |cause| {
            Error::new(
                ErrorKind::Checkpoint,
                format!("this is no checkpoint, or it is damaged: {cause}"),
            )
        };
        check_version(serde_json::from_str::<Versioned>(text).map_err(damaged)?.version)?;
        serde_json::from_str(text).map_err(damaged)
    }

    /// Reads and parses a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&read_text(path.as_ref())?)
            .map_err(|error| error.prefixed(path.as_ref().display()))
    }

    /// The checkpoint as JSON text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a checkpoint holds only JSON values") + "\n"
    }

    /// Writes the file. If the process or the machine stops meanwhile, the old file stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), self.to_json().as_bytes())
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_version(self.version)?;
        let Progress { epoch, batch, skipped, cursor, total_batches, total_samples } =
            &self.progress;
        let mut counts = [epoch, batch, skipped, total_batches, total_samples]
            .into_iter()
            .chain(cursor.as_flattened());
        if counts.any(|&count| count > LARGEST_COUNT)
            || (*batch > 0 && cursor.is_empty())
            || self.sharing.is_some() != (self.version > 1)
        {
            return Err(Error::new(
                ErrorKind::Checkpoint,
                "the checkpoint is damaged: its counts are impossible",
            ));
        }
        Ok(())
    }
}

fn check_version(version: u64) -> Result<()> {
    if (1..=VERSION).contains(&version) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Checkpoint,
        format!("unknown checkpoint version {version}; this program reads up to version {VERSION}"),
    ))
}
