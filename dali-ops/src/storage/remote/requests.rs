//! The requests to a store. Its client retries them, and these retry a body that breaks off.

use std::ops::Range;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
use dali_core::__internal::Key;
use dali_core::{Error, ErrorKind};
use futures_util::{StreamExt, TryStreamExt};
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::clients::{Clients, FIRST_PAUSE, LONGEST_PAUSE};
use super::disk_cache::Age;
use super::failure::Failure;
use super::runtime::run;
use crate::storage::address::is_web;

const LONGEST_BODY: u64 = 4 << 30;

/// What tells one content of an object from another.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stamp {
    pub len: u64,
    pub version: u64,
}

pub(super) enum Wanted {
    Stamp,
    Range(Range<u64>),
    All,
}

impl Stamp {
    /// The version of an object that only an index has told of.
    pub const UNSEEN: u64 = 0;
    /// That of one whose server gives neither a tag nor a time.
    const VAGUE: u64 = 1;

    fn of(meta: &ObjectMeta) -> Self {
        // A listing and an answer may quote the same tag differently.
        let tag = meta.e_tag.as_deref().map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        let hash = |tag: &str| bytemuck::cast::<_, [u64; 2]>(Key::of(tag.as_bytes()))[0] | 2;
        Self {
            len: meta.size,
            version: tag.map_or(meta.last_modified.timestamp().max(1) as u64, hash),
        }
    }

    /// How old cached bytes with this stamp may be.
    pub fn age(self) -> Age {
        if self.version == Self::VAGUE { Age::SinceOpening } else { Age::Any }
    }
}

pub(super) fn get(clients: &Clients, url: &str, wanted: Wanted) -> Result<(Stamp, Bytes), Failure> {
    let (store, path) = clients.locate(url)?;
    let (deadline, url) = (Instant::now() + clients.retry_time, url.to_owned());
    run(async move {
        let ask =
            |range: Option<Range<u64>>| store.get_opts(&path, GetOptions::new().with_range(range));
        let range = match wanted {
            Wanted::All => None,
            Wanted::Range(range) => Some(range),
            // An address that is signed for GET refuses HEAD.
            Wanted::Stamp => {
                let answer = match ask(Some(0..1)).await.map_err(Failure::from) {
                    Err(Failure::NoRanges | Failure::BeyondTheEnd) => ask(None).await?,
                    Err(Failure::Unreachable(_)) if Instant::now() < deadline => ask(None).await?,
                    answer => answer?,
                };
                let (stamp, is_short) = (Stamp::of(&answer.meta), answer.range.end <= 1);
                // A connection is used again only if its body has been read.
                if is_short {
                    _ = body(answer).await;
                }
                return Ok((stamp, Bytes::new()));
            }
        };
        let mut pause = FIRST_PAUSE;
        loop {
            let answer = ask(range.clone()).await?;
            if answer.range.end - answer.range.start > LONGEST_BODY {
                return Err(Error::new(
                    ErrorKind::Limit,
                    format!("{url} has over 4 GiB to read at once"),
                )
                .into());
            }
            let stamp = Stamp::of(&answer.meta);
            match body(answer).await {
                Err(_) if Instant::now() < deadline => tokio::time::sleep(pause).await,
                body => return body.map(|bytes| (stamp, bytes)),
            }
            pause = Duration::min(2 * pause, LONGEST_PAUSE);
        }
    })?
}

async fn body(answer: GetResult) -> Result<Bytes, Failure> {
    let (len, mut bytes) = ((answer.range.end - answer.range.start) as usize, Vec::new());
    bytes
        .try_reserve_exact(len)
        .map_err(|_| Error::new(ErrorKind::Memory, format!("no memory for {len} bytes")))?;
    let mut frames = answer.into_stream();
    while bytes.len() <= len
        && let Some(frame) = frames.try_next().await.map_err(|error| match error.into() {
            Failure::Missing => Failure::Unreachable("it went while it was being read".into()),
            failure => failure,
        })?
    {
        bytes.extend_from_slice(&frame);
    }
    match bytes.len() {
        sent if sent == len => Ok(bytes.into()),
        sent => {
            Err(Failure::Unreachable(format!("the server sends {sent} bytes in place of {len}")))
        }
    }
}

pub(super) fn put(clients: &Clients, url: &str, bytes: Vec<u8>) -> Result<(), Failure> {
    if is_web(url) {
        return Err(
            Error::argument(format!("cannot write {url}: a web address can only be read")).into()
        );
    }
    let (store, path) = clients.locate(url)?;
    Ok(run(async move { store.put(&path, bytes.into()).await.map(drop) })??)
}

/// The first `most` objects under `folder`, by their paths from it, over as many pages as it takes.
pub(super) fn list(
    clients: &Clients,
    folder: &str,
    is_deep: bool,
    most: usize,
) -> Result<Vec<(String, Stamp)>, Failure> {
    if is_web(folder) {
        let advice = "a web server has no listing; name the files, in a list or a pattern such as {000..127}";
        return Err(Error::argument(format!("cannot list {folder}: {advice}")).into());
    }
    let (store, path) = clients.locate(folder)?;
    let start = if path.as_ref().is_empty() { 0 } else { path.as_ref().len() + 1 };
    let entry = move |meta: ObjectMeta| {
        (meta.location.as_ref().get(start..).unwrap_or_default().to_owned(), Stamp::of(&meta))
    };
    let mut listed: Vec<_> = run(async move {
        match is_deep {
            true => store.list(Some(&path)).take(most).map_ok(entry).try_collect().await,
            false => Ok(store
                .list_with_delimiter(Some(&path))
                .await?
                .objects
                .into_iter()
                .map(entry)
                .collect()),
        }
    })??;
    listed.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    // Consoles mark a folder with an empty object of its name.
    let is_marker = |(name, _): &(String, Stamp)| {
        let inside = format!("{name}/");
        let next = listed.get(listed.partition_point(|other| other.0 < inside));
        most > 1 && (name.is_empty() || next.is_some_and(|next| next.0.starts_with(&inside)))
    };
    let mut are_markers =
        Vec::from_iter(listed.iter().map(|it| it.1.len == 0 && is_marker(it))).into_iter();
    listed.retain(|_| are_markers.next() == Some(false));
    Ok(listed)
}
