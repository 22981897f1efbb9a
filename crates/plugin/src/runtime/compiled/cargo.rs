//! Rust. Its SDK reads a large config from the standard input by itself.

use std::path::PathBuf;

use async_trait::async_trait;
use plumb_core::Diagnostic;
use tokio::process::Command;

use super::{Toolchain, prebuilt, with_arguments};
use crate::codes;
use crate::runtime::{Site, tool};

pub struct Cargo;

#[async_trait]
impl Toolchain for Cargo {
    type Built = PathBuf;

    async fn build(&self, site: &Site, _: bool) -> Result<PathBuf, Diagnostic> {
        if let Some(binary) = prebuilt(site)? {
            return Ok(binary);
        }
        let (mut cargo, runtime) = (site.tool("cargo")?, &site.runtime);
        cargo.args(["build", "--quiet", "--message-format=json-render-diagnostics"]);
        cargo.args(runtime.text("bin")?.map(|name| format!("--bin={name}")));
        cargo.args(runtime.text("example")?.map(|name| format!("--example={name}")));
        cargo.args(runtime.flag("release")?.unwrap_or_default().then_some("--release"));
        let executable = |line| {
            Some(PathBuf::from(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?))
        };
        let messages = tool::capture(&mut cargo, codes::BUILD_FAILED).await?;
        let built = <[PathBuf; 1]>::try_from(messages.lines().filter_map(executable).collect::<Vec<_>>());
        built.map(|[executable]| executable).map_err(|all| {
            let message = format!("the crate has {} binaries, and Plumb needs one", all.len());
            Diagnostic::error(codes::BUILD_FAILED, message)
                .remedy("name the program's binary in runtime.options.bin of Pulumi.yaml")
        })
    }

    fn command(&self, site: &Site, built: &PathBuf, argument: Option<&str>) -> Result<Command, Diagnostic> {
        Ok(with_arguments(site.command(built), argument))
    }

    fn installer(&self, site: &Site) -> Result<Command, Diagnostic> {
        Ok(with_arguments(site.tool("cargo")?, ["fetch", "--target=host-tuple"]))
    }
}
