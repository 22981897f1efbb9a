//! The code that declares imported resources, for the user to paste.

mod go;
mod links;
mod spelling;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use heck::{ToLowerCamelCase, ToSnakeCase};
use plumb_core::schema::{Schema, Shape};
use plumb_core::urn::package_of;
use plumb_core::{Properties, Resource, Role, Urn, Value};

use self::links::Links;
use self::spelling::{class_of, python_name};
use crate::go::Layout;
use crate::names::{Scope, camel, is_among, quote};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    TypeScript,
    /// With `require`.
    JavaScript,
    Python,
    Go,
    Yaml,
}

impl Language {
    pub fn of_runtime(runtime: &str) -> Option<Self> {
        match runtime {
            "nodejs" | "bun" => Some(Self::TypeScript),
            "python" => Some(Self::Python),
            "go" => Some(Self::Go),
            "yaml" => Some(Self::Yaml),
            _ => None,
        }
    }
}

/// The schemas of the packages, by name.
#[derive(Clone, Default)]
pub struct Schemas {
    /// They tell fields, which Python spells its own way, from map keys.
    pub shapes: BTreeMap<String, Arc<dyn Schema>>,
    /// In Pulumi's JSON format. Go needs the name of each type, and without them gets the SDK's untyped calls.
    pub texts: BTreeMap<String, String>,
}

/// The code, which starts with the commands that give the secrets their values.
pub fn declare(resources: &[Arc<Resource>], schemas: &Schemas, language: Language) -> String {
    let (code, secrets) = declare_apart(resources, schemas, language, &[]);
    let comment = if matches!(language, Language::Python | Language::Yaml) { "#" } else { "//" };
    let line = |(key, value): &(String, Value)| {
        let form = if Kind::of(value).is_json() { " JSON" } else { "" };
        format!("{comment} Give `plumb config set --secret {key}` the object's present{form} value.\n")
    };
    secrets.iter().map(line).chain([code]).collect()
}

/// The code, and the secrets that it reads from the config, by their keys. None of those is among `taken`.
pub fn declare_apart(
    resources: &[Arc<Resource>],
    schemas: &Schemas,
    language: Language,
    taken: &[String],
) -> (String, Vec<(String, Value)>) {
    let texts = schemas.texts.values().filter(|_| language == Language::Go);
    let models: Vec<_> =
        texts.filter_map(|text| crate::schema::read(text, crate::Language::Go).ok()).collect();
    let layouts = &models.iter().map(Layout::new).collect::<Vec<_>>();
    let (variables, keys, secrets, links, imports, typed) = Default::default();
    let mut writer = Writer { language, schemas, variables, keys, secrets, links, layouts, imports, typed };
    let packages: BTreeSet<&str> = (resources.iter().filter(|resource| resource.role != Role::Component))
        .map(|resource| package_of(resource.urn.type_token()))
        .collect();
    writer.name_variables(resources, &packages);
    taken.iter().for_each(|key| drop(writer.keys.claim(key)));
    let (mut body, mut earlier) = (String::new(), BTreeMap::new());
    for (place, resource) in resources.iter().enumerate() {
        writer.links = Links::of(resource, &earlier);
        body += &writer.resource(resource);
        earlier.insert(&resource.urn, (place, &**resource));
    }
    (writer.preamble(&packages) + &body, writer.secrets)
}

/// Words that one of the languages reserves, and that are likely names of resources or properties.
const RESERVED: &str = "and any arguments as assert async await break case catch chan class const continue debugger def \
    default defer del delete do elif else enum eval except export extends fallthrough false finally for from func \
    function global go goto if implements import in instanceof interface is lambda let map new nil nonlocal not null \
    or package pass private protected public raise range return select static struct super switch this throw true try \
    type typeof undefined var void while with yield";

struct Writer<'a> {
    language: Language,
    schemas: &'a Schemas,
    variables: BTreeMap<Urn, String>,
    /// The config keys that stand for secret inputs.
    secrets: Vec<(String, Value)>,
    keys: Scope,
    /// Those of the resource that is being written.
    links: Links,
    /// Go's SDKs, the paths of their packages that the code uses, and the resources that have their types.
    layouts: &'a [Layout<'a>],
    imports: BTreeMap<String, String>,
    typed: BTreeSet<Urn>,
}

/// What a secret input is, which decides how it is read from the config.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Number,
    Flag,
    List,
    Map,
}

impl Kind {
    fn of(value: &Value) -> Self {
        match value.unwrapped() {
            Value::Number(_) => Self::Number,
            Value::Bool(_) => Self::Flag,
            Value::Array(_) => Self::List,
            Value::Object(_) => Self::Map,
            _ => Self::Text,
        }
    }

    /// Its name in YAML, and the endings of the getters of JavaScript, Python and Go.
    fn spellings(self) -> [&'static str; 4] {
        match self {
            Self::Text => ["string", "", "", ""],
            Self::Number => ["number", "Number", "_float", "Float64"],
            Self::Flag => ["boolean", "Boolean", "_bool", "Bool"],
            Self::List => ["array", "Object", "_object", "Object"],
            Self::Map => ["object", "Object", "_object", "Object"],
        }
    }

    fn is_json(self) -> bool {
        matches!(self, Self::List | Self::Map)
    }
}

/// Where in a resource's inputs a value lies.
struct Place<'a> {
    schema: Option<&'a dyn Schema>,
    shape: Shape,
    /// A name for the config key, should the value be secret.
    label: String,
    /// The resource's input that it lies in.
    input: String,
    depth: usize,
    is_root: bool,
}

impl Place<'_> {
    /// The place of a field or item, and whether the schema names that field.
    fn member(&self, key: &str) -> (Self, bool) {
        let named = |token: &str| self.schema?.named(token).map(Arc::unwrap_or_clone);
        let choices =
            if let Shape::OneOf(choices) = &self.shape { choices } else { std::slice::from_ref(&self.shape) };
        let inner = choices.iter().find_map(|choice| {
            match if let Shape::Named(token) = choice { named(token)? } else { choice.clone() } {
                Shape::Object(mut fields) => Some((fields.remove(key)?, true)),
                Shape::List(item) | Shape::Map(item) => Some((*item, false)),
                _ => None,
            }
        });
        let (shape, is_field) = inner.unwrap_or((Shape::Any, false));
        (
            Self {
                schema: self.schema,
                shape,
                label: format!("{} {key}", self.label),
                input: if self.is_root { key } else { &self.input }.to_owned(),
                depth: self.depth + 1,
                is_root: false,
            },
            is_field,
        )
    }
}

impl Writer<'_> {
    fn name_variables(&mut self, resources: &[Arc<Resource>], packages: &BTreeSet<&str>) {
        let mut taken: BTreeSet<String> = packages.iter().map(|package| package.to_snake_case()).collect();
        taken.extend(self.layouts.iter().flat_map(Layout::aliases));
        taken.extend(["pulumi", "config", "ctx", "err", "require", "module", "exports"].map(str::to_owned));
        let mut bearers = BTreeMap::<&str, usize>::new();
        resources.iter().for_each(|resource| *bearers.entry(resource.urn.name()).or_default() += 1);
        for resource in resources {
            let (name, token) = (resource.urn.name(), resource.urn.type_token());
            let class = token.rsplit(':').next().filter(|_| bearers[name] > 1).unwrap_or_default();
            let base = self.identifier(&format!("{name} {class}"));
            let mut candidates =
                [base.clone()].into_iter().chain((2..).map(|number| format!("{base}{number}")));
            let variable = candidates.find(|candidate| taken.insert(candidate.clone())).unwrap_or(base);
            self.keys.claim(&variable);
            self.variables.insert(resource.urn.clone(), variable);
        }
    }

    fn identifier(&self, name: &str) -> String {
        let spell = |name: &str| match self.language {
            Language::Python => name.to_snake_case(),
            _ => name.to_lower_camel_case(),
        };
        let plain = spell(&name.replace(|letter: char| !letter.is_ascii(), " "));
        let is_usable = plain.starts_with(char::is_alphabetic) && !is_among(&plain, &[RESERVED]);
        if is_usable { plain } else { spell(&format!("resource {plain}")) }
    }

    /// A parent or provider that is not among the imports goes by its own name.
    fn variable(&self, urn: &Urn) -> String {
        let is_key = self.language == Language::Yaml && !urn.name().contains(['.', '[', '}', ' ']);
        let own_name = || if is_key { urn.name().to_owned() } else { self.identifier(urn.name()) };
        self.variables.get(urn).cloned().unwrap_or_else(own_name)
    }

    fn preamble(&self, packages: &BTreeSet<&str>) -> String {
        let (first, import, config): (_, fn(&str, String) -> String, _) = match self.language {
            Language::TypeScript => (
                "import * as pulumi from \"@pulumi/pulumi\";\n",
                |package, alias| format!("import * as {alias} from \"@pulumi/{package}\";\n"),
                "\nconst config = new pulumi.Config();\n",
            ),
            Language::JavaScript => (
                "const pulumi = require(\"@pulumi/pulumi\");\n",
                |package, alias| format!("const {alias} = require(\"@pulumi/{package}\");\n"),
                "\nconst config = new pulumi.Config();\n",
            ),
            Language::Python => (
                "import pulumi\n",
                |_, alias| format!("import pulumi_{alias} as {alias}\n"),
                "\nconfig = pulumi.Config()\n",
            ),
            Language::Go => return self.go_imports(),
            Language::Yaml => {
                let keys = (self.secrets.iter()).map(|(key, value)| {
                    format!("  {key}:\n    type: {}\n    secret: true\n", Kind::of(value).spellings()[0])
                });
                let heading = if self.secrets.is_empty() { "" } else { "config:\n" };
                return format!("{heading}{}resources:\n", keys.collect::<String>());
            }
        };
        let imports: String =
            packages.iter().map(|package| import(package, package.to_snake_case())).collect();
        format!("{first}{imports}{}", if self.secrets.is_empty() { "" } else { config })
    }

    fn resource(&mut self, resource: &Resource) -> String {
        let (token, variable) = (resource.urn.type_token(), self.variable(&resource.urn));
        if let Some(code) = self.typed_go(resource, &variable) {
            return code;
        }
        let schema = self.schemas.shapes.get(package_of(token)).map(|schema| &**schema);
        let shape =
            schema.and_then(|schema| schema.resource(token)).map(|own| Shape::Object(own.inputs.clone()));
        let depth = if self.language == Language::Yaml { 2 } else { 0 };
        let place = Place {
            schema,
            shape: shape.unwrap_or(Shape::Any),
            label: variable.clone(),
            input: String::new(),
            depth,
            is_root: true,
        };
        // The inputs come first, since a dependency that one of them names needs no option.
        let inputs = match self.language {
            Language::Python => (declared(&resource.inputs, true))
                .map(|(key, value)| {
                    format!("{}={}", python_name(key), self.value(value, &place.member(key).0))
                })
                .collect(),
            _ => vec![self.object(&resource.inputs, &place)],
        };
        let (name, options, class) = (
            if self.language == Language::Yaml {
                yaml_text(resource.urn.name())
            } else {
                quote(resource.urn.name())
            },
            self.options(resource),
            class_of(token, self.language),
        );
        let is_component = resource.role == Role::Component;
        match self.language {
            Language::TypeScript | Language::JavaScript => {
                let options: Vec<_> = options.iter().map(|(key, value)| format!("{key}: {value}")).collect();
                let options = if options.is_empty() {
                    String::new()
                } else {
                    format!(", {{ {} }}", options.join(", "))
                };
                let start = if is_component {
                    format!("pulumi.ComponentResource({}, ", quote(token))
                } else {
                    class + "("
                };
                format!("\nconst {variable} = new {start}{name}, {}{options});\n", inputs.concat())
            }
            Language::Python => {
                let options: Vec<_> = options.iter().map(|(key, value)| format!("{key}={value}")).collect();
                let mut arguments = [vec![name], inputs].concat();
                arguments.extend(
                    (!options.is_empty())
                        .then(|| format!("opts=pulumi.ResourceOptions({})", options.join(", "))),
                );
                arguments.splice(..0, is_component.then(|| quote(token)));
                let class = if is_component { "pulumi.ComponentResource" } else { &class };
                format!("\n{variable} = {class}{}\n", self.block("(", arguments, ")", 0))
            }
            Language::Go => {
                let options = self.go_options(resource);
                let (state, call, inputs) = match is_component {
                    true => ("ResourceState", "RegisterComponentResource", String::new()),
                    false => ("CustomResourceState", "RegisterResource", format!(", {}", inputs.concat())),
                };
                format!(
                    "var {variable} struct{{ pulumi.{state} }}\n\
                     if err := ctx.{call}({}, {name}{inputs}, &{variable}{options}); err != nil {{\n\treturn err\n}}\n",
                    quote(token)
                )
            }
            Language::Yaml => {
                let options: String =
                    options.iter().map(|(key, value)| format!("\n      {key}: {value}")).collect();
                let options = if options.is_empty() { options } else { format!("    options:{options}\n") };
                let (token, properties) = (quote(token), inputs.concat());
                let space = if properties.starts_with('\n') { "" } else { " " };
                format!(
                    "  {variable}:\n    type: {token}\n    name: {name}\n    properties:{space}{properties}\n{options}"
                )
            }
        }
    }

    fn options(&self, resource: &Resource) -> Vec<(&'static str, String)> {
        let keys = match self.language {
            Language::Go => ["Parent", "Provider", "DependsOn", "IgnoreChanges", "Protect"],
            Language::Python => ["parent", "provider", "depends_on", "ignore_changes", "protect"],
            _ => ["parent", "provider", "dependsOn", "ignoreChanges", "protect"],
        };
        let refer = |urn: &Urn| match self.language {
            Language::Yaml => format!("${{{}}}", self.variable(urn)),
            Language::Go if self.variables.contains_key(urn) && !self.typed.contains(urn) => {
                format!("&{}", self.variable(urn))
            }
            _ => self.variable(urn),
        };
        let provider = resource.provider.as_ref().map(|provider| &provider.urn);
        let needs: Vec<_> = self.links.unspoken().iter().map(refer).collect();
        let needs = (!needs.is_empty()).then(|| match self.language {
            Language::Go => format!("[]pulumi.Resource{{{}}}", needs.join(", ")),
            Language::Yaml => format!("[\"{}\"]", needs.join("\", \"")),
            _ => format!("[{}]", needs.join(", ")),
        });
        let ignored = resource.ignore_changes.iter().map(|path| quote(path)).collect::<Vec<_>>().join(", ");
        let ignored = (!ignored.is_empty()).then(|| match self.language {
            Language::Go => format!("[]string{{{ignored}}}"),
            _ => format!("[{ignored}]"),
        });
        let values = [
            resource.parent.as_ref().filter(|parent| !parent.is_root_stack()).map(refer),
            provider.filter(|provider| !provider.is_default_provider()).map(refer),
            needs,
            ignored,
            resource
                .protect
                .then(|| if self.language == Language::Python { "True" } else { "true" }.to_owned()),
        ];
        keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect()
    }

    fn value(&mut self, value: &Value, place: &Place<'_>) -> String {
        use Language::{Go, JavaScript, Python, TypeScript, Yaml};
        if self.language != Go
            && let Some((urn, output)) = self.links.source_of(value, &place.input)
        {
            return match self.language {
                Yaml => format!("${{{}.{output}}}", self.variable(&urn)),
                Python => format!("{}.{}", self.variable(&urn), python_name(&output)),
                _ => format!("{}.{output}", self.variable(&urn)),
            };
        }
        match (value, self.language) {
            (Value::Secret(_), language) => {
                // In YAML, config keys and resources are one set of names.
                let (key, kind) = (self.keys.claim(&camel(&place.label)), Kind::of(value));
                let [_, script, python, go] = kind.spellings();
                self.secrets.push((key.clone(), value.clone()));
                match language {
                    TypeScript if kind.is_json() => format!("config.requireSecretObject<any>(\"{key}\")"),
                    TypeScript | JavaScript => format!("config.requireSecret{script}(\"{key}\")"),
                    Python => format!("config.require_secret{python}(\"{key}\")"),
                    Go if kind.is_json() => format!("config.RequireSecretObject(ctx, \"{key}\", new(any))"),
                    Go => format!("config.RequireSecret{go}(ctx, \"{key}\")"),
                    Yaml => format!("${{{key}}}"),
                }
            }
            (Value::Object(fields), _) => self.object(fields, place),
            (Value::Array(items), language) => {
                let items = (items.iter().enumerate())
                    .map(|(index, item)| self.value(item, &place.member(&index.to_string()).0))
                    .map(|item| if language == Yaml { format!("- {}", item.trim_start()) } else { item })
                    .collect();
                let (open, close) = if language == Go { ("pulumi.Array{", "}") } else { ("[", "]") };
                self.block(open, items, close, place.depth)
            }
            (Value::String(text), Yaml) => yaml_text(text),
            (Value::String(text), Go) => format!("pulumi.String({})", quote(text)),
            (Value::Bool(flag), Go) => format!("pulumi.Bool({flag})"),
            (Value::Number(number), Go) => format!("pulumi.Float64({number})"),
            (Value::Bool(flag), Python) => if *flag { "True" } else { "False" }.to_owned(),
            (Value::String(_) | Value::Bool(_) | Value::Number(_), _) => value.to_masked_json().to_string(),
            (_, Python) => "None".to_owned(),
            (_, Go) => "nil".to_owned(),
            (_, TypeScript | JavaScript | Yaml) => "null".to_owned(),
        }
    }

    fn object(&mut self, fields: &Properties, place: &Place<'_>) -> String {
        let mut entries = Vec::new();
        for (key, value) in declared(fields, place.is_root) {
            let (inner, is_field) = place.member(key);
            let is_word = key.starts_with(|c: char| c.is_ascii_alphabetic())
                && key.chars().all(|c| c.is_ascii_alphanumeric());
            let key = match self.language {
                Language::Python if is_field => quote(&python_name(key)),
                Language::TypeScript | Language::JavaScript | Language::Yaml if is_word => key.clone(),
                Language::Yaml => yaml_text(key),
                _ => quote(key),
            };
            let value = self.value(value, &inner);
            entries.push(format!("{key}:{}{value}", if value.starts_with('\n') { "" } else { " " }));
        }
        self.block(if self.language == Language::Go { "pulumi.Map{" } else { "{" }, entries, "}", place.depth)
    }

    /// One member a line, inside brackets that open on a line indented `depth` times.
    fn block(&self, open: &str, members: Vec<String>, close: &str, depth: usize) -> String {
        let indent = |depth: usize| match self.language {
            Language::Go => "\t".repeat(depth),
            Language::Yaml => "  ".repeat(depth),
            _ => "    ".repeat(depth),
        };
        let lines = |end: &str| {
            members.iter().map(|own| format!("\n{}{own}{end}", indent(depth + 1))).collect::<String>()
        };
        match self.language {
            _ if members.is_empty() => format!("{open}{close}"),
            Language::Yaml => lines(""),
            _ => format!("{open}{}\n{}{close}", lines(","), indent(depth)),
        }
    }
}

/// The fields that a program writes: not nulls, nor a provider's own bookkeeping.
fn declared(fields: &Properties, is_root: bool) -> impl Iterator<Item = (&String, &Value)> {
    let is_internal = move |key: &str| key == "__defaults" || is_root && key.starts_with("__");
    fields.iter().filter(move |(key, value)| !is_internal(key) && !value.is_null())
}

fn yaml_text(text: &str) -> String {
    quote(&text.replace('$', "$$"))
}
