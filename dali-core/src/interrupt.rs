//! Telling code that waits for the network that nobody wants its result any more.

use std::cell::RefCell;
use std::rc::Rc;

use crate::{Error, ErrorKind, Result};

type Check = Option<Rc<dyn Fn() -> bool>>;

thread_local!(static CHECK: RefCell<Check> = const { RefCell::new(None) });

/// Runs `work`, whose waits on this thread end early once `is_interrupted` says so.
pub fn with_interrupt<T>(
    is_interrupted: impl Fn() -> bool + 'static,
    work: impl FnOnce() -> T,
) -> T {
    struct Restore(Check);
    impl Drop for Restore {
        fn drop(&mut self) {
            CHECK.set(self.0.take());
        }
    }
    let _outer = Restore(CHECK.replace(Some(Rc::new(is_interrupted))));
    work()
}

/// Fails if this thread's work is no longer wanted.
pub fn check_interrupt() -> Result<()> {
    match CHECK.with_borrow(Clone::clone).is_some_and(|is_interrupted| is_interrupted()) {
        true => Err(Error::new(ErrorKind::Storage, "the reading was interrupted")),
        false => Ok(()),
    }
}
