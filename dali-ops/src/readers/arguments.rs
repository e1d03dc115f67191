//! The arguments that readers of files share.

use std::ops::Range;

use dali_core::__internal::{Blocks, Extent};
use dali_core::{Error, Result};

const MIB: f64 = (1 << 20) as f64;
const DEFAULT_WINDOW_MIB: f32 = 256.0;

macro_rules! storage_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// Credentials, endpoints and limits for remote files, in place of the environment's.
            storage_options: $crate::StorageOptions = $crate::StorageOptions::default(),
        });
    };
}

macro_rules! shard_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// Shuffles the files, and then the samples within windows of this many MiB from several
            /// of them. 0 is a full permutation. If absent, it is 0 for local files that can be read
            /// in any order, and 256 for others and with `mix`.
            shuffle_window: Option<f32> => dali_core::Rule::NON_NEGATIVE,
            /// Takes each entry of the paths for a data set, and gives it this share of each epoch,
            /// which is then shuffled. All samples of a data set come before any comes again.
            mix: Option<Vec<f32>> => dali_core::Rule::NON_NEGATIVE,
        });

        impl $type {
            fn shuffling(&self) -> $crate::readers::arguments::Shuffling<'_> {
                $crate::readers::arguments::Shuffling { window: self.shuffle_window, mix: self.mix.as_deref() }
            }

            fn shard_sampling(&self) -> dali_core::Sampling {
                let mut sampling = self.declared_sampling();
                sampling.is_mixed = self.mix.is_some();
                sampling
            }
        }
    };
}

pub(crate) use {shard_arguments, storage_arguments};

/// The values of `shard_arguments`.
#[derive(Clone, Copy)]
pub(crate) struct Shuffling<'a> {
    pub window: Option<f32>,
    pub mix: Option<&'a [f32]>,
}

impl Shuffling<'_> {
    /// The argument `name` has `count` entries.
    pub fn check(self, name: &str, count: usize) -> Result<()> {
        Err(Error::argument(match self.mix {
            Some(mix) if mix.len() != count => {
                format!("`mix` has {} values, but `{name}` has {count}", mix.len())
            }
            Some(mix)
                if !mix.iter().all(|it| it.is_finite()) || mix.iter().all(|&it| it == 0.0) =>
            {
                "`mix` must be finite, and one value must be above 0".into()
            }
            Some(_) if self.window == Some(0.0) => "`mix` needs a `shuffle_window` above 0".into(),
            _ => return Ok(()),
        }))
    }

    pub fn window_bytes(self, is_random_access_slow: bool) -> u64 {
        let default =
            if is_random_access_slow || self.mix.is_some() { DEFAULT_WINDOW_MIB } else { 0.0 };
        (f64::from(self.window.unwrap_or(default)) * MIB).ceil() as u64
    }

    /// `set_lens` has the number of `extents` in each entry of the paths.
    pub fn blocks(
        self,
        extents: Vec<Extent>,
        set_lens: &[usize],
        is_random_access_slow: bool,
    ) -> Result<Blocks> {
        let (mut sets, mut start) = (Vec::<(Range<usize>, f64)>::new(), 0);
        for (&len, &weight) in set_lens.iter().zip(self.mix.unwrap_or_default()) {
            if weight > 0.0 && extents[start..start + len].iter().all(|it| it.samples == 0) {
                return Err(Error::input(format!(
                    "data set {} of `mix` has no samples",
                    sets.len()
                )));
            }
            sets.push((start..start + len, weight.into()));
            start += len;
        }
        Ok(Blocks::new(extents, self.window_bytes(is_random_access_slow), sets))
    }
}
