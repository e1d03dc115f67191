//! A client for each bucket, from the environment and from `storage_options`.

use std::collections::hash_map::{Entry, HashMap};
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use dali_core::__internal::HIDDEN;
use dali_core::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientConfigKey, ClientOptions, HeaderMap, HeaderValue, ObjectStore, RetryConfig,
};

use super::connector::Connector;
use crate::storage::address::is_web;
use crate::storage::options::{Pairs, TUNING};

pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(50);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A request that receives nothing for so long, or for a shorter `retry_seconds`, has failed.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);
const BEARER_TOKEN: &str = "bearer_token";

#[derive(Clone)]
enum Client {
    Bucket(Arc<dyn ObjectStore>),
    Web(Connections),
}

/// Connections that all web addresses share.
#[derive(Clone, Debug)]
struct Connections(HttpClient);

impl HttpConnector for Connections {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(self.0.clone())
    }
}

pub(super) struct Clients {
    options: Pairs,
    pub retry_time: Duration,
    /// By process, since a forked child must not use its parent's sockets.
    made: Mutex<HashMap<(u32, String), Client>>,
}

impl Clients {
    pub fn new(options: Pairs, retry_time: Duration) -> Result<Self> {
        let is_known = |name: &str| {
            name == BEARER_TOKEN
                || AmazonS3ConfigKey::from_str(name).is_ok()
                || GoogleConfigKey::from_str(name).is_ok()
                || AzureConfigKey::from_str(name).is_ok()
        };
        if let Some((name, _)) = options.iter().find(|(name, _)| !is_known(name)) {
            return Err(Error::argument(format!(
                "`storage_options` has `{name}`, which is unknown; it takes {}, {BEARER_TOKEN}, and the names of the clouds' environment variables, such as aws_access_key_id",
                TUNING.join(", ")
            )));
        }
        Ok(Self { options, retry_time, made: Mutex::default() })
    }

    /// What tells the buckets of one service from those of another.
    pub fn endpoints(&self) -> String {
        let given = self
            .options
            .iter()
            .filter(|(name, _)| name.contains("endpoint") || name.contains("account_name"));
        let set =
            ["AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AZURE_STORAGE_ACCOUNT_NAME"].map(std::env::var);
        given.map(|(_, value)| value.clone()).chain(set.into_iter().flatten()).collect()
    }

    pub fn locate(&self, url: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
        let refuse =
            |cause: &dyn std::fmt::Display| Error::argument(format!("cannot use {url}: {cause}"));
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
        let origin = match is_web(url) {
            true if url.contains(HIDDEN) => {
                return Err(refuse(
                    &"it was saved without its secret part, so give the address again",
                ));
            }
            true if host.contains('@') => {
                return Err(refuse(
                    &"a password cannot be part of it; give `bearer_token` in `storage_options`",
                ));
            }
            true if url.starts_with("https://huggingface.co/") => "huggingface".into(),
            true => "web".into(),
            false => format!("{}://{host}", scheme.to_ascii_lowercase()),
        };
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let client = match made.entry((std::process::id(), origin)) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                let client = self.make(&entry.key().1).map_err(|error| refuse(&error))?;
                entry.insert(client).clone()
            }
        };
        drop(made);
        match client {
            Client::Bucket(store) => Ok((store, Path::parse(key).map_err(|error| refuse(&error))?)),
            // The whole address is the store's root, so its query and its spelling stay as they are.
            Client::Web(connections) => {
                let store = HttpBuilder::new()
                    .with_url(url)
                    .with_http_connector(connections)
                    .with_retry(self.retry())
                    .build();
                Ok((Arc::new(store.map_err(|error| refuse(&error))?), Path::default()))
            }
        }
    }

    fn retry(&self) -> RetryConfig {
        let backoff = BackoffConfig {
            init_backoff: FIRST_PAUSE,
            max_backoff: LONGEST_PAUSE.min(self.retry_time / 4).max(2 * FIRST_PAUSE),
            base: 2.0,
        };
        RetryConfig { backoff, max_retries: usize::MAX, retry_timeout: self.retry_time }
    }

    fn make(&self, origin: &str) -> Result<Client, Box<dyn std::error::Error>> {
        let silence =
            format!("{}ms", self.retry_time.clamp(SHORTEST_SILENCE, LONGEST_SILENCE).as_millis());
        // A large range on a slow link may take long. An endpoint is plain HTTP only if it says so.
        let defaults = [("timeout", "1day"), ("read_timeout", &silence), ("allow_http", "true")];
        let pairs = || {
            defaults.into_iter().chain(self.options.iter().map(|(name, value)| (&**name, &**value)))
        };
        macro_rules! bucket {
            ($builder:ty) => {{
                let mut builder = <$builder>::from_env()
                    .with_url(origin)
                    .with_retry(self.retry())
                    .with_http_connector(Connector);
                for (name, value) in
                    pairs().filter_map(|(name, value)| Some((name.parse().ok()?, value)))
                {
                    builder = builder.with_config(name, value);
                }
                Client::Bucket(Arc::new(builder.build()?))
            }};
        }
        Ok(match origin.split(':').next().unwrap_or_default() {
            "s3" | "s3a" => bucket!(AmazonS3Builder),
            "gs" => bucket!(GoogleCloudStorageBuilder),
            "az" | "azure" | "abfs" | "abfss" => bucket!(MicrosoftAzureBuilder),
            "web" | "huggingface" => {
                let mut options = ClientOptions::new();
                for (name, value) in pairs().filter_map(|(name, value)| {
                    Some((ClientConfigKey::from_str(name).ok()?, value))
                }) {
                    options = options.with_config(name, value);
                }
                let given =
                    pairs().find(|(name, _)| *name == BEARER_TOKEN).map(|(_, token)| token.into());
                if let Some(token) = given
                    .or_else(|| std::env::var("HF_TOKEN").ok().filter(|_| origin == "huggingface"))
                {
                    let mut value = HeaderValue::from_str(&format!("Bearer {}", token.trim()))
                        .map_err(|_| "the token is not one line of text")?;
                    value.set_sensitive(true);
                    let mut headers = HeaderMap::new();
                    headers.insert("authorization", value);
                    options = options.with_default_headers(headers);
                }
                Client::Web(Connections(Connector.connect(&options)?))
            }
            _ => return Err("the schemes are s3, gs, az, http and https".into()),
        })
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        let made = self.made.get_mut().unwrap_or_else(PoisonError::into_inner);
        // Dropping a parent's client would wake tasks of a runtime that does not run here.
        made.drain()
            .filter(|((process, _), _)| *process != std::process::id())
            .for_each(std::mem::forget);
    }
}
