//! Orders the nodes into stages, and finds where each value is last used.

use std::collections::HashSet;
use std::sync::Arc;

use super::{CacheArguments, Fused, Placed};
use crate::compiler::{
    BatchAction, Destination, Output, Program, Reordering, SampleAction, Source, Stage, Step,
    ValueId,
};
use crate::graph::{NodeDef, Place, Port};
use crate::operator::{Body, DeferringNode};
use crate::profile::Profiler;
use crate::random::StreamKey;

/// A node's first value, and when it runs: its stage, and whether in the per-sample half of that.
#[derive(Clone, Copy, Default)]
struct Slot {
    first_value: ValueId,
    time: (usize, bool),
}

impl Program {
    pub(in crate::compiler) fn schedule(
        placed: Placed,
        keys: &[StreamKey],
        (fusions, unread): (&[Option<Fused>], &[Port]),
        profiler: Profiler,
    ) -> Self {
        let (stages, destinations, outputs, sources, unused_names, caches, first_on_gpu) =
            Default::default();
        let (profiler, reordered) = (profiler.into(), HashSet::new());
        let mut program = Self {
            stages,
            destinations,
            outputs,
            sources,
            unused_names,
            caches,
            reorderings: Vec::new(),
            first_on_gpu,
            profiler,
            reordered,
        };
        let (mut slots, mut reordered) =
            (vec![Slot::default(); placed.nodes.len()], vec![false; placed.nodes.len()]);
        for (index, node) in placed.live() {
            let unread = unread.iter().filter(|port| port.node == index);
            let defers = fusions[index]
                .map(|it| [it.meets_arguments, placed.nodes[it.into].place == Some(Place::Gpu)])
                .or(unread.clone().next().map(|_| [false; 2]));
            slots[index] = program.add(node, keys[index], defers, &slots);
            unread.for_each(|port| {
                program.destinations[slots[index].first_value + port.output].unread = true
            });
            reordered[index] = matches!(node.op.body, Body::WholeBatch(_))
                || node.inputs.iter().any(|port| reordered[port.node]);
            program.reordered.extend(reordered[index].then(|| node.site.clone()));
        }
        let unused = placed
            .nodes
            .iter()
            .zip(&placed.needed)
            .filter(|&(node, needed)| !needed && matches!(node.op.body, Body::External(_)));
        program
            .unused_names
            .extend(unused.flat_map(|(node, _)| node.names.iter().flatten().cloned()));
        for (port, name) in placed.outputs {
            let value = slots[port.node].first_value + port.output;
            program.destinations[value].delivered = true;
            program.outputs.push(Output {
                value,
                name,
                site: placed.nodes[port.node].site.clone(),
            });
        }
        program.schedule_frees();
        program.find_reorderings();
        program
    }

    /// Puts a node into the earliest stage that has its inputs. If it `defers` work, that says whether
    /// a reader of it has per-sample arguments, and whether it will be done on the GPU.
    fn add(
        &mut self,
        node: &NodeDef,
        key: StreamKey,
        defers: Option<[bool; 2]>,
        slots: &[Slot],
    ) -> Slot {
        let writes = self.destinations.len()..self.destinations.len() + node.names.len();
        self.destinations.resize_with(writes.end, Destination::default);
        let reads: Vec<ValueId> =
            node.reads().map(|port| slots[port.node].first_value + port.output).collect();
        let (stage, after_samples) =
            node.reads().map(|port| slots[port.node].time).max().unwrap_or_default();
        let (first_value, next_stage) = (writes.start, stage + usize::from(after_samples));
        let place = node.place.unwrap_or(Place::Cpu);
        if place == Place::Gpu {
            self.first_on_gpu.get_or_insert_with(|| node.site.clone());
        }

        let timer = self.profiler.add(node.site.to_string());
        let deferring = defers.map(|[may_be_unfolded, ends_on_gpu]| {
            Arc::new(DeferringNode {
                site: node.site.clone(),
                timer: Some((self.profiler.clone(), timer)),
                may_be_unfolded,
                ends_on_gpu,
            })
        });
        let cache = CacheArguments::of(node).map(|arguments| {
            self.caches.push((node.site.clone(), arguments));
            self.caches.len() - 1
        });
        let step = Step {
            action: (),
            site: node.site.clone(),
            timer,
            key,
            reads: reads.clone(),
            input_count: node.inputs.len(),
            writes: writes.clone(),
            frees: Vec::new(),
            deferring,
            cache,
        };
        let (body, facts) = (&node.op.body, node.op.body.facts());
        if matches!(body, Body::Reader(_) | Body::External(_)) {
            self.sources.push(Source { node: node.clone(), key, writes });
        }
        let time = match (facts.route, body) {
            // Routing touches no data, so it is the same on the GPU.
            (Some(route), _) => self.per_sample(stage, step.doing(SampleAction::Route(route))),
            (_, Body::Composite(_)) => unreachable!("a graph holds only the parts of a composite"),
            (_, Body::External(_)) => (0, false),
            (_, Body::Reader(_)) => {
                let readers =
                    self.sources.iter().filter(|it| matches!(it.node.op.body, Body::Reader(_)));
                self.per_sample(stage, step.doing(SampleAction::Read(readers.count() - 1)))
            }
            (_, Body::PerSample(kernel)) if place == Place::Cpu => {
                let stage = if facts.needs_whole_input { next_stage } else { stage };
                let whole = reads.first().filter(|_| facts.needs_whole_input);
                self.stage(stage).whole_inputs.extend(whole);
                self.per_sample(stage, step.doing(SampleAction::Compute(kernel.clone())))
            }
            (_, Body::PerSample(kernel)) => {
                self.barrier(next_stage, step.doing(BatchAction::Launch(kernel.clone())))
            }
            (_, Body::WholeBatch(operator)) => {
                self.barrier(next_stage, step.doing(BatchAction::Compute(operator.clone())))
            }
            (_, Body::Copy) => {
                self.destinations[reads[0]].uploaded |= place == Place::Gpu;
                self.barrier(next_stage, step.doing(BatchAction::Copy(place)))
            }
        };
        Slot { first_value, time }
    }

    fn per_sample(&mut self, stage: usize, step: Step<SampleAction>) -> (usize, bool) {
        self.stage(stage).per_sample.push(step);
        (stage, true)
    }

    fn barrier(&mut self, stage: usize, step: Step<BatchAction>) -> (usize, bool) {
        self.stage(stage).barrier.push(step);
        (stage, false)
    }

    fn stage(&mut self, index: usize) -> &mut Stage {
        self.stages.resize_with(self.stages.len().max(index + 1), Stage::default);
        &mut self.stages[index]
    }

    fn find_reorderings(&mut self) {
        for step in self.stages.iter().flat_map(|stage| &stage.barrier) {
            if let (BatchAction::Compute(operator), &[input, indices]) =
                (&step.action, &step.reads[..])
                && operator.only_reorders()
                && self.destinations[step.writes.start].delivered
                && !(self.destinations[input].delivered || self.destinations[input].uploaded)
            {
                self.reorderings.push(Reordering { input, indices, output: step.writes.start });
            }
        }
    }

    fn schedule_frees(&mut self) {
        let mut needed_later: Vec<bool> = self.destinations.iter().map(|it| it.delivered).collect();
        for stage in self.stages.iter_mut().rev() {
            stage
                .per_sample
                .iter_mut()
                .rev()
                .for_each(|step| step.free_last_uses(&mut needed_later));
            stage.barrier.iter_mut().rev().for_each(|step| step.free_last_uses(&mut needed_later));
        }
    }
}

impl<A> Step<A> {
    fn doing<B>(self, action: B) -> Step<B> {
        let Self { site, timer, key, reads, input_count, writes, frees, deferring, cache, .. } =
            self;
        Step { action, site, timer, key, reads, input_count, writes, frees, deferring, cache }
    }

    fn free_last_uses(&mut self, needed_later: &mut [bool]) {
        let touched = self.reads.iter().copied().chain(self.writes.clone());
        self.frees =
            touched.filter(|&value| !std::mem::replace(&mut needed_later[value], true)).collect();
    }
}
