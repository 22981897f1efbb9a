//! What a provider's SDK says of its plugin: `pulumi-plugin.json`, or `pulumi` in package.json.

use std::path::{Path, PathBuf};

use plumb_core::Package;
use plumb_core::package::{Parameterization, parse_version};
use serde::Deserialize;

use crate::wire::present;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SdkManifest {
    resource: bool,
    name: String,
    version: String,
    server: String,
    parameterization: Option<Parameterization>,
}

impl SdkManifest {
    pub fn in_folder(folder: &Path) -> Option<Self> {
        serde_json::from_str(&plumb_base::text::read(folder.join("pulumi-plugin.json")).ok()?).ok()
    }

    /// `name` and `version` are the SDK's own, for a manifest that leaves them out.
    pub fn package(self, name: Option<&str>, version: impl FnOnce() -> Option<String>) -> Option<Package> {
        self.resource.then_some(Package {
            plugin: present(self.name).or(name.map(str::to_owned))?,
            version: present(self.version).or_else(version).and_then(|text| parse_version(&text)),
            download_url: present(self.server),
            parameterization: self.parameterization,
            ..Package::default()
        })
    }
}

/// The entries of a folder, or none if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Each package once, in a stable order.
pub fn distinct(mut packages: Vec<Package>) -> Vec<Package> {
    packages.sort_by(|a, b| (a.name(), &a.version).cmp(&(b.name(), &b.version)));
    packages.dedup();
    packages
}
