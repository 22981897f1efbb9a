//! Finds a program's text and the packages that it uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_base::Environment;
use plumb_core::package::{Parameterization, parse_version};
use plumb_core::{CollectMap, Diagnostic, Package};
use plumb_engine::monitor::RunInfo;
use plumb_process::Process;
use tokio::io::AsyncReadExt;

use crate::codes;
use crate::fault::name_file;
use crate::syntax::template::Template;
use crate::syntax::tree::{self, Node};

const FILE_NAMES: [&str; 5] = ["Main.json", "Main.yaml", "Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];
/// The most bytes in a program, or in a file that it reads.
pub(crate) const MAX_FILE_SIZE: usize = 64 << 20;

pub(crate) struct Source {
    pub project_folder: PathBuf,
    /// In the program's folder.
    pub environment: Environment,
    pub packages: BTreeMap<String, Package>,
    pub compiler: Option<String>,
}

pub(crate) struct Loaded {
    /// As errors name it.
    pub file: String,
    pub template: Template,
    /// Warnings and errors. With an error, the template is incomplete.
    pub findings: Vec<Diagnostic>,
    /// The plugin for each package that is declared, or for which some option gives a version.
    pub packages: BTreeMap<String, Package>,
}

impl Source {
    pub(crate) async fn load(&self, run: &RunInfo) -> Result<Loaded, Diagnostic> {
        let (file, text) = match &self.compiler {
            Some(compiler) => ("<compiler output>".to_owned(), self.compile(compiler, run).await?),
            None => {
                let path = self.find()?;
                (self.shown(&path), read_text(&path).await?)
            }
        };
        let mut findings = Vec::new();
        let tree = tree::parse(&text).map_err(|error| name_file(error, &file))?;
        let template = Template::read(&tree, &mut findings);
        let mut packages = template.versioned_packages();
        packages.extend(self.added_packages().await?);
        packages.extend(self.packages.clone());
        Ok(Loaded { file, template, findings, packages })
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.project_folder).unwrap_or(path).display().to_string()
    }

    fn find(&self) -> Result<PathBuf, Diagnostic> {
        let main = self.environment.folder();
        FILE_NAMES.iter().map(|name| main.join(name)).find(|path| path.is_file()).ok_or_else(|| {
            unreadable(format!("there is no Main.yaml in {}", main.display()))
                .remedy("create it, or set `main` in Pulumi.yaml to the folder that has it")
        })
    }

    async fn compile(&self, compiler: &str, run: &RunInfo) -> Result<String, Diagnostic> {
        let failed = |reason: String| {
            unreadable(format!("the compiler `{compiler}` failed: {}", reason.trim_end()))
                .remedy("run it by hand in the program's folder, or correct `runtime.options.compiler`")
        };
        let words = shlex::split(compiler).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or_else(|| failed("it is not a command".into()))?;
        let config = run.config.iter().map(|(key, value)| (key.clone(), value.text.clone().into()));
        let mut command = self.environment.command(program);
        command.args(arguments).envs([
            ("PULUMI_STACK", run.stack.clone()),
            ("PULUMI_PROJECT", run.project.clone()),
            ("PULUMI_ORGANIZATION", run.organization.clone()),
            ("PULUMI_CONFIG", serde_json::Value::Object(config.collect_map()).to_string()),
            ("PULUMI_ROOT_DIRECTORY", self.project_folder.display().to_string()),
        ]);
        let output = async { Process::spawn_piped(&mut command)?.output().await }.await;
        match output.map_err(|error| failed(error.to_string()))? {
            output if !output.status.success() => {
                Err(failed(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr))))
            }
            // An empty program would delete the whole stack.
            output if output.stdout.trim_ascii().is_empty() => Err(failed("it printed nothing".into())),
            output => String::from_utf8(output.stdout).map_err(|error| failed(error.to_string())),
        }
    }

    /// The packages that `pulumi package add` has described under `sdks/`.
    pub(crate) async fn added_packages(&self) -> Result<BTreeMap<String, Package>, Diagnostic> {
        let folder = glob::Pattern::escape(&self.environment.folder().to_string_lossy());
        let mut packages = BTreeMap::new();
        for path in glob::glob(&format!("{folder}/sdks/**/*.yaml")).into_iter().flatten().flatten() {
            let tree = tree::parse(&read_text(&path).await?)
                .map_err(|error| name_file(error, &self.shown(&path)))?;
            if tree.get("packageDeclarationVersion").is_some() {
                let package = declared_package(&tree).ok_or_else(|| {
                    unreadable(format!("Plumb cannot use the package that {} describes", self.shown(&path)))
                        .remedy("delete that file, and declare the package under `packages:` in Pulumi.yaml")
                })?;
                packages.insert(package.sdk_name().to_owned(), package);
            }
        }
        Ok(packages)
    }
}

fn declared_package(declaration: &Node) -> Option<Package> {
    let text = |node: &Node, key| Some(node.get(key)?.as_text()?.to_owned());
    let read = |key| match declaration.get(key) {
        None => Some(None),
        Some(node) => Some(Some(Parameterization {
            name: text(node, "name")?,
            version: parse_version(&text(node, "version")?)?,
            value: BASE64_STANDARD.decode(text(node, "value").unwrap_or_default()).ok()?,
        })),
    };
    Some(Package {
        version: text(declaration, "version").and_then(|version| parse_version(&version)),
        download_url: text(declaration, "downloadUrl"),
        parameterization: read("parameterization")?,
        extension: read("extension")?.map(Into::into),
        ..Package::named(text(declaration, "name")?)
    })
}

fn unreadable(message: String) -> Diagnostic {
    Diagnostic::error(codes::INVALID_YAML_PROGRAM, message)
}

pub(crate) async fn read_bytes(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    let read = async {
        fs_err::tokio::File::open(path).await?.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut bytes).await
    };
    match read.await {
        Ok(..=MAX_FILE_SIZE) => Ok(bytes),
        Ok(_) => {
            Err(Diagnostic::error(codes::YAML_LIMIT, format!("{} is larger than 64 MiB", path.display()))
                .remedy("split it; a large file that a resource takes can be an `fn::fileAsset`"))
        }
        Err(error) => {
            Err(unreadable(error.to_string()).remedy("check the path: it starts at the program's folder"))
        }
    }
}

pub(crate) async fn read_text(path: &Path) -> Result<String, Diagnostic> {
    String::from_utf8(read_bytes(path).await?)
        .map_err(|_| unreadable(format!("{} is not UTF-8 text", path.display())).remedy("save it as UTF-8"))
}
