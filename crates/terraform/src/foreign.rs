//! A state that Terraform or OpenTofu wrote.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use plumb_core::{Diagnostic, Package, Urn};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::codes;
use crate::convert::StoredState;
use crate::registry::{Declaration, Origin};
use crate::schema::Catalog;
use crate::wire::AttributePath;
use crate::wire::attribute_path::Step;
use crate::wire::attribute_path::step::Selector;

/// The format that both have written since Terraform 0.12.
const VERSION: u64 = 4;
/// The provider of `terraform_data`, which is part of Terraform itself.
const BUILT_IN: &str = "terraform.io/builtin/terraform";

/// One object of a managed resource.
pub struct ForeignObject {
    /// Such as `module.net.aws_subnet.private["a"]`.
    pub address: String,
    /// Such as `net-private-a`.
    pub name: String,
    pub type_name: String,
    /// Such as `registry.opentofu.org/hashicorp/aws`.
    pub provider: String,
    /// The name of the provider's configuration, unless that is the root module's default one.
    pub provider_alias: Option<String>,
    /// The objects that it depends on, by their places in the list.
    pub dependencies: Vec<usize>,
    pub(crate) state: StoredState,
    /// What the configuration made sensitive, beyond what the schema does.
    pub(crate) sensitive: Vec<AttributePath>,
}

/// The objects that an import is to take from such a state, by their new names.
pub type ForeignObjects = Arc<HashMap<Urn, ForeignObject>>;

impl ForeignObject {
    /// Whether it exists only in Terraform's state, with no provider that could take it over.
    pub fn is_built_in(&self) -> bool {
        self.provider == BUILT_IN
    }

    /// False if the state gives it another id.
    pub fn may_have_id(&self, id: &str) -> bool {
        let attributes: Json = serde_json::from_slice(&self.state.json).unwrap_or_default();
        attributes["id"].as_str().is_none_or(|own| own == id)
    }
}

/// Whether `package` runs the provider at that address of a state. Both public registries serve the same providers.
pub fn is_package_of(package: &Package, provider: &str) -> bool {
    let tail = |address: &str| address.to_lowercase().split_once('/').map(|(_, tail)| tail.to_owned());
    Declaration::of_package(package).is_ok_and(|declaration| match &declaration.origin {
        Origin::Remote { url, .. } => tail(url) == tail(provider),
        Origin::Local { .. } => provider.rsplit('/').next() == Some(declaration.provider_type()),
    })
}

/// The resource types of one package.
pub struct ResourceTypes {
    catalog: Arc<Catalog>,
    tokens: HashMap<String, String>,
}

impl ResourceTypes {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        let tokens =
            catalog.resource_names().map(|(token, name)| (name.to_owned(), token.to_owned())).collect();
        Self { catalog, tokens }
    }

    /// The token of the type that Terraform calls `name`.
    pub fn token(&self, name: &str) -> Option<&str> {
        self.tokens.get(name).map(String::as_str)
    }

    /// Whether the provider leaves that property as it is when a program does not set it. A schema cannot say
    /// so of a block, but one that has been deprecated for a standalone resource must be of that kind.
    pub fn can_be_left_out(&self, token: &str, property: &str) -> bool {
        let fields = self.catalog.resource_kind(token).map_or(&[][..], |kind| kind.ty.fields());
        fields.iter().any(|field| field.property == property && (field.is_computed() || field.deprecated))
    }
}

#[derive(Deserialize)]
struct File {
    version: Option<u64>,
    #[serde(default)]
    resources: Vec<Resource>,
    encrypted_data: Option<String>,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    module: String,
    mode: String,
    r#type: String,
    name: String,
    /// OpenTofu leaves it out where each instance names its own.
    provider: Option<String>,
    instances: Vec<Instance>,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Json>,
    provider: Option<String>,
    status: Option<String>,
    deposed: Option<String>,
    #[serde(default)]
    schema_version: i64,
    /// As it came, so that numbers keep their digits.
    attributes: Option<Box<RawValue>>,
    #[serde(default)]
    sensitive_attributes: Vec<Vec<Json>>,
    #[serde(default)]
    private: String,
    #[serde(default)]
    dependencies: Vec<String>,
}

fn refusal(message: impl Into<String>, remedy: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::TERRAFORM_IMPORT, message).remedy(remedy)
}

/// The managed objects of a state file. Data sources hold none.
pub fn read_foreign_state(bytes: &[u8]) -> Result<Vec<ForeignObject>, Diagnostic> {
    const PULL: &str = "pass what `tofu state pull` or `terraform state pull` prints";
    // The parser's message could quote a secret.
    let file: File = serde_json::from_slice(plumb_base::text::bytes_without_bom(bytes)).map_err(|error| {
        refusal(format!("this is no state of Terraform, from line {} on", error.line()), PULL)
    })?;
    if file.encrypted_data.is_some() || file.version != Some(VERSION) {
        return Err(refusal(format!("this state is encrypted, or is not of version {VERSION}"), PULL));
    }
    let managed = file.resources.iter().filter(|resource| resource.mode == "managed");
    let instances: Vec<_> =
        managed.flat_map(|own| own.instances.iter().map(move |instance| (own, instance))).collect();
    // A dependency names a block of the configuration, and so all its instances. Only those in another instance of a
    // module that both are in cannot be meant.
    let mut by_block: HashMap<(&str, String), Vec<usize>> = HashMap::new();
    for (at, (resource, _)) in instances.iter().enumerate() {
        let block = without_keys(&resource.address());
        resource.modules().for_each(|module| by_block.entry((module, block.clone())).or_default().push(at));
    }
    let object = |(resource, instance): &(&Resource, &Instance)| {
        let nearest = |block: &String| {
            resource.modules().find_map(|module| by_block.get(&(module, without_keys(block))))
        };
        resource
            .object(instance, instance.dependencies.iter().filter_map(nearest).flatten().copied().collect())
    };
    instances.iter().map(object).collect()
}

impl Resource {
    fn address(&self) -> String {
        format!("{}.{}.{}", self.module, self.r#type, self.name).trim_start_matches('.').to_owned()
    }

    /// The instances of modules that it lies in, from its own to the root.
    fn modules(&self) -> impl Iterator<Item = &str> {
        let outer = self.module.rmatch_indices(".module.").map(|(at, _)| &self.module[..at]);
        [self.module.as_str()].into_iter().chain(outer).filter(|module| !module.is_empty()).chain([""])
    }

    fn object(&self, instance: &Instance, dependencies: Vec<usize>) -> Result<ForeignObject, Diagnostic> {
        let key = instance.index_key.as_ref().map(|key| format!("[{key}]")).unwrap_or_default();
        let address = format!("{}{key}", self.address());
        if instance.deposed.is_some() || instance.status.as_deref() == Some("tainted") {
            let remedy =
                "finish that with `tofu apply` or `terraform apply`, or `untaint` it, and import then";
            return Err(refusal(format!("{address} is about to be replaced"), remedy));
        }
        let unreadable =
            || refusal(format!("{address} is in an old or broken form"), "run `apply -refresh-only` there");
        let json = instance.attributes.as_ref().ok_or_else(unreadable)?.get().into();
        let private = BASE64_STANDARD.decode(&instance.private).map_err(|_| unreadable())?.into();
        let provider = instance.provider.as_ref().or(self.provider.as_ref());
        let (module, rest) = provider.and_then(|own| own.split_once("provider[\"")).ok_or_else(unreadable)?;
        let (provider, alias) = rest.split_once("\"]").ok_or_else(unreadable)?;
        Ok(ForeignObject {
            name: plain_name(&self.module, &format!("{}{key}", self.name)),
            type_name: self.r#type.clone(),
            provider: provider.to_owned(),
            provider_alias: Some(plain_name(module, alias)).filter(|name| !name.is_empty()),
            dependencies,
            state: StoredState { version: instance.schema_version, json, private },
            sensitive: instance.sensitive_attributes.iter().map(|steps| attribute_path(steps)).collect(),
            address,
        })
    }
}

/// The words of the names and keys, joined by hyphens.
fn plain_name(module: &str, rest: &str) -> String {
    let text = format!(".{module}").replace(".module.", ".") + "." + rest;
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// `module.a["x"].b.c` without the `["x"]`.
fn without_keys(address: &str) -> String {
    let (mut kept, mut rest) = (String::new(), address);
    while let Some((before, key)) = rest.split_once('[') {
        let mut keys = serde_json::Deserializer::from_str(key).into_iter::<Json>();
        keys.next();
        kept.push_str(before);
        rest = key[keys.byte_offset()..].trim_start_matches(']');
    }
    kept + rest
}

/// As far as its steps can be read. What lies beneath is then sensitive as a whole.
fn attribute_path(steps: &[Json]) -> AttributePath {
    let selector = |step: &Json| match (&step["value"], &step["value"]["value"]) {
        (Json::String(name), _) => Some(Selector::Attribute(name.clone())),
        (_, Json::String(key)) => Some(Selector::Key(key.clone())),
        (_, index) => index.as_i64().map(Selector::Index),
    };
    AttributePath {
        steps: steps.iter().map_while(selector).map(|own| Step { selector: Some(own) }).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(instance: &Json) -> Result<Vec<ForeignObject>, Diagnostic> {
        let resource = |module: &str, mode: &str, name: &str, provider: &str, instance: &Json| json!({"module": module, "mode": mode, "type": "t", "name": name, "provider": provider, "instances": [instance]});
        let (own, bare) = (r#"provider["h/n/p"]"#, &json!({"attributes": {}}));
        let resources = [
            resource(r#"module.net["a].b"]"#, "managed", "main", own, bare),
            resource("module.net[1]", "managed", "main", r#"module.net.provider["h/n/p"].west"#, bare),
            resource("", "data", "found", own, bare),
            resource("", "managed", "web", own, instance),
        ];
        read_foreign_state(json!({"version": 4, "resources": resources}).to_string().as_bytes())
    }

    #[test]
    fn instances_get_names_and_the_dependencies_of_their_blocks() {
        let web = json!({"index_key": "é", "attributes": {}, "dependencies": ["data.t.found", "module.net.t.main"]});
        let objects = state(&web).unwrap();
        let names: Vec<_> =
            objects.iter().map(|own| (own.name.as_str(), own.provider_alias.as_deref())).collect();
        assert_eq!(names, [("net-a-b-main", None), ("net-1-main", Some("net-west")), ("web-é", None)]);
        assert_eq!(
            (objects[2].address.as_str(), &objects[2].dependencies[..]),
            (r#"t.web["é"]"#, &[0, 1][..])
        );
    }

    #[test]
    fn a_dependency_stays_within_its_instance_of_a_module() {
        let resources = [("a", "[0]"), ("a", "[1]"), ("b", "[1].module.inner")].map(|(name, module)| {
            let needs = if name == "b" { vec!["module.m.t.a"] } else { vec![] };
            let instance = json!({"attributes": {}, "dependencies": needs, "provider": r#"provider["h/n/p"].by["eu"]"#});
            json!({"module": format!("module.m{module}"), "mode": "managed", "type": "t", "name": name, "instances": [instance]})
        });
        let objects =
            read_foreign_state(json!({"version": 4, "resources": resources}).to_string().as_bytes());
        let last = objects.unwrap().remove(2);
        assert_eq!((last.dependencies, last.provider_alias), (vec![1], Some("by-eu".into())));
    }

    #[test]
    fn what_cannot_be_taken_over_whole_is_refused() {
        for (instance, cause) in [
            (json!({"attributes": {}, "status": "tainted"}), "t.web is about to be replaced"),
            (json!({"attributes": {}, "deposed": "00000001"}), "t.web is about to be replaced"),
            (json!({"attributes_flat": {}}), "t.web is in an old or broken form"),
            (json!({"schema_version": "hunter2"}), "this is no state of Terraform, from line 1 on"),
        ] {
            assert_eq!(state(&instance).err().unwrap().message, cause);
        }
        assert!(
            read_foreign_state(br#"{"encrypted_data": "x"}"#).err().unwrap().message.contains("encrypted")
        );
    }
}
