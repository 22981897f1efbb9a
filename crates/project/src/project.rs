//! `Pulumi.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_core::{CollectMap, Diagnostic, Severity, SourcePosition};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::config::{self, Config};
use crate::declaration::Declaration;
use crate::document::{Document, Fields};
use crate::yaml::Digits;
use crate::{Key, codes, files};

/// In Pulumi's order of preference.
const FILE_NAMES: [&str; 3] = ["Pulumi.json", "Pulumi.yaml", "Pulumi.yml"];
const LONGEST_NAME: usize = 100;
/// The keys of the project file, with spaces between those that share a meaning. The manual is written from this.
pub const PROJECT_KEYS: &[(&str, &str)] = &[
    ("name", "The project's name, which is part of every URN"),
    ("runtime", "The program's language, or its `name` and `options`"),
    ("main", "The program's folder or entry file"),
    ("description author website license", "For people to read"),
    ("config", "The types and defaults of config keys"),
    ("stackConfigDir", "The folder of the stacks' config files"),
    ("template", "What `plumb new` asks for, where the project is a template"),
    ("backend", "Its `url` chooses the backend"),
    ("options", "`refresh: always` reads every object before each run"),
    ("packages", "Packages, each with its source"),
    ("plugins", "`providers`, `languages` and `analyzers` that are in folders of this machine"),
    ("requiredPulumiVersion", "A range that the version of Pulumi which Plumb stands in for must be in"),
    ("environment", "The environments of every stack"),
    ("configuration variables resources outputs components pulumi namespace version", "A YAML program"),
];
/// The maps in which Pulumi, too, allows no other keys.
const BLOCKS: [(&str, &[&str]); 3] =
    [("backend", &["url"]), ("options", &["refresh"]), ("plugins", &["providers", "languages", "analyzers"])];

#[derive(Clone, Debug)]
pub struct Project {
    pub name: String,
    /// A project that only holds state has none.
    pub runtime: Option<Runtime>,
    /// The program's folder or entry file, relative to [`Self::root`].
    pub main: Option<String>,
    pub description: Option<String>,
    pub backend_url: Option<String>,
    /// `options.refresh: always`.
    pub always_refresh: bool,
    pub packages: BTreeMap<String, PackageSpec>,
    /// `plugins:`, which are built beside the project, each with its kind: `resource`, `language` or `analyzer`.
    pub local_plugins: Vec<(&'static str, LocalPlugin)>,
    /// A range of versions of the Pulumi CLI.
    pub required_version: Option<String>,
    stack_config_dir: String,
    declarations: Vec<Declaration>,
    document: Document,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub options: Fields,
}

/// An entry of `packages:`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PackageSpec {
    /// A plugin's name, a path or a repository.
    pub source: String,
    pub version: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub parameters: Vec<String>,
    #[serde(rename = "pluginDownloadURL")]
    pub download_url: Option<String>,
    /// The SHA-256 of the plugin's archive, by platform, such as `linux-amd64`.
    #[serde(default, deserialize_with = "checksums")]
    pub checksums: BTreeMap<String, Vec<u8>>,
    /// The parameters of a package that extends its source's provider.
    #[serde(default, deserialize_with = "or_default")]
    pub extensions: Vec<String>,
}

/// Pulumi writes a list of bytes to YAML and base64 to JSON. People paste hexadecimal digits.
fn checksums<'de, D: serde::Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Vec<u8>>, D::Error> {
    let read = |(platform, written): (String, Json)| {
        let bytes = match written.as_str() {
            Some(text) => hex::decode(text).ok().or_else(|| BASE64_STANDARD.decode(text).ok()),
            None => Vec::deserialize(written).ok(),
        };
        let wrong = || serde::de::Error::custom(format!("the checksum for {platform} is no SHA-256"));
        Ok((platform.clone(), bytes.filter(|bytes| bytes.len() == 32).ok_or_else(wrong)?))
    };
    or_default::<_, Fields>(from)?.into_iter().map(read).collect_map()
}

impl PackageSpec {
    /// What the source's plugin is given to make the package: its `parameters`, or its `extensions`.
    pub fn arguments(&self) -> Result<&[String], Diagnostic> {
        if self.extensions.is_empty() {
            return Ok(&self.parameters);
        }
        if !self.parameters.is_empty() {
            let message = "a package has both `parameters` and `extensions`";
            return Err(
                Diagnostic::error(codes::INVALID_PROJECT_FILE, message).remedy("take one of them out")
            );
        }
        Ok(&self.extensions)
    }

    /// Whether the source is a path, from the project's folder.
    pub fn is_local(&self) -> bool {
        self.source.starts_with(['.', '/'])
    }

    /// Whether the source is a file that only describes the package, whose plugin is found by its name.
    pub fn is_schema_file(&self) -> bool {
        [".json", ".yaml", ".yml"].iter().any(|extension| self.source.ends_with(extension))
    }

    pub fn is_plugin_path(&self) -> bool {
        self.is_local() && !self.is_schema_file()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocalPlugin {
    pub name: String,
    pub version: Option<String>,
    /// The plugin's folder, relative to [`Project::root`].
    pub path: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Refresh {
    Always,
}

fn or_default<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Project {
    /// The project in `folder`, which is absolute, or in the nearest folder above it.
    pub fn find(folder: &Path) -> Result<Option<Self>, Diagnostic> {
        let mut candidates = folder.ancestors().flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
        let Some(path) = candidates.find(|path| path.is_file()) else { return Ok(None) };
        files::read(&path)?.map(|text| Self::parse(&path, &text)).transpose()
    }

    /// Reads `text` as the contents of the project file at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Diagnostic> {
        // The runtime of YAML reads these for itself.
        let document =
            Document::parse_without(path, text, &["resources", "variables", "outputs", "components"])?;
        let name = read_name(&document)?;
        let runtime = read_runtime(&document)?;
        let mut stack_config_dir: Option<String> = document.get(&["stackConfigDir"], "a folder's path")?;
        let declarations = match document.fields.get("config") {
            // Before there was `stackConfigDir`, `config` named that folder.
            Some(Json::String(folder)) if stack_config_dir.is_none() => {
                stack_config_dir = Some(folder.clone());
                Vec::new()
            }
            _ => {
                let own_types = runtime.as_ref().is_some_and(|runtime| runtime.name == "yaml");
                Declaration::read_all(&document, &name, own_types)?
            }
        };
        for (block, known) in BLOCKS {
            document.get::<Fields>(&[block], "a mapping")?;
            document.strays(&[block], known).next().map_or(Ok(()), |(stray, _)| Err(stray))?;
        }
        let text = |keys: &[&str]| document.get::<String>(keys, "text, in quotes if it looks like a number");
        Ok(Self {
            name,
            runtime,
            main: text(&["main"])?.filter(|main| !main.is_empty()),
            description: text(&["description"])?,
            backend_url: text(&["backend", "url"])?.filter(|url| !url.is_empty()),
            always_refresh: document
                .get::<Refresh>(&["options", "refresh"], "`always`, or leave it out")?
                .is_some(),
            packages: read_packages(&document)?,
            local_plugins: read_plugins(&document)?,
            required_version: text(&["requiredPulumiVersion"])?,
            stack_config_dir: stack_config_dir.unwrap_or_default(),
            declarations,
            document,
        })
    }

    /// The project file.
    pub fn path(&self) -> &Path {
        &self.document.path
    }

    /// The folder of the project file.
    pub fn root(&self) -> &Path {
        self.path().parent().unwrap_or(self.path())
    }

    /// The project file as it was read.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// Of keys that look misspelt. Others may be some other tool's, as Pulumi allows.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let keys: Vec<_> = PROJECT_KEYS.iter().flat_map(|(keys, _)| keys.split(' ')).collect();
        let slips = self.document.strays(&[], &keys).filter(|(_, is_slip)| *is_slip);
        slips.map(|(stray, _)| stray.with_severity(Severity::Warning)).collect()
    }

    /// What of an unquoted number must survive in the value of the config key that is spelled so.
    pub(crate) fn digits_of(&self, spelling: &str) -> Digits {
        let key = Key::parse(spelling, &self.name).ok();
        let declared = self.declarations.iter().find(|own| Some(&own.path.key) == key.as_ref());
        declared.filter(|own| own.path.inside.is_empty()).map_or(Digits::All, |own| own.digits)
    }

    /// The line of these nested keys in the project file.
    pub fn position(&self, keys: &[&str]) -> SourcePosition {
        self.document.position(keys)
    }

    /// Where the config of the stack with this unqualified name is kept.
    pub fn stack_file(&self, stack: &str) -> PathBuf {
        let extension = self.path().extension().unwrap_or_default().display();
        let name = format!("Pulumi.{}.{extension}", stack.replace('/', "-"));
        self.root().join(&self.stack_config_dir).join(name)
    }

    /// Sets the value under these nested keys in the project file, and leaves the rest of it as it is.
    pub fn save_field(&self, keys: &[&str], value: Json) -> Result<(), Diagnostic> {
        let document = self.document.whole()?;
        let mut root = Json::Object(document.fields.clone());
        let place = keys.iter().fold(&mut root, |place, key| {
            if !place.is_object() {
                *place = Fields::new().into();
            }
            &mut place[key]
        });
        *place = value;
        let text = document.rewritten(root.as_object().unwrap_or(&document.fields))?;
        Self::parse(self.path(), &text)?;
        files::write(self.path(), text.as_bytes(), files::Readers::Anyone)
    }

    /// A stack's config with the project's values where it has none of its own.
    pub fn with_defaults(&self, stack: &Config) -> Result<Config, Diagnostic> {
        let mut config = stack.clone();
        let written: BTreeMap<_, _> =
            self.document.entries(&["config"]).iter().map(|entry| (&*entry.key, &entry.value)).collect_map();
        for declaration in &self.declarations {
            if let (None, Some(default)) = (config.get(&declaration.path), &declaration.default) {
                (written.get(declaration.spelling.as_str()).into_iter())
                    .try_for_each(|node| node.check_digits(declaration.digits))
                    .map_err(|unclear| unclear.into_diagnostic(&self.document.file()))?;
                let place = || self.position(&["config", &declaration.spelling]);
                config.set(&declaration.path, default.clone()).map_err(|error| error.at_source(place()))?;
            }
        }
        Ok(config)
    }

    /// Checks a stack's config against the declarations. `revealed` is `stored` with its secrets decrypted.
    pub fn check_config(&self, stack: &str, stored: &Config, revealed: &Config) -> Result<(), Diagnostic> {
        let missing: Vec<_> =
            self.declarations.iter().filter(|own| stored.get(&own.path).is_none()).collect();
        if let Some(first) = missing.first() {
            let names: Vec<_> = missing.iter().map(|own| format!("'{}'", own.spelling)).collect();
            return Err(self.config_error(
                first,
                stack,
                &format!("is missing configuration {}", names.join(", ")),
            ));
        }
        for declaration in &self.declarations {
            let (Some(shape), Some(stored), Some(value)) =
                (&declaration.shape, stored.get(&declaration.path), revealed.get(&declaration.path))
            else {
                continue;
            };
            let name = &declaration.spelling;
            if declaration.secret && !config::is_secret(stored) {
                let reason = format!("holds '{name}' in the clear, but it must be encrypted as it is secret");
                return Err(self.config_error(declaration, stack, &reason));
            }
            if !shape.admits(value)
                && (config::is_structured(stored) || !shape.admits(&config::to_text(value).into()))
            {
                let reason = format!("has a value for '{name}' that must be of type '{shape}'");
                return Err(self.config_error(declaration, stack, &reason));
            }
        }
        Ok(())
    }

    /// Whether the project declares that key, or a part of its value, secret.
    pub fn declares_secret(&self, key: &Key) -> bool {
        self.declarations.iter().any(|own| own.secret && own.path.key == *key)
    }

    fn config_error(&self, declaration: &Declaration, stack: &str, reason: &str) -> Diagnostic {
        let flag = if declaration.secret { " --secret" } else { "" };
        Diagnostic::error(codes::INVALID_CONFIG, format!("stack '{stack}' {reason}"))
            .at_source(self.position(&["config", &declaration.spelling]))
            .remedy(format!("run `plumb config set{flag} {} VALUE`", declaration.spelling))
    }
}

fn read_name(document: &Document) -> Result<String, Diagnostic> {
    let name: String =
        document.get(&["name"], "text, in quotes if it looks like a number")?.ok_or_else(|| {
            document
                .error(&[], "the project file has no `name`")
                .remedy("add a line such as `name: my-project`")
        })?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.len() > LONGEST_NAME || !name.chars().all(is_allowed) || name.chars().all(|c| c == '.') {
        return Err(document
            .error(&["name"], format!("`{name}` cannot be a project's name"))
            .remedy(format!("use up to {LONGEST_NAME} letters, digits, hyphens, underscores and periods")));
    }
    Ok(name)
}

fn read_runtime(document: &Document) -> Result<Option<Runtime>, Diagnostic> {
    match document.fields.get("runtime") {
        Some(Json::String(name)) => Ok(Some(Runtime { name: name.clone(), options: Fields::new() })),
        _ => document.get(&["runtime"], "a name such as `nodejs`, or `name:` and `options:` fields"),
    }
}

fn read_plugins(document: &Document) -> Result<Vec<(&'static str, LocalPlugin)>, Diagnostic> {
    let mut plugins = Vec::new();
    for (list, kind) in [("providers", "resource"), ("languages", "language"), ("analyzers", "analyzer")] {
        let listed: Option<Vec<_>> =
            document.get(&["plugins", list], "a list of `name:` and `path:` pairs")?;
        plugins.extend(listed.into_iter().flatten().map(|plugin| (kind, plugin)));
    }
    Ok(plugins)
}

fn read_packages(document: &Document) -> Result<BTreeMap<String, PackageSpec>, Diagnostic> {
    let block: Fields = document.get(&["packages"], "a mapping of names to sources")?.unwrap_or_default();
    let read = |(name, value): (String, Json)| {
        let spec = match value {
            Json::String(text) => {
                let (source, version) = text.rsplit_once('@').map_or((&*text, None), |(s, v)| (s, Some(v)));
                Some(PackageSpec {
                    source: source.into(),
                    version: version.map(Into::into),
                    ..PackageSpec::default()
                })
            }
            _ => document.get(
                &["packages", &name],
                "`source:`, `version:` and `parameters:`, with numbers in quotes",
            )?,
        };
        let spec = spec.ok_or_else(|| {
            document
                .error(&["packages", &name], format!("the package `{name}` has no source"))
                .remedy("add `source:`")
        })?;
        Ok((name, spec))
    };
    block.into_iter().map(read).collect_map()
}
