//! DALI's list of videos, in which a line may end with the start and the end of the part to read.

use std::ops::Range;
use std::path::Path;

use dali_core::{Error, Result};

use crate::readers::files::Files;
use crate::readers::list::read_list;

/// A start and an end. Below 0 they count from the video's end, and an end of 0 is that end.
pub(super) type Part = [f64; 2];

/// What the numbers of a [`Part`] are.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Frames,
    /// With whether a time between two frames takes in the one outside.
    Seconds(bool),
}

/// Adds the files, and gives the part of each if any has one.
pub(super) fn read_videos(path: &Path, files: &mut Files) -> Result<Vec<Part>> {
    let text = files.storage.read_text(path)?;
    let lines = (1..).zip(text.lines().map(str::trim));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let is_video = |name: &str| Path::new(name).extension().is_some();
    let has_part =
        |line| matches!(split(line), (name, numbers) if numbers.len() > 1 && is_video(name));
    if !lines.clone().any(|(_, line)| has_part(line)) {
        return read_list(path, files).map(|()| Vec::new());
    }
    let add = |(number, line)| {
        let (name, numbers) = split(line);
        let label = numbers.first().filter(|label| label.fract() == 0.0);
        if !label.is_some_and(|&label| files.labels.push_integer(label as i64)) {
            let path = path.display();
            return Err(Error::input(format!(
                "{path}, line {number}: it is not a path, a whole label, and perhaps a start and an end"
            )));
        }
        files.push(name.trim_matches('"').as_ref());
        Ok([1, 2].map(|place| numbers.get(place).copied().unwrap_or(0.0)))
    };
    lines.map(add).collect()
}

/// A path, and up to three numbers after it.
fn split(mut line: &str) -> (&str, Vec<f64>) {
    let (mut numbers, is_gap) = (Vec::new(), |c: char| c.is_whitespace() || c == ',');
    while let Some((rest, word)) = line.trim_end_matches(is_gap).rsplit_once(is_gap)
        && let Some(number) =
            word.parse().ok().filter(|it: &f64| it.is_finite() && numbers.len() < 3)
    {
        numbers.insert(0, number);
        line = rest;
    }
    (line.trim_end_matches(is_gap), numbers)
}

/// The frames of a part, among frames that are shown at `times`.
pub(super) fn frames_of([start, end]: Part, unit: Unit, times: &[f64]) -> Result<Range<usize>> {
    /// Times are rounded in files and in lists.
    const SLACK: f64 = 1e-6;
    let count = times.len();
    let len = match (unit, times) {
        (Unit::Frames, _) => count as f64,
        (_, [.., before, last]) => 2.0 * last - before,
        _ => 0.0,
    };
    let frame = |place: f64, rounds_up: bool| {
        let place = if place < 0.0 { place + len } else { place };
        match unit {
            _ if place >= len - SLACK => count,
            Unit::Frames if rounds_up => place.ceil() as usize,
            Unit::Frames => place as usize,
            Unit::Seconds(_) if rounds_up => times.partition_point(|&time| time < place - SLACK),
            Unit::Seconds(_) => {
                times.partition_point(|&time| time <= place + SLACK).saturating_sub(1)
            }
        }
    };
    let widens = matches!(unit, Unit::Seconds(true));
    let first = if start == 0.0 { 0 } else { frame(start, !widens) };
    let from_start = |place: f64| if place < 0.0 { place + len } else { place };
    if first == count || (end != 0.0 && from_start(start) > from_start(end)) {
        let message = format!(
            "`file_list` asks for the part from {start} to {end}, but the video ends at {len}"
        );
        return Err(Error::input(message));
    }
    Ok(first..if end == 0.0 { count } else { frame(end, widens).max(first) })
}
