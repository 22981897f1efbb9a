//! Rust crates. Each module, or group of a large root module, is one file behind one Cargo feature.

mod items;
mod layout;
mod syntax;
mod types;

use items::Writer;
use layout::{Names, Units};
pub use syntax::RESERVED_MODULES;

use crate::model::Package;
use crate::{Files, Language, RUNTIME_CRATE, RuntimeCrate, Sdk};

const SDK_SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
const SDK_MANIFEST: &str = include_str!("../../../sdk/Cargo.toml");

/// The crate that Rust programs link.
pub fn runtime_crate() -> Files {
    let mut files = Files::default();
    let start = SDK_MANIFEST.find("[package]").unwrap_or_default();
    files.add("Cargo.toml", SDK_MANIFEST[start..].split("\n[dev-dependencies]").next().unwrap_or_default());
    SDK_SOURCES.iter().for_each(|(path, text)| files.add(*path, *text));
    files
}

pub fn generate(package: &Package, runtime: RuntimeCrate) -> Sdk {
    let mut names = Names::new(package);
    let mut units = Units::default();
    for (resource, name) in package.resources.iter().zip(names.resources.clone()) {
        Writer::new(package, &mut names, &mut units, &resource.item).resource(resource, &name);
    }
    for (function, name) in package.functions.iter().zip(names.functions.clone()) {
        Writer::new(package, &mut names, &mut units, &function.item).function(function, &name);
    }
    for (named, name) in package.types.iter().zip(names.types.clone()) {
        Writer::new(package, &mut names, &mut units, &named.item).named(named, &name);
    }

    let features = units.features(package);
    let dependency = Language::Rust.dependency(&package.name);
    let mut files = Files::default();
    files.add("Cargo.toml", layout::manifest(&dependency, runtime, &features));
    files.add("src/lib.rs", units.root(package, &features));
    units.write(&mut files);
    if runtime == RuntimeCrate::Inside {
        runtime_crate().iter().for_each(|(path, text)| files.add(format!("{RUNTIME_CRATE}/{path}"), text));
    }
    Sdk { features: features.into_keys().collect(), files }
}
