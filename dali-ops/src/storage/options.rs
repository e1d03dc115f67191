//! The argument `storage_options`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use dali_core::__internal::hide_secrets;
use dali_core::__macro_support::{Json, Value};
use dali_core::{Error, IntoArg, Result};

pub(super) const TUNING: [&str; 5] =
    ["max_requests", "read_ahead_mib", "retry_seconds", "cache_dir", "cache_mib"];
/// The options of the clients that are known to hold no secret, without their cloud's prefix.
const PUBLIC: [&str; 9] = [
    "region",
    "default_region",
    "endpoint",
    "endpoint_url",
    "allow_http",
    "skip_signature",
    "virtual_hosted_style_request",
    "account_name",
    "storage_account_name",
];

pub(super) type Pairs = Vec<(String, String)>;

/// Credentials, endpoints and limits for a reader's files, as names with values. A setter takes an
/// array, a `Vec` or a map of them. A saved pipeline keeps only those that are known to be no secret.
#[derive(Clone, Default, PartialEq)]
pub struct StorageOptions(BTreeMap<String, String>);

#[derive(Clone)]
#[cfg_attr(not(feature = "remote"), expect(dead_code))]
pub(super) struct Tuning {
    pub max_requests: usize,
    pub read_ahead_bytes: u64,
    pub retry_time: Duration,
    pub cache_dir: Option<PathBuf>,
    pub cache_bytes: u64,
}

impl StorageOptions {
    /// Our own options, and those for the clouds' clients.
    pub(super) fn split(&self) -> Result<(Tuning, Pairs)> {
        let number = |name: &str, default: f64, least: f64, most: f64| {
            match self.0.get(name) {
            None => Ok(default),
            Some(text) => text.trim().parse().ok().filter(|it| (least..=most).contains(it)).ok_or_else(|| {
                Error::argument(format!("`{name}` in `storage_options` must be a number from {least} to {most}, but is {text:?}"))
            }),
        }
        };
        let bytes = |name, default| {
            Ok::<_, Error>((number(name, default, 0.001, 1e12)? * f64::from(1 << 20)) as u64)
        };
        let cache_dir = self.0.get("cache_dir").map(std::path::absolute).transpose();
        let tuning = Tuning {
            max_requests: number("max_requests", 256.0, 1.0, 4096.0)? as usize,
            read_ahead_bytes: bytes("read_ahead_mib", 256.0)?,
            retry_time: Duration::from_secs_f64(number("retry_seconds", 60.0, 0.0, 1e6)?),
            cache_dir: cache_dir
                .map_err(|_| Error::argument("`cache_dir` in `storage_options` is empty"))?,
            cache_bytes: bytes("cache_mib", 65536.0)?,
        };
        if tuning.cache_dir.is_none() && self.0.contains_key("cache_mib") {
            return Err(Error::argument("`cache_mib` in `storage_options` needs `cache_dir`"));
        }
        Ok((
            tuning,
            self.0.clone().into_iter().filter(|(name, _)| !TUNING.contains(&&**name)).collect(),
        ))
    }

    fn public(&self) -> impl Iterator<Item = (&String, String)> {
        let is_public = |name: &str| {
            let bare =
                ["aws_", "google_", "azure_"].iter().find_map(|cloud| name.strip_prefix(cloud));
            TUNING.contains(&name) || PUBLIC.contains(&bare.unwrap_or(name))
        };
        let public = self.0.iter().filter(move |(name, _)| is_public(name));
        public.map(|(name, value)| (name, hide_secrets(value).into_owned()))
    }
}

impl<K: AsRef<str>, V: ToString> FromIterator<(K, V)> for StorageOptions {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.as_ref().to_ascii_lowercase(), value.to_string()))
                .collect(),
        )
    }
}

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.public()).finish()
    }
}

impl IntoArg<Self> for StorageOptions {
    fn into_arg(self) -> Self {
        self
    }
}

macro_rules! accept_pairs {
    ($([$($generics:tt)*] $pairs:ty;)*) => {$(
        impl<K: AsRef<str>, V: ToString, $($generics)*> IntoArg<StorageOptions> for $pairs {
            fn into_arg(self) -> StorageOptions {
                self.into_iter().collect()
            }
        }
    )*};
}

accept_pairs! {
    [const N: usize] [(K, V); N];
    [] Vec<(K, V)>;
    [] BTreeMap<K, V>;
    [] std::collections::HashMap<K, V>;
}

impl Value for StorageOptions {
    fn kind() -> String {
        "names with values".into()
    }

    fn from_json(json: &Json) -> Result<Self, String> {
        // The value is not quoted back, since it may hold a secret.
        let pairs = json
            .as_object()
            .ok_or("expects names with values, such as {\"region\": \"eu-west-1\"}")?;
        let text = |(name, value): (&String, &Json)| match value {
            Json::String(text) => Ok((name.clone(), text.clone())),
            Json::Bool(_) | Json::Number(_) => Ok((name.clone(), value.to_string())),
            _ => Err(format!("expects text, a number or a flag for `{name}`")),
        };
        pairs.iter().filter(|(_, value)| !value.is_null()).map(text).collect()
    }

    fn to_json(&self) -> Result<Json, String> {
        Ok(self.public().collect())
    }
}
