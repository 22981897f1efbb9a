//! `login`, `logout` and `whoami`: which backend holds the state.

use clap::Args;
use plumb_state::redact_url;
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::terminal;

#[derive(Args)]
#[group(multiple = false)]
struct Place {
    /// A file://, s3://, gs://, azblob:// or postgres:// URL
    url: Option<String>,
    #[arg(short, long, hide = true)]
    cloud_url: Option<String>,
    /// The backend in your home folder
    #[arg(short, long)]
    local: bool,
}

impl Place {
    fn url(self, context: &Context) -> Option<String> {
        self.url.or(self.cloud_url).or_else(|| self.local.then(|| context.local_backend_url()))
    }
}

/// Choose where state is kept. Pulumi shares the choice
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb login s3://my-bucket/state\n  plumb login --local")]
pub struct Login {
    #[command(flatten)]
    place: Place,
}

impl Login {
    pub async fn run(self, context: &Context) -> Outcome {
        let url = self.place.url(context).map_or_else(|| context.backend_url(), Ok)?;
        let backend = context.open_backend(&url).await?;
        context.home().log_in(&url)?;
        if let Some(other) = context.demanded_backend_url()?.filter(|other| *other != url) {
            let other = redact_url(&other);
            terminal::tell(&format!(
                "Here, PULUMI_BACKEND_URL or the project's `backend` overrides this with {other}."
            ));
        }
        Ok(terminal::print(&format!("Logged in to {}", backend.url()))?)
    }
}

/// Forget a login. No state is deleted
#[derive(Args)]
#[command(after_help = "Example:\n  plumb logout")]
pub struct Logout {
    #[command(flatten)]
    place: Place,
    /// Forget every login, Pulumi Cloud's too
    #[arg(long, conflicts_with = "Place")]
    all: bool,
}

impl Logout {
    pub fn run(self, context: &Context) -> Outcome {
        if self.all {
            context.home().log_out(None)?;
            return Ok(terminal::print("Logged out of everything")?);
        }
        let url = self.place.url(context).map_or_else(|| context.backend_url(), Ok)?;
        context.home().log_out(Some(&url))?;
        Ok(terminal::print(&format!("Logged out of {}", redact_url(&url)))?)
    }
}

/// Print the user's name, and with --verbose the backend
#[derive(Args)]
#[command(after_help = "Example:\n  plumb whoami --verbose")]
pub struct Whoami {
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Whoami {
    pub async fn run(self, context: &Context) -> Outcome {
        let (user, url) =
            (whoami::username().unwrap_or_else(|_| "unknown".to_owned()), context.backend().await?.url());
        Ok(match (self.json, context.globals.verbose > 0) {
            (true, _) => terminal::print_json(&json!({ "user": user, "url": url })),
            (false, true) => terminal::print(&format!("User: {user}\nBackend URL: {url}")),
            (false, false) => terminal::print(&user),
        }?)
    }
}
