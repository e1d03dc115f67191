//! A progress bar and a stopwatch.

use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts samples. The bar shows on standard error, and only if that is a terminal.
pub struct Progress {
    bar: ProgressBar,
    start: Instant,
}

impl Progress {
    pub fn start(total: Option<u64>) -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} samples, {eta} left");
        let bar = total
            .map_or_else(ProgressBar::no_length, ProgressBar::new)
            .with_finish(ProgressFinish::AndClear);
        Self { bar: bar.with_style(style.expect("the template is valid")), start: Instant::now() }
    }

    pub fn add(&self, samples: usize) {
        self.bar.inc(samples as u64);
    }

    /// A line such as "200 images in 0.10 s: 2000 images/s".
    pub fn finish(self, unit: &str) -> String {
        let (count, seconds) = (self.bar.position(), self.start.elapsed().as_secs_f64());
        format!("{count} {unit} in {seconds:.2} s: {:.0} {unit}/s\n", count as f64 / seconds)
    }
}
