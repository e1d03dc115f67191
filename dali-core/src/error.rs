//! The one error type, and the context that the framework adds to it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::secrets::hide_secrets;
use crate::warning::printable;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// What went wrong, to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or setting is missing, out of range, or in conflict with another.
    Argument,
    /// A sample has the wrong type, shape, layout or content.
    Input,
    /// The graph or the pipeline file is malformed.
    Graph,
    /// A file could not be read or written.
    Io,
    /// Encoded data is damaged or in an unknown format.
    Decode,
    /// The work is past one of the [`Limits`](crate::Limits).
    Limit,
    /// Memory ran out, or a pool is full.
    Memory,
    /// A checkpoint is damaged, or is one of another pipeline.
    Checkpoint,
    /// The device that was asked for is not available, or a library that is loaded at run time.
    Device,
    /// An external source has not been fed.
    NotFed,
    /// User code returned an error of its own.
    User,
    /// An operator or callback panicked.
    Panic,
    /// A store is out of reach or refuses, or an object in it has changed. No sample is to blame, so
    /// none is skipped, and the pipeline tries the same batch when it is run again.
    Storage,
}

/// An error, with the operator, batch, sample and file at which it arose.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
    site: Option<Site>,
    /// Whether `site` deferred the work, so that the operator which did it must not claim the error.
    is_deferred: bool,
    batch: Option<(u64, u64)>,
    sample: Option<usize>,
    path: Option<Arc<Path>>,
}

/// An operator, and the line of code or the node of a file that wired it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub operator: String,
    pub place: Option<String>,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = hide_secrets(&message.into()).into_owned();
        Self(Box::new(Details {
            kind,
            message,
            cause: None,
            site: None,
            is_deferred: false,
            batch: None,
            sample: None,
            path: None,
        }))
    }

    /// An error in an argument. The message should name it.
    pub fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    /// An error in a sample.
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// Wraps an error or a message of user code. It stays reachable as the error's `source()`.
    pub fn user(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let cause: Cause = cause.into().into();
        Self::new(ErrorKind::User, cause.to_string()).caused_by(cause)
    }

    /// A failure to `action` (a verb, such as "read") the file or folder at `path`.
    pub fn io(action: &str, path: &Path, cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {action} {}: {cause}", path.display()))
            .caused_by(Arc::new(cause))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message without its context.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The name of the operator that failed.
    pub fn operator(&self) -> Option<&str> {
        self.0.site.as_ref().map(|site| site.operator.as_str())
    }

    /// The failed batch's place in its epoch, from 0.
    pub fn batch(&self) -> Option<u64> {
        self.0.batch.map(|(_, batch)| batch)
    }

    /// The failed sample's place in its batch, from 0.
    pub fn sample(&self) -> Option<usize> {
        self.0.sample
    }

    /// The file that the failed sample came from.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// Says which sample of the batch is at fault. Only whole-batch operators need to.
    pub fn at_sample(mut self, sample: usize) -> Self {
        self.0.sample.get_or_insert(sample);
        self
    }

    pub(crate) fn graph(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Graph, message)
    }

    pub(crate) fn site(&self) -> Option<&Site> {
        self.0.site.as_ref()
    }

    pub(crate) fn at_deferred_site(self, site: &Site) -> Self {
        self.at_site(site).keeping_site()
    }

    pub(crate) fn at_site(mut self, site: &Site) -> Self {
        if std::mem::take(&mut self.0.is_deferred) {
            return self;
        }
        // An error from a nested pipeline or eager call keeps its own context inside the message.
        let mut error = if self.0.site.is_some() { self.nested() } else { self };
        error.0.site = Some(site.clone());
        error
    }

    /// The error of a sample in a batch whose samples have these `places` in the real one.
    pub(crate) fn renumbered(mut self, places: &[usize]) -> Self {
        self.0.sample = self.0.sample.map(|sample| places.get(sample).copied().unwrap_or(sample));
        self
    }

    /// The error as an eager call has it, with no line of a graph.
    pub(crate) fn without_place(mut self) -> Self {
        self.0.site.iter_mut().for_each(|site| site.place = None);
        self
    }

    /// Lets the error pass one more `at_site` as it is.
    pub(crate) fn keeping_site(mut self) -> Self {
        self.0.is_deferred = self.0.site.is_some();
        self
    }

    pub(crate) fn at_batch(mut self, epoch: u64, batch: u64) -> Self {
        self.0.batch = Some((epoch, batch));
        self
    }

    pub(crate) fn at_path(mut self, path: Option<&Arc<Path>>) -> Self {
        self.0.path = self.0.path.take().or_else(|| path.cloned());
        self
    }

    pub(crate) fn prefixed(mut self, prefix: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {}", hide_secrets(&prefix.to_string()), self.0.message);
        self
    }

    pub(crate) fn suffixed(mut self, suffix: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {suffix}", self.0.message);
        self
    }

    fn nested(self) -> Self {
        Self::new(self.kind(), self.to_string()).caused_by(Arc::new(self))
    }

    fn caused_by(mut self, cause: Cause) -> Self {
        self.0.cause = Some(cause);
        self
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{} ({place})", self.operator),
            None => f.write_str(&self.operator),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, site, batch, sample, path, .. } = &*self.0;
        let mut context = Vec::new();
        context.extend(site.as_ref().map(Site::to_string));
        context.extend(batch.map(|(epoch, batch)| match epoch {
            0 => format!("batch {batch}"),
            _ => format!("epoch {epoch}, batch {batch}"),
        }));
        context.extend(sample.map(|sample| match path {
            Some(path) => format!("sample {sample} ({})", printable(&path.to_string_lossy(), &[])),
            None => format!("sample {sample}"),
        }));
        let message = &printable(message, &['\n', '\t']);
        if context.is_empty() {
            f.write_str(message)
        } else {
            write!(f, "{}:\n  {message}", context.join(", "))
        }
    }
}

// `main` and `unwrap` print `Debug`, so it is the readable text too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, cause.to_string()).caused_by(Arc::new(cause))
    }
}
