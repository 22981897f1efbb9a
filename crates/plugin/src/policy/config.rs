//! A pack's settings: its defaults, then its own initial config, then the user's file.

use std::collections::BTreeMap;
use std::path::Path;

use plumb_core::{CollectMap, Properties, Value};
use plumb_proto::{self as pb, EnforcementLevel};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use crate::wire::value::{Encoder, decode_properties};

/// Stands for every policy of the pack.
const ALL: &str = "all";

#[derive(Default)]
pub struct Setting {
    level: Option<EnforcementLevel>,
    properties: Map<String, Json>,
}

pub type Settings = BTreeMap<String, Setting>;

#[derive(Deserialize)]
#[serde(untagged, expecting = "a policy's entry must be an enforcement level, or an object")]
enum Written {
    Level(String),
    Full {
        #[serde(rename = "enforcementLevel")]
        level: Option<String>,
        #[serde(flatten)]
        properties: Map<String, Json>,
    },
}

/// Reads the file of `--policy-pack-config`.
pub fn read(file: &Path) -> Result<Settings, String> {
    let text =
        plumb_base::text::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let text = Some(text.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let written: BTreeMap<String, Written> =
        serde_json::from_str(text).map_err(|error| format!("{} is not valid: {error}", file.display()))?;
    let setting = |(policy, written)| {
        let (level, properties) = match written {
            Written::Level(level) => (Some(level), Map::new()),
            Written::Full { level, properties } => (level, properties),
        };
        let parse = |level: String| {
            EnforcementLevel::from_str_name(&level.to_uppercase()).ok_or(format!(
                "the level `{level}` of `{policy}` is not advisory, mandatory, remediate or disabled"
            ))
        };
        let level = level.map(parse).transpose()?;
        Ok((policy, Setting { level, properties }))
    };
    written.into_iter().map(setting).collect_map()
}

fn to_json(wire: Option<pb::Struct>) -> Map<String, Json> {
    let properties = decode_properties(wire).unwrap_or_default();
    properties.into_iter().map(|(key, value)| (key, value.to_revealed_json())).collect_map()
}

fn initial(info: &pb::AnalyzerInfo) -> Settings {
    let setting = |wire: &pb::PolicyConfig| Setting {
        level: Some(wire.enforcement_level()),
        properties: to_json(wire.properties.clone()),
    };
    info.initial_config.iter().map(|(policy, wire)| (policy.clone(), setting(wire))).collect_map()
}

/// The config of each policy, checked against that policy's schema.
pub fn reconcile(
    info: &pb::AnalyzerInfo,
    given: &Settings,
) -> Result<BTreeMap<String, pb::PolicyConfig>, String> {
    let layers = [&initial(info), given];
    let configure = |policy: &pb::PolicyInfo| {
        let pb::PolicyConfigSchema { properties: schemas, required } =
            policy.config_schema.clone().unwrap_or_default();
        let schemas = to_json(schemas);
        let defaults =
            schemas.iter().filter_map(|(key, schema)| Some((key.clone(), schema.get("default")?.clone())));
        let (mut level, mut properties) = (policy.enforcement_level(), defaults.collect::<Map<_, _>>());
        for layer in layers {
            let (all, own) = (layer.get(ALL), layer.get(&policy.name));
            level = own.and_then(|own| own.level).or(all.and_then(|all| all.level)).unwrap_or(level);
            properties.extend(own.into_iter().flat_map(|own| own.properties.clone()));
        }
        if level != EnforcementLevel::Disabled {
            let schema = json!({ "type": "object", "properties": schemas, "required": required });
            validate(&schema, &properties.clone().into())
                .map_err(|fault| format!("the config of `{}` {fault}", policy.name))?;
        }
        let properties: Properties =
            properties.into_iter().map(|(key, json)| (key, Value::from(json))).collect();
        let config = pb::PolicyConfig {
            enforcement_level: level.into(),
            properties: Encoder::PLAIN.properties(&properties),
        };
        Ok((policy.name.clone(), config))
    };
    info.policies.iter().map(configure).collect_map()
}

/// The names in `given` that are no policy of the pack.
pub fn strangers<'a>(info: &pb::AnalyzerInfo, given: &'a Settings) -> Vec<&'a String> {
    given
        .keys()
        .filter(|name| *name != ALL && info.policies.iter().all(|policy| policy.name != **name))
        .collect()
}

fn validate(schema: &Json, config: &Json) -> Result<(), String> {
    const PLACE: &str = "urn:plumb:policy-config";
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.set_default_draft(boon::Draft::V7);
    let invalid = |error| format!("has a schema that is not valid: {error:#}");
    compiler.add_resource(PLACE, schema.clone()).map_err(invalid)?;
    let compiled = compiler.compile(PLACE, &mut schemas).map_err(invalid)?;
    schemas.validate(config, compiled).map_err(|error| {
        let faults: Vec<_> = error.causes.iter().map(ToString::to_string).collect();
        format!("is not valid: {}", faults.join("; "))
    })
}
