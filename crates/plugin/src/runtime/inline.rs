//! Programs that are functions of a process which is running already.

use std::sync::Arc;

use async_trait::async_trait;
use plumb_base::Environment;
use plumb_core::{Diagnostic, Package};
use plumb_engine::Events;

use super::language_plugin::RemoteRun;
use super::{Config, Language, Launch, PluginLaunch, Run, Site};
use crate::child::Child;
use crate::codes;

/// A program that takes the run's variables, and says whether it succeeded.
pub type Closure = Arc<dyn Fn(Environment) -> bool + Send + Sync>;

pub enum Inline {
    /// At this address, by a user of the Automation API.
    Served(Arc<Site>, String),
    Called(Arc<Site>, Closure),
}

#[async_trait]
impl Language for Inline {
    async fn program(&self, run: &Run<'_>) -> Result<Launch, Diagnostic> {
        match self {
            Self::Served(site, address) => RemoteRun::inline(address, site, run),
            Self::Called(site, closure) => {
                let environment = site.environment.in_folder(&site.folder).with_all(run.variables(site));
                Ok(Launch::Call(closure.clone(), environment.with_all(Config::of(run.info).as_variables())))
            }
        }
    }

    async fn start_plugin(&self, launch: PluginLaunch<'_>) -> Result<Child, Diagnostic> {
        let message = format!("an inline program cannot start {}", launch.label);
        Err(Diagnostic::error(codes::PLUGIN_START_FAILED, message))
    }

    async fn install(&self, _: &Events) -> Result<(), Diagnostic> {
        Ok(())
    }

    async fn packages(&self, _: &Events) -> Result<Vec<Package>, Diagnostic> {
        Ok(Vec::new())
    }
}
