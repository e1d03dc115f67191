//! Finding the files of a data set whose classes are folders.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use dali_core::{Error, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::storage::{Storage, address};

/// What operating systems and file servers leave in other people's data.
const CLUTTER: [&str; 8] = [
    "__MACOSX",
    "__pycache__",
    "@eaDir",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
    "Thumbs.db",
    "desktop.ini",
];

/// Which names to take.
pub(crate) struct Filters {
    pub files: GlobSet,
    /// `None` takes every class folder.
    pub classes: Option<GlobSet>,
}

pub(crate) fn glob_set(
    argument: &str,
    patterns: &[String],
    case_sensitive: bool,
) -> Result<GlobSet> {
    let bad_pattern =
        |error: globset::Error| Error::argument(format!("`{argument}` has a bad pattern: {error}"));
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let glob = GlobBuilder::new(pattern).case_insensitive(!case_sensitive).build();
        set.add(glob.map_err(bad_pattern)?);
    }
    set.build().map_err(bad_pattern)
}

/// What becomes of a file in a search.
#[derive(Clone, Copy)]
pub(crate) enum Found {
    /// Its label is the place of its top folder among the others, by name.
    InClass(i32),
    BesideClasses,
    Filtered,
}

/// Reports each file under `root`, relative to it, and returns the names of the classes. If the
/// folders in `root` hold no files, the files in `root` are one class.
pub(crate) fn find_files(
    storage: &Storage,
    root: &Path,
    filters: &Filters,
    report: &mut dyn FnMut(&Path, Found),
) -> Result<Vec<String>> {
    let mut tree = address::url(root).map(|url| storage.list(url).map(Tree::of)).transpose()?;
    let Listing { files, folders: mut classes } =
        tree.as_mut().map_or_else(|| list(root), |tree| Ok(tree.take("".as_ref())))?;
    classes.retain(|name| filters.classes.as_ref().is_none_or(|classes| classes.is_match(name)));
    let mut is_flat = filters.classes.is_none();
    for (label, class) in (0..).zip(&classes) {
        let mut found = |path: PathBuf| {
            let is_taken = path.file_name().is_some_and(|name| filters.files.is_match(name));
            is_flat &= !is_taken;
            report(&path, if is_taken { Found::InClass(label) } else { Found::Filtered });
        };
        match &mut tree {
            Some(tree) => tree.walk(class.into(), &mut found),
            None => walk(root, class.into(), &mut found)?,
        }
    }
    let loose = if is_flat { Found::InClass(0) } else { Found::BesideClasses };
    files.iter().for_each(|name| {
        report(name.as_ref(), if filters.files.is_match(name) { loose } else { Found::Filtered })
    });
    if is_flat {
        let whole = root.canonicalize().unwrap_or_else(|_| root.into());
        classes = whole.file_name().map(OsStr::to_owned).into_iter().collect();
    }
    Ok(classes.iter().map(|name| name.to_string_lossy().into_owned()).collect())
}

fn walk(root: &Path, class: PathBuf, found: &mut dyn FnMut(PathBuf)) -> Result<()> {
    let real_path =
        |path: &Path| path.canonicalize().map_err(|error| Error::io("list", path, error));
    let mut ancestors = vec![real_path(root)?];
    let mut pending = vec![(class, 1)];
    while let Some((folder, depth)) = pending.pop() {
        ancestors.truncate(depth);
        let real = real_path(&root.join(&folder))?;
        // A link to a folder above would repeat files without end.
        if ancestors.iter().any(|ancestor| ancestor.starts_with(&real)) {
            continue;
        }
        let Listing { files, folders } = list(&root.join(&folder))?;
        ancestors.push(real);
        files.into_iter().for_each(|name| found(folder.join(name)));
        pending.extend(folders.into_iter().rev().map(|name| (folder.join(name), depth + 1)));
    }
    Ok(())
}

/// The folders that the names of remote objects imply, each with its files and its folders.
struct Tree(BTreeMap<PathBuf, (Vec<OsString>, BTreeSet<OsString>)>);

impl Tree {
    /// `names` are sorted.
    fn of(names: Vec<String>) -> Self {
        let mut tree = Self(BTreeMap::new());
        for path in names.iter().map(Path::new).filter(|path| !path.iter().any(is_clutter)) {
            for (depth, inner) in path.ancestors().enumerate() {
                let Some((folder, name)) = inner.parent().zip(inner.file_name()) else { break };
                let (files, folders) = tree.0.entry(folder.into()).or_default();
                if depth == 0 {
                    files.push(name.into());
                } else if !folders.insert(name.into()) {
                    break;
                }
            }
        }
        tree
    }

    fn take(&mut self, folder: &Path) -> Listing {
        let (files, folders) = self.0.remove(folder).unwrap_or_default();
        Listing { files, folders: folders.into_iter().collect() }
    }

    /// In the order of [`walk`].
    fn walk(&mut self, folder: PathBuf, found: &mut dyn FnMut(PathBuf)) {
        let Listing { files, folders } = self.take(&folder);
        files.into_iter().for_each(|name| found(folder.join(name)));
        folders.into_iter().for_each(|name| self.walk(folder.join(name), found));
    }
}

/// The names in one folder, sorted.
#[derive(Default)]
struct Listing {
    files: Vec<OsString>,
    folders: Vec<OsString>,
}

fn list(folder: &Path) -> Result<Listing> {
    let fail = |error| Error::io("list", folder, error);
    let mut listing = Listing::default();
    for entry in folder.read_dir().map_err(fail)? {
        let entry = entry.map_err(fail)?;
        let (name, kind) = (entry.file_name(), entry.file_type().map_err(fail)?);
        if is_clutter(&name) {
            continue;
        }
        // A broken link counts as a file, so that reading it reports the loss.
        if kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()) {
            listing.folders.push(name);
        } else {
            listing.files.push(name);
        }
    }
    listing.files.sort_unstable();
    listing.folders.sort_unstable();
    Ok(listing)
}

fn is_clutter(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || CLUTTER.iter().any(|clutter| name == *clutter)
}
