//! The exported functions, under the names and with the signatures of `cuda.h`.
//!
//! Their safety contract is the C API's: a pointer is null or valid for what the call does with it.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use crate::driver::Driver;
use crate::error::{Result, error};

/// Exports functions that run with the driver locked and return a `CUresult`.
macro_rules! export {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($driver:tt $(, $argument:ident: $type:ty)* $(,)?) $body:block
    )*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            $crate::api::serve(stringify!($name), |$driver| $body)
        }
    )*};
}

mod context;
mod copy;
mod hooks;
mod launch;
mod memory;
mod module;
mod stream;
mod virtual_memory;

/// A pointer to where a result goes.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn put<T>(out: Out<T>, value: T) -> Result {
    required(out)?.write(value);
    Ok(())
}

fn required<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| error!(InvalidValue, "an argument is null"))
}

fn serve(name: &str, call: impl FnOnce(&mut Driver) -> Result) -> u32 {
    let Err(error) = call(&mut Driver::lock()) else { return 0 };
    let error = error.within(name);
    error.report();
    error.code as u32
}
