//! The one way in which the engine tells of what is no error.

use std::cell::RefCell;
use std::io::Write;

thread_local! {
    static COLLECTED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Prints `message` on standard error, unless this thread's warnings are being collected.
pub fn warn(message: impl std::fmt::Display) {
    let message = message.to_string();
    let message = crate::secrets::hide_secrets(&message);
    COLLECTED.with_borrow_mut(|collected| match collected {
        Some(warnings) => warnings.push(message.to_string()),
        None => _ = writeln!(std::io::stderr(), "warning: {message}"),
    });
}

/// Runs `work`, and returns the warnings that it gave on this thread.
pub fn collect_warnings<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = COLLECTED.replace(Some(Vec::new()));
    let result = work();
    (result, COLLECTED.replace(outer).unwrap_or_default())
}
