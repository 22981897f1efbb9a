//! Nothing is orphaned: what can be known of a create whose outcome was lost.

use crate::diagnostic::shell_word;
use crate::{Diagnostic, Properties, PropertyPath, Resource, Role, Value, codes};

/// How many ids are tried for one name.
const MOST_GUESSES: usize = 8;

/// The paths of the strings that a provider's check added to the program's inputs, at the top or one level down.
pub fn generated_paths(program: &Properties, checked: &Properties) -> Vec<String> {
    let nested = checked.iter().flat_map(|(key, value)| {
        let inner = if let Value::Object(fields) = value { Some(fields.keys()) } else { None };
        inner.into_iter().flatten().map(move |inner| PropertyPath::root(key).key(inner))
    });
    let added = checked.keys().map(PropertyPath::root).chain(nested).filter(|path| {
        matches!(path.get(checked), Some(Value::String(_))) && path.get(program).is_none_or(Value::is_null)
    });
    added.map(|path| path.to_string()).collect()
}

/// Where a pending create may have a generated name. Pulumi does not note that, but bridged providers list their
/// defaults, and the program's inputs, if it has registered the resource, show what it did not give.
pub fn name_paths(pending: &Resource, program: Option<&Properties>) -> Vec<PropertyPath> {
    let defaults = pending.inputs.get("__defaults").and_then(Value::as_array).into_iter().flatten();
    let mut paths: Vec<String> = defaults.filter_map(Value::as_str).map(str::to_owned).collect();
    paths.extend(pending.notes.generated.iter().cloned());
    if paths.is_empty() {
        paths.extend(program.into_iter().flat_map(|program| generated_paths(program, &pending.inputs)));
    }
    paths.sort_unstable();
    paths.dedup();
    paths.iter().map(|path| PropertyPath::parse_or_key(path)).collect()
}

/// A name with a random part, which nobody else can have chosen.
#[derive(Clone, Debug, PartialEq)]
pub struct GeneratedName {
    /// The input that holds it.
    pub path: PropertyPath,
    /// The name itself.
    pub name: String,
    /// Another draw of the same name. No object has it, so a read of it shows whether reads can say "not found".
    pub decoy: String,
}

/// Finds the name among `paths`, given the result of checking the same inputs again without them and with a new seed.
/// A default that comes out the same is not random; a name that comes out in another form was not generated.
pub fn generated_name(
    pending: &Resource,
    paths: &[PropertyPath],
    drawn_again: &Properties,
) -> Option<GeneratedName> {
    let mut names = paths.iter().filter(|path| !path.crosses_secret(&pending.inputs)).filter_map(|path| {
        let (name, decoy) = (path.get(&pending.inputs)?.as_str()?, path.get(drawn_again)?.as_str()?);
        let logical = pending.urn.name();
        let same_form = name.len() == decoy.len() && name.contains(logical) == decoy.contains(logical);
        (name != decoy && same_form).then(|| GeneratedName {
            path: path.clone(),
            name: name.into(),
            decoy: decoy.into(),
        })
    });
    let first = names.next()?;
    Some(names.find(|name| name.path.root_key() == Some("name")).unwrap_or(first))
}

/// The input that names the object, with its value, where the program has chosen it.
pub fn given_name(resource: &Resource) -> Option<(PropertyPath, &str)> {
    let own = format!("{}Name", collection_of(resource.urn.type_token()).trim_end_matches('s'));
    ["name", &own, "bucket", "identifier", "clusterIdentifier", "filename", "path"].into_iter().find_map(
        |key| match resource.inputs.get(key)? {
            Value::String(name) if !name.is_empty() => Some((PropertyPath::root(key), name.as_str())),
            _ => None,
        },
    )
}

/// Whether two creates ask for the same name in the same parent.
pub fn has_same_scope(one: &Resource, other: &Resource, name: &PropertyPath) -> bool {
    name.get(&one.inputs) == name.get(&other.inputs) && scope_of(one, name).eq(scope_of(other, name))
}

/// The ids that an object with a certain name may have.
#[derive(Clone, Debug, PartialEq)]
pub struct Guesses {
    /// The likeliest first.
    pub ids: Vec<String>,
    /// What the other resources of the type show of its ids.
    pub form: IdForm,
}

/// How the ids of a type relate to its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdForm {
    /// The id is one of the guesses. If none is found, there is no such object.
    Guessed,
    /// Ids hold the name, so a name cannot be had twice, but this one may be none of the guesses.
    HoldsName,
    /// Ids are drawn by the cloud, so a name may exist twice.
    Opaque,
    /// The state has no other resource of the type.
    Unseen,
}

/// Guesses from the name itself, the ids of other resources of the type, and the ids of what it depends on.
pub fn guess_ids<'a>(
    pending: &Resource,
    path: &PropertyPath,
    name: &str,
    state: impl Iterator<Item = &'a Resource>,
) -> Guesses {
    let kind = pending.urn.type_token();
    let name_in =
        |other: &'a Resource| path.get(&other.inputs).and_then(Value::as_str).filter(|name| !name.is_empty());
    let mut ids = vec![name.to_owned()];
    let (mut is_guessed, mut holds_name, mut is_opaque) = (false, false, false);
    for other in state.filter(|other| other.role == Role::Managed && other.id.is_some()) {
        let id = other.id_str();
        if other.urn.type_token() != kind {
            ids.extend(
                pending
                    .dependencies
                    .contains(&other.urn)
                    .then(|| format!("{id}/{}/{name}", collection_of(kind))),
            );
        } else if let Some((before, after)) = name_in(other).and_then(|theirs| around_name(id, theirs)) {
            // A bare name says nothing of the parent in which a read would have to look.
            let is_bare = before.is_empty() && after.is_empty() && scope_of(pending, path).next().is_none();
            is_guessed |= is_bare
                || other.provider == pending.provider
                    && scope_of(other, path).eq(scope_of(pending, path))
                    && !before.is_empty();
            holds_name = true;
            ids.push(format!("{before}{name}{after}"));
        } else {
            is_opaque |= name_in(other).is_some();
        }
    }
    ids.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    ids.dedup();
    let form = match (is_opaque, is_guessed && ids.len() <= MOST_GUESSES, holds_name) {
        (true, ..) => IdForm::Opaque,
        (_, true, _) => IdForm::Guessed,
        (_, _, true) => IdForm::HoldsName,
        _ => IdForm::Unseen,
    };
    ids.truncate(MOST_GUESSES);
    Guesses { ids, form }
}

/// What `id` has before and after `name`, if the name is a part of its own there. A short name turns up by chance
/// inside an id that is drawn at random.
pub fn around_name<'a>(id: &'a str, name: &str) -> Option<(&'a str, &'a str)> {
    let parts = id.rmatch_indices(name).map(|(at, _)| (&id[..at], &id[at + name.len()..]));
    parts.into_iter().find(|(before, after)| {
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    })
}

/// The inputs that look as if they say where the object lives, and so may be part of its id.
fn scope_of<'a>(
    resource: &'a Resource,
    name: &'a PropertyPath,
) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let is_scope = |key: &str| {
        ["Name", "Id", "Arn"].iter().any(|end| key.ends_with(end))
            || ["location", "project", "parent", "namespace", "cluster", "bucket"].contains(&key)
    };
    let inputs = resource.inputs.iter().map(|(key, value)| (key.as_str(), value));
    inputs.filter(move |(key, _)| is_scope(key) && name.root_key() != Some(key))
}

/// `subnets` for `azure-native:network:Subnet`, as REST paths have it.
fn collection_of(type_token: &str) -> String {
    let mut letters = type_token.rsplit(':').next().unwrap_or_default().chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).chain(['s']).collect()
}

/// The words of an "already exists" error that may be the id of the object called `name`.
pub fn ids_in_error(message: &str, name: &str) -> Vec<String> {
    let words = message.split(|c: char| c.is_whitespace() || "\"'`,()[]".contains(c));
    let ids = words.map(|word| word.trim_end_matches(['.', ':'])).filter(|word| word.contains(name));
    ids.take(MOST_GUESSES).map(str::to_owned).collect()
}

/// Says that nothing proves what became of `pending`, and how to settle it. `name` must pick it out.
pub fn in_doubt(pending: &Resource, name: &str, reason: &str) -> Diagnostic {
    let name = shell_word(name);
    let what = if pending.notes.failed { "has failed" } else { "was interrupted" };
    Diagnostic::error(codes::PENDING_CREATE, format!("a create {what}, and its object may or may not exist"))
        .on(&pending.urn)
        .note(reason)
        .remedy(format!(
            "look for the object, then run one of:\n  plumb recover {name} --id ID\n  plumb recover {name} --not-created"
        ))
}
