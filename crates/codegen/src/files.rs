//! Generated files, and how they get to the disk.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path};

use fs_err as fs;
use plumb_core::Diagnostic;

use crate::codes::CANNOT_WRITE_FILES;

/// Lists the generated files of a folder, so that a later run knows which are its own.
const LIST: &str = ".plumb-generated";
const LIST_HEADER: &str = "# plumb-generated 1\n";

/// Text files, by their relative paths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Files(BTreeMap<String, String>);

impl Files {
    pub(crate) fn add(&mut self, path: impl Into<String>, text: impl Into<String>) {
        self.0.insert(path.into(), text.into());
    }

    /// The text of a file, which is started with `header` if it is new.
    pub(crate) fn open(&mut self, path: String, header: impl FnOnce() -> String) -> &mut String {
        self.0.entry(path).or_insert_with(header)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    /// Whether a folder holds something that Plumb did not generate, such as an SDK that Pulumi did.
    pub fn is_foreign(folder: &Path) -> bool {
        !folder.join(LIST).exists() && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
    }

    /// Writes the files over an earlier generation, and removes those of it that are gone. A file that was
    /// not generated is never touched.
    pub fn regenerate(&self, folder: &Path) -> Result<(), Diagnostic> {
        let list = fs::read_to_string(folder.join(LIST)).unwrap_or_default();
        let is_inside =
            |path: &&str| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        let earlier: std::collections::BTreeSet<_> = list.lines().skip(1).filter(is_inside).collect();
        self.check_free(folder, |path| earlier.contains(path))?;
        let replace = || {
            for gone in
                earlier.iter().filter(|path| !self.0.contains_key(**path) && folder.join(path).is_file())
            {
                fs::remove_file(folder.join(gone))?;
            }
            // The list comes first, so that an interrupted run can be repeated.
            let list: String = self.0.keys().flat_map(|path| [path, "\n"]).collect();
            write_if_changed(&folder.join(LIST), &format!("{LIST_HEADER}{list}"))
        };
        replace().map_err(unwritable)?;
        self.overwrite(folder)
    }

    /// Writes files that are the user's from now on. If one of them exists, none is written.
    pub fn create(&self, folder: &Path) -> Result<(), Diagnostic> {
        self.check_free(folder, |_| false)?;
        self.overwrite(folder)
    }

    /// As [`Self::create`], whatever is there.
    pub fn overwrite(&self, folder: &Path) -> Result<(), Diagnostic> {
        self.iter()
            .try_for_each(|(path, text)| write_if_changed(&folder.join(path), text))
            .map_err(unwritable)
    }

    fn check_free(&self, folder: &Path, is_ours: impl Fn(&str) -> bool) -> Result<(), Diagnostic> {
        match self
            .0
            .keys()
            .filter(|path| !is_ours(path))
            .map(|path| folder.join(path))
            .find(|path| path.exists())
        {
            None => Ok(()),
            Some(taken) => {
                let message = format!("{} exists, and Plumb will not overwrite it", taken.display());
                Err(Diagnostic::error(CANNOT_WRITE_FILES, message)
                    .remedy("move it away, or choose another folder"))
            }
        }
    }
}

/// Build tools go by the time of the last change, so an unchanged file keeps its own.
fn write_if_changed(path: &Path, text: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

fn unwritable(error: io::Error) -> Diagnostic {
    Diagnostic::error(CANNOT_WRITE_FILES, error.to_string()).remedy("check that the folder can be written to")
}
