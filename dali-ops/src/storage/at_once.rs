//! Opening many remote files side by side.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use dali_core::__internal::{catch_panic, check_interrupt, with_interrupt};
use dali_core::Result;

const POLL: Duration = Duration::from_millis(20);

/// `work` for each of `0..count`, on up to `threads` threads. The first failure stops the others.
pub(crate) fn at_once<T: Send>(
    count: usize,
    threads: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let in_turn =
        || (0..count).map(|number| check_interrupt().and_then(|()| work(number))).collect();
    if threads.min(count) <= 1 {
        return in_turn();
    }
    let (next, has_failed) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
    std::thread::scope(|scope| {
        let (sender, receiver) = channel();
        let start = |_: &usize| {
            let (sender, flag, next, work, has_failed) =
                (sender.clone(), has_failed.clone(), &next, &work, &has_failed);
            let serve = move || {
                let take = || {
                    Some(next.fetch_add(1, Relaxed))
                        .filter(|&it| it < count && !has_failed.load(Relaxed))
                };
                std::iter::from_fn(take)
                    .for_each(|number| _ = sender.send((number, catch_panic(|| work(number)))));
            };
            let run = move || with_interrupt(move || flag.load(Relaxed), serve);
            std::thread::Builder::new().name("dali-opener".into()).spawn_scoped(scope, run).is_ok()
        };
        if (0..threads.min(count)).take_while(start).count() == 0 {
            return in_turn();
        }
        drop(sender);
        let mut results = Vec::with_capacity(count);
        let mut gather = || loop {
            match receiver.recv_timeout(POLL) {
                Ok((number, result)) => results.push((number, result?)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            check_interrupt()?;
        };
        let gathered: Result<()> = gather();
        gathered.inspect_err(|_| has_failed.store(true, Relaxed))?;
        results.sort_unstable_by_key(|(number, _)| *number);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    })
}
