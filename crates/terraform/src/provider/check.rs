//! Checks inputs and settings, and makes up names.

use plumb_core::{Diagnostic, Properties, PropertyPath, Value};
use plumb_engine::provider::{Autonaming, CheckRequest, Checked, ProviderResult};

use super::calls::{Calls, encode};
use super::identity::GENERATED;
use crate::codes;
use crate::convert::{mark_sensitive, settings_to_cty, to_cty};
use crate::cty::Cty;
use crate::plugin::Method;
use crate::schema::{Field, Kind};
use crate::wire::{self, CAPABILITIES};

/// Providers enable features by the version of Terraform that they are told of. This one has write-only attributes.
const TERRAFORM_VERSION: &str = "1.11.0";
const RANDOM_DIGITS: usize = 7;

impl Calls<'_> {
    pub async fn check(&self, request: CheckRequest<'_>) -> ProviderResult<Checked> {
        let mut inputs = self.with_secrets_marked(request.inputs);
        let (mut config, name) = match (to_cty(&self.kind.ty, &inputs), default_name(self.kind, &request)) {
            (Ok(config), Ok(name)) => (config, name),
            (Err(failure), _) | (_, Err(failure)) => return Ok(Checked { inputs, failures: vec![failure] }),
        };
        let Some(name) = name else {
            return Ok(self.checked(inputs, &self.validate(Method::ValidateResource, &config).await?));
        };
        config.set("name", name.as_str().map_or(Cty::Unknown, Cty::from));
        let named = self.validate(Method::ValidateResource, &config).await?;
        // An optional name may conflict with what the program gave in its place, such as `namePrefix`.
        if count_errors(&named) > 0 && !needs_name(self.kind) {
            config.set("name", Cty::Null);
            let unnamed = self.validate(Method::ValidateResource, &config).await?;
            if count_errors(&unnamed) < count_errors(&named) {
                return Ok(self.checked(inputs, &unnamed));
            }
        }
        inputs.insert("name".into(), name);
        inputs.insert(GENERATED.into(), vec![Value::from("name")].into());
        Ok(self.checked(inputs, &named))
    }

    pub async fn check_settings(&self, settings: &Properties) -> ProviderResult<Checked> {
        let settings = self.with_secrets_marked(settings);
        let config = match settings_to_cty(&self.kind.ty, &settings) {
            Ok(config) => encode(&config),
            Err(misfit) => return Ok(Checked { inputs: settings, failures: vec![misfit] }),
        };
        let answer: wire::ValidateProviderResponse =
            self.client.call(Method::ValidateProvider, wire::ValidateProviderRequest { config }).await?;
        Ok(self.checked(settings, &answer.diagnostics))
    }

    pub async fn configure(&self, settings: &Properties) -> ProviderResult<()> {
        let config = encode(&settings_to_cty(&self.kind.ty, &self.with_secrets_marked(settings))?);
        let request = wire::ConfigureRequest {
            terraform_version: TERRAFORM_VERSION.into(),
            config,
            capabilities: CAPABILITIES,
        };
        let answer: wire::Diagnostics = self.client.call(Method::Configure, request).await?;
        Ok(self.succeed(&answer.diagnostics)?)
    }

    pub fn with_secrets_marked(&self, inputs: &Properties) -> Properties {
        let mut inputs = inputs.clone();
        mark_sensitive(&self.kind.ty, &mut inputs);
        self.messages.hide_secrets_of(&inputs);
        inputs
    }

    fn checked(&self, inputs: Properties, diagnostics: &[wire::Diagnostic]) -> Checked {
        let mut failures = self.errors(diagnostics);
        for path in failures.iter_mut().filter_map(|failure| failure.path.as_mut()) {
            *path = path.outermost_secret(&inputs).unwrap_or_else(|| path.clone());
        }
        Checked { inputs, failures }
    }
}

fn count_errors(diagnostics: &[wire::Diagnostic]) -> usize {
    diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count()
}

fn needs_name(kind: &Kind) -> bool {
    kind.name_field().is_some_and(Field::is_required)
}

/// The name of a resource whose program gives none: the one that it has, or else a new one.
fn default_name(kind: &Kind, request: &CheckRequest<'_>) -> Result<Option<Value>, Diagnostic> {
    let name_in = |inputs: &Properties| inputs.get("name").filter(|name| !name.is_null()).cloned();
    if kind.name_field().is_none() || name_in(request.inputs).is_some() {
        return Ok(None);
    }
    let old = name_in(request.old_inputs);
    // An object that exists without a name would be replaced if it got one.
    if old.is_some() || !request.old_inputs.is_empty() && !needs_name(kind) {
        return Ok(old);
    }
    Ok(Some(Value::String(match request.autonaming {
        None => format!("{}-{}", request.urn.name(), &hex::encode(request.seed)[..RANDOM_DIGITS]),
        Some(Autonaming::Propose(name) | Autonaming::Enforce(name)) => name.clone(),
        Some(Autonaming::Disable) if !needs_name(kind) => return Ok(None),
        Some(Autonaming::Disable) => {
            let message = "`name` is missing, and automatic naming is disabled";
            let error = Diagnostic::error(codes::TERRAFORM_TYPE_MISMATCH, message);
            return Err(error.at_path(PropertyPath::root("name")).remedy("give the resource a `name`"));
        }
    })))
}
