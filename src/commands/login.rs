//! `login`, `logout`, `whoami` and `org`: which backend holds the state, and who one is to it.

use std::time::Duration;

use clap::{Args, Subcommand};
use plumb_core::Diagnostic;
use plumb_project::files;
use plumb_state::codes::NOT_LOGGED_IN;
use plumb_state::{Proof, Service, redact_url, service_url};
use serde_json::json;

use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

#[derive(Args)]
#[group(multiple = false)]
struct Place {
    /// A file://, s3://, gs://, azblob:// or postgres:// URL, or Pulumi Cloud's: https://api.pulumi.com
    url: Option<String>,
    #[arg(short, long, hide = true)]
    cloud_url: Option<String>,
    /// The backend in your home folder
    #[arg(short, long)]
    local: bool,
}

impl Place {
    fn url(self, context: &Context) -> Result<String, Diagnostic> {
        let given = self.url.or(self.cloud_url).or_else(|| self.local.then(|| context.local_backend_url()));
        given.map_or_else(|| context.backend_url(), |url| Ok(service_url(&url).unwrap_or(url)))
    }
}

/// Choose where state is kept. Pulumi shares the choice
#[derive(Args)]
#[command(after_help = "Examples:\n  plumb login s3://my-bucket/state\n  plumb login --local\n  \
    plumb login https://api.pulumi.com --default-org acme")]
pub struct Login {
    #[command(flatten)]
    place: Place,
    /// The organization of a stack's name that gives none
    #[arg(long, value_name = "NAME")]
    default_org: Option<String>,
    /// Do not check the service's certificate
    #[arg(long)]
    insecure: bool,
    #[command(flatten)]
    oidc: Oidc,
}

#[derive(Args)]
struct Oidc {
    /// Trade this token of a CI system, or the one in file://PATH, for one of the service
    #[arg(long, value_name = "TOKEN", requires = "oidc_org")]
    oidc_token: Option<String>,
    /// The organization that trusts its issuer
    #[arg(long, value_name = "NAME", requires = "oidc_token")]
    oidc_org: Option<String>,
    /// Get a token of this team
    #[arg(long, value_name = "NAME", requires = "oidc_token", conflicts_with = "oidc_user")]
    oidc_team: Option<String>,
    /// Get a token of this user
    #[arg(long, value_name = "NAME", requires = "oidc_token")]
    oidc_user: Option<String>,
    /// How long the token lasts, by default 2h
    #[arg(long, value_name = "TIME", requires = "oidc_token")]
    oidc_expiration: Option<jiff::SignedDuration>,
}

impl Oidc {
    fn proof(self, context: &Context) -> Result<Proof, Diagnostic> {
        let (Some(token), Some(organization)) = (self.oidc_token, self.oidc_org) else {
            return Ok(Proof::AtHand);
        };
        let token = match token.strip_prefix("file://").map(|path| context.environment().absolute(path)) {
            Some(path) => {
                plumb_base::text::read(&path).map_err(|error| files::failure("read", &path, &error))?
            }
            None => token,
        };
        let scope = self
            .oidc_team
            .map(|team| format!("team:{team}"))
            .or(self.oidc_user.map(|user| format!("user:{user}")));
        let lifetime = self.oidc_expiration.map_or(Duration::from_hours(2), |time| time.unsigned_abs());
        Ok(Proof::Oidc {
            token: token.trim().to_owned(),
            organization,
            scope: scope.unwrap_or_default(),
            lifetime,
        })
    }
}

impl Login {
    pub async fn run(self, context: &Context) -> Outcome {
        let url = self.place.url(context)?;
        let user = if service_url(&url).is_some() {
            let service = log_in(context, &url, self.oidc.proof(context)?, self.insecure).await?;
            self.default_org
                .iter()
                .try_for_each(|name| context.logins()?.set_default_organization(&url, name))?;
            format!(" as {}", service.user().name)
        } else if self.insecure || self.default_org.is_some() || self.oidc.oidc_token.is_some() {
            return Err(only_for_a_service("--insecure, --default-org and --oidc-token").into());
        } else {
            context.open_backend(&url).await?;
            context.logins()?.log_in(&url).map(|()| String::new())?
        };
        if let Some(other) = context.demanded_backend_url()?.filter(|other| *other != url) {
            let other = redact_url(&other);
            terminal::tell(&format!(
                "Here, PULUMI_BACKEND_URL or the project's `backend` overrides this with {other}."
            ));
        }
        Ok(terminal::print(&plumb_display::printable(&format!("Logged in to {}{user}", redact_url(&url))))?)
    }
}

/// Where no token at hand is good, a person is asked for one.
async fn log_in(context: &Context, url: &str, proof: Proof, insecure: bool) -> Result<Service, Diagnostic> {
    let may_ask = context.interactive && matches!(proof, Proof::AtHand);
    match Service::log_in(url, proof, insecure, context.backend_settings()?).await {
        Err(error) if error.code == NOT_LOGGED_IN && may_ask => {
            let token =
                terminal::ask_hidden("An access token, from your account's settings in the console:")?;
            let proof = Proof::AccessToken(token.trim().to_owned());
            Service::log_in(url, proof, insecure, context.backend_settings()?).await
        }
        Err(error) if error.code == NOT_LOGGED_IN && error.notes.is_empty() => {
            Err(error.remedy("set PULUMI_ACCESS_TOKEN, or run this at a terminal to paste a token"))
        }
        outcome => outcome,
    }
}

fn only_for_a_service(what: &str) -> Diagnostic {
    exit::usage(
        format!("{what} are for Pulumi Cloud, and the backend is a self-managed one"),
        "log in to an https:// URL",
    )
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
            context.logins()?.log_out(None)?;
            return Ok(terminal::print("Logged out of everything")?);
        }
        let url = self.place.url(context)?;
        context.logins()?.log_out(Some(&url))?;
        Ok(terminal::print(&format!("Logged out of {}", redact_url(&url)))?)
    }
}

/// Print the user's name, and with --verbose the organizations and the backend
#[derive(Args)]
#[command(after_help = "Example:\n  plumb whoami --verbose")]
pub struct Whoami {
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Whoami {
    pub async fn run(self, context: &Context) -> Outcome {
        let backend = context.backend().await?;
        let (account, url) = (backend.service().map(Service::user), backend.url());
        let user =
            account.map_or_else(|| whoami::username().unwrap_or("unknown".into()), |own| own.name.clone());
        let (mut fields, mut lines) = (json!({ "user": user, "url": url }), vec![format!("User: {user}")]);
        if let Some(account) = account {
            fields["organizations"] = json!(account.organizations);
            account.token.iter().for_each(|token| fields["tokenInformation"] = token.clone());
            lines.push(format!("Organizations: {}", account.organizations.join(", ")));
        }
        lines.push(format!("Backend URL: {url}"));
        let lines = if context.globals.verbose > 0 { lines } else { vec![user] };
        Ok(match self.json {
            true => terminal::print_json(&fields),
            false => lines.iter().try_for_each(|line| terminal::print(&plumb_display::printable(line))),
        }?)
    }
}

/// Show or choose the default organization in Pulumi Cloud
#[derive(Args)]
#[command(after_help = "Example:\n  plumb org set-default acme")]
pub struct Org {
    #[command(subcommand)]
    action: Option<OrgAction>,
}

#[derive(Subcommand)]
enum OrgAction {
    /// Print the organization of a stack's name that gives none
    #[command(after_help = "Example:\n  plumb org get-default")]
    GetDefault,
    /// Choose that organization. Pulumi shares the choice
    #[command(after_help = "Example:\n  plumb org set-default acme")]
    SetDefault { name: String },
}

impl Org {
    pub async fn run(self, context: &Context) -> Outcome {
        let backend = context.backend().await?;
        let url = backend.service().ok_or_else(|| only_for_a_service("organizations"))?.url();
        let default = plumb_display::printable(backend.default_organization());
        Ok(match self.action {
            None => terminal::print(&format!("Current Backend: {url}\nDefault Org: {default}")),
            Some(OrgAction::GetDefault) => terminal::print(&default),
            Some(OrgAction::SetDefault { name }) => context.logins()?.set_default_organization(url, &name),
        }?)
    }
}
