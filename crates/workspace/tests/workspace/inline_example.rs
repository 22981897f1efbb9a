use std::sync::Arc;

use plumb::{Config, CustomResource};
use plumb_engine::Operation;
use plumb_workspace::{
    Environment, Outcome, ProgramSource, Result, RunOptions, Settings, Unattended, Workspace,
};

/// The program: what a `main` would give to `plumb::run`.
fn infrastructure() -> plumb::Result {
    let prefix: String = Config::new().require("prefix")?;
    let pet =
        CustomResource::new("random:index/randomPet:RandomPet", "pet", plumb::map! { "prefix" => prefix });
    plumb::export("name", pet.id());
    Ok(())
}

/// Call it with `Environment::of_process()`, or with variables and a folder of its own.
pub async fn deploy(environment: Environment) -> Result<Outcome> {
    let workspace = Workspace::inline("pets", environment, Settings::default())?;
    let stack = workspace.stack("dev").await?;
    if !stack.stored.exists().await? {
        stack.create(None).await?;
    }
    stack.set_config("prefix", "dear", false).await?;
    let options =
        RunOptions { program: ProgramSource::rust(infrastructure), ..RunOptions::new(Operation::Update) };
    stack.apply(options, Arc::new(Unattended)).await
}
