//! The folder on this machine that keeps the results that a backend could not take, and what the user is told.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use plumb_core::{Diagnostic, Resource};
use sha2::{Digest, Sha256};

use crate::{Result, Settings, StackName, blocking, codes};

/// One stack's folder. `place` tells it from the stacks of that name in other backends.
pub(crate) fn folder(settings: &Settings, name: &StackName, place: &str) -> PathBuf {
    settings.rescue_folder.join(format!("{}-{}", name.stack(), &hex::encode(Sha256::digest(place))[..16]))
}

/// The files in `folder` that have `extension`, with their contents.
pub(crate) async fn files(folder: PathBuf, extension: &'static str) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    blocking(move || {
        // Where the folder cannot be listed, nothing can have been kept in it.
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let read = |path: PathBuf| match fs::read(&path) {
            Ok(text) => Some(Ok((path, text))),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            Err(cause) => Some(Err(failed(&path, cause))),
        };
        paths.filter(|path| path.extension().is_some_and(|own| own == extension)).filter_map(read).collect()
    })
    .await
}

pub(crate) fn failed(path: &Path, cause: io::Error) -> Diagnostic {
    Diagnostic::error(codes::STORE_FAILED, format!("cannot use {}: {cause}", path.display()))
        .remedy("check that folder's permissions and free space, and run the command again")
}

/// Adds to the error that kept the state from being saved that the run's results are at `path`.
pub(crate) fn kept_in(error: Diagnostic, path: &Path) -> Diagnostic {
    error
        .note(format!("nothing is lost: this run's results are kept in {}", path.display()))
        .note("the next `plumb up`, `refresh`, `destroy` or `cancel` of this stack on this machine brings them back")
}

/// Adds the ids of the `unsaved` results, which are nowhere else.
pub(crate) fn not_kept(error: Diagnostic, cause: &str, unsaved: &[Arc<Resource>]) -> Diagnostic {
    let made = unsaved.iter().filter(|resource| resource.id.is_some());
    let error =
        error.note(format!("the last results could not be kept on this machine either: {cause}")).note(
            "their operations stay pending, and the next run looks for them; `plumb recover` takes these ids",
        );
    made.map(|resource| format!("{} has the id {:?}", resource.urn, resource.shown_id()))
        .fold(error, Diagnostic::note)
}

/// Adds where the state of a run that was set aside is.
pub(crate) fn with_export(notice: Diagnostic, path: &Path) -> Diagnostic {
    notice.note(format!("the state as that run knew it is in {}", path.display())).remedy(
        "compare that file with `plumb stack diff`; take it whole with `plumb stack import --file`, \
         or single resources with `plumb import` or `plumb recover`",
    )
}
