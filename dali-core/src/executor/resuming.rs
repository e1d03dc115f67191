//! Going on from a checkpoint: its own, another rank's, or one from another number of ranks.

use super::settings::Settings;
use super::sources::{Readers, Sources};
use crate::checkpoint::{Identity, Progress, Sharing};
use crate::order::{Dealing, EpochRest, Shard};
use crate::random::{Position, StreamKey};
use crate::{Checkpoint, Error, ErrorKind, Result};

/// Far past any real job, and few enough to go through at once.
const MOST_SHARDS: usize = 1 << 20;

/// Whether bad samples leave gaps, so that every shard has taken as many samples after each step.
pub(super) fn keeps_in_step(settings: &Settings, readers: &Readers) -> bool {
    settings.shard_of_readers().is_some()
        && readers.shard().is_some_and(|shard| shard.count > 1)
        && readers.dealing == Dealing::ByEpoch
}

/// What a checkpoint says of this pipeline's place among others.
pub(super) fn sharing(settings: &Settings, readers: &Readers) -> Sharing {
    Sharing {
        rank: settings.rank.unwrap_or(Shard::WHOLE),
        shard: readers.shard().unwrap_or(Shard::WHOLE),
        dealing: readers.dealing,
        keys: vec![readers.keys()],
        is_in_step: settings.max_bad_samples == 0 || keeps_in_step(settings, readers),
        rest: readers.rest.clone(),
    }
}

/// Sets `sources` up to go on from `checkpoint`, and returns where this pipeline stands.
pub(super) fn resume(
    checkpoint: &Checkpoint,
    identity: &Identity,
    settings: &Settings,
    sources: &mut Sources,
) -> Result<Progress> {
    checkpoint.check()?;
    sources.readers.dealing = checkpoint.dealing();
    let own = sharing(settings, &sources.readers);
    let saved = checkpoint.sharing.clone().unwrap_or_else(|| {
        let shard = settings.rank.map_or(own.shard, |_| shard_in_version_1(checkpoint));
        Sharing { shard, keys: Vec::new(), ..own.clone() }
    });
    let is_other = (saved.rank, saved.shard) != (own.rank, own.shard);
    let is_regrouped = (saved.rank.count, saved.shard.count) != (own.rank.count, own.shard.count);
    let mut free = Vec::new();
    if settings.rank.is_some() {
        free.extend(["shard_id", "num_shards"]);
        free.extend(is_other.then_some("seed"));
        free.extend(["batch_size", "last_batch"].into_iter().filter(|_| is_regrouped));
    }
    free.extend(settings.resume.is_none().then_some("last_batch"));
    identity.check_same(&checkpoint.pipeline, &free)?;
    if is_other && settings.rank.is_none() && (saved.shard != own.shard || saved.rank.id > 0) {
        let Shard { id, count } = saved.rank;
        return Err(refusal(&format!(
            "it is from rank {id} of {count}, and this pipeline has no rank"
        )));
    }

    let mut progress = checkpoint.progress.clone();
    sources.readers.rest = saved.rest.clone();
    check_fit(&progress, &saved, sources)?;
    if is_other {
        // Each rank has a budget of its own.
        progress.skipped = 0;
    }
    let is_begun =
        progress.cursor().first().is_some_and(|first| first.index > 0) || progress.batch > 0;
    // A pipeline that is only built again keeps its own callbacks, which stand where they stood.
    let is_divided = is_regrouped && (settings.resume.is_some() || saved.shard != own.shard);
    if let Some(site) = sources.external_sites().next().filter(|_| is_divided && is_begun) {
        let cause = format!("in mid-epoch, {site} cannot be divided among another number of ranks");
        return Err(refusal(&cause));
    }
    if saved.shard.count != own.shard.count {
        sources.readers.dealing = Dealing::ByEpoch;
    }
    if saved.shard == own.shard || !is_begun {
        return Ok(progress);
    }
    if !saved.is_in_step && saved.shard.count > 1 {
        return Err(refusal("it is another shard's, and each may have skipped other samples"));
    }
    let batch_size = checkpoint.pipeline.value_of("batch_size").and_then(|size| size.parse().ok());
    let batch_size = batch_size.filter(|_| !sources.is_batchwise()).unwrap_or(0);
    let positions = positions(&progress, &saved, batch_size, settings, &sources.readers);
    let mut cursor = progress.cursor();
    if saved.shard.count == own.shard.count {
        if known_keys(&saved).is_some_and(|keys| keys[own.shard.id] != own.keys[0]) {
            return Err(refusal("this rank had another `seed`"));
        }
        let position = positions[own.shard.id];
        cursor[1..=own.keys[0].len()].fill(position);
        progress.epoch = position.epoch;
    } else {
        free.retain(|&name| name != "seed");
        let is_seed_same = identity.check_same(&checkpoint.pipeline, &free).is_ok();
        let rest = rest(&progress, &saved, &own, &positions, is_seed_same, &sources.readers)?;
        (progress.epoch, cursor) = (rest.epoch, sources.start_of(rest.epoch));
        sources.readers.rest = Some(rest);
    }
    progress.set_cursor(&cursor);
    Ok(progress)
}

/// Version 1 has the shard among its readers' arguments, and no rank.
fn shard_in_version_1(checkpoint: &Checkpoint) -> Shard {
    let number = |name| checkpoint.pipeline.value_of(name).and_then(|value| value.parse().ok());
    Shard { id: number("shard_id").unwrap_or(0), count: number("num_shards").unwrap_or(1) }
}

/// Where each of the checkpoint's shards stood in its readers.
fn positions(
    progress: &Progress,
    saved: &Sharing,
    batch_size: u64,
    settings: &Settings,
    readers: &Readers,
) -> Vec<Position> {
    let Position { epoch, index } = progress.cursor()[0];
    let earlier = readers.rest_of(epoch).map_or(0, |rest| rest.batches);
    // The shard that saved it may have run out of samples before the others.
    let taken = index.max((progress.batch - earlier).saturating_mul(batch_size));
    let position = |shard| match shard == saved.shard {
        true => progress.cursor()[1],
        false => readers.position_after(shard, epoch, taken, settings.continuous),
    };
    Shard::all(saved.shard.count).map(position).collect()
}

fn known_keys(saved: &Sharing) -> Option<&Vec<Vec<StreamKey>>> {
    Some(&saved.keys).filter(|keys| keys.len() == saved.shard.count)
}

/// What shards that stood at `positions` have left of their epoch.
fn rest(
    progress: &Progress,
    saved: &Sharing,
    own: &Sharing,
    positions: &[Position],
    is_seed_same: bool,
    readers: &Readers,
) -> Result<EpochRest> {
    let epoch = positions[0].epoch;
    if positions.iter().any(|position| position.epoch != epoch) {
        return Err(refusal("its ranks were in different epochs, so their number cannot change"));
    }
    let is_random = readers.open.iter().any(|reader| reader.sampler.is_random());
    let (dealing, keys) = match (readers.rest_of(epoch), known_keys(saved)) {
        (Some(rest), _) => (rest.dealing, rest.keys.clone()),
        (None, Some(keys)) => (saved.dealing, keys.clone()),
        _ if is_seed_same || !is_random => {
            (saved.dealing, vec![own.keys[0].clone(); saved.shard.count])
        }
        _ => {
            return Err(refusal(
                "it lacks the other ranks' seeds, so in mid-epoch another number of ranks must all have its `seed`",
            ));
        }
    };
    let all = readers.places(epoch);
    let shards = Shard::all(saved.shard.count).zip(positions);
    let places = shards.flat_map(|(shard, at)| all.left_to(shard, at.index as usize)).collect();
    Ok(EpochRest { epoch, batches: progress.batch, places, dealing, keys })
}

fn check_fit(progress: &Progress, saved: &Sharing, sources: &Sources) -> Result<()> {
    let (cursor, readers) = (progress.cursor(), &sources.readers);
    let keys_fit = |keys: &[Vec<StreamKey>]| keys.iter().all(|it| it.len() == readers.open.len());
    let rest_fits = |rest: &EpochRest| {
        let is_current = cursor.first().is_some_and(|first| first.epoch == rest.epoch);
        (is_current && rest.batches <= progress.batch)
            && (!rest.keys.is_empty() && keys_fit(&rest.keys))
            && rest.places.fit(readers.epoch_len().unwrap_or(0))
    };
    let position_fits = |at: &Position| {
        at.index as usize <= saved.shard.part_of(readers.places(at.epoch).len()).len()
    };
    let fits = (saved.shard.id < saved.shard.count && saved.shard.count <= MOST_SHARDS)
        && (saved.shard.count == 1 || !readers.open.is_empty())
        && keys_fit(&saved.keys)
        && saved.rest.as_ref().is_none_or(rest_fits)
        && (cursor.is_empty() || cursor.len() == sources.start_of(0).len())
        && cursor.iter().skip(1).take(readers.open.len()).all(position_fits);
    if fits {
        return Ok(());
    }
    let message = "the checkpoint is damaged: its position does not fit the sources";
    Err(Error::new(ErrorKind::Checkpoint, message))
}

fn refusal(cause: &str) -> Error {
    Error::new(ErrorKind::Checkpoint, format!("cannot resume from the checkpoint: {cause}"))
}
