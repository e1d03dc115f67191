//! What the environment asks of the simulator.

use std::env;
use std::sync::LazyLock;

/// The CUDA version that the driver is for, as 1000 times the major plus 10 times the minor.
pub(crate) static DRIVER_VERSION: LazyLock<u32> = LazyLock::new(|| {
    let Ok(setting) = env::var("DALI_SIM_DRIVER") else { return 13_000 };
    parse_version(&setting).expect("DALI_SIM_DRIVER must be a version such as 12.2")
});

/// Whether kernels and copies do nothing, so that only the host's own work takes time.
pub(crate) static SKIPS_WORK: LazyLock<bool> =
    LazyLock::new(|| env::var_os("DALI_SIM_SKIP_WORK").is_some_and(|value| value == "1"));

/// From text such as `12.2`.
pub(crate) fn parse_version(text: &str) -> Option<u32> {
    let (major, minor) = text.split_once('.')?;
    Some(1000 * major.parse::<u32>().ok()? + 10 * minor.parse::<u32>().ok()?)
}
