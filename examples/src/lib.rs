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
#[doc = include_str!("../../docs/cache.md")]
struct Cache;

#[cfg(doctest)]
#[doc = include_str!("../../docs/extending.md")]
struct Extending;

#[cfg(doctest)]
#[doc = include_str!("../../docs/gpu.md")]
struct Gpu;

#[cfg(doctest)]
#[doc = include_str!("../../docs/audio-video.md")]
struct AudioVideo;

#[cfg(doctest)]
#[doc = include_str!("../../docs/targets.md")]
struct Targets;

#[cfg(doctest)]
#[doc = include_str!("../../docs/policies.md")]
struct Policies;

#[cfg(doctest)]
#[doc = include_str!("../../docs/records.md")]
struct Records;

#[cfg(doctest)]
#[doc = include_str!("../../docs/expressions.md")]
struct Expressions;
