//! Nothing has two owners, where elements have no id: the known pairs of a parent's property and a standalone child.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::ignore::is_ignored;
use crate::value::Value;
use crate::{Diagnostic, Properties, PropertyPath, Resource, Role, codes};

const KNOWN: &str = include_str!("pairs.json");
/// The values by which a child may point at its parent, besides the id.
const PARENT_NAMES: [&str; 7] = ["name", "arn", "url", "selfLink", "bucket", "keyId", "datasetId"];

/// One row of `pairs.json`, or of the `plumb:ownership` config. Types are `package:module:Name`, or whole tokens.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Pair {
    /// The types that have the inline property.
    pub parents: Vec<String>,
    /// The path of the parent's inline property.
    pub property: String,
    /// The types that manage one of its elements alone.
    pub children: Vec<String>,
    /// The child's input that names its parent.
    pub pointer: String,
    /// Inputs that the child must have for the row to apply. A flag that is left out is `false`.
    #[serde(default)]
    pub when: BTreeMap<String, serde_json::Value>,
    /// The mix is common and does no harm by itself.
    #[serde(default)]
    pub warn_only: bool,
}

/// `aws:ec2:Route` for `aws:ec2/route:Route`.
fn short_type(token: &str) -> String {
    match token.split_once('/').and_then(|(start, rest)| Some((start, rest.rsplit_once(':')?.1))) {
        Some((start, name)) => format!("{start}:{name}"),
        None => token.to_owned(),
    }
}

/// The values by which a child may point at `parent`.
pub fn names_of(parent: &Resource) -> impl Iterator<Item = &str> {
    let names =
        PARENT_NAMES.iter().filter_map(|key| parent.outputs.get(key).or(parent.inputs.get(key))?.as_str());
    names.chain(parent.id.as_deref())
}

/// The pairs, by their types.
#[derive(Debug)]
pub struct Pairs {
    rows: Vec<Pair>,
    by_parent: HashMap<String, Vec<usize>>,
    by_child: HashMap<String, Vec<usize>>,
}

impl Pairs {
    /// The known pairs, and a project's own.
    pub fn with(own: Vec<Pair>) -> Self {
        let mut rows: Vec<Pair> = serde_json::from_str(KNOWN).expect("a test reads pairs.json");
        rows.extend(own);
        let index = |types: fn(&Pair) -> &[String]| {
            let mut index: HashMap<String, Vec<usize>> = HashMap::new();
            for (at, row) in rows.iter().enumerate() {
                types(row).iter().for_each(|token| index.entry(short_type(token)).or_default().push(at));
            }
            index
        };
        Self { by_parent: index(|row| &row.parents), by_child: index(|row| &row.children), rows }
    }

    /// Whether some pair has this type as its parent.
    pub fn is_parent(&self, type_token: &str) -> bool {
        self.by_parent.contains_key(&short_type(type_token))
    }

    /// Whether some pair has this type as its child.
    pub fn is_child(&self, type_token: &str) -> bool {
        self.by_child.contains_key(&short_type(type_token))
    }

    /// The rows under which `child` is a standalone child of `parent`, while `inputs`, which the program gives
    /// the parent, set the inline property too.
    pub fn mixes<'a>(&'a self, parent: &Resource, inputs: &Properties, child: &Resource) -> Vec<&'a Pair> {
        let rows = |index: &'a HashMap<String, Vec<usize>>, of: &Resource| {
            index.get(&short_type(of.urn.type_token())).map_or(&[][..], Vec::as_slice)
        };
        let as_parent = rows(&self.by_parent, parent);
        let shared =
            rows(&self.by_child, child).iter().filter(|at| as_parent.contains(at)).map(|&at| &self.rows[at]);
        shared.filter(|row| row.is_set(inputs, &parent.ignore_changes) && row.links(child, parent)).collect()
    }
}

impl Pair {
    /// [`Self::property`], parsed.
    pub fn path(&self) -> PropertyPath {
        PropertyPath::parse_or_key(&self.property)
    }

    fn is_set(&self, inputs: &Properties, ignore_changes: &[String]) -> bool {
        let path = self.path();
        path.get(inputs).is_some_and(|value| !value.is_null()) && !is_ignored(&path, ignore_changes)
    }

    /// Of another stack's resources, pass only those that may be in the parent's account.
    fn links(&self, child: &Resource, parent: &Resource) -> bool {
        let input = |resource: &'_ Resource, key: &str| {
            resource.inputs.get(key).and_then(Value::as_str).map(str::to_lowercase)
        };
        let Some(pointer) = child.inputs.get(&self.pointer) else { return false };
        // Some parents stand for a whole project, and are known by the same input as their children.
        let shared = parent.inputs.get(&self.pointer).and_then(Value::as_str);
        let names: Vec<&str> = names_of(parent).chain(shared).collect();
        let is_other_stack =
            (child.urn.project(), child.urn.stack()) != (parent.urn.project(), parent.urn.stack());
        let points = match pointer.unwrapped() {
            Value::Unknown if is_other_stack => parent.masked_id().is_some(),
            Value::Unknown => {
                child.property_dependencies.get(&self.pointer).is_some_and(|urns| urns.contains(&parent.urn))
            }
            other => other.any(&mut |value| value.as_str().is_some_and(|text| names.contains(&text))),
        };
        // A name is unique only within its group or location, and under one provider.
        let same_place = ["resourceGroupName", "location", "project"]
            .iter()
            .all(|key| input(child, key).zip(input(parent, key)).is_none_or(|(a, b)| a == b));
        let is_by_drawn_id = pointer.as_str() == parent.id.as_deref()
            && parent.inputs.values().all(|value| value.as_str() != parent.id.as_deref());
        let related = is_by_drawn_id
            || is_other_stack
            || child.provider == parent.provider
            || child.edges().any(|urn| *urn == parent.urn);
        let applies = self.when.iter().all(|(key, wanted)| match wanted {
            serde_json::Value::String(text) => input(child, key) == Some(text.to_lowercase()),
            other => child
                .inputs
                .get(key)
                .filter(|value| !value.is_null())
                .unwrap_or(&Value::Bool(false))
                .same_content(&other.clone().into()),
        });
        child.role == Role::Managed && points && same_place && related && applies
    }

    /// The warning of a mix. It reads the same from the parent's side and from the child's.
    pub fn diagnostic(&self, parent: &Resource) -> Diagnostic {
        let property = &self.property;
        let message =
            format!("`{property}` is set inline, while standalone resources manage the same children");
        Diagnostic::warning(codes::TWO_OWNERS, message).on(&parent.urn).at_path(self.path()).remedy(format!(
            "declare all of them inline or all of them standalone, or add the option ignoreChanges: [\"{property}\"]"
        ))
    }
}

/// A Google IAM resource's hold on its target. These fight among siblings, with no edge between them.
#[derive(Clone, Debug, PartialEq)]
pub struct IamClaim {
    /// The kind of target, and the inputs that name it.
    pub target: String,
    grip: Grip,
}

#[derive(Clone, Debug, PartialEq)]
enum Grip {
    WholePolicy,
    WholeRole(Option<Value>, Option<Value>),
    Member(Option<Value>, Option<Value>),
    Audit,
}

impl IamClaim {
    /// `None` for any other resource, and while its target is unknown.
    pub fn of(resource: &Resource) -> Option<Self> {
        const NOT_THE_TARGET: [&str; 8] =
            ["role", "member", "members", "policyData", "condition", "auditLogConfigs", "etag", "__defaults"];
        let token = resource.urn.type_token();
        if !token.starts_with("gcp:") && !token.starts_with("google:") {
            return None;
        }
        let token = short_type(token).to_lowercase();
        let (family, kind) = token.rsplit_once("iam")?;
        let (role, condition) =
            (resource.inputs.get("role").cloned(), resource.inputs.get("condition").cloned());
        let grip = match kind {
            "policy" => Grip::WholePolicy,
            "binding" => Grip::WholeRole(role, condition),
            "member" => Grip::Member(role, condition),
            "auditconfig" => Grip::Audit,
            _ => return None,
        };
        let mut target = resource.inputs.clone();
        target.retain(|key, _| {
            !NOT_THE_TARGET.contains(&key.as_str()) && (grip != Grip::Audit || key != "service")
        });
        let is_known = !resource
            .inputs
            .iter()
            .any(|(key, value)| value.contains_unknown() && (key == "role" || target.contains_key(key)));
        is_known
            .then(|| Self { target: format!("{family}{}", Value::Object(target).to_revealed_json()), grip })
    }

    /// Whether two claims on one target would undo each other.
    pub fn fights(&self, other: &Self) -> bool {
        match (&self.grip, &other.grip) {
            (Grip::WholePolicy, _) | (_, Grip::WholePolicy) => true,
            (Grip::WholeRole(a, when_a), Grip::WholeRole(b, when_b) | Grip::Member(b, when_b))
            | (Grip::Member(a, when_a), Grip::WholeRole(b, when_b)) => a == b && when_a == when_b,
            _ => false,
        }
    }
}
