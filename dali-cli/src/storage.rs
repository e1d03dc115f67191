//! The flag that stands for a reader's `storage_options`.

use clap::Args;
use dali_ops::{Error, Result, StorageOptions};

#[derive(Args)]
pub struct Storage {
    /// One of a reader's `storage_options`, such as region=eu-west-1; may be repeated
    #[arg(long = "storage", value_name = "NAME=VALUE")]
    pairs: Vec<String>,
}

impl Storage {
    pub fn options(&self) -> Result<StorageOptions> {
        // The text is not quoted back, since it may be a secret.
        let pairs = self.pairs.iter().map(|pair| pair.split_once('='));
        pairs.collect::<Option<_>>().ok_or_else(|| Error::argument("`--storage` takes NAME=VALUE"))
    }
}
