//! From a requested size to the output's extents.

use dali_core::choices;

use super::axes::PerAxis;
use super::resampling::Stretch;

choices! {
    /// How `resize` reads a size. An extent of 0 is one that is not given.
    pub enum ResizeMode {
        /// Extents that are not given take the geometric mean of the others' scales.
        Default = "default",
        /// Extents that are not given stay as they are.
        Stretch = "stretch",
        /// Keeps the aspect ratio, with no extent larger than given.
        NotLarger = "not_larger",
        /// Keeps the aspect ratio, with no extent smaller than given.
        NotSmaller = "not_smaller",
    }
}

choices! {
    /// How a fractional size becomes whole.
    pub enum SizeRounding {
        /// To the nearest, and halves up.
        Round = "round",
        /// Down.
        Truncate = "truncate",
        /// Up.
        Ceil = "ceil",
    }
}

/// What is asked of one axis.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// The region of interest. It flips if `end < start`.
    pub start: f64,
    pub end: f64,
    /// 0 if not given. It flips if negative.
    pub size: f64,
    pub max_size: f64,
}

impl Request {
    fn extent(&self) -> f64 {
        (self.end - self.start).abs()
    }

    fn scale(&self) -> Option<f64> {
        (self.size != 0.0 && self.extent() != 0.0).then(|| self.size.abs() / self.extent())
    }

    /// Rounds `size` to whole pixels. With `fixed`, the region changes to keep the scale, about the point at that share of it.
    pub fn rounded(&self, size: f64, rounding: SizeRounding, fixed: Option<f64>) -> Stretch {
        // Single precision decides halves as DALI does.
        let size = f64::from(size as f32);
        let round = match rounding {
            SizeRounding::Round => f64::round,
            SizeRounding::Truncate => f64::floor,
            SizeRounding::Ceil => f64::ceil,
        };
        let len = round(size).max(if self.extent() == 0.0 { 0.0 } else { 1.0 });
        let (mut start, mut end) =
            if self.size < 0.0 { (self.end, self.start) } else { (self.start, self.end) };
        if let Some(share) = fixed.filter(|_| len != size && len != 0.0) {
            let (centre, growth) = ((1.0 - share) * start + share * end, (len / size).min(10.0));
            (start, end) = (centre + (start - centre) * growth, centre + (end - centre) * growth);
        }
        Stretch { start, end, len: len as usize }
    }
}

/// The output's extents, before rounding.
pub(super) fn fractional_sizes(requests: &[Request], mode: ResizeMode) -> PerAxis<f64> {
    let scales: PerAxis<f64> = requests.iter().filter_map(Request::scale).collect();
    let given = |request: &Request, otherwise: f64| {
        if request.size == 0.0 { otherwise } else { request.size.abs() }
    };
    if scales.is_empty() {
        return requests.iter().map(|request| given(request, request.extent())).collect();
    }
    let keep_ratio = |pick: fn(f64, f64) -> f64| {
        let wanted = scales.iter().copied().fold(scales[0], pick);
        let scale = requests
            .iter()
            .fold(wanted, |scale, request| scale.min(request.max_size / request.extent()));
        requests.iter().map(|request| request.extent() * scale).collect()
    };
    let fill_in = |scale: f64| {
        requests
            .iter()
            .map(|request| given(request, request.extent() * scale).min(request.max_size))
            .collect()
    };
    match mode {
        ResizeMode::Default => {
            fill_in(scales.iter().product::<f64>().powf(1.0 / scales.len() as f64))
        }
        ResizeMode::Stretch => fill_in(1.0),
        ResizeMode::NotLarger => keep_ratio(f64::min),
        ResizeMode::NotSmaller => keep_ratio(f64::max),
    }
}
