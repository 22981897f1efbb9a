//! A policy pack, behind the engine's [`Policy`] trait.

mod config;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, Resource, Urn};
use plumb_engine::Events;
use plumb_engine::deployment::{Declared, Policy};
use plumb_engine::event::{Enforcement, Violation};
use plumb_engine::monitor::RunInfo;
use plumb_proto::analyzer_client::AnalyzerClient;
use plumb_proto::{self as pb, EnforcementLevel, MAX_MESSAGE};
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

use crate::child::{Child, is_unanswered};
use crate::runtime::{Config, PluginLaunch, Role, Site};
use crate::server::Server;
use crate::wire::value::{Encoder, decode_properties};
use crate::wire::{self, encode_dependencies, optional_text, present, urn_texts};
use crate::{Host, Project, codes};

/// Packs read secrets, but no references.
const ENCODER: Encoder = Encoder { secrets: true, ..Encoder::PLAIN };

/// A running policy pack, which serves one run. It is ended when this is dropped.
pub struct PolicyPack {
    child: Child,
    _server: Server,
    name: String,
    version: String,
    /// Whether any policy is set to remediate. If none is, the pack is not asked to.
    remediates: bool,
}

impl Host {
    /// Starts the pack in `folder`. `config` is a JSON file of levels and settings, by policy.
    pub async fn policy_pack(
        &self,
        folder: &Path,
        config: Option<&Path>,
        info: &RunInfo,
        stack_tags: &BTreeMap<String, String>,
        events: &Events,
    ) -> Result<PolicyPack, Diagnostic> {
        let folder = path_clean::clean(self.site().environment.absolute(folder));
        let misconfigured = |fault: String| {
            Diagnostic::error(
                codes::POLICY_PACK_FAILED,
                format!("cannot configure the policy pack in {}: {fault}", folder.display()),
            )
            .remedy("correct the JSON file that --policy-pack-config names")
        };
        let given = config.map(config::read).transpose().map_err(misconfigured)?.unwrap_or_default();
        let mut pack = PolicyPack::start(&folder, self, info, stack_tags, events).await?;
        let described = pack.answer(pack.client().get_analyzer_info(pb::Empty {}).await).await?;
        for name in config::strangers(&described, &given) {
            let message = format!("the policy pack `{}` has no policy `{name}` to configure", described.name);
            events.report(
                Diagnostic::warning(codes::POLICY_PACK_FAILED, message).remedy("check the name's spelling"),
            );
        }
        let policy_config = config::reconcile(&described, &given).map_err(misconfigured)?;
        pack.remediates =
            policy_config.values().any(|config| config.enforcement_level() == EnforcementLevel::Remediate);
        pack.name = described.name;
        pack.version = present(pack.version).unwrap_or(described.version);
        if described.supports_config {
            pack.answer(pack.client().configure(pb::ConfigureAnalyzerRequest { policy_config }).await)
                .await?;
        } else if !given.is_empty() {
            return Err(misconfigured("its policy SDK is too old to take a config".to_owned()));
        }
        Ok(pack)
    }
}

/// Older packs learn of the run only from these.
fn variables(info: &RunInfo) -> Vec<(String, String)> {
    let facts = [
        ("ORGANIZATION", &info.organization),
        ("PROJECT", &info.project),
        ("STACK", &info.stack),
        ("DRY_RUN", &info.preview.to_string()),
    ];
    let under = |prefix| facts.map(|(name, value)| (format!("{prefix}_{name}"), value.clone()));
    under("PULUMI").into_iter().chain(under("PULUMI_NODEJS")).collect()
}

impl PolicyPack {
    async fn start(
        folder: &Path,
        host: &Host,
        info: &RunInfo,
        stack_tags: &BTreeMap<String, String>,
        events: &Events,
    ) -> Result<Self, Diagnostic> {
        let manifest =
            crate::project::Manifest::read(&folder.join("PulumiPolicy.yaml"), codes::POLICY_PACK_FAILED)?;
        let project = Project { root: folder.to_owned(), runtime: manifest.runtime, ..Project::default() };
        let (server, name) = (Server::for_events(events)?, folder.display().to_string());
        let (label, engine) = (format!("the policy pack in {name}"), server.address.clone());
        let launch = PluginLaunch {
            label,
            role: Role::PolicyPack,
            engine: &engine,
            folder,
            variables: variables(info),
            config: Config::of(info),
            events,
        };
        let child =
            Site::of_project(&project, &host.site().environment).language().start_plugin(launch).await?;
        let greeting = pb::HandshakeRequest {
            engine_address: engine,
            root_directory: Some(name.clone()),
            program_directory: Some(name.clone()),
        };
        let pack = Self {
            child,
            _server: server,
            name,
            version: manifest.version.unwrap_or_default(),
            remediates: false,
        };
        pack.optional_answer(pack.client().handshake(greeting).await).await?;
        let stack = pb::AnalyzerStackConfigureRequest {
            stack: info.stack.clone(),
            project: info.project.clone(),
            organization: info.organization.clone(),
            dry_run: info.preview,
            config_secret_keys: wire::secret_keys(info),
            config: wire::config(info),
            tags: stack_tags.clone(),
        };
        pack.optional_answer(pack.client().configure_stack(stack).await).await?;
        Ok(pack)
    }

    fn client(&self) -> AnalyzerClient<Channel> {
        AnalyzerClient::new(self.child.channel.clone()).max_decoding_message_size(MAX_MESSAGE)
    }

    async fn answer<T>(&self, outcome: Result<Response<T>, Status>) -> Result<T, Diagnostic> {
        match outcome {
            Ok(response) => Ok(response.into_inner()),
            Err(status) if is_unanswered(&status) => Err(self.child.explain_silence().await),
            Err(status) => {
                let message = format!("the policy pack `{}` failed: {}", self.name, status.message().trim());
                Err(Diagnostic::error(codes::POLICY_PACK_FAILED, message)
                    .remedy("mend the policy, or disable it in the pack's config"))
            }
        }
    }

    /// For calls that older packs do not have.
    async fn optional_answer<T: Default>(
        &self,
        outcome: Result<Response<T>, Status>,
    ) -> Result<T, Diagnostic> {
        match outcome {
            Err(status) if status.code() == Code::Unimplemented => Ok(T::default()),
            outcome => self.answer(outcome).await,
        }
    }

    fn violation(
        &self,
        policy: String,
        message: String,
        urn: Option<Urn>,
        enforcement: Enforcement,
    ) -> Violation {
        let (pack, pack_version) = (self.name.clone(), self.version.clone());
        Violation { pack, pack_version, policy, message: message.trim().to_owned(), urn, enforcement }
    }

    fn violations(&self, answer: pb::AnalyzeResponse, urn: Option<&Urn>) -> Vec<Violation> {
        let decode = |wire: pb::AnalyzeDiagnostic| {
            let enforcement = match EnforcementLevel::try_from(wire.enforcement_level) {
                Ok(EnforcementLevel::Disabled) => return None,
                Ok(EnforcementLevel::Advisory) => Enforcement::Advisory,
                // What is still wrong after remediation stops the run, and so does a level that Plumb does not know.
                _ => Enforcement::Mandatory,
            };
            let urn = wire.urn.parse().ok().or_else(|| urn.cloned());
            Some(self.violation(
                wire.policy_name,
                present(wire.message).unwrap_or(wire.description),
                urn,
                enforcement,
            ))
        };
        answer.diagnostics.into_iter().filter_map(decode).collect()
    }
}

/// Keys that start with `__` are the engine's and the SDKs' own.
fn visible(properties: &Properties) -> Option<pb::Struct> {
    let mut wire = ENCODER.properties(properties)?;
    wire.fields.retain(|key, _| !key.starts_with("__"));
    Some(wire)
}

fn request(
    resource: &Resource,
    declared: &Declared,
    properties: Option<pb::Struct>,
    provider: Option<&Resource>,
) -> pb::AnalyzeRequest {
    let plumb_core::resource::CustomTimeouts { create, update, delete, read } = *resource.custom_timeouts;
    pb::AnalyzeRequest {
        r#type: resource.urn.type_token().to_owned(),
        urn: resource.urn.to_string(),
        name: resource.urn.name().to_owned(),
        properties,
        options: Some(pb::AnalyzerResourceOptions {
            protect: resource.protect,
            ignore_changes: resource.ignore_changes.clone(),
            delete_before_replace: declared.delete_before_replace.unwrap_or_default(),
            delete_before_replace_defined: declared.delete_before_replace.is_some(),
            aliases: urn_texts(&declared.aliases),
            additional_secret_outputs: resource.additional_secret_outputs.clone(),
            custom_timeouts: Some(pb::analyzer_resource_options::Timeouts { create, update, delete, read }),
            parent: optional_text(resource.parent.as_ref()),
        }),
        provider: provider.map(|provider| pb::AnalyzerProviderResource {
            r#type: provider.urn.type_token().to_owned(),
            urn: provider.urn.to_string(),
            name: provider.urn.name().to_owned(),
            properties: visible(&provider.inputs),
        }),
    }
}

#[async_trait]
impl Policy for PolicyPack {
    async fn remediate(
        &self,
        resource: &mut Resource,
        declared: &Declared,
        provider: Option<&Resource>,
    ) -> Result<Vec<Violation>, Diagnostic> {
        if !self.remediates {
            return Ok(Vec::new());
        }
        let request = request(resource, declared, ENCODER.properties(&resource.inputs), provider);
        let mut violations = Vec::new();
        for remedy in self.optional_answer(self.client().remediate(request).await).await?.remediations {
            let (message, enforcement) = match (remedy.properties, present(remedy.diagnostic)) {
                (_, Some(warning)) => (warning, Enforcement::Advisory),
                (None, None) => continue,
                (properties, None) => {
                    let mut inputs = decode_properties(properties)?;
                    inherit_secrecy(&mut inputs, &resource.inputs);
                    resource.inputs = inputs;
                    (remedy.description, Enforcement::Remediated)
                }
            };
            violations.push(self.violation(
                remedy.policy_name,
                message,
                Some(resource.urn.clone()),
                enforcement,
            ));
        }
        Ok(violations)
    }

    async fn analyze(
        &self,
        resource: &Resource,
        declared: &Declared,
        provider: Option<&Resource>,
    ) -> Result<Vec<Violation>, Diagnostic> {
        let outcome =
            self.client().analyze(request(resource, declared, visible(&resource.inputs), provider)).await;
        Ok(self.violations(self.answer(outcome).await?, Some(&resource.urn)))
    }

    async fn analyze_stack(
        &self,
        resources: &[(Arc<Resource>, Declared)],
    ) -> Result<Vec<Violation>, Diagnostic> {
        let by_urn: HashMap<_, _> =
            resources.iter().map(|(resource, _)| (&resource.urn, &**resource)).collect();
        let describe = |(resource, declared): &(Arc<Resource>, Declared)| {
            let provider =
                resource.provider.as_ref().and_then(|reference| by_urn.get(&reference.urn).copied());
            let pb::AnalyzeRequest { r#type, properties, urn, name, options, provider } =
                request(resource, declared, visible(&resource.outputs), provider);
            pb::AnalyzerResource {
                r#type,
                properties,
                urn,
                name,
                options,
                provider,
                parent: optional_text(resource.parent.as_ref()),
                dependencies: urn_texts(&resource.dependencies),
                property_dependencies: encode_dependencies(&resource.property_dependencies),
            }
        };
        let request = pb::AnalyzeStackRequest { resources: resources.iter().map(describe).collect() };
        Ok(self.violations(self.optional_answer(self.client().analyze_stack(request).await).await?, None))
    }
}
