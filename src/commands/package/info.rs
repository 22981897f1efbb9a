//! `package info`: a schema's modules, resources and functions, for reading.

use std::collections::BTreeSet;

use clap::Args;
use plumb_core::Diagnostic;
use plumb_core::guard::fields::nearest_spelling;
use serde_json::Value as Json;

use super::source::Source;
use crate::context::Context;
use crate::exit::{self, Outcome};
use crate::terminal;

/// Describe a package, or one of its modules, resources or functions
#[derive(Args)]
#[command(
    after_help = "Examples:\n  plumb package info random\n  plumb package info aws --module s3 --resource Bucket"
)]
pub struct Info {
    #[command(flatten)]
    source: Source,
    /// List what is in this module
    #[arg(short, long)]
    module: Option<String>,
    /// Show this resource's inputs and outputs
    #[arg(short, long, conflicts_with = "function")]
    resource: Option<String>,
    /// Show this function's inputs and outputs
    #[arg(short, long)]
    function: Option<String>,
}

/// A resource or a function.
struct Member<'a> {
    token: &'a str,
    spec: &'a Json,
}

impl<'a> Member<'a> {
    fn name(&self) -> &'a str {
        self.token.rsplit(':').next().unwrap_or_default()
    }

    /// `s3/bucket` is the file of the class `Bucket` in the module `s3`.
    fn module(&self) -> &'a str {
        let path = self.token.split(':').nth(1).unwrap_or_default();
        let in_own_file = path.rsplit_once('/').filter(|(_, file)| file.eq_ignore_ascii_case(self.name()));
        in_own_file.map_or(path, |(module, _)| module)
    }
}

impl Info {
    pub async fn run(self, context: &Context) -> Outcome {
        let text = self.source.schema(context).await?;
        plumb_codegen::identify(&text)?;
        let schema: Json = serde_json::from_str(&text).unwrap_or_default();
        let lines = match (&self.resource, &self.function) {
            (Some(name), _) => {
                let Member { token, spec } = self.find(&schema, "resources", name)?;
                let inputs = properties("Inputs", &spec["inputProperties"], &spec["requiredInputs"]);
                let outputs = properties("Outputs", &spec["properties"], &spec["required"]);
                [vec![format!("Resource: {token}"), summary(spec)], inputs, outputs].concat()
            }
            (_, Some(name)) => {
                let Member { token, spec } = self.find(&schema, "functions", name)?;
                let section =
                    |title, object: &Json| properties(title, &object["properties"], &object["required"]);
                let outputs = match spec.get("outputs").or(spec.get("returnType")).unwrap_or_default() {
                    single if single.get("properties").is_none() && !single.is_null() => {
                        vec![format!("\nOutputs: {}", type_of(single))]
                    }
                    object => section("Outputs", object),
                };
                [
                    vec![format!("Function: {token}"), summary(spec)],
                    section("Inputs", &spec["inputs"]),
                    outputs,
                ]
                .concat()
            }
            _ => self.overview(&schema)?,
        };
        Ok(terminal::print(&lines.join("\n"))?)
    }

    fn members<'a>(&self, schema: &'a Json, kind: &str) -> Vec<Member<'a>> {
        let all = schema[kind].as_object().into_iter().flatten().map(|(token, spec)| Member { token, spec });
        let is_within = |member: &Member| {
            self.module
                .as_ref()
                .is_none_or(|module| format!("{}/", member.module()).starts_with(&format!("{module}/")))
        };
        all.filter(is_within).collect()
    }

    fn find<'a>(&self, schema: &'a Json, kind: &str, name: &str) -> Result<Member<'a>, Diagnostic> {
        let (mut found, others): (Vec<_>, Vec<_>) = self
            .members(schema, kind)
            .into_iter()
            .partition(|member| member.name() == name || member.token == name);
        match (found.pop(), found.is_empty()) {
            (Some(member), true) => Ok(member),
            (Some(last), false) => {
                let modules: Vec<_> = found.iter().chain([&last]).map(Member::module).collect();
                Err(exit::usage(
                    format!("`{name}` is in several modules"),
                    format!("choose with --module: {}", modules.join(", ")),
                ))
            }
            (None, _) => {
                let nearest = nearest_spelling(name, others.iter().map(Member::name));
                let remedy = nearest
                    .map_or("list them with --module".into(), |name| format!("the nearest is `{name}`"));
                Err(exit::usage(format!("`{name}` is not among the package's {kind}"), remedy))
            }
        }
    }

    /// A package with one module is shown as that.
    fn overview(&self, schema: &Json) -> Result<Vec<String>, Diagnostic> {
        let kinds = [("Resources", "resources"), ("Functions", "functions")]
            .map(|(title, kind)| (title, self.members(schema, kind)));
        let modules: BTreeSet<_> =
            kinds.iter().flat_map(|(_, members)| members).map(Member::module).collect();
        if let (Some(module), true) = (&self.module, modules.is_empty()) {
            return Err(exit::usage(
                format!("the package has no module `{module}`"),
                "leave out --module to list them",
            ));
        }
        let text = |key: &str| schema[key].as_str().unwrap_or("none");
        let mut lines =
            vec![format!("Name: {}", text("name")), format!("Version: {}", text("version")), summary(schema)];
        lines.push(format!("Modules: {}", Vec::from_iter(modules.iter().copied()).join(", ")));
        for (title, members) in &kinds {
            lines.push(format!("\n{title}: {}", members.len()));
            let listed = members.iter().filter(|_| self.module.is_some() || modules.len() == 1);
            lines.extend(listed.map(|member| entry(member.name(), member.spec)));
        }
        Ok(lines)
    }
}

/// The first paragraph of a description.
fn gist(spec: &Json) -> String {
    let paragraph =
        spec["description"].as_str().unwrap_or_default().trim().split("\n\n").next().unwrap_or_default();
    paragraph.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn summary(spec: &Json) -> String {
    format!("Description: {}", gist(spec)).trim_end().to_owned()
}

fn entry(head: &str, spec: &Json) -> String {
    format!(" - {head}: {}", gist(spec)).trim_end_matches([':', ' ']).to_owned()
}

fn properties(title: &str, specs: &Json, required: &Json) -> Vec<String> {
    let line = |(name, spec): (&String, &Json)| {
        let is_required = required.as_array().is_some_and(|names| names.iter().any(|own| own == name));
        entry(&format!("{name} ({}{})", type_of(spec), if is_required { ", required" } else { "" }), spec)
    };
    [format!("\n{title}:")].into_iter().chain(specs.as_object().into_iter().flatten().map(line)).collect()
}

fn type_of(spec: &Json) -> String {
    match (spec["$ref"].as_str(), spec["oneOf"].as_array(), spec["type"].as_str()) {
        (Some(reference), ..) => reference.rsplit([':', '/']).next().unwrap_or_default().to_owned(),
        (_, Some(choices), _) => choices.iter().map(type_of).collect::<Vec<_>>().join(" or "),
        (.., Some("array")) => format!("list of {}", type_of(&spec["items"])),
        (.., Some("object")) => format!("map of {}", type_of(&spec["additionalProperties"])),
        (.., name) => name.unwrap_or("string").to_owned(),
    }
}
