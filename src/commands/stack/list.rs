use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use plumb_core::{Diagnostic, Severity};
use plumb_state::StackSummary;
use plumb_workspace::Stack;
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

const READ_AT_ONCE: usize = 8;

/// List the project's stacks
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb stack ls\n  plumb stack ls --all --tag team=web --json")]
pub struct List {
    /// Those of every project
    #[arg(short, long)]
    all: bool,
    /// Those of this project
    #[arg(short, long, value_name = "NAME")]
    project: Option<String>,
    /// Only those with this tag
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    tag: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Only those of this organization
    #[arg(short, long, value_name = "NAME")]
    organization: Option<String>,
}

struct Row {
    name: String,
    current: bool,
    locked: bool,
    written: Option<Timestamp>,
    resources: Option<usize>,
}

impl List {
    pub async fn run(self, context: &Context) -> Outcome {
        let project = match &self.project {
            Some(name) => Some(name.as_str()),
            None if self.all => None,
            None => Some(context.project()?.name.as_str()),
        };
        let (backend, current) = (context.backend().await?, context.stack().await.ok());
        let mut listed: Vec<_> = match backend.summaries(project).await? {
            Some(summaries) => {
                summaries.into_iter().map(|summary| (summary.name.clone(), Some(summary))).collect()
            }
            None => backend.list(project).await?.into_iter().map(|name| (name, None)).collect(),
        };
        listed.retain(|(name, _)| {
            self.organization.as_ref().is_none_or(|wanted| wanted == name.organization())
        });
        let rows = stream::iter(listed).map(|(name, summary)| {
            let is_current = current.as_ref().is_some_and(|current| *current.name() == name);
            self.row(Stack::new(context, backend.stack(name)), summary, is_current)
        });
        let rows: Vec<Option<Row>> = rows.buffered(READ_AT_ONCE).try_collect().await?;
        let rows = rows.into_iter().flatten();
        Ok(match self.json {
            true => terminal::print_json(&rows.map(Row::into_json).collect::<Vec<_>>()),
            false => terminal::print_table(["NAME", "LAST CHANGED", "RESOURCES"], rows.map(Row::into_cells)),
        }?)
    }

    async fn row(
        &self,
        stack: Stack,
        summary: Option<StackSummary>,
        current: bool,
    ) -> Result<Option<Row>, Diagnostic> {
        if let Some(tag) = &self.tag {
            let (name, value) =
                tag.split_once('=').map_or((tag.as_str(), None), |(name, value)| (name, Some(value)));
            let tags = stack.stored.tags().await?;
            let is_tagged = tags.get(name).is_some_and(|own| value.is_none_or(|value| own == value));
            if !is_tagged {
                return Ok(None);
            }
        }
        if let Some(StackSummary { is_locked, written, resources, .. }) = summary {
            return Ok(Some(Row { name: stack.label(), current, locked: is_locked, written, resources }));
        }
        // One damaged stack must not hide the others.
        let state = stack.stored.read().await;
        let state =
            state.map_err(|error| stack.workspace.notice(&error.with_severity(Severity::Warning))).ok();
        Ok(Some(Row {
            name: stack.label(),
            current,
            locked: stack.stored.is_locked().await?,
            written: state.as_ref().and_then(|state| state.written()),
            resources: state.and_then(|state| state.resource_count().ok()),
        }))
    }
}

impl Row {
    fn into_json(self) -> serde_json::Value {
        let mut row = json!({ "name": self.name, "current": self.current, "updateInProgress": self.locked });
        self.written.into_iter().for_each(|time| row["lastUpdate"] = terminal::json_time(time).into());
        self.resources.into_iter().for_each(|count| row["resourceCount"] = count.into());
        row
    }

    fn into_cells(self) -> [String; 3] {
        let time =
            if self.locked { Some("in progress".to_owned()) } else { self.written.map(terminal::local_time) };
        let name = self.name + if self.current { "*" } else { "" };
        [Some(name), time, self.resources.map(|count| count.to_string())]
            .map(|cell| cell.unwrap_or("n/a".to_owned()))
    }
}
