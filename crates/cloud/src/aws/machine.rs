//! The roles of containers and instances.

use std::net::IpAddr;

use reqwest::Url;

use super::source::described_by;
use super::{Aws, Credentials};
use crate::renewal::Expiring;
use crate::request::ask_machine;
use crate::{Attempt, parse_json, read_file};

/// The agents of ECS and of EKS.
const AGENTS: [&str; 4] = ["169.254.170.2", "169.254.170.23", "[fd00:ec2::23]", "localhost"];

impl Aws {
    pub(super) async fn container_role(&self) -> Attempt<Expiring<Credentials>> {
        let get = |name| self.environment.get(name);
        let relative = get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
        let url = relative.map(|path| format!("http://{}{path}", AGENTS[0]));
        let url = url.as_deref().or(get("AWS_CONTAINER_CREDENTIALS_FULL_URI"));
        let is_safe = |url: &Url| {
            let host = url.host_str().unwrap_or_default();
            let is_loopback =
                host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
            url.scheme() == "https" || AGENTS.contains(&host) || is_loopback
        };
        let url = url.and_then(|url| url.parse().ok()).filter(is_safe);
        let url = url.ok_or("AWS_CONTAINER_CREDENTIALS_FULL_URI is neither an https URL nor a local one")?;
        let token = match self.environment.path("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
            Some(file) => Some(read_file(&file)?),
            None => get("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(str::to_owned),
        };
        let request = |client: reqwest::Client| {
            token.iter().fold(client.get(url), |request, token| request.header("authorization", token))
        };
        described_by(&ask_machine(&self.environment, request).await?.success()?.json()?)
    }

    pub(super) async fn instance_role(&self) -> Attempt<Expiring<Credentials>> {
        let roles = self.instance_metadata("iam/security-credentials/").await?;
        let role = roles.lines().next().ok_or("the instance has no role")?;
        let answer = self.instance_metadata(&format!("iam/security-credentials/{role}")).await?;
        described_by(&parse_json(answer.as_bytes(), "the instance's answer")?)
    }

    pub(super) async fn instance_metadata(&self, path: &str) -> Attempt<String> {
        if self.is_on("ec2_metadata_disabled") {
            return Err("AWS_EC2_METADATA_DISABLED is set".into());
        }
        let mode = self.setting("ec2_metadata_service_endpoint_mode");
        let usual = match mode.is_some_and(|mode| mode.eq_ignore_ascii_case("IPv6")) {
            true => "http://[fd00:ec2::254]",
            false => "http://169.254.169.254",
        };
        let server = self.setting("ec2_metadata_service_endpoint").unwrap_or(usual).trim_end_matches('/');
        let open = |client: reqwest::Client| {
            let request = client.put(format!("{server}/latest/api/token")).header("content-length", 0);
            request.header("x-aws-ec2-metadata-token-ttl-seconds", 60)
        };
        // A token's answer does not reach a container on an instance with a hop limit of 1.
        let token = match ask_machine(&self.environment, open).await.and_then(|answer| answer.success()) {
            Err(cause) if self.is_on("ec2_metadata_v1_disabled") => return Err(cause),
            answer => answer.ok(),
        };
        let read = |client: reqwest::Client| {
            let request = client.get(format!("{server}/latest/meta-data/{path}"));
            token
                .iter()
                .fold(request, |request, token| request.header("x-aws-ec2-metadata-token", token.text()))
        };
        let answer = ask_machine(&self.environment, read).await.and_then(|answer| answer.success());
        Ok(answer.map_err(|cause| format!("no instance gives any ({cause})"))?.text().to_owned())
    }
}
