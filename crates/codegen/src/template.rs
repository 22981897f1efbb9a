//! The files of a new project. Making them needs no network.

use serde_json::json;

use crate::names::{camel, quote, snake};
use crate::{Files, Language, RUNTIME_CRATE, SDKS_FOLDER, go, nodejs, python};

/// The versions that Plumb is tested with. Cargo keeps those that a program needs, and drops the rest.
const CARGO_LOCK: &str = include_str!("../../../Cargo.lock");
const KUBERNETES_SDK: &str = "4.34.2";
const JAVA_SDK: &str = "1.36.1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProjectLanguage {
    TypeScript,
    Python,
    Go,
    Java,
    Yaml,
    Rust,
}

/// What a new project starts with.
pub enum Starter {
    /// A setting and an output.
    Empty,
    /// A Deployment and a Service.
    Kubernetes,
    /// As `Empty`, with an entry of `packages:` and its SDK.
    Provider { package: String, source: String, parameters: Vec<String> },
}

pub struct Template {
    /// A valid name of a project.
    pub name: String,
    pub description: Option<String>,
    pub language: ProjectLanguage,
    pub starter: Starter,
}

/// A language's two programs: the empty one, and the one for Kubernetes.
macro_rules! programs {
    ($language:literal, $extension:literal) => {
        [
            include_str!(concat!("../templates/", $language, "/empty.", $extension)),
            include_str!(concat!("../templates/", $language, "/kubernetes.", $extension)),
        ]
    };
}

impl Template {
    pub fn files(&self) -> Files {
        let mut files = Files::default();
        let (runtime, ignored) = match self.language {
            ProjectLanguage::TypeScript => self.typescript(&mut files),
            ProjectLanguage::Python => self.python(&mut files),
            ProjectLanguage::Go => self.go(&mut files),
            ProjectLanguage::Java => self.java(&mut files),
            ProjectLanguage::Rust => self.rust(&mut files),
            ProjectLanguage::Yaml => (" yaml", None),
        };
        if let Some(ignored) = ignored {
            files.add(
                ".gitignore",
                format!("{ignored}\n# `plumb install` makes these again.\n/{SDKS_FOLDER}/\n"),
            );
        }
        let mut project = format!("name: {}\n", quote(&self.name));
        self.description.iter().for_each(|text| put!(project, "description: {}", quote(text)));
        put!(project, "runtime:{runtime}");
        project += &self.packages();
        if self.language == ProjectLanguage::Yaml {
            project += &self.program(programs!("yaml", "yaml"), |_| String::new());
        }
        files.add("Pulumi.yaml", project);
        files
    }

    /// The name in a form that Kubernetes, npm, Go and Cargo all take.
    fn label(&self) -> String {
        let words: Vec<_> = self
            .name
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let label = words.join("-").to_lowercase();
        let label = if label.starts_with(|first: char| first.is_ascii_alphabetic()) {
            label
        } else {
            format!("app-{label}")
        };
        label[..label.len().min(63)].trim_end_matches('-').to_owned()
    }

    /// The package whose SDK is generated. For Kubernetes, only Rust has none that is published.
    fn generated_package(&self) -> Option<&str> {
        match (&self.starter, self.language) {
            (_, ProjectLanguage::Java) => None,
            (Starter::Provider { package, .. }, _) => Some(package),
            (Starter::Kubernetes, ProjectLanguage::Rust) => Some("kubernetes"),
            _ => None,
        }
    }

    fn packages(&self) -> String {
        let Some(package) = self.generated_package() else { return String::new() };
        match &self.starter {
            Starter::Provider { source, parameters, .. } if !parameters.is_empty() => {
                format!(
                    "packages:\n  {package}:\n    source: {}\n    parameters: {}\n",
                    quote(source),
                    json!(parameters)
                )
            }
            Starter::Provider { source, .. } => format!("packages:\n  {package}: {}\n", quote(source)),
            _ => format!("packages:\n  {package}: {package}\n"),
        }
    }

    fn is_for_kubernetes(&self) -> bool {
        matches!(self.starter, Starter::Kubernetes)
    }

    fn program(&self, [empty, kubernetes]: [&str; 2], import: impl Fn(&str) -> String) -> String {
        match &self.starter {
            Starter::Empty => empty.replace("{{import}}", ""),
            Starter::Kubernetes => kubernetes.replace("{{label}}", &self.label()),
            Starter::Provider { package, .. } => empty.replace("{{import}}", &import(package)),
        }
    }

    /// Each language adds its files, and returns its `runtime` and what git is to ignore.
    fn typescript(&self, files: &mut Files) -> (&str, Option<&str>) {
        let mut dependencies = json!({ "@pulumi/pulumi": nodejs::PULUMI_RANGE });
        if let Some(package) = self.generated_package() {
            dependencies[Language::Nodejs.dependency(package)] =
                format!("file:{SDKS_FOLDER}/{package}").into();
        } else if self.is_for_kubernetes() {
            dependencies["@pulumi/kubernetes"] = format!("^{KUBERNETES_SDK}").into();
        }
        let tools = json!({ "@types/node": "^20", "typescript": "^5" });
        let manifest = json!({ "name": self.label(), "private": true, "main": "index.ts", "dependencies": dependencies, "devDependencies": tools });
        files.add("package.json", format!("{manifest:#}\n"));
        files.add("tsconfig.json", include_str!("../templates/typescript/tsconfig.json"));
        let import = |package: &str| {
            format!("import * as {} from \"{}\";\n", camel(package), Language::Nodejs.dependency(package))
        };
        files.add("index.ts", self.program(programs!("typescript", "ts"), import));
        (" nodejs", Some("/node_modules/"))
    }

    fn python(&self, files: &mut Files) -> (&str, Option<&str>) {
        let mut requirements = format!("pulumi{}\n", python::PULUMI_RANGE);
        if let Some(package) = self.generated_package() {
            put!(requirements, "./{SDKS_FOLDER}/{package}");
        } else if self.is_for_kubernetes() {
            put!(requirements, "pulumi-kubernetes>=4,<5");
        }
        files.add("requirements.txt", requirements);
        let import = |package: &str| {
            format!("import {} as {}\n", Language::Python.dependency(package), snake(package))
        };
        files.add("__main__.py", self.program(programs!("python", "py.txt"), import));
        ("\n  name: python\n  options:\n    virtualenv: venv", Some("/venv/\n__pycache__/"))
    }

    fn go(&self, files: &mut Files) -> (&str, Option<&str>) {
        let mut manifest = format!(
            "module {}\n\ngo 1.24\n\nrequire github.com/pulumi/pulumi/sdk/v3 v{}\n",
            self.label(),
            go::PULUMI_VERSION
        );
        if self.is_for_kubernetes() {
            put!(manifest, "require github.com/pulumi/pulumi-kubernetes/sdk/v4 v{KUBERNETES_SDK}");
        }
        if let Some(package) = self.generated_package() {
            put!(manifest, "\nreplace {} => ./{SDKS_FOLDER}/{package}", Language::Go.dependency(package));
        }
        files.add("go.mod", manifest);
        let import = |package: &str| {
            format!("\n// Take the `_` away to use it.\nimport _ \"{}\"\n", Language::Go.dependency(package))
        };
        files.add("main.go", self.program(programs!("go", "go"), import));
        (" go", self.generated_package().map(|_| "*.test"))
    }

    fn java(&self, files: &mut Files) -> (&str, Option<&str>) {
        let artifacts = [("pulumi", JAVA_SDK)]
            .into_iter()
            .chain(self.is_for_kubernetes().then_some(("kubernetes", KUBERNETES_SDK)));
        let dependencies = artifacts.map(|(name, version)| {
            format!("    <dependency>\n      <groupId>com.pulumi</groupId>\n      <artifactId>{name}</artifactId>\n      <version>{version}</version>\n    </dependency>\n")
        });
        let manifest = include_str!("../templates/java/pom.xml").replace("{{label}}", &self.label());
        files.add("pom.xml", manifest.replace("{{dependencies}}", &dependencies.collect::<String>()));
        let import = |package: &str| {
            format!("\n// Add the published SDK of {package} to pom.xml, and import it above.\n")
        };
        files.add("src/main/java/infrastructure/App.java", self.program(programs!("java", "java"), import));
        (" java", Some("/target/"))
    }

    fn rust(&self, files: &mut Files) -> (&str, Option<&str>) {
        // Cargo refuses some names for a binary, such as `build`, and the SDKs have others.
        let mut manifest =
            format!("[package]\nname = \"{}-infra\"\nedition = \"2024\"\npublish = false\n", self.label());
        put!(manifest, "\n[dependencies]\n{RUNTIME_CRATE} = {{ path = \"{SDKS_FOLDER}/{RUNTIME_CRATE}\" }}");
        if let Some(package) = self.generated_package() {
            let features = if self.is_for_kubernetes() { r#"["apps-v1", "core-v1"]"# } else { "[]" };
            put!(
                manifest,
                "# A large package has a feature for each module. The compiler names those that are missing."
            );
            put!(
                manifest,
                "{} = {{ path = \"{SDKS_FOLDER}/{package}\", features = {features} }}",
                Language::Rust.dependency(package)
            );
        }
        put!(
            manifest,
            "\n# Errors and panics have their lines without it, and the program links faster.\n[profile.dev]\ndebug = false"
        );
        files.add("Cargo.toml", manifest + "\n[workspace]\n");
        files.add("Cargo.lock", CARGO_LOCK);
        let import = |package: &str| {
            format!(
                "#[allow(unused_imports)]\nuse {}::*;\n\n",
                Language::Rust.dependency(package).replace('-', "_")
            )
        };
        files.add("src/main.rs", self.program(programs!("rust", "rs"), import));
        (" rust", Some("/target/"))
    }
}
