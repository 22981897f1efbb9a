//! Tells a project's package manager of a generated SDK. Each edits its own file, and so keeps its form.

use std::path::Path;

use plumb_base::Environment;
use plumb_codegen::{Language, RUNTIME_CRATE, SDKS_FOLDER};
use plumb_core::Diagnostic;
use plumb_project::Project;
use plumb_project::files::{self, Readers};

const REQUIREMENTS: &str = "requirements.txt";

pub async fn add_dependency(
    environment: &Environment,
    project: &Project,
    language: Language,
    package: &str,
) -> Result<(), Diagnostic> {
    let manifests: &[&str] = match language {
        Language::Rust => &["Cargo.toml"],
        Language::Go => &["go.mod"],
        Language::Nodejs => &["package.json"],
        Language::Python => &[REQUIREMENTS, "pyproject.toml"],
    };
    let main = project.root().join(project.main.as_deref().unwrap_or("."));
    let mut folders = main.ancestors().take_while(|folder| folder.starts_with(project.root()));
    let folder = folders
        .find(|folder| manifests.iter().any(|name| folder.join(name).is_file()))
        .unwrap_or(project.root());
    let depth = folder.components().count() - project.root().components().count();
    let sdks = if depth == 0 { format!("./{SDKS_FOLDER}") } else { "../".repeat(depth) + SDKS_FOLDER };
    let sdk = format!("{sdks}/{package}");
    let there = &environment.in_folder(folder);
    match language {
        Language::Rust => {
            run(there, "cargo", &["add", "--quiet", "--path", &format!("{sdks}/{RUNTIME_CRATE}")]).await?;
            run(there, "cargo", &["add", "--quiet", "--path", &sdk]).await
        }
        Language::Go => {
            let module = language.dependency(package);
            run(
                there,
                "go",
                &["mod", "edit", &format!("-require={module}@v0.0.0"), &format!("-replace={module}={sdk}")],
            )
            .await
        }
        Language::Nodejs => {
            let entry = format!(
                "dependencies.{}=file:{}",
                language.dependency(package),
                sdk.trim_start_matches("./")
            );
            match project.runtime.as_ref().filter(|runtime| runtime.name == "bun") {
                Some(_) => run(there, "bun", &["pm", "pkg", "set", &entry]).await,
                None => run(there, "npm", &["pkg", "set", &entry]).await,
            }
        }
        Language::Python => match python_toolchain(project, folder) {
            Some(tool) => run(there, tool, &["add", &sdk]).await,
            None => add_requirement(&folder.join(REQUIREMENTS), &sdk),
        },
    }
}

/// The tool that manages the project's `pyproject.toml`, if one does.
fn python_toolchain(project: &Project, folder: &Path) -> Option<&'static str> {
    let chosen = project.runtime.as_ref().and_then(|runtime| runtime.options.get("toolchain")?.as_str());
    let is_used = |tool: &&str| chosen == Some(tool) || folder.join(format!("{tool}.lock")).exists();
    ["uv", "poetry"].into_iter().find(is_used).filter(|_| folder.join("pyproject.toml").exists())
}

fn add_requirement(file: &Path, path: &str) -> Result<(), Diagnostic> {
    let mut text = files::read(file)?.unwrap_or_default();
    if text.lines().any(|line| line.trim().trim_start_matches("./") == path.trim_start_matches("./")) {
        return Ok(());
    }
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    text += if text.is_empty() || text.ends_with('\n') { "" } else { ending };
    files::write(file, format!("{text}{path}{ending}").as_bytes(), Readers::Anyone)
}

async fn run(environment: &Environment, tool: &str, arguments: &[&str]) -> Result<(), Diagnostic> {
    let problem = match environment.command(tool).args(arguments).output().await {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    let command = format!("{tool} {}", arguments.join(" "));
    Err(Diagnostic::error(
        plumb_codegen::codes::CANNOT_WRITE_FILES,
        format!("the SDK is generated, but `{command}` failed"),
    )
    .note(problem)
    .remedy(format!("run it in {} once that is mended", environment.folder().display())))
}
