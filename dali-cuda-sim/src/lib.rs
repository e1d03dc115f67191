//! A stand-in for NVIDIA's driver library that interprets PTX on the CPU and checks every access.
//! It is for tests only: `docs/simulator.md` is its manual.
//!
//! A module's text goes through `ptx` (syntax) and `decode` (a flat `Kernel`), and
//! `machine` runs it. `api` holds the exported functions, which act on one `driver::Driver`.
#![cfg(target_os = "linux")]

mod api;
mod decode;
mod device;
mod driver;
mod error;
mod images;
mod kernel;
mod machine;
mod memory;
mod module;
mod ptx;
mod queue;
mod settings;
