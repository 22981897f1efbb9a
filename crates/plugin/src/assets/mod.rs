//! Hashes assets and archives as Pulumi does.

mod tar_hash;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use plumb_base::Environment;
use plumb_core::value::{Archive, ArchiveSource, Asset, AssetSource};
use plumb_core::{Diagnostic, Properties, PropertyPath, Value};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;
use url::Url;

use self::tar_hash::{TarHash, absorb};
use crate::{codes, http};

fn lacks_hash(value: &Value) -> bool {
    match value {
        Value::Asset(asset) => asset.hash.is_none(),
        Value::Archive(archive) => archive.hash.is_none(),
        _ => false,
    }
}

/// Relative paths start at the folder of `environment`.
pub async fn hash_all(properties: &mut Properties, environment: &Environment) -> Result<(), Diagnostic> {
    for (key, value) in properties.iter_mut().filter(|(_, value)| value.any(&mut lacks_hash)) {
        let (mut copy, files) =
            (value.clone(), Files { environment: environment.clone(), runtime: Handle::current() });
        let hashed = tokio::task::spawn_blocking(move || files.hash_within(&mut copy).map(|()| copy)).await;
        *value = hashed.map_err(io::Error::from).flatten().map_err(|error| {
            Diagnostic::error(codes::ASSET_UNREADABLE, format!("cannot read an asset or archive: {error}"))
                .at_path(PropertyPath::root(key))
                .remedy(format!(
                    "correct its path or URL; a relative path starts at {}",
                    environment.folder().display()
                ))
        })?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Format {
    Tar,
    TarGz,
    Zip,
}

impl Format {
    fn of(path: &str) -> Option<Self> {
        let endings = [
            (".tar", Self::Tar),
            (".tgz", Self::TarGz),
            (".tar.gz", Self::TarGz),
            (".zip", Self::Zip),
            (".jar", Self::Zip),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, format)| format)
    }
}

/// Takes the name, size and contents of each file of an archive.
type Visit<'a> = &'a mut dyn FnMut(&str, u64, &mut dyn Read) -> io::Result<()>;

/// What an archive's source turns out to be.
enum Opened<'a> {
    Members(&'a Properties),
    Folder(PathBuf),
    Packed(Format, File),
}

/// Reads in a blocking thread.
struct Files {
    environment: Environment,
    runtime: Handle,
}

fn sha256(contents: &mut dyn Read) -> io::Result<String> {
    let mut hash = Sha256::new();
    absorb(&mut hash, contents).map(|_| hex::encode(hash.finalize()))
}

fn clean(name: &str) -> String {
    path_clean::clean(name).to_string_lossy().into_owned()
}

fn open_file(path: &Path) -> io::Result<File> {
    if path.exists() && !path.is_file() {
        return Err(io::Error::other(format!(
            "{} is not a file; a folder must be an archive",
            path.display()
        )));
    }
    fs_err::File::open(path).map(File::from)
}

impl Files {
    fn hash_within(&self, value: &mut Value) -> io::Result<()> {
        let mut outcome = Ok(());
        value.rewrite(&mut |value| {
            if outcome.is_ok() && lacks_hash(value) {
                outcome = self.hash(value);
            }
        });
        outcome
    }

    fn hash(&self, value: &mut Value) -> io::Result<()> {
        match value {
            Value::Asset(asset) => {
                let hash = sha256(&mut self.open_asset(asset)?.1)?;
                asset.hash = Some(hash);
            }
            Value::Archive(archive) => {
                if let ArchiveSource::Members(members) = &mut archive.source {
                    members.values_mut().try_for_each(|member| self.hash_within(member))?;
                    // Its hash is as unknown as its members, in this preview.
                    if members.values().any(|member| member.is_unknown() || lacks_hash(member.unwrapped())) {
                        return Ok(());
                    }
                }
                archive.hash = Some(self.archive_hash(archive)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn archive_hash(&self, archive: &Archive) -> io::Result<String> {
        match self.open_archive(archive)? {
            Opened::Packed(_, mut file) => sha256(&mut file),
            opened => {
                let mut tar = TarHash::default();
                self.visit(opened, &mut |name, size, contents| tar.add(name, size, contents))?;
                Ok(tar.finish())
            }
        }
    }

    fn open_url(&self, url: &Url) -> io::Result<File> {
        match url.scheme() {
            "file" => open_file(
                &url.to_file_path().map_err(|()| io::Error::other("a file:// URL names another host"))?,
            ),
            "http" | "https" => {
                let client = plumb_base::http::client(&self.environment).map_err(io::Error::other)?;
                let fetched = self.runtime.block_on(http::fetch(|| client.get(url.clone()), |_, _| ()));
                Ok(fetched.map_err(io::Error::other)?.file)
            }
            scheme => Err(io::Error::other(format!("Plumb does not read {scheme}:// URLs"))),
        }
    }

    fn open_asset<'a>(&self, asset: &'a Asset) -> io::Result<(u64, Box<dyn Read + 'a>)> {
        let file = match &asset.source {
            AssetSource::Text(text) => return Ok((text.len() as u64, Box::new(text.as_bytes()))),
            AssetSource::Path(path) => open_file(&self.environment.folder().join(path))?,
            AssetSource::Uri(uri) => self.open_url(&Url::parse(uri).map_err(io::Error::other)?)?,
        };
        Ok((file.metadata()?.len(), Box::new(file)))
    }

    fn open_archive<'a>(&self, archive: &'a Archive) -> io::Result<Opened<'a>> {
        let no_archive = |what: &str| {
            io::Error::other(format!("{what} is not a folder, nor a .tar, .tgz, .tar.gz, .zip or .jar file"))
        };
        match &archive.source {
            ArchiveSource::Members(members) => Ok(Opened::Members(members)),
            ArchiveSource::Path(path) => match (Format::of(path), self.environment.folder().join(path)) {
                (Some(format), path) => Ok(Opened::Packed(format, open_file(&path)?)),
                (None, path) if fs_err::metadata(&path)?.is_dir() => Ok(Opened::Folder(path)),
                (None, _) => Err(no_archive(path)),
            },
            ArchiveSource::Uri(uri) => {
                let url = Url::parse(uri).map_err(io::Error::other)?;
                Ok(Opened::Packed(
                    Format::of(url.path()).ok_or_else(|| no_archive(url.path()))?,
                    self.open_url(&url)?,
                ))
            }
        }
    }

    fn visit(&self, opened: Opened<'_>, visit: Visit<'_>) -> io::Result<()> {
        match opened {
            Opened::Members(members) => {
                members.iter().try_for_each(|(name, member)| self.visit_member(name, member, visit))
            }
            Opened::Folder(folder) => visit_folder(&folder, visit),
            Opened::Packed(Format::Tar, file) => visit_tar(BufReader::new(file), visit),
            Opened::Packed(Format::TarGz, file) => {
                visit_tar(MultiGzDecoder::new(BufReader::new(file)), visit)
            }
            Opened::Packed(Format::Zip, file) => visit_zip(file, visit),
        }
    }

    fn visit_member(&self, name: &str, member: &Value, visit: Visit<'_>) -> io::Result<()> {
        match member.unwrapped() {
            Value::Asset(asset) => {
                self.open_asset(asset).and_then(|(size, mut contents)| visit(name, size, &mut contents))
            }
            Value::Archive(archive) => {
                self.visit(self.open_archive(archive)?, &mut |inner, size, contents| {
                    visit(
                        &clean(&if name.is_empty() { inner.to_owned() } else { format!("{name}/{inner}") }),
                        size,
                        contents,
                    )
                })
            }
            _ => Err(io::Error::other(format!("the member `{name}` is neither an asset nor an archive"))),
        }
    }
}

/// Links to files are followed, and links to folders are not. `.pulumi` is left out.
fn visit_folder(folder: &Path, visit: Visit<'_>) -> io::Result<()> {
    let walk = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".pulumi") {
        let path = entry?.into_path();
        let facts = fs_err::metadata(&path)?;
        if !facts.is_dir() {
            let name = path.strip_prefix(folder).map_err(io::Error::other)?.to_string_lossy();
            visit(&name, facts.len(), &mut open_file(&path)?)?;
        }
    }
    Ok(())
}

fn visit_tar(contents: impl Read, visit: Visit<'_>) -> io::Result<()> {
    for entry in tar::Archive::new(contents).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() {
            visit(&clean(&entry.path()?.to_string_lossy()), entry.size(), &mut entry)?;
        }
    }
    Ok(())
}

fn visit_zip(file: File, visit: Visit<'_>) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(BufReader::new(file))?;
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index)?;
        if !entry.is_dir() {
            visit(&clean(&String::from_utf8_lossy(entry.name_raw())), entry.size(), &mut entry)?;
        }
    }
    Ok(())
}
