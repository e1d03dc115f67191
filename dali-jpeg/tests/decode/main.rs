//! Tests through the public API.

mod bad_files;
mod headers;
mod pixels;
mod support;
