//! Copies of a remote backend's states, so that a look at all of them reads only those that have changed.
//!
//! A copy is one line that says what the state links to, and then its export, with every secret still encrypted. It
//! counts only under the stamp that the backend lists now. Any fault of the cache only means another read.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use plumb_core::Snapshot;
use plumb_state::{StackName, State};
use sha2::{Digest, Sha256};

use super::links::Links;
use crate::{Result, Stack};

/// `None` for a backend in a folder, which is read as fast as a copy.
pub(super) struct Cache(Option<PathBuf>);

/// Where a state is until it turns out to matter.
pub(super) enum Held {
    Snapshot(Arc<Snapshot>),
    Copy(PathBuf),
}

fn file_name(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\n"))[..16])
}

fn copy_name(name: &StackName, stamp: &str) -> String {
    file_name(&[&name.to_string(), stamp]) + ".json"
}

impl Cache {
    /// That of the backend of `stack`, less the copies that `stamps` has outdated.
    pub fn open(stack: &Stack, stamps: &[(StackName, Option<String>)]) -> Self {
        let url = stack.stored.backend().url();
        let folder = stack.workspace.home().folder().join("plumb/stacks");
        let folder = folder.join(file_name(&[url, stack.name().organization()]));
        let current: HashSet<_> = stamps
            .iter()
            .filter_map(|(name, stamp)| Some(folder.join(copy_name(name, stamp.as_ref()?))))
            .collect();
        let files = folder.read_dir().into_iter().flatten().flatten().map(|file| file.path());
        files.filter(|path| !current.contains(path)).for_each(|path| _ = std::fs::remove_file(path));
        Self((!url.starts_with("file:")).then_some(folder))
    }

    pub async fn load(&self, stack: &Stack, stamp: Option<String>) -> Result<(Links, Held)> {
        let path =
            self.0.as_ref().zip(stamp).map(|(folder, stamp)| folder.join(copy_name(stack.name(), &stamp)));
        if let Some((links, path)) = path.as_deref().and_then(read_links).zip(path.clone()) {
            return Ok((links, Held::Copy(path)));
        }
        let state = stack.stored.read().await?;
        let snapshot = state.snapshot(None).await?;
        let links = Links::of(&snapshot);
        if let Some(path) = path
            && save(&path, &links, &state.export(None).await?).is_ok()
        {
            return Ok((links, Held::Copy(path)));
        }
        Ok((links, Held::Snapshot(Arc::new(snapshot))))
    }
}

fn read_links(path: &Path) -> Option<Links> {
    serde_json::from_str(&BufReader::new(File::open(path).ok()?).lines().next()?.ok()?).ok()
}

/// Only its owner can read the file.
fn save(path: &Path, links: &Links, export: &[u8]) -> std::io::Result<()> {
    let folder = path.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&[&serde_json::to_vec(links)?, &b"\n"[..], export, END].concat())?;
    draft.persist(path)?;
    Ok(())
}

/// A copy is not synced, so a crash may cut it short. It would then seem to lack what it holds.
const END: &[u8] = b"\nend";

impl Held {
    /// The state of `stack`, or `None` if it is found to hold nothing that `wanted` looks for.
    pub async fn snapshot_with(
        self,
        stack: &Stack,
        wanted: Option<&AhoCorasick>,
    ) -> Result<Option<Arc<Snapshot>>> {
        let path = match self {
            Self::Snapshot(snapshot) => return Ok(Some(snapshot)),
            Self::Copy(path) => path,
        };
        let text = std::fs::read(&path).unwrap_or_default();
        let export = text.strip_suffix(END).and_then(|text| text.splitn(2, |byte| *byte == b'\n').nth(1));
        if export.zip(wanted).is_some_and(|(export, wanted)| !wanted.is_match(export)) {
            return Ok(None);
        }
        let state = match export.and_then(|export| State::parse(export.to_vec(), "a copy").ok()) {
            Some(state) => state,
            None => {
                let _ = std::fs::remove_file(path);
                stack.stored.read().await?
            }
        };
        Ok(Some(Arc::new(state.snapshot(None).await?)))
    }
}
