//! Where credentials come from.

use std::path::PathBuf;

use serde_json::Value as Json;

use super::sessions::SingleSignOn;
use super::{Aws, Credentials, Role};
use crate::renewal::{Expiring, time_at};
use crate::{Attempt, field, output_of, read_file};

pub(super) enum Source {
    Keys(Credentials),
    Process(String),
    WebIdentity(Role, PathBuf),
    Role(Role, Box<Source>),
    SingleSignOn(SingleSignOn),
    /// The session of `aws login`.
    Login(String),
    Container,
    Instance,
}

impl Source {
    pub fn find(aws: &Aws) -> Attempt<Self> {
        // A profile in the options outranks the variables, and one in `AWS_PROFILE` does not.
        let source = match Self::of_variables(aws).filter(|_| aws.options.profile.is_none()) {
            Some(source) => source?,
            None if aws.profile == "default" && !aws.profiles.has("default") => Self::of_machine(aws),
            None => Self::of_profile(aws, &aws.profile, &mut Vec::new())?.unwrap_or(Self::of_machine(aws)),
        };
        Ok(match &aws.options.role {
            Some(arn) => Self::Role(Role { arn: arn.clone(), ..Role::default() }, source.into()),
            None => source,
        })
    }

    fn of_variables(aws: &Aws) -> Option<Attempt<Self>> {
        let get = |names: &[&str]| aws.environment.first(names).map(str::to_owned);
        let id = get(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]);
        if let Some((id, secret)) = id.zip(get(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"])) {
            return Some(Ok(Self::Keys(Credentials { id, secret, token: get(&["AWS_SESSION_TOKEN"]) })));
        }
        let file = aws.environment.path("AWS_WEB_IDENTITY_TOKEN_FILE")?;
        let role = |arn| Role { arn, session: get(&["AWS_ROLE_SESSION_NAME"]), ..Role::default() };
        let source = get(&["AWS_ROLE_ARN"]).map(|arn| Self::WebIdentity(role(arn), file));
        Some(source.ok_or_else(|| "AWS_WEB_IDENTITY_TOKEN_FILE is set, and AWS_ROLE_ARN is not".into()))
    }

    fn of_machine(aws: &Aws) -> Self {
        let names = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
        if aws.environment.first(&names).is_some() { Self::Container } else { Self::Instance }
    }

    /// `chain` holds the profiles whose source this one is.
    fn of_profile<'a>(aws: &'a Aws, name: &'a str, chain: &mut Vec<&'a str>) -> Attempt<Option<Self>> {
        let get = |key| aws.profiles.get(name, key);
        let own = |key| get(key).map(str::to_owned);
        let wrong = |reason: &str| format!("the profile `{name}` {reason}");
        if !aws.profiles.has(name) {
            return Err(wrong("is in neither of AWS's config and credentials files"));
        }
        let keys = own("aws_access_key_id").zip(own("aws_secret_access_key"));
        let keys =
            keys.map(|(id, secret)| Self::Keys(Credentials { id, secret, token: own("aws_session_token") }));
        // As another's source, a profile with keys gives those, whatever role it names.
        let arn = own("role_arn").filter(|_| chain.is_empty() || keys.is_none());
        if arn.is_some() && chain.contains(&name) {
            return Err(wrong("is its own source"));
        }
        chain.push(name);
        let direct = (keys.or(SingleSignOn::of(&aws.profiles, name)?.map(Self::SingleSignOn)))
            .or(own("login_session").map(Self::Login))
            .or(own("credential_process").map(Self::Process));
        let Some(arn) = arn else { return Ok(direct) };
        if get("mfa_serial").is_some() {
            return Err(wrong(
                "needs an MFA code; set the variables that `aws configure export-credentials` gives",
            ));
        }
        let seconds = get("duration_seconds").map(str::parse).transpose();
        let seconds = seconds.map_err(|_| wrong("has a duration_seconds that is not a number"))?;
        let (session, external_id) = (own("role_session_name"), own("external_id"));
        let role = Role { arn, session, external_id, seconds, ..Role::default() };
        let base = match (get("source_profile"), get("credential_source"), get("web_identity_token_file")) {
            (Some(source), ..) if source != name => Self::of_profile(aws, source, chain)?,
            (None, Some("Environment"), _) => Self::of_variables(aws).transpose()?,
            (None, Some("Ec2InstanceMetadata"), _) => Some(Self::Instance),
            (None, Some("EcsContainer"), _) => Some(Self::Container),
            (None, None, Some(file)) => {
                return Ok(Some(Self::WebIdentity(role, aws.environment.absolute(file))));
            }
            _ => direct,
        };
        let base = base.ok_or_else(|| wrong("names a role, and no credentials to assume it with"))?;
        Ok(Some(Self::Role(role, base.into())))
    }
}

impl Aws {
    pub(super) async fn redeem(&self, mut source: &Source) -> Attempt<Expiring<Credentials>> {
        let mut roles = Vec::new();
        let mut credentials = loop {
            break match source {
                Source::Role(role, base) => {
                    roles.push(role);
                    source = base;
                    continue;
                }
                Source::Keys(keys) => Expiring { value: keys.clone(), end: None },
                Source::Process(line) => self.run_process(line).await?,
                Source::WebIdentity(role, file) => {
                    self.assume_as_web_identity(role, &read_file(file)?).await?
                }
                Source::SingleSignOn(session) => self.single_sign_on(session).await?,
                Source::Login(session) => self.login(session).await?,
                Source::Container => self.container_role().await?,
                Source::Instance => self.instance_role().await.map_err(|cause| {
                    format!("none are in the variables or in the profile `{}`, and {cause}", self.profile)
                })?,
            };
        };
        for role in roles.into_iter().rev() {
            credentials = self.assume_with(role, &credentials.value).await?;
        }
        Ok(credentials)
    }

    /// It keeps the terminal, since it may ask for a password or a code.
    async fn run_process(&self, line: &str) -> Attempt<Expiring<Credentials>> {
        let [shell, flag] = plumb_base::SHELL;
        let mut command = self.environment.command(shell);
        command.args([flag, line]);
        described_by(&output_of(command, "credential_process").await?)
    }
}

/// Reads credentials as a process, a container or an instance gives them.
pub(super) fn described_by(answer: &Json) -> Attempt<Expiring<Credentials>> {
    let token =
        field(answer, "/SessionToken").or(field(answer, "/Token")).ok().filter(|token| !token.is_empty());
    let value =
        Credentials { id: field(answer, "/AccessKeyId")?, secret: field(answer, "/SecretAccessKey")?, token };
    Ok(Expiring { value, end: time_at(answer, "/Expiration")? })
}
