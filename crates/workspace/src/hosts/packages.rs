//! The entries of a project's `packages:`, as the plugins that serve them.

use std::collections::BTreeMap;
use std::sync::Arc;

use plumb_core::package::parse_version;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;
use plumb_project::codes::INVALID_PROJECT_FILE;
use plumb_project::{PackageSpec, Project};
use serde_json::{Value as Json, json};

use super::Hosts;
use crate::{Result, errors};

/// The plugins for which the project gives checksums.
pub(super) fn pinned(project: &Project) -> Vec<Package> {
    let with_checksums = project.packages.iter().filter(|(_, spec)| !spec.checksums.is_empty());
    with_checksums.filter_map(|(name, spec)| Hosts::plugin_of(name, spec).ok()).collect()
}

impl Hosts {
    /// The project's `packages:`, by the name in their tokens.
    pub async fn declared_packages(&self, project: &Project) -> Result<BTreeMap<String, Package>> {
        let mut packages = BTreeMap::new();
        for (name, spec) in &project.packages {
            let package = self.package(name, spec).await.map_err(|error| match error.source {
                Some(_) => error,
                None => error.at_source(project.position(&["packages", name])),
            })?;
            packages.insert(package.sdk_name().to_owned(), package);
        }
        Ok(packages)
    }

    /// The projects whose SDKs must be generated before the package manager runs for `project`: itself, and those
    /// of its workspace that have none yet, as in a fresh clone.
    pub fn projects_to_prepare(&self, project: &Project) -> Result<Vec<Project>> {
        let mut projects = BTreeMap::from([(project.root().to_owned(), project.clone())]);
        for member in self.plugins.workspace_members() {
            let lacks_sdks = |other: &Project| {
                !other.packages.is_empty() && !other.root().join(plumb_codegen::SDKS_FOLDER).exists()
            };
            projects.extend(
                Project::find(&member)?.filter(lacks_sdks).map(|other| (other.root().to_owned(), other)),
            );
        }
        Ok(projects.into_values().collect())
    }

    /// The Pulumi plugin that the entry `name` of `packages:` starts from, before it is given any parameters.
    pub fn plugin_of(name: &str, spec: &PackageSpec) -> Result<Package> {
        if spec.is_local() {
            return Ok(Package::named(name));
        }
        if let Some(package) = plumb_plugin::git_package(name, &spec.source, spec.version.as_deref()) {
            if !spec.checksums.is_empty() {
                return Err(errors::unsupported(
                    "`checksums` for a repository",
                    "pin a commit as the version",
                ));
            }
            return package;
        }
        if spec.source.contains('/') {
            let what = format!("packages from a registry, such as `{}`", spec.source);
            let remedy = "name the plugin or its repository; for a Terraform provider, write `terraform-provider` before it";
            return Err(errors::unsupported(&what, remedy));
        }
        let parse = |text| {
            let wrong = || Diagnostic::error(INVALID_PROJECT_FILE, format!("`{text}` is not a version"));
            parse_version(text).ok_or_else(|| wrong().remedy("write it as 1.2.3"))
        };
        Ok(Package {
            version: spec.version.as_deref().map(parse).transpose()?,
            download_url: spec.download_url.clone(),
            checksums: spec.checksums.clone(),
            ..Package::named(&spec.source)
        })
    }

    async fn package(&self, name: &str, spec: &PackageSpec) -> Result<Package> {
        let arguments = spec.arguments()?;
        if spec.source == plumb_terraform::PLUGIN {
            return self.terraform.package(name, arguments).await;
        }
        let mut package = Self::plugin_of(name, spec)?;
        if arguments.is_empty() {
            return Ok(package);
        }
        // Only the plugin knows what it makes of its arguments, and says so in the schema.
        let schema = self.plugins.schema_json(&package, arguments, &Events::new(drop)).await?;
        let schema: Json = serde_json::from_str(&schema).unwrap_or_default();
        let key = if spec.extensions.is_empty() { "parameterization" } else { "extensionParameterization" };
        let (own, base) = (&schema[key], &schema[key]["baseProvider"]);
        let written =
            json!({ "name": schema["name"], "version": schema["version"], "value": own["parameter"] });
        let parameterization =
            serde_json::from_value(written).ok().filter(|_| own.is_object()).ok_or_else(|| {
                Diagnostic::error(
                    INVALID_PROJECT_FILE,
                    format!("the schema that `{}` gives has no `{key}`", spec.source),
                )
                .remedy("see in the provider's documentation whether it takes `parameters` or `extensions`")
            })?;
        package.version = base["version"].as_str().and_then(parse_version).or(package.version);
        if spec.extensions.is_empty() {
            package.parameterization = Some(parameterization);
        } else {
            package.extension = Some(Arc::new(parameterization));
        }
        Ok(package)
    }
}
