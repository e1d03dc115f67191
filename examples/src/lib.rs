//! The programs are in `examples/`. This library makes doctests of the code in the manual.

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/data.md")]
struct Data;

#[cfg(doctest)]
#[doc = include_str!("../../docs/extending.md")]
struct Extending;

#[cfg(doctest)]
#[doc = include_str!("../../docs/gpu.md")]
struct Gpu;

#[cfg(doctest)]
#[doc = include_str!("../../docs/records.md")]
struct Records;
