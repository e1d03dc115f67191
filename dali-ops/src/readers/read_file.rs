use std::path::Path;
use std::sync::{Mutex, PoisonError};

use dali_core::__internal::{Analysis, Facts};
use dali_core::{DType, Error, Layout, Node, Operator, Plan, Result, Sample, TensorMut, declare};

use super::arguments::storage_arguments;
use crate::StorageOptions;
use crate::storage::{Source, Storage, address};

declare! {
    /// Reads the file that each sample names, as UTF-8 in `uint8` or `int8` of rank 1. A worker thread waits for each
    /// remote one, so prefer a reader for those.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let files = ReadFile::new().run(Tensor::text("tests/images/png_rgb.png")?)?;
    /// assert_eq!(files[0].bytes()?, std::fs::read("tests/images/png_rgb.png")?);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ReadFile: Operator("io.file.read", inputs: 1..=1) -> Node {} with storage_arguments
}

/// An open file.
pub struct Opened(Source);

/// The last storage that was used, which keeps its connections.
fn remote_storage(options: &StorageOptions) -> Result<Storage> {
    static LAST: Mutex<Option<(StorageOptions, Storage)>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    match &*last {
        Some((known, storage)) if known == options => Ok(storage.clone()),
        _ => Ok(last.insert((options.clone(), Storage::new(options)?)).1.clone()),
    }
}

impl Operator for ReadFile {
    type Details = Opened;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Opened>> {
        let name = sample.input(0);
        let text = str::from_utf8(name.bytes()?)
            .ok()
            .filter(|_| [DType::U8, DType::I8].contains(&name.dtype()) && name.rank() == 1);
        let path = Path::new(
            text.ok_or_else(|| Error::input("expected a path, as UTF-8 in uint8 of rank 1"))?,
        );
        let source = match address::url(path) {
            Some(url) => remote_storage(&self.storage_options)?.fetch_once(url)?,
            None => Storage::new(&self.storage_options)?.open(path)?,
        };
        let len = usize::try_from(source.len).unwrap_or(usize::MAX);
        Ok(Plan::new(Opened(source)).output(DType::U8, &[len], Layout::NONE))
    }

    fn execute(
        &self,
        Opened(source): Opened,
        _: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        source.read_at(0, outputs[0].bytes_mut())
    }
}

impl Analysis for ReadFile {
    const FACTS: Facts = Facts::UPLOADS;
}
