//! Panics as errors.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Error, ErrorKind, Result};

thread_local! {
    /// Given while a panic would be caught. It is empty until one says where it happened.
    static PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs code that users may have written, and turns its panic into an error. Nothing is printed.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    if cfg!(panic = "unwind") && !HOOK.is_completed() && !std::thread::panicking() {
        HOOK.call_once(silence_caught_panics);
    }
    let outer = PLACE.try_with(|place| place.replace(Some(String::new()))).unwrap_or_default();
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let place = PLACE.try_with(|place| place.replace(outer)).unwrap_or_default();
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)");
        Err(Error::new(ErrorKind::Panic, format!("panicked: {text}{}", place.unwrap_or_default())))
    })
}

/// All others go to the hook that was there. So does a second panic, which may end the process.
fn silence_caught_panics() {
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let noted = PLACE.try_with(|place| {
            *place.borrow_mut().as_mut().filter(|it| it.is_empty())? =
                format!(" (at {})", panic.location()?);
            Some(())
        });
        noted.unwrap_or_default().unwrap_or_else(|| earlier(panic));
    }));
}
