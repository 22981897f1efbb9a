//! Generates SDKs from a package's schema, and the files of new projects.
//!
//! `schema` reads the schema into the `model`, which each language's module turns into [`Files`]. The same
//! schema always gives the same bytes. Only [`Files`] touches the disk.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

/// Appends a line to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)+) => {{
        use std::fmt::Write as _;
        let _ = writeln!($out, $($format)+);
    }};
}

pub mod codes;
mod files;
mod go;
pub mod import;
mod model;
mod names;
mod nodejs;
mod python;
mod rust;
mod schema;
mod template;

pub use files::Files;
use plumb_core::Diagnostic;
pub use rust::runtime_crate;
pub use schema::{Identity, identify};
pub use template::{ProjectLanguage, Starter, Template};

/// A language that SDKs are generated in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    Nodejs,
    Go,
}

impl Language {
    /// What the language's package manager calls the SDK of a package.
    pub fn dependency(self, package: &str) -> String {
        let package = package.to_lowercase();
        match self {
            Self::Rust if package == "sdk" => format!("{RUNTIME_CRATE}-package"),
            Self::Rust => format!("plumb-{package}"),
            Self::Python => format!("pulumi_{}", package.replace('-', "_")),
            Self::Nodejs => format!("@pulumi/{package}"),
            Self::Go => format!("example.com/pulumi-{package}/sdk/go/{}", package.replace(['-', '_'], "")),
        }
    }
}

/// Where a generated Rust crate finds the crate of [`runtime_crate`]. Cargo allows a program one copy of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeCrate {
    /// Among the crate's own files, so that it builds wherever it is put.
    Inside,
    /// In the folder [`RUNTIME_CRATE`] beside it, which all of a project's packages share.
    Beside,
}

/// The name of the crate that Rust programs link, and of its folder.
pub const RUNTIME_CRATE: &str = "plumb-sdk";

/// The folder of a project that holds its SDKs.
pub const SDKS_FOLDER: &str = "sdks";

/// A generated SDK.
pub struct Sdk {
    /// The Cargo features of a crate that is too large to be compiled whole.
    pub features: Vec<String>,
    pub files: Files,
}

/// Generates the SDK of a schema in Pulumi's JSON format.
pub fn generate(schema: &str, language: Language, runtime: RuntimeCrate) -> Result<Sdk, Diagnostic> {
    if identify(schema)?.is_extension {
        return Err(Diagnostic::error(
            codes::UNUSABLE_SCHEMA,
            "Plumb generates no SDK for an extension package",
        )
        .remedy("generate it with `pulumi package add`; Plumb runs programs that use it"));
    }
    let package = schema::read(schema, language)?;
    Ok(match language {
        Language::Rust => rust::generate(&package, runtime),
        Language::Python => python::generate(&package),
        Language::Nodejs => nodejs::generate(&package),
        Language::Go => go::generate(&package),
    })
}
