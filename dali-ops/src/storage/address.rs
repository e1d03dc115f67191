//! Paths that may be the addresses of remote objects.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use dali_core::__internal::hide_secrets;

/// The path, if it starts with a scheme such as `s3://`.
pub fn url(path: &Path) -> Option<&str> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let scheme = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    (scheme > 1 && bytes[scheme..].starts_with(b"://")).then(|| path.to_str()).flatten()
}

pub fn is_remote(path: &Path) -> bool {
    url(path).is_some()
}

pub fn is_web(url: &str) -> bool {
    let scheme = url.split(':').next().unwrap_or_default();
    ["http", "https"].iter().any(|web| web.eq_ignore_ascii_case(scheme))
}

/// What comes before the query of a web address, and the query with its `?`.
pub fn split_query(text: &str) -> (&str, &str) {
    text.split_at(text.find('?').filter(|_| is_web(text)).unwrap_or(text.len()))
}

/// The path as origins and messages give it.
pub fn shown(path: PathBuf) -> PathBuf {
    url(&path).map(|url| hide_secrets(url).as_ref().into()).unwrap_or(path)
}

/// The path without what changes when an address is signed anew.
pub fn unsigned(path: &Path) -> &Path {
    url(path).map_or(path, |url| split_query(url).0.as_ref())
}

/// The last part of the path, as a folder would list it.
pub fn file_name(path: &Path) -> Cow<'_, str> {
    let name = unsigned(path).file_name().unwrap_or_default().to_string_lossy();
    match url(path).is_some_and(is_web) {
        true => percent_encoding::percent_decode_str(&name).decode_utf8_lossy().into_owned().into(),
        false => name,
    }
}

/// A web address keeps its query, since one signature often serves a whole folder.
pub fn parent(path: &Path) -> PathBuf {
    match url(path).map(split_query) {
        Some((url, query)) => {
            format!("{}/{query}", url.rsplit_once('/').map_or(url, |it| it.0)).into()
        }
        None => path.parent().unwrap_or(path).into(),
    }
}

pub fn join(folder: &Path, relative: &Path) -> PathBuf {
    let Some((url, query)) = url(folder).map(split_query).filter(|_| !is_remote(relative)) else {
        return if is_remote(relative) { relative.into() } else { folder.join(relative) };
    };
    let (mut joined, is_web) = (url.trim_end_matches('/').to_owned(), is_web(url));
    for part in relative.to_string_lossy().split('/').filter(|part| !["", "."].contains(part)) {
        match joined.rfind('/').filter(|&slash| part == ".." && !joined[..slash].ends_with('/')) {
            Some(slash) => joined.truncate(slash),
            None if is_web => joined.extend(
                ["/"].into_iter().chain(percent_encoding::utf8_percent_encode(part, SPECIAL)),
            ),
            None => joined.extend(["/", part]),
        }
    }
    (joined + query).into()
}

/// What would not stay part of a name in a web address.
const SPECIAL: &percent_encoding::AsciiSet =
    &percent_encoding::CONTROLS.add(b'%').add(b'?').add(b'#').add(b'\\').add(b' ').add(b'+');
