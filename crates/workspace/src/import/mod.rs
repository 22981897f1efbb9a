//! Takes objects that exist into the state.

mod file;
mod program;
mod request;
mod terraform;

use std::sync::Arc;

use plumb_codegen::import::{self, Language};
use plumb_core::Snapshot;

use self::program::ImportProgram;
pub use self::request::ImportRequest;
use self::request::Item;
pub use self::terraform::TerraformImport;
use crate::{Hosts, ProgramSource, Result, RunOptions, Stack};

/// What a run of [`Stack::prepare_import`]'s options imports.
pub struct Imported(Arc<ImportProgram>);

impl Imported {
    /// The code that declares the resources. `snapshot` is that of the run's outcome.
    pub fn code(&self, snapshot: &Snapshot, language: Language) -> String {
        import::declare(&self.0.imported(snapshot), &self.0.schemas(), language)
    }
}

impl Stack {
    /// Makes the `options` of an update into those of an import, which is previewed and applied like any other run.
    ///
    /// With `protect`, an update that lacks the resources' code cannot delete them.
    pub async fn prepare_import(
        &self,
        request: ImportRequest,
        protect: bool,
        options: &mut RunOptions,
    ) -> Result<Imported> {
        let state = self.stored.read().await?.snapshot(None).await?;
        let items =
            request.resolve(&state, self.name().stack(), self.project_name()?, &*self.key().await?)?;
        self.prepare_items(items, protect, options).await
    }

    async fn prepare_items(
        &self,
        items: Vec<Item>,
        protect: bool,
        options: &mut RunOptions,
    ) -> Result<Imported> {
        let project = self.project()?;
        let own = Hosts::new(&self.workspace, Some(project)).program(project).await.ok();
        let program = Arc::new(ImportProgram::new(items, protect, own));
        (options.program, options.engine.keep_unregistered) = (ProgramSource::Given(program.clone()), true);
        Ok(Imported(program))
    }
}
