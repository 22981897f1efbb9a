//! A team's own templates for projects and policy packs, from a folder or a git repository.

mod git;
mod policy;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use plumb_base::Environment;
use plumb_project::{Document, Project, files};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::{Result, errors};

/// What older releases of Pulumi kept in a template, and git's own folder.
const LEFT_OUT: [&str; 3] = [".git", ".pulumi.template.yaml", "Pulumi.yaml.append"];

/// A template's files, which have been read whole.
pub struct Template {
    /// `Pulumi.yaml` or `PulumiPolicy.yaml`.
    manifest: &'static str,
    files: BTreeMap<PathBuf, (Vec<u8>, Option<Permissions>)>,
}

/// The key `template` of a template's manifest.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TemplateSettings {
    /// Of the template, and by default of what is made from it.
    pub description: Option<String>,
    /// What to tell the user at the end.
    pub quickstart: Option<String>,
    /// The config that a new stack is to have, by key.
    pub config: BTreeMap<String, TemplateValue>,
}

/// A config value that a template asks for.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TemplateValue {
    /// The question.
    pub description: Option<String>,
    /// The answer, if none is given.
    pub default: Json,
    /// It is stored encrypted.
    pub secret: bool,
}

impl Template {
    /// The manifest of a project's template.
    pub const PROJECT: &str = "Pulumi.yaml";
    /// The manifest of a policy pack's template.
    pub const POLICY_PACK: &str = "PulumiPolicy.yaml";

    /// Whether `source` names a folder or a repository, and not a template that is built in.
    pub fn is_named_by(source: &str, manifest: &str, environment: &Environment) -> bool {
        source.contains(['/', '\\', ':', '.']) || environment.absolute(source).join(manifest).is_file()
    }

    /// Reads the folder or the git URL `source`, which must hold the file `manifest`.
    pub async fn read(
        source: &str,
        manifest: &'static str,
        is_offline: bool,
        environment: &Environment,
    ) -> Result<Self> {
        let folder = environment.absolute(source);
        if folder.exists() || !source.contains(':') {
            return Self::read_folder(&folder, &folder, manifest);
        }
        if is_offline {
            return Err(errors::usage("the template is not a folder of this machine", "leave out --offline"));
        }
        let (checkout, inner) = git::check_out(source, environment).await?;
        Self::read_folder(checkout.path(), &checkout.path().join(inner), manifest)
    }

    fn read_folder(root: &Path, folder: &Path, manifest: &'static str) -> Result<Self> {
        let failure = |error| files::failure("read", folder, &error);
        if !folder.join(manifest).is_file() {
            let inner = fs::read_dir(folder)
                .map_err(failure)?
                .flatten()
                .filter(|entry| entry.path().join(manifest).is_file());
            let mut names: Vec<_> = inner.map(|entry| entry.file_name().display().to_string()).collect();
            names.sort();
            let remedy = match names.is_empty() {
                true => "name the folder that has one".to_owned(),
                false => format!("add one of its folders to the name: {}", names.join(", ")),
            };
            return Err(errors::usage(format!("the template has no {manifest}"), remedy));
        }
        let mut template = Self { manifest, files: BTreeMap::new() };
        template.add(&root.canonicalize().map_err(failure)?, folder, Path::new("")).map_err(failure)?;
        Ok(template)
    }

    /// A link is read as its file, which must lie under `root`: a template must not bring in the user's own files.
    fn add(&mut self, root: &Path, folder: &Path, place: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (path, place) = (entry.path(), place.join(entry.file_name()));
            if LEFT_OUT.iter().any(|name| entry.file_name() == *name) {
                continue;
            } else if entry.file_type()?.is_dir() {
                self.add(root, &path, &place)?;
            } else if path.is_file() && path.canonicalize()?.starts_with(root) {
                self.files.insert(place, (fs::read(&path)?, Some(path.metadata()?.permissions())));
            } else {
                return Err(io::Error::other(format!(
                    "{} does not lead to a file of the template",
                    place.display()
                )));
            }
        }
        Ok(())
    }

    fn document(&self, path: &Path, name: &str, description: &str) -> Result<Document> {
        let text = self.files.get(Path::new(self.manifest)).map(|(text, _)| String::from_utf8_lossy(text));
        Document::parse(path, &filled(&text.unwrap_or_default(), true, name, description))
    }

    /// What the template says of itself, for a project called `name`.
    pub fn settings(&self, name: &str) -> Result<TemplateSettings> {
        let document = self.document(Path::new(self.manifest), name, "")?;
        Ok(document.get(&["template"], "a map with `description` and `config`")?.unwrap_or_default())
    }

    /// Writes the files with `${PROJECT}` and `${DESCRIPTION}` filled in. Nothing is written if one is in the way, or if
    /// the project would be unreadable.
    pub fn write(&self, folder: &Path, values: TemplateValues<'_>) -> Result<()> {
        let TemplateValues { name, description, overwrites } = values;
        let mut written = Vec::new();
        for (place, (bytes, permissions)) in &self.files {
            let path = folder
                .join(place.to_str().map_or(place.clone(), |place| place.replace("${PROJECT}", name).into()));
            let is_yaml = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
            let bytes = match str::from_utf8(bytes) {
                _ if place == Path::new(self.manifest) => self.finished_manifest(&path, values)?.into_bytes(),
                Ok(text) if !text.contains('\0') => {
                    filled(text, is_yaml, name, description.unwrap_or_default()).into_bytes()
                }
                _ => bytes.clone(),
            };
            if !overwrites && path.symlink_metadata().is_ok() {
                let message = format!("{} exists, and Plumb will not overwrite it", path.display());
                return Err(errors::usage(message, "choose another folder with --dir, or pass --force"));
            }
            written.push((path, bytes, permissions));
        }
        for (path, bytes, permissions) in written {
            let write = || {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(&path, bytes)?;
                // A template in a read-only place must still give files that can be edited.
                let kept = permissions.clone().filter(|permissions| !permissions.readonly());
                kept.map_or(Ok(()), |permissions| fs::set_permissions(&path, permissions))
            };
            write().map_err(|error| files::failure("write", &path, &error))?;
        }
        Ok(())
    }

    /// A template's own name must not survive: a second project of that name would share the first one's stacks.
    fn finished_manifest(&self, path: &Path, values: TemplateValues<'_>) -> Result<String> {
        let document = self.document(path, values.name, values.description.unwrap_or_default())?;
        let mut fields = document.fields.clone();
        fields.remove("template");
        fields.extend((self.manifest == Self::PROJECT).then(|| ("name".into(), values.name.into())));
        fields.extend(values.description.map(|text| ("description".into(), text.into())));
        let text = document.rewritten(&fields)?;
        if self.manifest == Self::PROJECT {
            Project::parse(path, &text).map_err(|error| error.at_source(None))?;
        }
        Ok(text)
    }
}

/// Sets options of the runtime in a `Pulumi.yaml` or a `PulumiPolicy.yaml`. Its comments stay.
pub fn set_runtime_options(manifest: &Path, options: &[(String, Json)]) -> Result<()> {
    let document = Document::load(manifest)?;
    let mut fields = document.fields.clone();
    let runtime = fields.entry("runtime").or_insert(Json::Null);
    if !runtime.is_object() {
        *runtime = json!({ "name": runtime });
    }
    let mut all = runtime["options"].as_object().cloned().unwrap_or_default();
    all.extend(options.iter().cloned());
    runtime["options"] = all.into();
    files::write(manifest, document.rewritten(&fields)?.as_bytes(), files::Readers::Anyone)
}

/// What is filled into a template.
#[derive(Clone, Copy)]
pub struct TemplateValues<'a> {
    /// A valid name of a project.
    pub name: &'a str,
    /// Without one, a description that the template spells out stays.
    pub description: Option<&'a str>,
    /// Files that are in the way are replaced.
    pub overwrites: bool,
}

/// Where a placeholder is a whole value in YAML, it is quoted unless it is a plain word.
fn filled(text: &str, is_yaml: bool, name: &str, description: &str) -> String {
    let fill = |line: &str, (placeholder, value): (&str, &str)| {
        let is_whole = is_yaml
            && line
                .trim_end()
                .strip_suffix(placeholder)
                .is_some_and(|start| start.trim_end().ends_with(':') && start.ends_with(' '));
        let is_word = value.starts_with(|first: char| first.is_ascii_alphabetic())
            && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && !["true", "false", "null", "yes", "no", "on", "off", "y", "n"]
                .contains(&value.to_lowercase().as_str());
        line.replace(
            placeholder,
            &if is_whole && !is_word { Json::from(value).to_string() } else { value.to_owned() },
        )
    };
    let lines = text.split_inclusive('\n');
    lines.map(|line| fill(&fill(line, ("${PROJECT}", name)), ("${DESCRIPTION}", description))).collect()
}
