//! Pulumi YAML programs, evaluated inside the binary.
//!
//! `source` finds the text, `syntax` turns it into a template, and `run` registers what that declares.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod codes;
mod components;
mod fault;
mod run;
mod source;
mod syntax;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::Package;
use plumb_engine::monitor::Failure;
use plumb_engine::{Monitor, Program};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use crate::components::Components;
use crate::source::{Loaded, Source};

/// A YAML program. It is read when it first runs, so an update does just what its preview showed.
pub struct YamlProgram {
    source: Source,
    loaded: OnceCell<Loaded>,
}

impl YamlProgram {
    /// The folder of `environment` is the program's. `packages` holds those that the project declares, by the name in their tokens.
    pub fn new(
        project_folder: PathBuf,
        environment: Environment,
        packages: BTreeMap<String, Package>,
    ) -> Self {
        Self {
            source: Source { project_folder, environment, packages, compiler: None },
            loaded: OnceCell::new(),
        }
    }

    /// Takes the program from the output of this command, as the runtime option `compiler` asks.
    pub fn with_compiler(mut self, command: impl Into<String>) -> Self {
        self.source.compiler = Some(command.into());
        self
    }
}

#[async_trait]
impl Program for YamlProgram {
    async fn run(&self, monitor: Arc<dyn Monitor>, stop: CancellationToken) -> Result<(), Failure> {
        let run = async {
            let loaded = self.loaded.get_or_try_init(|| self.source.load(monitor.info())).await?;
            run::run(&self.source, loaded, &*monitor).await
        };
        stop.run_until_cancelled(run).await.unwrap_or(Err(Failure::Reported))
    }

    fn runtime(&self) -> Option<&str> {
        Some("yaml")
    }

    async fn required_package(&self, name: &str) -> Option<Package> {
        self.loaded.get().map_or(&self.source.packages, |loaded| &loaded.packages).get(name).cloned()
    }
}
