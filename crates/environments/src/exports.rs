//! What a stack or a command takes from an environment: config, variables and files.

use std::collections::BTreeMap;

use plumb_base::Environment;
use plumb_core::{CollectMap, Diagnostic, Severity};
use plumb_project::{Config, Key, config};
use serde_json::Value as Json;

use crate::codes;
use crate::functions::refuse_bytes;
use crate::temporary::TemporaryFiles;
use crate::value::{Data, Origin, Value};

const CONFIG: &str = "pulumiConfig";
const VARIABLES: &str = "environmentVariables";
const FILES: &str = "files";

#[derive(Default)]
pub struct Exports {
    config: BTreeMap<String, Value>,
    /// Whether the config may have further keys, which are not known.
    is_open_ended: bool,
    /// None is a list or a map.
    pub variables: BTreeMap<String, Value>,
    /// The contents of each file, by the variable that is to hold its path.
    pub files: BTreeMap<String, Value>,
    pub warnings: Vec<Diagnostic>,
}

impl Exports {
    pub fn of(environment: &Value) -> Result<Self, Diagnostic> {
        let mut exports = Self { config: section(environment, CONFIG)?, ..Self::default() };
        exports.is_open_ended = environment.get(CONFIG).is_some_and(Value::is_open_ended);
        exports.variables = exports.scalars(environment, VARIABLES)?;
        exports.files = exports.scalars(environment, FILES)?;
        exports.config.values().chain(exports.variables.values()).try_for_each(refuse_bytes)?;
        if let Some(value) = exports.variables.values().find(|value| value.to_text().contains('\0')) {
            return Err(value.fault("no variable can hold a NUL character", "put this value in `files`"));
        }
        for (key, value) in exports.config.iter().filter(|(key, _)| key.starts_with("plumb:")) {
            let notice = Diagnostic::info(codes::SHARED_SETTING, format!("`{key}` is set by an environment"));
            exports.warnings.push(notice.at_source(value.origin().map(Origin::position)));
        }
        if [CONFIG, VARIABLES, FILES].iter().all(|key| environment.get(key).is_none()) {
            let warning = Diagnostic::warning(
                codes::EMPTY_ENVIRONMENT,
                "the environment gives no config, variable or file",
            );
            let remedy = format!("put values under `{CONFIG}`, `{VARIABLES}` or `{FILES}`");
            exports
                .warnings
                .push(warning.at_source(environment.origin().map(Origin::position)).remedy(remedy));
        }
        Ok(exports)
    }

    fn scalars(&mut self, environment: &Value, key: &str) -> Result<BTreeMap<String, Value>, Diagnostic> {
        let mut fields = section(environment, key)?;
        if let Some((name, value)) =
            fields.iter().find(|(name, _)| name.is_empty() || name.contains(['=', '\0']))
        {
            return Err(value.fault(format!("{name:?} cannot be the name of a variable"), "rename it"));
        }
        // Pulumi leaves these out too.
        for (name, value) in
            fields.extract_if(.., |_, value| matches!(value.data(), Data::List(_) | Data::Map(_)))
        {
            let message = format!("`{key}.{name}` is {}, and so is not set", value.kind());
            self.warnings
                .push(value.fault(message, "pass it through `fn::toJSON`").with_severity(Severity::Warning));
        }
        Ok(fields)
    }

    /// The config in the form of a stack's file, where each secret has an empty ciphertext, and the same revealed.
    pub fn config(&self, project: &str) -> Result<(Config, Config), Diagnostic> {
        let (mut stored, mut revealed) = (Config::default(), Config::default());
        for (spelling, value) in &self.config {
            let place = value.origin().map(Origin::position);
            let key = Key::parse(spelling, project).map_err(|error| error.at_source(place))?;
            stored.0.insert(key.clone(), as_stored(value));
            if revealed.0.insert(key.clone(), value.to_json()).is_some() {
                let message = format!("`{CONFIG}` sets `{key}` under two spellings");
                return Err(value.fault(message, format!("write it as `{key}` in every environment")));
            }
        }
        Ok((stored, revealed))
    }

    /// Whether opening the environment could tell more about that key.
    pub fn may_give_unknown(&self, key: &Key, project: &str) -> bool {
        let is_it = |spelling: &str| Key::parse(spelling, project).is_ok_and(|own| own == *key);
        self.is_open_ended
            || self.config.iter().any(|(spelling, value)| is_it(spelling) && value.has_unknowns())
    }

    /// Fails unless all that `environment` exports is known: a program must not run on a part of it.
    pub fn check_known(environment: &Value) -> Result<(), Diagnostic> {
        let mut nodes = [CONFIG, VARIABLES, FILES]
            .into_iter()
            .filter_map(|key| environment.get(key))
            .flat_map(Value::nodes);
        nodes.find(|node| node.is_open_ended()).map_or(Ok(()), |unknown| {
            let error = Diagnostic::error(codes::UNKNOWN_ENVIRONMENT_VALUE, "this value is not known yet");
            Err(error
                .at_source(unknown.origin().map(Origin::position))
                .remedy("update the stack that gives it first"))
        })
    }

    /// The text of each secret among them, for masking.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.config
            .values()
            .chain(self.variables.values())
            .chain(self.files.values())
            .flat_map(Value::secrets)
    }

    /// Writes the files, and gives all variables. One that names a file outranks one of the same name.
    pub fn write(
        &self,
        environment: &Environment,
    ) -> Result<(BTreeMap<String, String>, TemporaryFiles), Diagnostic> {
        let mut variables: BTreeMap<_, _> =
            self.variables.iter().map(|(name, value)| (name.clone(), value.to_text())).collect_map();
        let mut files = TemporaryFiles::default();
        for (name, value) in &self.files {
            let text = value.to_text();
            let contents = if let Data::Bytes(bytes) = value.data() { bytes } else { text.as_bytes() };
            variables.insert(name.clone(), files.add(contents, environment)?.display().to_string());
        }
        Ok((variables, files))
    }
}

fn section(environment: &Value, key: &str) -> Result<BTreeMap<String, Value>, Diagnostic> {
    let Some(section) = environment.get(key) else { return Ok(BTreeMap::new()) };
    match section.data() {
        Data::Map(fields) => {
            Ok(fields.iter().map(|(key, field)| (key.to_string(), field.clone())).collect_map())
        }
        Data::Null | Data::Unknown => Ok(BTreeMap::new()),
        _ => Err(section
            .fault(format!("`{key}` must be a map, and is {}", section.kind()), "write `name: value` lines")),
    }
}

fn as_stored(value: &Value) -> Json {
    match value.data() {
        Data::List(items) => items.iter().map(as_stored).collect(),
        Data::Map(fields) => fields.iter().map(|(key, field)| (&**key, as_stored(field))).collect_map(),
        _ if value.is_secret() => config::secure(String::new()),
        _ => value.to_json(),
    }
}
