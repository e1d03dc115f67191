//! A data set of the sequences in video files.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use dali_core::__internal::warn;
use dali_core::{DType, Dataset, Error, ErrorKind, Layout, Result, Sample, Tensor};

use super::list::{Part, Unit, frames_of};
use crate::VideoPadding;
use crate::codecs::video::{Index, Pixels, Source};
use crate::readers::files::Files;
use crate::storage::at_once;

/// How a video is cut into sequences.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub len: usize,
    pub stride: usize,
    pub step: usize,
    pub padding: VideoPadding,
}

/// What a sample consists of.
pub(super) struct Outputs {
    pub pixels: Pixels,
    pub label: bool,
    pub first_frame: bool,
    pub times: bool,
}

/// A file's index, the times of its frames if they are wanted, and the frames to cut up.
type Scan = Result<(Index, Vec<f64>, Range<usize>)>;

type Finish = dyn Fn(Tensor, &Sample<'_>) -> Result<Tensor> + Send + Sync;

pub(super) struct Sequences {
    files: Files,
    scans: Vec<Scan>,
    /// The number of each file's first sequence, and then the number of all.
    starts: Vec<usize>,
    cut: Cut,
    outputs: Outputs,
    /// What is done to each sequence.
    pub finish: Box<Finish>,
}

impl Cut {
    fn count(&self, frames: usize) -> usize {
        let reach = (self.len - 1).saturating_mul(self.stride);
        let whole = frames.saturating_sub(reach).div_ceil(self.step);
        let pads = self.padding != VideoPadding::None && whole.saturating_mul(self.step) < frames;
        whole + usize::from(pads)
    }
}

impl Sequences {
    pub fn new(files: Files, parts: (&[Part], Unit), cut: Cut, outputs: Outputs) -> Result<Self> {
        let scans = scan_all(&files, parts, outputs.times)?;
        let (mut starts, mut total, mut short) = (vec![0], 0, Vec::new());
        for (file, scan) in scans.iter().enumerate() {
            // A bad file is one sample that fails, so the rules for bad samples apply to it.
            let count = scan.as_ref().map_or(1, |(.., frames)| cut.count(frames.len()));
            short.extend((count == 0).then_some(file));
            total += count;
            starts.push(total);
        }
        if let Some(example) = short.first().and_then(|&file| files.path(file)) {
            let message = format!(
                "videos with too few frames for `sequence_length` and `stride`: {}, such as {}; \
                 `pad_mode` keeps them",
                short.len(),
                example.display()
            );
            if total == 0 {
                return Err(Error::input(format!("there are only {message}")));
            }
            warn(format_args!("left out {message}"));
        }
        Ok(Self { files, scans, starts, cut, outputs, finish: Box::new(|clip, _| Ok(clip)) })
    }

    /// The file of a sequence, and its first frame there.
    fn locate(&self, sequence: usize) -> (usize, usize) {
        let file = self.starts.partition_point(|&start| start <= sequence) - 1;
        let first = self.scans[file].as_ref().map_or(0, |(.., frames)| frames.start);
        (file, first + (sequence - self.starts[file]) * self.cut.step)
    }
}

fn with_open<T>(
    files: &Files,
    file: usize,
    work: impl FnOnce(Source<'_>) -> Result<T>,
) -> Result<T> {
    let source = Arc::new(files.storage.open(&files.address(file))?);
    let result = work(Source::File(&source));
    // FFmpeg would take a failure of the store for damage, or for the end.
    source.outage().map_or(result, Err)
}

fn scan_all(files: &Files, (parts, unit): (&[Part], Unit), keeps_times: bool) -> Result<Vec<Scan>> {
    let scan = |file: usize| match with_open(files, file, |source| Index::scan(source, u64::MAX)) {
        Err(error) if error.kind() == ErrorKind::Storage => Err(error),
        scan => Ok(scan.and_then(|(index, times)| {
            let frames = frames_of(parts.get(file).copied().unwrap_or_default(), unit, &times)?;
            Ok((index, if keeps_times { times } else { Vec::new() }, frames))
        })),
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    at_once(
        files.sample_count(),
        files.budget().map_or(cores, |it| it.requests.min(4 * cores)),
        scan,
    )
}

impl Dataset for Sequences {
    fn sample_count(&self) -> usize {
        self.starts[self.scans.len()]
    }

    fn path(&self, sequence: usize) -> Option<PathBuf> {
        self.files.path(self.locate(sequence).0)
    }

    fn read(&self, sequence: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let ((file, start), Cut { len, stride, padding, .. }) = (self.locate(sequence), self.cut);
        let (index, times, part) = self.scans[file].as_ref().map_err(Error::clone)?;
        let shape = index.shape(len, &self.outputs.pixels, sample.limits())?;
        sample.limits().sample_bytes(DType::U8, &[len, size_of::<Option<usize>>()])?;
        let mut video = sample.allocate(DType::U8, &shape, Layout::new("FHWC")?)?;
        let mut frames = padding.run([start - part.start, stride, len], part.len());
        frames.iter_mut().flatten().for_each(|frame| *frame += part.start);
        with_open(&self.files, file, |source| {
            index.decode(source, &frames, &self.outputs.pixels, sample.limits(), video.bytes_mut())
        })?;

        let mut outputs = vec![(self.finish)(video.freeze(), sample)?];
        if let Some(label) = self.class(sequence) {
            outputs.push(Tensor::new(&[1], &[label as i32])?);
        }
        if self.outputs.first_frame {
            outputs.push(Tensor::new(&[1], &[start as i32])?);
        }
        if self.outputs.times {
            let time = |frame: &Option<usize>| frame.map_or(-1.0, |frame| times[frame]);
            outputs.push(Tensor::new(&[len], &frames.iter().map(time).collect::<Vec<_>>())?);
        }
        Ok(outputs)
    }

    fn class(&self, sequence: usize) -> Option<i64> {
        self.files.class(self.locate(sequence).0).filter(|_| self.outputs.label)
    }

    fn class_names(&self) -> Vec<String> {
        self.files.class_names()
    }

    fn identify(&self, sequence: usize, bytes: &mut Vec<u8>) {
        let (file, start) = self.locate(sequence);
        self.files.identify(file, bytes);
        bytes.extend((start as u64).to_le_bytes());
    }
}
