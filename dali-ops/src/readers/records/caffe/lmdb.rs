//! Finding the values of an LMDB database.
//!
//! LMDB's own library maps the file and trusts it, so a damaged one ends the process with a signal.
//! This walks the same tree with checked reads. It takes no lock: nothing may write meanwhile.

use std::collections::HashSet;

use dali_core::Result;

use crate::readers::records::damaged;
use crate::readers::records::number;
use crate::storage::{Source, Span};

const MAGIC: u64 = 0xBEEF_C0DE;
const NODE_HEADER: usize = 8;
const NO_PAGE: u64 = u64::MAX;
const BRANCH_PAGE: u64 = 1;
const LEAF_PAGE: u64 = 2;
/// The flag of a node whose value has pages of its own.
const OVERFLOWS: u64 = 1;
/// The flag of a database that has several values for a key.
const DUPLICATES: u64 = 4;

/// How one release of LMDB lays out a page.
#[derive(Clone, Copy)]
struct Version {
    number: u64,
    page_header: usize,
    /// Where the offsets in a page count from.
    origin: usize,
    key_alignment: usize,
}

/// Those of LMDB 0.9 and 1.0.
const VERSIONS: [Version; 2] = [
    Version { number: 1, page_header: 16, origin: 0, key_alignment: 1 },
    Version { number: 3, page_header: 24, origin: 24, key_alignment: 2 },
];

/// One of the two pages at the start, of which the later describes the database.
struct Meta {
    version: Version,
    page_size: u64,
    flags: u64,
    entries: u64,
    root: u64,
    transaction: u64,
}

impl Meta {
    fn read(source: &Source, start: u64) -> Result<Self> {
        let mut page = [0; 160];
        source.read_at(start, &mut page)?;
        let meta = VERSIONS.into_iter().find_map(|it| Self::parse(&page[it.page_header..], it));
        meta.ok_or_else(|| damaged("it is not a database of LMDB 0.9 or 1.0 from a 64-bit machine"))
    }

    fn parse(bytes: &[u8], version: Version) -> Option<Self> {
        if (number::<4>(bytes, 0)?, number::<4>(bytes, 4)?) != (MAGIC, version.number) {
            return None;
        }
        Some(Self {
            version,
            page_size: number::<4>(bytes, 24).filter(|size| (256..=65536).contains(size))?,
            flags: number::<2>(bytes, 76)?,
            entries: number::<8>(bytes, 104)?,
            root: number::<8>(bytes, 112)?,
            transaction: number::<8>(bytes, 128)?,
        })
    }
}

/// Appends the place of each value, in the order of the keys.
pub(super) fn scan(source: &Source, spans: &mut Vec<Span>) -> Result<()> {
    let first = Meta::read(source, 0)?;
    let second = Meta::read(source, first.page_size)?;
    let meta = if second.transaction > first.transaction { second } else { first };
    if meta.flags & DUPLICATES != 0 {
        return Err(damaged("the database has several values for a key, which Caffe's do not"));
    }
    let (before, mut page) = (spans.len(), vec![0; meta.page_size as usize]);
    let mut pending = Vec::from_iter((meta.root != NO_PAGE).then_some(meta.root));
    let mut visited = HashSet::new();
    while let Some(place) = pending.pop() {
        let start = place.saturating_mul(meta.page_size);
        source.read_at(start, &mut page)?;
        let is_new = number::<8>(&page, 0) == Some(place) && visited.insert(place);
        if !is_new || read_nodes(meta.version, &page, start, &mut pending, spans).is_none() {
            return Err(damaged(format!("the database is damaged at page {place}")));
        }
    }
    match spans.len() - before {
        found if found as u64 == meta.entries => Ok(()),
        found => Err(damaged(format!(
            "the database is damaged: it should have {} records, but has {found}",
            meta.entries
        ))),
    }
}

/// Appends a branch's children, last first, or a leaf's values.
fn read_nodes(
    version: Version,
    page: &[u8],
    start: u64,
    pages: &mut Vec<u64>,
    spans: &mut Vec<Span>,
) -> Option<()> {
    let Version { page_header, origin, key_alignment, .. } = version;
    let table_end = origin + number::<2>(page, page_header - 4)? as usize;
    let nodes = page.get(page_header..table_end)?.as_chunks().0;
    let nodes = nodes.iter().map(|&node| origin + usize::from(u16::from_le_bytes(node)));
    match number::<2>(page, page_header - 6)? & 0xF {
        BRANCH_PAGE => {
            for node in nodes.rev() {
                pages.push(number::<6>(page, node)?);
            }
        }
        LEAF_PAGE => {
            for node in nodes {
                let len = number::<4>(page, node)?;
                let key_len = number::<2>(page, node + 6)? as usize;
                let value = node + NODE_HEADER + key_len.next_multiple_of(key_alignment);
                let start = match number::<2>(page, node + 4)? {
                    0 if value as u64 + len <= page.len() as u64 => start + value as u64,
                    OVERFLOWS => number::<8>(page, value)?
                        .checked_mul(page.len() as u64)?
                        .checked_add(page_header as u64)?,
                    _ => return None,
                };
                spans.push(Span { start, len });
            }
        }
        _ => return None,
    }
    Some(())
}
