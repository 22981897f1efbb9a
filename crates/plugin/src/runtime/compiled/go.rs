//! Go.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use plumb_core::{Diagnostic, Package};
use tokio::process::Command;

use super::{Toolchain, prebuilt, with_arguments};
use crate::cache::{self, Script};
use crate::codes;
use crate::runtime::config::too_large_for;
use crate::runtime::sdk_manifest::{SdkManifest, distinct, entries};
use crate::runtime::{Site, tool};

pub struct Go;

#[async_trait]
impl Toolchain for Go {
    type Built = PathBuf;

    /// The executable keeps its place from run to run, so that Go need not link an unchanged program again.
    async fn build(&self, site: &Site, large_config: bool) -> Result<PathBuf, Diagnostic> {
        if let Some(binary) = prebuilt(site)? {
            return if large_config { Err(too_large_for("a prebuilt Go program")) } else { Ok(binary) };
        }
        // Another stack of the project may be built at the same time, and read its config in the other way.
        let identity = [site.folder.as_os_str().as_encoded_bytes(), &[large_config.into()]].concat();
        let kept = cache::path(&site.environment, "builds", identity);
        let target = site.runtime.text("buildTarget")?.map_or(kept, |target| site.root.join(target));
        let mut go = site.tool("go")?;
        go.arg("build").arg("-o").arg(&target).args(["-buildvcs=false", "-buildmode=exe", "-ldflags=-s -w"]);
        let overlay = large_config.then(|| overlay(site)).transpose()?;
        go.args(overlay.iter().map(|[list, _]| format!("-overlay={}", list.path.display())));
        tool::capture(&mut go, codes::BUILD_FAILED).await.map(|_| target)
    }

    fn command(&self, site: &Site, built: &PathBuf, argument: Option<&str>) -> Result<Command, Diagnostic> {
        Ok(with_arguments(site.command(built), argument))
    }

    fn installer(&self, site: &Site) -> Result<Command, Diagnostic> {
        Ok(with_arguments(site.tool("go")?, ["mod", "tidy"]))
    }

    async fn packages(&self, site: &Site) -> Result<Vec<Package>, Diagnostic> {
        let list = ["list", "-deps", "-f", "{{with .Module}}{{.Version}}\t{{.Dir}}{{end}}"];
        let modules = tool::capture(site.tool("go")?.args(list), codes::BUILD_FAILED).await?;
        let modules: BTreeSet<_> = modules.lines().filter_map(|line| line.split_once('\t')).collect();
        let sdks = modules.into_iter().filter_map(|(version, folder)| sdk_in(Path::new(folder), version));
        Ok(distinct(sdks.collect()))
    }
}

/// Adds a file to the build, and none to the project: the list of such files, and that file.
fn overlay(site: &Site) -> Result<[Script; 2], Diagnostic> {
    let source = Script::new(&site.environment, "go", include_str!("large_config.go"))?;
    let list = serde_json::json!({ "Replace": { "plumb_large_config.go": source.path.to_string_lossy() } });
    Ok([Script::new(&site.environment, "json", &list.to_string())?, source])
}

fn sdk_in(module: &Path, version: &str) -> Option<Package> {
    let mut folders =
        [module.to_owned()].into_iter().chain(entries(module)).chain(entries(&module.join("go")));
    folders.find_map(|folder| SdkManifest::in_folder(&folder))?.package(None, || Some(version.to_owned()))
}
