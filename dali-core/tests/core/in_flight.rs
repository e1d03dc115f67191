//! How much work runs at once, and how far ahead.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::Duration;

use super::*;

const PATIENCE: Duration = Duration::from_secs(20);

/// Holds its callers until `count` have come.
struct Meeting {
    count: usize,
    came: Mutex<usize>,
    all_here: Condvar,
}

impl Meeting {
    fn of(count: usize) -> Arc<Self> {
        Arc::new(Self { count, came: Mutex::new(0), all_here: Condvar::new() })
    }

    fn arrive(&self) {
        *self.came.lock().unwrap() += 1;
        self.all_here.notify_all();
    }

    fn wait(&self) -> Result<()> {
        let came = self.came.lock().unwrap();
        let (came, _) =
            self.all_here.wait_timeout_while(came, PATIENCE, |came| *came < self.count).unwrap();
        if *came < self.count { Err(Error::input(format!("only {came} came"))) } else { Ok(()) }
    }
}

/// The numbers below `len`, each of which goes through `visit` on a worker.
fn visiting(
    len: usize,
    visit: impl Fn(i32) -> Result<()> + Send + Sync + 'static,
) -> PipelineBuilder<Node> {
    let graph = Graph::new();
    let visited = graph.source(Count::new().len(len)).apply(map_samples("visit", move |sample| {
        visit(sample.input(0).item()?)?;
        Ok(sample.input(0).clone())
    }));
    graph.pipeline(visited)
}

#[test]
fn small_batches_keep_many_threads_at_work() {
    let meeting = Meeting::of(32);
    // The first batch shows how large one is.
    let builder = visiting(200, move |number| {
        if number < 4 {
            return Ok(());
        }
        meeting.arrive();
        meeting.wait()
    });
    let mut pipeline = builder.batch_size(4).threads(32).build().unwrap();
    assert_eq!(epoch(&mut pipeline).concat(), Vec::from_iter(0..200));
}

#[test]
fn other_threads_work_on_behind_a_slow_sample_but_not_for_ever() {
    let (meeting, calls) = (Meeting::of(60), Arc::new(AtomicUsize::new(0)));
    let (counter, (report, reports)) = (calls.clone(), mpsc::channel());
    let builder = visiting(1000, move |number| {
        counter.fetch_add(1, SeqCst);
        meeting.arrive();
        if number == 9 {
            meeting.wait()?;
            std::thread::sleep(Duration::from_millis(100));
            _ = report.send(counter.load(SeqCst));
        }
        Ok(())
    });
    let mut pipeline = builder.batch_size(4).threads(4).build().unwrap();
    assert_eq!(epoch(&mut pipeline).concat(), Vec::from_iter(0..1000));
    // Two batches delivered, two of `prefetch`, and 32 samples for each other thread.
    assert!(reports.recv().unwrap() <= 8 + 8 + 3 * 32);
}

#[test]
fn large_batches_are_not_piled_up() {
    let calls = Arc::new(AtomicUsize::new(0));
    let (graph, counter) = (Graph::new(), calls.clone());
    let large = Tensor::new(&[100 << 20], &vec![0u8; 100 << 20]).unwrap();
    let made = graph.source(Count::new().len(100)).apply(map_samples("large", move |_| {
        counter.fetch_add(1, SeqCst);
        Ok(large.clone())
    }));
    let mut pipeline = graph.pipeline(made).threads(8).build().unwrap();
    assert!(pipeline.wait(PATIENCE));
    std::thread::sleep(Duration::from_millis(200));
    // `prefetch`, and what fits in 32 MiB for each thread.
    assert!(calls.load(SeqCst) <= 2 + 2, "{calls:?}");
}

#[test]
fn the_next_epoch_is_prefetched_and_not_made_twice() {
    let (report, reports) = mpsc::channel();
    let builder = visiting(4, move |number| Ok(_ = report.send(number)));
    let mut pipeline = builder.batch_size(2).threads(1).build().unwrap();
    assert_eq!([next(&mut pipeline), next(&mut pipeline)], [[0, 1], [2, 3]]);
    let made = (0..8).map(|_| reports.recv_timeout(PATIENCE).unwrap());
    assert_eq!(made.sum::<i32>(), 12);
    assert!(pipeline.run().unwrap().is_none());
    pipeline.reset();
    assert!(pipeline.wait(PATIENCE) && reports.try_recv().is_err());
    assert_eq!(epoch(&mut pipeline), [[0, 1], [2, 3]]);
}

#[test]
fn a_parallel_callback_runs_on_all_its_workers_and_keeps_its_order() {
    let (graph, meeting) = (Graph::new(), Meeting::of(6));
    let source = graph.source(ExternalSource::from_parallel_fn(6, move |at| {
        meeting.arrive();
        meeting.wait()?;
        Ok((at.index < 20).then(|| Tensor::scalar(100 * at.epoch as i32 + at.index as i32)))
    }));
    let builder = || graph.pipeline(source.clone()).batch_size(8).threads(1);
    let expected = |first: i32| Vec::from_iter(first..first + 20);
    let mut pipeline = builder().build().unwrap();
    assert_eq!(epoch(&mut pipeline).concat(), expected(0));
    pipeline.reset();
    assert_eq!(next(&mut pipeline), expected(100)[..8]);
    let mut resumed = builder().resume(&pipeline.checkpoint().unwrap()).build().unwrap();
    assert_eq!(epoch(&mut resumed).concat(), expected(100)[8..]);

    let none = graph.source(ExternalSource::from_parallel_fn(0, |_| Ok(Some(Tensor::scalar(0)))));
    assert_mentions(graph.pipeline(none).build(), &["workers"]);
}
