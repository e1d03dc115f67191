//! Brace patterns, globs and folders that stand for many files.

use std::path::{Path, PathBuf};

use dali_core::{Error, Result};
use globset::GlobBuilder;

use super::{Storage, address, at_once};

const MOST_FILES: usize = 1 << 22;

impl Storage {
    /// The files of each entry of the argument `name`. A folder gives those at any depth whose name
    /// `is_wanted`, given `true`, and a glob those for which it holds given `false`.
    pub fn expand(
        &self,
        name: &str,
        entries: &[PathBuf],
        is_wanted: &(dyn Fn(&str, bool) -> bool + Sync),
    ) -> Result<Vec<Vec<PathBuf>>> {
        let is_remote = entries.iter().any(|entry| address::is_remote(entry));
        let threads = if is_remote { self.0.tuning.max_requests } else { 1 };
        at_once(entries.len(), threads, |number| {
            let entry = &entries[number];
            let fail = |cause: &str| {
                Error::argument(format!("`{name}` has {}, which {cause}", entry.display()))
            };
            // A file's own name may have braces or brackets.
            let is_literal =
                |path: &Path| !address::is_remote(path) && self.resolve(path).is_file();
            let Some(text) = entry.to_str().filter(|_| !is_literal(entry)) else {
                return Ok(vec![entry.clone()]);
            };
            let (text, query) = address::split_query(text);
            let is_plain = !address::is_remote(entry) && self.resolve(entry).is_dir();
            let patterns = if is_plain { Some(vec![text.into()]) } else { expand_braces(text) };
            let patterns = patterns
                .ok_or_else(|| fail(&format!("stands for more than {MOST_FILES} files")))?;
            let (mut files, is_lone) = (Vec::new(), patterns.len() == 1);
            for pattern in patterns {
                let path = PathBuf::from(format!("{pattern}{query}"));
                let may_be_folder = || {
                    !address::is_remote(&path)
                        || pattern.ends_with('/')
                        || (is_lone
                            && (path.extension().is_none()
                                || !is_wanted(&address::file_name(&path), true)))
                };
                let glob_start =
                    pattern.find(['*', '?', '[']).filter(|_| !is_plain && !is_literal(&path));
                let found = match glob_start
                    .filter(|&at| !address::is_web(&pattern) || pattern[at..].contains('*'))
                {
                    Some(at) => self.matching(&pattern, at, &|name| is_wanted(name, false))?,
                    None if may_be_folder() && self.is_folder(&path)? => {
                        let found = self.files_under(&path, usize::MAX)?.into_iter();
                        let wanted = found.filter(|it| is_wanted(&address::file_name(it), true));
                        wanted.map(|relative| address::join(&path, &relative)).collect()
                    }
                    None => vec![path],
                };
                if found.is_empty() {
                    return Err(Error::input(format!(
                        "`{name}` has {pattern}, where no file of the format is found"
                    )));
                }
                files.extend(found);
            }
            Ok(files)
        })
    }

    /// The files that match a glob, whose first special character is `at`.
    fn matching(
        &self,
        pattern: &str,
        at: usize,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let (folder, rest) =
            pattern.split_at(pattern[..at].rfind('/').map_or(0, |slash| slash + 1));
        let glob = GlobBuilder::new(rest).literal_separator(true).build();
        let glob = glob
            .map_err(|error| {
                Error::argument(format!("{pattern} is a bad pattern: {}", error.kind()))
            })?
            .compile_matcher();
        let depth = if rest.contains("**") { usize::MAX } else { rest.split('/').count() };
        let found = self.files_under(folder.as_ref(), depth)?.into_iter();
        let wanted = found.filter(|it| glob.is_match(it) && is_wanted(&address::file_name(it)));
        Ok(wanted.map(|relative| address::join(folder.as_ref(), &relative)).collect())
    }

    /// The files down to `depth`, relative to `folder` and sorted, without hidden ones.
    fn files_under(&self, folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
        let is_hidden = |name: &std::ffi::OsStr| {
            name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX"
        };
        let mut files = Vec::new();
        if let Some(url) = address::url(folder) {
            let listed = self.0.remote.list(url, depth > 1)?.into_iter().map(PathBuf::from);
            files.extend(listed.filter(|path| !path.iter().any(is_hidden)));
        } else {
            let root = self.resolve(folder);
            let walk =
                walkdir::WalkDir::new(&root).follow_links(true).min_depth(1).max_depth(depth);
            for entry in walk.into_iter().filter_entry(|it| !is_hidden(it.file_name())) {
                // A broken link counts as a file, so that reading it reports the loss.
                let path = match entry {
                    Ok(entry) if entry.file_type().is_dir() => continue,
                    Ok(entry) => entry.into_path(),
                    Err(error) if error.loop_ancestor().is_some() => continue,
                    Err(error) => match error.path().filter(|it| it.is_symlink() && !it.exists()) {
                        Some(link) => link.into(),
                        None => return Err(Error::io("list", folder, error.into())),
                    },
                };
                files.extend(path.strip_prefix(&root).map(PathBuf::from));
            }
        }
        files.sort_unstable();
        Ok(files)
    }
}

/// What a shell makes of `{000..012}` and `{a,b}`, or `None` if that is too many.
fn expand_braces(pattern: &str) -> Option<Vec<String>> {
    let (mut expanded, mut rest) = (vec![String::new()], pattern);
    while let Some((before, inside, after)) = rest.split_once('{').and_then(|(before, rest)| {
        rest.split_once('}').map(|(inside, after)| (before, inside, after))
    }) {
        let number = |text: &str| {
            text.bytes().all(|it| it.is_ascii_digit()).then(|| text.parse::<u64>().ok()).flatten()
        };
        let range = inside
            .split_once("..")
            .and_then(|(first, last)| Some((first, last, number(first)?, number(last)?)));
        let choices: Vec<String> = match range {
            Some((.., from, to)) if from.abs_diff(to) >= MOST_FILES as u64 => return None,
            Some((first, last, from, to)) => {
                let is_padded = [first, last].iter().any(|it| it.len() > 1 && it.starts_with('0'));
                let width = if is_padded { first.len().max(last.len()) } else { 0 };
                let nth = |step| if from <= to { from + step } else { from - step };
                (0..=from.abs_diff(to)).map(|step| format!("{:0width$}", nth(step))).collect()
            }
            None if inside.contains(',') => inside.split(',').map(String::from).collect(),
            None => vec![format!("{{{inside}}}")],
        };
        if expanded.len() * choices.len() > MOST_FILES {
            return None;
        }
        expanded = expanded
            .iter()
            .flat_map(|start| choices.iter().map(move |it| format!("{start}{before}{it}")))
            .collect();
        rest = after;
    }
    Some(expanded.into_iter().map(|start| start + rest).collect())
}

#[cfg(test)]
mod tests {
    use super::expand_braces;

    #[test]
    fn braces_expand_as_in_a_shell() {
        for (pattern, names) in [
            ("a{08..10}.tar", "a08.tar a09.tar a10.tar"),
            ("{9..10}", "9 10"),
            ("{2..0}", "2 1 0"),
            ("{x,}/{0..1}", "x/0 x/1 /0 /1"),
            ("{name}{", "{name}{"),
        ] {
            assert_eq!(expand_braces(pattern).unwrap().join(" "), names);
        }
        assert_eq!(expand_braces("{0..9999}{0..9999}"), None);
        assert_eq!(expand_braces("{0..99999999999}"), None);
    }
}
