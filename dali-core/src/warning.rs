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
    let message = printable(&message, &['\n']);
    COLLECTED.with_borrow_mut(|collected| match collected {
        Some(warnings) => warnings.push(message.to_string()),
        None => _ = writeln!(std::io::stderr(), "warning: {message}"),
    });
}

/// `text` with its control characters written out, but for those `kept`. A file's name may have any,
/// and a terminal would obey them.
pub fn printable(text: &str, kept: &[char]) -> String {
    let is_shown = |c: char| !c.is_control() || kept.contains(&c);
    text.chars().fold(String::new(), |mut shown, c| {
        if is_shown(c) {
            shown.push(c)
        } else {
            shown.extend(c.escape_default())
        }
        shown
    })
}

/// Runs `work`, and returns the warnings that it gave on this thread.
pub fn collect_warnings<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = COLLECTED.replace(Some(Vec::new()));
    let result = work();
    (result, COLLECTED.replace(outer).unwrap_or_default())
}
