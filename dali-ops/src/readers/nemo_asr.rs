use std::path::{Path, PathBuf};

use dali_core::__internal::{Budget, Piece};
use dali_core::{
    DType, Dataset, Error, ErrorKind, Layout, Node, Reader, Result, Rule, Sample, Sampling, Tensor,
    declare, sampling_arguments,
};
use dali_kernels::{Cpu, View};
use serde::Deserialize;

use super::arguments::storage_arguments;
use super::files::Files;
use super::records::required;
use crate::audio::resample::{QUALITY, between_rates};
use crate::codecs::audio::{Excerpt, Sound};
use crate::computed::list;
use crate::decoders::audio::check_sound_type;
use crate::storage::{Span, Storage, address};

declare! {
    /// Reads and decodes the sounds that NeMo's manifests list. The outputs are each sound, the file's own
    /// sample rate as a `float32` scalar, and the transcript's bytes.
    ///
    /// A manifest is a series of JSON objects with `audio_filepath`, and maybe `text`, and `offset` and
    /// `duration` in seconds. A relative path starts at the working directory or, if the first file is
    /// not there, at the manifest's folder.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// for batch in NemoAsrReader::new().manifest_filepaths("tests/records/nemo/manifest.json").batches(3)? {
    ///     let [sounds, _, texts] = batch?;
    ///     assert_eq!((sounds[1].shape(), texts[1].bytes()?), (&[10][..], &b"two"[..]));
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct NemoAsrReader: Reader("readers.nemo_asr", inputs: 0..=0) -> [Node; 3] {
        /// The manifests. Required.
        manifest_filepaths: Option<Vec<PathBuf>>,
        /// Averages the channels, which gives the shape `[time]` in place of `[time, channels]`.
        downmix: bool = true,
        /// The sound's type, as in `decoders.audio`.
        dtype: DType = DType::F32,
        /// The rate to resample to, if it is above 0.
        sample_rate: f32 = -1.0,
        /// The length of the resampling filter, as in `audio_resample`.
        quality: f32 = 50.0 => QUALITY,
        /// Leaves out the entries whose `duration` is shorter, or is not given, if it is above 0.
        min_duration: f32 = 0.0 => Rule::NON_NEGATIVE,
        /// Leaves out the entries whose `duration` is longer, if it is above 0.
        max_duration: f32 = 0.0 => Rule::NON_NEGATIVE,
        /// Whether the sample rate is an output.
        read_sample_rate: bool = true,
        /// Whether the transcript is an output.
        read_text: bool = true,
        /// Adds a last output with the sample's place in the data set, as `int64[1]`.
        read_idxs: bool = false,
    } with sampling_arguments, storage_arguments
}

#[derive(Deserialize)]
struct Entry {
    audio_filepath: PathBuf,
    text: Option<Box<str>>,
    offset: Option<f64>,
    duration: Option<f64>,
}

struct Speech {
    reader: NemoAsrReader,
    files: Files,
    entries: Vec<Entry>,
}

impl Reader for NemoAsrReader {
    fn check(&self) -> Result<()> {
        required("manifest_filepaths", &self.manifest_filepaths)?;
        check_sound_type(self.dtype)
    }

    fn output_count(&self) -> usize {
        [true, self.read_sample_rate, self.read_text, self.read_idxs]
            .into_iter()
            .map(usize::from)
            .sum()
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let storage = Storage::new(&self.storage_options)?;
        let (mut files, mut entries) =
            (Files::new(&storage, PathBuf::new(), DType::I32, 0), Vec::new());
        for manifest in required("manifest_filepaths", &self.manifest_filepaths)? {
            let (text, mut root) = (storage.read_text(manifest)?, None);
            for entry in serde_json::Deserializer::from_str(&text).into_iter::<Entry>() {
                let mut entry = entry.map_err(|error| {
                    Error::new(
                        ErrorKind::Decode,
                        format!("{} is not a manifest of NeMo: {error}", manifest.display()),
                    )
                })?;
                let (path, seconds) = (
                    std::mem::take(&mut entry.audio_filepath),
                    entry.duration.unwrap_or(0.0) as f32,
                );
                let root: &Path = root.get_or_insert_with(|| {
                    if storage.resolve(&path).exists() {
                        PathBuf::new()
                    } else {
                        address::parent(manifest)
                    }
                });
                if seconds.max(0.0) >= self.min_duration
                    && (self.max_duration == 0.0 || seconds <= self.max_duration)
                {
                    files.push(&address::join(root, &path));
                    entries.push(entry);
                }
            }
        }
        Ok(Box::new(Speech { reader: self.clone(), files, entries }))
    }
}

impl Speech {
    /// The entry's part of the sound, and the file's rate.
    fn sound(&self, entry: &Entry, file: &[u8], sample: &Sample<'_>) -> Result<(Tensor, u32)> {
        let NemoAsrReader { dtype, downmix, sample_rate, quality, .. } = self.reader;
        let (offset, duration) =
            (entry.offset.unwrap_or(0.0), entry.duration.filter(|&it| it >= 0.0));
        let excerpt = Excerpt { offset, duration, ..Excerpt::default() };
        let Sound { samples, size: [len, channels], rate } =
            Sound::decode(file, dtype, downmix, excerpt, sample.limits())?;
        let bytes = samples.bytes();
        let rates = [rate.into(), if sample_rate > 0.0 { sample_rate.into() } else { rate.into() }];
        let resampling = between_rates([len, channels], rates, quality);
        let shape = &[resampling.out_len, channels][..if downmix { 1 } else { 2 }];
        let mut output = sample.allocate(dtype, shape, Layout::NONE)?;
        match rates[0] == rates[1] {
            true => output.bytes_mut().copy_from_slice(bytes),
            false => resampling.run(
                &Cpu::new(sample.limits())?,
                View { dtype, bytes },
                (&mut output).into(),
            )?,
        }
        Ok((output.freeze(), rate))
    }
}

impl Dataset for Speech {
    fn sample_count(&self) -> usize {
        self.entries.len()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.files.path(index)
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let (entry, reader) = (&self.entries[index], &self.reader);
        let (sound, rate) = self.files.with_open(index, 0, sample, |source| {
            self.sound(
                entry,
                source.load(Span { start: 0, len: source.len }, sample)?.bytes_mut(),
                sample,
            )
        })?;
        let text = list(entry.text.as_deref().unwrap_or_default().as_bytes())?;
        let all = [sound, Tensor::scalar(rate as f32), text, list(&[index as i64])?];
        let are_wanted = [true, reader.read_sample_rate, reader.read_text, reader.read_idxs];
        Ok(all
            .into_iter()
            .zip(are_wanted)
            .filter_map(|(output, is_wanted)| is_wanted.then_some(output))
            .collect())
    }

    fn length(&self, index: usize) -> Option<f32> {
        self.entries[index].duration.map(|seconds| seconds as f32)
    }

    fn budget(&self) -> Option<Budget> {
        self.files.budget()
    }

    fn fetch(&self, indices: &[usize]) -> Result<Piece> {
        self.files.fetch(indices)
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        let Entry { text, offset, .. } = &self.entries[index];
        bytes.extend(address::file_name(&self.files.address(index)).bytes());
        bytes.extend(
            text.as_deref().unwrap_or_default().bytes().chain(offset.unwrap_or(0.0).to_le_bytes()),
        );
    }
}
