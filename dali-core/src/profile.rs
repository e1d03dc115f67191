//! Where a pipeline's time goes.

use std::cell::Cell;
use std::fmt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::lock;

/// A trace keeps this many spans from its start, which is about 10 MB.
const MOST_SPANS: usize = 250_000;
/// A consumer that waits for less than this share of its time is slower than the pipeline.
const IDLE_SHARE: f64 = 0.05;

thread_local! {
/// The time of the steps that have run inside the current one, which is not its own.
static NESTED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// One of a profiler's accounts.
#[derive(Clone, Copy)]
pub(crate) struct Timer(usize);

impl Timer {
    pub const SOURCES: Self = Self(0);
    pub const GPU: Self = Self(1);
    pub const OUTPUTS: Self = Self(2);
}

pub(crate) struct Profiler {
    start: Instant,
    /// `None` unless the pipeline is profiled.
    records: Option<Mutex<Records>>,
}

#[derive(Default)]
struct Records {
    steps: Vec<StepStatistics>,
    spans: Vec<Span>,
}

struct Span {
    timer: Timer,
    worker: Option<usize>,
    start: Duration,
    time: Duration,
}

impl Profiler {
    pub fn new(enabled: bool) -> Self {
        let profiler = Self { start: Instant::now(), records: enabled.then(Mutex::default) };
        for name in ["drawing from the sources", "waiting for the GPU", "assembling the outputs"] {
            profiler.add(name.into());
        }
        profiler
    }

    pub fn add(&self, name: String) -> Timer {
        let Some(records) = &self.records else { return Timer::OUTPUTS };
        let steps = &mut lock(records).steps;
        steps.push(StepStatistics { name, samples: 0, time: Duration::ZERO });
        Timer(steps.len() - 1)
    }

    #[inline]
    pub fn time<T>(&self, timer: Timer, samples: usize, work: impl FnOnce() -> T) -> T {
        let Some(records) = &self.records else { return work() };
        let (start, before) = (self.start.elapsed(), NESTED.take());
        let result = work();
        let (time, mut records) = (self.start.elapsed() - start, lock(records));
        records.steps[timer.0].samples += samples as u64;
        records.steps[timer.0].time += time.saturating_sub(NESTED.replace(before + time));
        if records.spans.len() < MOST_SPANS {
            records.spans.push(Span { timer, worker: rayon::current_thread_index(), start, time });
        }
        result
    }

    /// `counts` from the consumer's end, with the times added.
    pub fn complete(&self, counts: &Statistics) -> Statistics {
        let steps =
            self.records.as_ref().map(|records| lock(records).steps.clone()).unwrap_or_default();
        // The first two run on one thread each, and the others on all workers at once.
        let width = |index: usize| if index <= Timer::GPU.0 { 1 } else { counts.threads as u32 };
        let mut loads: Vec<(Duration, StepStatistics)> = steps
            .into_iter()
            .enumerate()
            .map(|(index, step)| (step.time / width(index), step))
            .collect();
        let workers: Duration = loads.iter().skip(Timer::OUTPUTS.0).map(|(load, _)| *load).sum();
        let serial = loads
            .iter()
            .take(Timer::OUTPUTS.0)
            .max_by_key(|(load, _)| *load)
            .filter(|(load, _)| *load > workers);
        let busiest =
            serial.or_else(|| loads.iter().skip(Timer::OUTPUTS.0).max_by_key(|(load, _)| *load));
        let slowest = busiest.map(|(_, step)| step.name.clone());
        loads.retain(|(_, step)| !step.time.is_zero());
        loads.sort_by_key(|(_, step)| std::cmp::Reverse(step.time));
        Statistics {
            elapsed: self.start.elapsed(),
            steps: loads.into_iter().map(|(_, step)| step).collect(),
            slowest,
            ..counts.clone()
        }
    }

    /// The spans in the Trace Event format.
    pub fn trace(&self, threads: usize) -> Option<String> {
        let records = lock(self.records.as_ref()?);
        let names = ["sources".into(), "consumer".into()]
            .into_iter()
            .chain((0..threads).map(|index| format!("worker {index}")));
        let name = |(thread, name): (usize, String)| json!({"ph": "M", "pid": 1, "tid": thread + 1, "name": "thread_name", "args": {"name": name}});
        let span = |span: &Span| {
            let thread = if span.timer.0 <= Timer::GPU.0 {
                span.timer.0
            } else {
                2 + span.worker.unwrap_or(0)
            };
            let [start, time] = [span.start, span.time].map(|time| time.as_nanos() as f64 / 1000.0);
            json!({"ph": "X", "pid": 1, "tid": thread + 1, "name": records.steps[span.timer.0].name, "ts": start, "dur": time})
        };
        let events = names.enumerate().map(name).chain(records.spans.iter().map(span));
        let events: Vec<String> = events.map(|event| event.to_string()).collect();
        Some(format!("{{\"traceEvents\": [\n{}\n]}}\n", events.join(",\n")))
    }
}

/// What a pipeline has done since it was built. It prints as a report.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Statistics {
    /// The batches delivered, with errors in place of batches.
    pub batches: u64,
    /// The samples delivered, with padding.
    pub samples: u64,
    /// The bad samples skipped.
    pub skipped: u64,
    /// The images that the decoders' caches had, prefetched ones included.
    pub cache_hits: u64,
    /// The images that decoders with a cache had to decode.
    pub cache_misses: u64,
    /// The bytes in those caches.
    pub cache_bytes: u64,
    /// The time since the pipeline was built.
    pub elapsed: Duration,
    /// The time that the consumer has waited for batches.
    pub waited: Duration,
    /// The time of each operator and of the executor's own steps, the longest first. It is empty
    /// unless the pipeline is [profiled](crate::PipelineBuilder::profile).
    pub steps: Vec<StepStatistics>,
    /// The finished batches that each request found in the queue, summed.
    pub(crate) ready: u64,
    pub(crate) threads: usize,
    pub(crate) prefetch: usize,
    pub(crate) slowest: Option<String>,
}

/// The time of one operator, summed over threads. On the GPU, it is the time to queue the work.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepStatistics {
    /// The operator, and the line or node that wired it.
    pub name: String,
    /// The samples that it has worked on.
    pub samples: u64,
    /// The time that this took.
    pub time: Duration,
}

impl Statistics {
    /// The mean number of finished batches in the queue when one was asked for.
    pub fn mean_ready(&self) -> f64 {
        self.ready as f64 / self.batches.max(1) as f64
    }

    /// What limits the rate: the consumer, the sources, the GPU, or the slowest operator.
    pub fn bottleneck(&self) -> &str {
        match &self.slowest {
            _ if self.waited.as_secs_f64() < IDLE_SHARE * self.elapsed.as_secs_f64() => {
                "the consumer"
            }
            Some(name) => name,
            None => "the pipeline",
        }
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: f64 = self.steps.iter().map(|step| step.time.as_secs_f64()).sum();
        let width = self.steps.iter().map(|step| step.name.chars().count()).max().unwrap_or(0);
        if !self.steps.is_empty() {
            writeln!(
                f,
                "{:width$}  {:>9}  {:>5}  {:>11}",
                "step", "seconds", "share", "us a sample"
            )?;
        }
        for StepStatistics { name, samples, time } in &self.steps {
            let seconds = time.as_secs_f64();
            let each =
                1e6 * seconds / (if *samples > 0 { *samples } else { self.samples }).max(1) as f64;
            writeln!(
                f,
                "{name:width$}  {seconds:9.3}  {:4.0}%  {each:11.1}",
                100.0 * seconds / total
            )?;
        }
        let waited = 100.0 * self.waited.as_secs_f64() / self.elapsed.as_secs_f64();
        writeln!(
            f,
            "queue: {:.1} of {} batches ready on average; the consumer waited {waited:.0}% of the time",
            self.mean_ready(),
            self.prefetch
        )?;
        let (hits, asked) = (self.cache_hits, self.cache_hits + self.cache_misses);
        if asked > 0 {
            let (rate, megabytes) =
                (100.0 * hits as f64 / asked as f64, self.cache_bytes as f64 / f64::from(1 << 20));
            writeln!(
                f,
                "cache: hit rate {rate:.1}%, {hits} of {asked} images; {megabytes:.1} MB stored"
            )?;
        }
        writeln!(f, "bottleneck: {}", self.bottleneck())
    }
}
