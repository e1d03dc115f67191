//! Why a request failed, in words that hold no secret.

use std::error::Error as _;

use dali_core::{Error, ErrorKind};

pub(super) enum Failure {
    Missing,
    /// The server will not give it, and says why.
    Refused(String),
    BeyondTheEnd,
    NoRanges,
    Unreachable(String),
    /// It has its words already.
    Ours(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
        let text = root.map_or_else(|| error.to_string(), ToString::to_string);
        // A store's answer may quote the signed request, so only its status and code are kept.
        let status = text.split_once("status code: ").map(|(_, answer)| {
            let code = answer.split_once("<Code>").and_then(|(_, code)| code.split_once('<'));
            let status = answer.split(':').next().unwrap_or_default();
            code.map_or(status.into(), |(code, _)| format!("{status} ({code})"))
        });
        match (error, status) {
            (_, Some(status))
                if status.contains("(NoSuchBucket)") || status.contains("(ContainerNotFound)") =>
            {
                Self::Refused(status)
            }
            (object_store::Error::NotFound { .. }, _) => Self::Missing,
            (object_store::Error::NotSupported { .. }, _) => Self::NoRanges,
            (_, None) if text.contains("non-partial response") => Self::NoRanges,
            (_, Some(status)) if status.starts_with("410") => Self::Missing,
            (_, Some(status)) if status.starts_with("416") => Self::BeyondTheEnd,
            (_, Some(status))
                if status.starts_with('4') && !["408", "429"].contains(&&status[..3]) =>
            {
                Self::Refused(status)
            }
            (_, Some(status)) => Self::Unreachable(format!("the server still answers {status}")),
            (_, None) => Self::Unreachable(text),
        }
    }
}

impl Failure {
    /// The failure to `action` the object at `url`.
    pub fn of(self, action: &str, url: &str) -> Error {
        let cause = match self {
            Self::Ours(error) => return error,
            Self::Missing if action == "read" => return crate::storage::missing(url.as_ref()),
            Self::Missing => "it is missing".into(),
            Self::Refused(status) => format!("the server answers {status}; check the address, the credentials and the region"),
            Self::BeyondTheEnd => "it is shorter than it was".into(),
            Self::NoRanges => "the server does not serve ranges, which shards and other large files need; download it".into(),
            Self::Unreachable(cause) => format!("{cause} (`retry_seconds` in `storage_options` says how long to try)"),
        };
        Error::new(ErrorKind::Storage, format!("cannot {action} {url}: {cause}"))
    }
}
