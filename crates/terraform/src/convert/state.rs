//! A provider's state of one object, and its place in a resource's outputs.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_core::{Diagnostic, Properties, Value};
use prost::bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{delta, from_cty, to_cty};
use crate::codes;
use crate::cty::Cty;
use crate::schema::Kind;

/// Pulumi's id for an object whose type has none.
const MISSING_ID: &str = "missing ID";

const META: &str = "__meta";
const DELTA: &str = "__pulumi_raw_state_delta";

/// An object in the layout of the running provider. The default is the state of no object.
#[derive(Clone, Default)]
pub struct State {
    pub value: Cty,
    /// The provider's own notes, which only it can read.
    pub private: Bytes,
}

/// An object in the layout of the provider that stored it.
#[derive(Clone)]
pub struct StoredState {
    pub version: i64,
    pub json: Vec<u8>,
    pub private: Bytes,
}

/// What says where a provider looks for objects, by name: an account, a region, the digest of a setting.
pub type Reach = BTreeMap<String, String>;

/// What `__meta` holds, as JSON text.
#[derive(Default, Serialize, Deserialize)]
struct Meta {
    #[serde(skip_serializing_if = "Option::is_none")]
    private_state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_version: Option<String>,
    /// That of the provider when it last saw the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    plumb_reach: Option<Reach>,
}

impl State {
    /// Empty while the id is unknown.
    pub fn id(&self, kind: &Kind) -> String {
        match kind.id_field().map(|id| self.value.get(&id.name)) {
            Some(Cty::String(id)) if !id.is_empty() => id.clone(),
            Some(Cty::Unknown) => String::new(),
            _ => MISSING_ID.to_owned(),
        }
    }

    pub fn to_outputs(&self, kind: &Kind, reach: Option<&Reach>) -> Properties {
        let mut outputs = from_cty(&kind.ty, &self.value);
        let meta = Meta {
            private_state: (!self.private.is_empty()).then(|| BASE64_STANDARD.encode(&self.private)),
            schema_version: (kind.version != 0).then(|| kind.version.to_string()),
            plumb_reach: reach.cloned(),
        };
        let meta = serde_json::to_string(&meta).ok().filter(|meta| meta != "{}");
        // Providers keep tokens and the hashes of write-only values in their private state.
        let mark = |meta: String| if self.private.is_empty() { meta.into() } else { Value::secret(meta) };
        outputs.extend(meta.map(|meta| (META.to_owned(), mark(meta))));
        outputs.extend(delta::describe(&kind.ty, &self.value).map(|delta| (DELTA.to_owned(), delta)));
        outputs
    }
}

/// Whether these are the outputs of an object, and not the hints that a program gave to find one.
pub fn is_stored(kind: &Kind, id: &str, outputs: &Properties) -> bool {
    let id_property = kind.id_field().map_or(META, |id| &id.property);
    id == MISSING_ID || [META, DELTA, id_property].iter().any(|key| outputs.contains_key(key))
}

impl StoredState {
    pub fn from_outputs(kind: &Kind, outputs: &Properties) -> Result<Self, Diagnostic> {
        let unreadable = |cause: &str| {
            Diagnostic::error(codes::UNREADABLE_TERRAFORM_STATE, format!("the stored state {cause}"))
                .remedy("use the version of the provider that wrote it, or import the object again")
        };
        let (version, private) = read_meta(outputs).ok_or_else(|| unreadable("has a broken `__meta`"))?;
        if version > kind.version {
            let cause =
                format!("is in version {version} of `{}`, and this provider has {}", kind.name, kind.version);
            return Err(unreadable(&cause));
        }
        // The schema comes first where it is enough, because it also fits outputs that were edited.
        let by_schema = to_cty(&kind.ty, outputs);
        let is_enough = by_schema.is_ok() && version == kind.version && !kind.ty.has_dynamic();
        let delta = outputs.get(DELTA).filter(|_| !is_enough);
        let value = match delta.and_then(|delta| delta::recover(delta, &Value::Object(outputs.clone()))) {
            Some(recovered) => recovered,
            None => {
                by_schema.map_err(|misfit| unreadable(&format!("does not fit this provider: {misfit}")))?
            }
        };
        let json = serde_json::to_vec(&value).map_err(|_| unreadable("has a broken type"))?;
        Ok(Self { version, json, private })
    }
}

fn meta_of(outputs: &Properties) -> Option<Meta> {
    serde_json::from_str(outputs.get(META).map_or(Some("{}"), Value::as_str)?).ok()
}

pub fn stored_reach(outputs: &Properties) -> Option<Reach> {
    meta_of(outputs)?.plumb_reach
}

fn read_meta(outputs: &Properties) -> Option<(i64, Bytes)> {
    let meta = meta_of(outputs)?;
    let private = BASE64_STANDARD.decode(meta.private_state.unwrap_or_default()).ok()?;
    Some((meta.schema_version.map_or(Some(0), |version| version.parse().ok())?, private.into()))
}

#[cfg(test)]
mod tests {
    use plumb_core::props;

    use super::*;
    use crate::schema::example::{server, value};

    #[test]
    fn private_state_is_stored_as_a_secret_and_read_with_or_without_the_mark() {
        let kind = Kind { version: 2, ..server() };
        let outputs = State { value: value(&props! {}), private: "{}".into() }.to_outputs(&kind, None);
        let meta = r#"{"private_state":"e30=","schema_version":"2"}"#;
        assert_eq!(outputs[META], Value::secret(meta));
        for outputs in [outputs, props! { (META): meta }] {
            let stored = StoredState::from_outputs(&kind, &outputs).unwrap();
            assert_eq!((stored.version, stored.private), (2, "{}".into()));
        }
    }

    #[test]
    fn state_of_a_newer_provider_is_refused() {
        let outputs = props! { "__meta": r#"{"schema_version":"1"}"# };
        let error = StoredState::from_outputs(&server(), &outputs).err().unwrap();
        assert_eq!(
            error.message,
            "the stored state is in version 1 of `lab_server`, and this provider has 0"
        );
    }

    #[test]
    fn outputs_that_outgrew_their_delta_are_read_by_the_schema() {
        let mut outputs = State { value: value(&props! {}), ..State::default() }.to_outputs(&server(), None);
        outputs.extend(props! { "bootDisk": { "sizeGb": 8 } });
        let stored = StoredState::from_outputs(&server(), &outputs).unwrap();
        assert!(
            String::from_utf8_lossy(&stored.json).contains(r#""boot_disk":[{"device":null,"size_gb":8}]"#)
        );
    }
}
