//! Planning which pieces of a data set to load for the samples that come next.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::loaders::{Job, Loaders, Slot};
use crate::order::Blocks;
use crate::random::Position;
use crate::{Dataset, ErrorKind, Result};

/// No new piece is planned beyond this many samples, or this many pieces for each request.
const MOST_SAMPLES: usize = 1 << 20;
const PIECES_PER_REQUEST: usize = 16;

/// How far a data set's loading may run ahead.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The pieces that are being loaded at a time.
    pub requests: usize,
    /// The size of the pieces of which no sample has been taken yet.
    pub bytes: u64,
    /// Whether loading what is never used has a price.
    pub is_remote: bool,
}

/// What a data set has loaded for some samples of one block.
pub struct Piece {
    /// The memory that it takes.
    pub bytes: u64,
    /// What [`Sample::piece`](crate::Sample::piece) gives.
    pub data: Box<dyn Any + Send + Sync>,
}

/// A sample that is yet to come.
pub(crate) struct Coming {
    pub at: Position,
    pub index: usize,
    /// The samples of its block that are to be loaded with it come within so many places.
    pub reach: usize,
}

/// A piece that may still gain samples.
struct Draft {
    id: u64,
    indices: Vec<usize>,
    slot: Arc<Slot>,
    /// The number of planned samples at which it is complete.
    due: usize,
}

#[derive(Default)]
struct Plan {
    samples: VecDeque<(Position, usize, u64, Arc<Slot>)>,
    /// The last sample that was planned, and how many have been.
    last: Option<Position>,
    count: usize,
    /// By epoch and block, with their keys in the order of first use.
    drafts: HashMap<(u64, usize), Draft>,
    draft_order: VecDeque<(u64, usize)>,
    /// The pieces that are asked for and not yet used, their sizes where known, and the sum.
    asked: VecDeque<(u64, u64)>,
    asked_bytes: u64,
}

pub(crate) struct Lookahead {
    loaders: Loaders,
    blocks: Option<Arc<Blocks>>,
    pub budget: Budget,
    plan: Plan,
    next_id: u64,
    /// After a failure of the store, the next position and the failure.
    outage: Option<(Position, crate::Error)>,
}

impl Lookahead {
    pub fn new(dataset: &Arc<dyn Dataset>) -> Option<Self> {
        let (budget, blocks) = (dataset.budget()?, dataset.blocks());
        let loaders = Loaders::new(dataset.clone(), budget);
        Some(Self { loaders, blocks, budget, plan: Plan::default(), next_id: 0, outage: None })
    }

    /// The index and the piece of the sample at `at`. `coming` gives the sample at a position, or
    /// the one that stands in for it, if any.
    pub fn take(
        &mut self,
        at: Position,
        coming: &mut dyn FnMut(Position) -> Option<Coming>,
        stopped: &AtomicBool,
    ) -> Option<(usize, Result<Arc<Piece>>)> {
        let following = Position { index: at.index + 1, ..at };
        // The rest of the batch must not wait for the store again, sample by sample.
        if let Some((_, error)) = self.outage.take().filter(|(next, _)| *next == at) {
            self.outage = Some((following, error.clone()));
            return Some((coming(at)?.index, Err(error)));
        }
        if self.plan.samples.front().is_none_or(|first| first.0 != at) {
            self.forget();
            self.add(coming(at)?);
        }
        self.ask(coming);
        let (_, index, id, slot) = self.plan.samples.pop_front()?;
        if let Some(&(_, bytes)) = self.plan.asked.front().filter(|first| first.0 == id) {
            self.loaders.wait(id, &slot, stopped);
            self.plan.asked.pop_front();
            self.plan.asked_bytes -= bytes;
        }
        let piece = slot.wait().clone();
        if let Some(error) = piece.as_ref().err().filter(|it| it.kind() == ErrorKind::Storage) {
            self.forget();
            self.outage = Some((following, error.clone()));
        }
        Some((index, piece))
    }

    /// Lets the next sample try the store again.
    pub fn end_outage(&mut self) {
        self.outage = None;
    }

    pub fn forget(&mut self) {
        (self.plan, self.outage) = Default::default();
        self.loaders.forget();
    }

    fn ask(&mut self, coming: &mut dyn FnMut(Position) -> Option<Coming>) {
        let mut plan_one = |own: &mut Self| {
            let next =
                own.plan.last.and_then(|last| coming(Position { index: last.index + 1, ..last }));
            next.map(|next| own.add(next)).is_some()
        };
        let Budget { requests, bytes: most_bytes, .. } = self.budget;
        while self.plan.asked.len() < requests * PIECES_PER_REQUEST
            && self.plan.asked_bytes < most_bytes
        {
            let Some(&key) = self.plan.draft_order.front() else {
                match self.plan.samples.len() < MOST_SAMPLES && plan_one(self) {
                    true => continue,
                    false => return,
                }
            };
            while self.plan.count < self.plan.drafts[&key].due && plan_one(self) {}
            self.plan.draft_order.pop_front();
            let Some(Draft { id, mut indices, slot, .. }) = self.plan.drafts.remove(&key) else {
                return;
            };
            indices.sort_unstable();
            indices.dedup();
            let bytes =
                self.blocks.as_ref().map(|blocks| blocks.bytes_of(indices[0], indices.len()));
            let counted = bytes.unwrap_or(0).min(most_bytes);
            self.plan.asked.push_back((id, counted));
            self.plan.asked_bytes += counted;
            self.loaders.add(Job { id, indices, bytes, slot: Arc::downgrade(&slot) });
        }
    }

    fn add(&mut self, Coming { at, index, reach }: Coming) {
        let plan = &mut self.plan;
        let key =
            (at.epoch, self.blocks.as_ref().map_or(index, |blocks| blocks.block_of(index).start));
        let draft = plan.drafts.entry(key).or_insert_with(|| {
            plan.draft_order.push_back(key);
            self.next_id += 1;
            Draft {
                id: self.next_id,
                indices: Vec::new(),
                slot: Arc::default(),
                due: plan.count + reach,
            }
        });
        draft.indices.push(index);
        plan.samples.push_back((at, index, draft.id, draft.slot.clone()));
        (plan.last, plan.count) = (Some(at), plan.count + 1);
    }
}
