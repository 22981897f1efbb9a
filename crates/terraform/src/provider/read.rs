//! Refreshes, imports and data sources.

use plumb_core::value::inherit_secrecy;
use plumb_core::{Diagnostic, Properties, PropertyPath, Value};
use plumb_engine::provider::{Effect, ObjectState, ProviderError, ProviderResult, ReadRequest};

use super::calls::{Calls, encode};
use super::messages::says;
use super::timeouts::within;
use crate::convert::{State, from_cty, is_stored, property_path, to_cty};
use crate::plan::inputs_of;
use crate::plugin::Method;
use crate::wire::{self, CAPABILITIES};
use crate::{ForeignObject, codes};

/// How the two provider SDKs say that a type cannot be imported.
const NO_IMPORT: [&str; 2] = ["doesn't support import", "import not implemented"];
/// Results that many schemas let a program set. `tags_all` is AWS's sum of a resource's tags and the provider's.
const NEVER_SET: [&str; 3] = ["id", "arn", "tags_all"];

impl Calls<'_> {
    pub async fn read(&self, request: ReadRequest<'_>) -> ProviderResult<Option<ObjectState>> {
        let known = request.known;
        let read = async {
            if is_stored(self.kind, known.id, known.outputs) {
                let state = self.refresh(self.upgrade(known.outputs).await?).await?;
                return Ok(state.map(|state| self.object(&state, known.outputs)));
            }
            let Some(state) = self.import(known.id).await? else { return Ok(None) };
            Ok(Some(ObjectState {
                inputs: Some(self.inputs_for(&state).await?),
                ..self.object(&state, known.outputs)
            }))
        };
        let mut object = within(request.timeout, Effect::None, read).await?;
        object.iter_mut().for_each(|object| inherit_secrecy(&mut object.outputs, known.inputs));
        Ok(object)
    }

    /// An import from a state, which also knows what no read gives back, such as a password.
    pub async fn take_over(&self, object: &ForeignObject) -> ProviderResult<ObjectState> {
        let refusal = |cause: &str, remedy: &str| {
            Diagnostic::error(codes::TERRAFORM_IMPORT, format!("{} {cause}", object.address)).remedy(remedy)
        };
        if object.state.version > self.kind.version {
            let remedy = "give the package the version in .terraform.lock.hcl";
            return Err(refusal("was written by a newer version of the provider", remedy).into());
        }
        let stored = self.upgrade_stored(object.state.clone()).await?;
        self.messages.hide_secrets_of(&self.marked(from_cty(&self.kind.ty, &stored.value), object));
        let state = self.refresh(stored).await?.ok_or_else(|| {
            let remedy = "check the provider's account and region; if the object is gone, run `tofu apply \
                          -refresh-only` or `terraform apply -refresh-only`, and import then";
            refusal("was not found", remedy)
        })?;
        let (found, inputs) = (self.object(&state, &Properties::new()), self.inputs_for(&state).await?);
        self.warn_of_changes(state, &inputs).await?;
        let (inputs, outputs) = (self.marked(inputs, object), self.marked(found.outputs, object));
        Ok(ObjectState { inputs: Some(inputs), outputs, ..found })
    }

    /// With the secrets that only the configuration of `object` knew of.
    fn marked(&self, mut properties: Properties, object: &ForeignObject) -> Properties {
        for path in object.sensitive.iter().map(|path| property_path(&self.kind.ty, path)) {
            if !path.crosses_secret(&properties)
                && let Some(value) = path.get_mut(&mut properties)
            {
                *value = Value::secret(std::mem::take(value));
            }
        }
        properties
    }

    /// A state lacks some of what its configuration gave, such as write-only attributes.
    async fn warn_of_changes(&self, state: State, inputs: &Properties) -> ProviderResult<()> {
        let message = match self.plan(state, to_cty(&self.kind.ty, inputs)?).await {
            Ok(plan) => match self.changes(&plan).keys.join("`, `") {
                keys if keys.is_empty() => return Ok(()),
                keys => format!("the code that is made from the state would change `{keys}`"),
            },
            Err(error) => {
                format!("the provider refuses the code that is made from the state: {}", error.diagnostic)
            }
        };
        let remedy = "complete it from the Terraform configuration, until `plumb preview` shows no change";
        self.messages.warn(Diagnostic::warning(codes::TERRAFORM_IMPORT, message).remedy(remedy), self.urn);
        Ok(())
    }

    /// An import mostly echoes the id. Only the read after it shows whether there is such an object.
    async fn import(&self, id: &str) -> ProviderResult<Option<State>> {
        let request = wire::ImportRequest {
            type_name: self.kind.name.clone(),
            id: id.to_owned(),
            capabilities: CAPABILITIES,
        };
        let answer: wire::ImportResponse = self.client.call(Method::Import, request).await?;
        self.succeed(&answer.diagnostics).map_err(|diagnostic| ProviderError {
            effect: if says(&diagnostic, &NO_IMPORT) { Effect::Unsupported } else { Effect::None },
            diagnostic,
        })?;
        // Objects of other types may come along, such as a group's rules. They are the program's to import.
        let mut own = answer.objects.into_iter().filter(|object| object.type_name == self.kind.name);
        match (own.next(), own.next()) {
            (None, _) => Ok(None),
            (Some(object), None) => self.refresh(self.decode(object.state.as_ref(), object.private)?).await,
            (Some(_), Some(_)) => Err(ProviderError::refused(format!(
                "the id `{id}` names several objects, and a resource holds one"
            ))),
        }
    }

    /// Inputs that the provider accepts and that plan no change, as far as there are any.
    async fn inputs_for(&self, state: &State) -> ProviderResult<Properties> {
        let ty = &self.kind.ty;
        let mut inputs = from_cty(ty, &inputs_of(ty, &state.value, false));
        for field in
            ty.fields().iter().filter(|field| field.is_computed() && NEVER_SET.contains(&&*field.name))
        {
            inputs.remove(&field.property);
        }
        self.drop_refused(&mut inputs).await?;
        // An empty value is needed after all where the provider's default is another.
        if let Ok(plan) = self.plan(state.clone(), to_cty(ty, &inputs)?).await {
            let mut with_empty = from_cty(ty, &inputs_of(ty, &state.value, true));
            inputs.extend(self.changes(&plan).keys.iter().filter_map(|key| with_empty.remove_entry(key)));
            self.drop_refused(&mut inputs).await?;
        }
        Ok(inputs)
    }

    /// State may hold two attributes that exclude each other. Each is blamed, so they go one at a time, the last first.
    async fn drop_refused(&self, inputs: &mut Properties) -> ProviderResult<()> {
        loop {
            let diagnostics =
                self.validate(Method::ValidateResource, &to_cty(&self.kind.ty, inputs)?).await?;
            let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
            let paths =
                errors.filter_map(|error| Some(property_path(&self.kind.ty, error.attribute.as_ref()?)));
            let Some(blamed) = paths.filter(|path| self.is_dispensable(path, inputs)).max() else {
                return Ok(());
            };
            inputs.retain(|key, _| blamed.root_key() != Some(key));
        }
    }

    fn is_dispensable(&self, path: &PropertyPath, inputs: &Properties) -> bool {
        let mut optional = self.kind.ty.fields().iter().filter(|field| !field.is_required());
        path.get(inputs).is_some() && optional.any(|field| *path == PropertyPath::root(&field.property))
    }

    pub async fn read_data_source(&self, arguments: &Properties) -> ProviderResult<Properties> {
        let config = to_cty(&self.kind.ty, &self.with_secrets_marked(arguments))?;
        self.succeed(&self.validate(Method::ValidateDataSource, &config).await?)?;
        let request = wire::ReadDataSourceRequest {
            type_name: self.kind.name.clone(),
            config: encode(&config),
            provider_meta: self.provider_meta(),
        };
        let answer: wire::StateResponse = self.client.call(Method::ReadDataSource, request).await?;
        self.succeed(&answer.diagnostics)?;
        let mut results = from_cty(&self.kind.ty, &self.decode(answer.state.as_ref(), answer.private)?.value);
        inherit_secrecy(&mut results, arguments);
        Ok(results)
    }
}
