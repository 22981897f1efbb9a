//! Java and the other languages of its machine, from Maven, Gradle or a jar.

use std::path::PathBuf;

use async_trait::async_trait;
use plumb_core::Diagnostic;
use tokio::process::Command;

use super::{Toolchain, prebuilt, with_arguments};
use crate::codes;
use crate::runtime::config::too_large_for;
use crate::runtime::{Site, tool};

const GRADLE_FILES: [&str; 4] =
    ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub enum Java {
    Jar,
    Maven,
    Gradle,
}

impl Java {
    /// `None` for a project of another kind, such as sbt's or JBang's, which needs the language plugin.
    pub fn of(site: &Site) -> Option<Self> {
        let option = |name| site.runtime.text(name).ok().flatten();
        let has = |file: &str| site.folder.join(file).exists();
        match (option("binary"), option("use-executor")) {
            (Some(binary), _) => binary.ends_with(".jar").then_some(Self::Jar),
            (_, Some(executor)) if executor.contains("mvn") => Some(Self::Maven),
            (_, Some(executor)) => executor.contains("gradle").then_some(Self::Gradle),
            _ if has("pom.xml") => Some(Self::Maven),
            _ => GRADLE_FILES.into_iter().any(has).then_some(Self::Gradle),
        }
    }

    /// The project's own wrapper comes before the tool on the PATH. Both print only errors.
    fn builder(&self, site: &Site) -> Result<Command, Diagnostic> {
        let (wrapper, name, quiet): (_, _, &[&str]) = match self {
            Self::Gradle => ("gradlew", "gradle", &["--quiet", "--console=plain"]),
            Self::Maven | Self::Jar => ("mvnw", "mvn", &["--quiet", "--batch-mode"]),
        };
        let mut command = match (site.runtime.text("use-executor")?, site.folder_with(wrapper)) {
            (None, Some(folder)) => site.command(folder.join(wrapper)),
            (executor, _) => site.tool(executor.unwrap_or(name))?,
        };
        if matches!(self, Self::Maven) {
            // Even in batch mode, Maven would print the codes that reset a terminal's colours.
            let own = site.environment.get("MAVEN_OPTS").unwrap_or_default();
            command.env("MAVEN_OPTS", format!("-Djansi.noreset=true {own}"));
        }
        Ok(with_arguments(command, quiet.iter().copied()))
    }
}

#[async_trait]
impl Toolchain for Java {
    /// The jar, if there is one.
    type Built = Option<PathBuf>;

    const SAYS_FAREWELL: bool = false;

    async fn build(&self, site: &Site, large_config: bool) -> Result<Self::Built, Diagnostic> {
        if large_config {
            return Err(too_large_for("a Java program"));
        }
        let jar = prebuilt(site)?;
        if jar.is_none() {
            tool::capture(&mut self.installer(site)?, codes::BUILD_FAILED).await?;
        }
        Ok(jar)
    }

    fn command(&self, site: &Site, jar: &Self::Built, argument: Option<&str>) -> Result<Command, Diagnostic> {
        if let Some(jar) = jar {
            let arguments = ["-jar", &*jar.to_string_lossy()].map(str::to_owned);
            return Ok(with_arguments(
                site.tool("java")?,
                arguments.iter().map(String::as_str).chain(argument),
            ));
        }
        let (goal, option) =
            if matches!(self, Self::Gradle) { ("run", "--args") } else { ("exec:java", "-Dexec.args") };
        let mut command = self.builder(site)?;
        command.arg(goal).args(argument.map(|argument| format!("{option}={argument}")));
        Ok(command)
    }

    fn installer(&self, site: &Site) -> Result<Command, Diagnostic> {
        let goal = if matches!(self, Self::Gradle) { "classes" } else { "compile" };
        Ok(with_arguments(self.builder(site)?, [goal]))
    }
}
