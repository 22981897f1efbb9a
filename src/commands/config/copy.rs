use clap::Args;
use plumb_core::Diagnostic;
use plumb_project::Config;
use plumb_workspace::Stack;

use super::PathFlag;
use crate::exit;

/// Copy values to another stack. Secrets are encrypted anew with its key
#[derive(Args)]
#[command(after_help = "Example:\n  plumb config cp --stack dev --dest staging")]
pub struct Copy {
    /// Without one, all are copied
    key: Option<String>,
    /// The stack to copy to
    #[arg(short, long, value_name = "NAME")]
    dest: String,
    #[command(flatten)]
    path: PathFlag,
}

impl Copy {
    pub async fn run(self, source: &Stack) -> Result<(), Diagnostic> {
        let destination = source.workspace.stack(&self.dest).await?.existing().await?;
        if destination.file_path()? == source.file_path()? {
            return Err(exit::usage(
                "both stacks have the same config file",
                "name another stack, without --config-file",
            ));
        }
        let Some(key) = &self.key else { return source.copy_config_to(&destination).await };
        let path = self.path.parse(source, key)?;
        let value = source.file()?.checked_config(source.find_project()?)?.get(&path).cloned();
        let value = value.ok_or_else(|| super::get::not_found(source, &path))?;
        let copied = source.config_for(&destination, &Config([(path.key.clone(), value)].into())).await?;
        let mut file = destination.file()?;
        copied.0.into_values().try_for_each(|value| file.config.set(&path, value))?;
        file.save()
    }
}
