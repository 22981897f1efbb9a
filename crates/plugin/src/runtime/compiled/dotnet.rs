//! C#, F# and Visual Basic.

use std::path::PathBuf;

use async_trait::async_trait;
use plumb_core::Diagnostic;
use tokio::process::Command;

use super::{Toolchain, prebuilt, with_arguments};
use crate::codes;
use crate::runtime::config::too_large_for;
use crate::runtime::{Site, tool};

pub struct Dotnet;

fn dotnet<'a>(site: &Site, arguments: impl IntoIterator<Item = &'a str>) -> Result<Command, Diagnostic> {
    let mut command = site.tool(site.runtime.text("use-executor")?.unwrap_or("dotnet"))?;
    // Its greeting would come before a plugin's port.
    command.env("DOTNET_NOLOGO", "true");
    Ok(with_arguments(command, arguments))
}

#[async_trait]
impl Toolchain for Dotnet {
    /// The prebuilt file, if there is one.
    type Built = Option<PathBuf>;

    async fn build(&self, site: &Site, large_config: bool) -> Result<Self::Built, Diagnostic> {
        if large_config {
            return Err(too_large_for("a .NET program"));
        }
        let binary = prebuilt(site)?;
        if binary.is_none() {
            tool::capture(&mut self.installer(site)?, codes::BUILD_FAILED).await?;
        }
        Ok(binary)
    }

    fn command(
        &self,
        site: &Site,
        built: &Self::Built,
        argument: Option<&str>,
    ) -> Result<Command, Diagnostic> {
        let command = match built {
            Some(file) if file.extension().is_some_and(|extension| extension == "dll") => {
                dotnet(site, [&*file.to_string_lossy()])?
            }
            Some(executable) => site.command(executable),
            None => dotnet(site, ["run", "--no-build", "--project", &site.entry, "--"])?,
        };
        Ok(with_arguments(command, argument))
    }

    fn installer(&self, site: &Site) -> Result<Command, Diagnostic> {
        dotnet(site, ["build", "-nologo", &site.entry])
    }
}
