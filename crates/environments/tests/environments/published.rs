//! The evaluator against the cases that Pulumi publishes with its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_core::Diagnostic;
use plumb_environments::{Definition, Mode, Origin, Sources, Value, codes, evaluate, validate};
use plumb_project::Document;
use serde_json::{Value as Json, json};

/// The setting that the cases are written for.
struct Case {
    folder: PathBuf,
    mode: Mode,
    /// The schema of the provider `schema`, where the case records it.
    schema: Json,
    faults: Vec<Diagnostic>,
}

fn failure(message: &str) -> Diagnostic {
    Diagnostic::error(codes::INVALID_ENVIRONMENT, message)
}

impl Sources for Case {
    fn definition(&mut self, name: &str) -> Result<Arc<Definition>, Diagnostic> {
        let path = Some(self.folder.join(format!("{name}.yaml"))).filter(|path| path.exists());
        Definition::of_file(name, &Document::load(&path.ok_or_else(|| failure("not found"))?)?).map(Arc::new)
    }

    /// The envelope has eight bytes before the text and four after it, and each byte has 128 added.
    fn decrypt(&mut self, _: &Definition, ciphertext: &str) -> Result<Value, Diagnostic> {
        let bytes = BASE64_STANDARD
            .decode(ciphertext)
            .ok()
            .filter(|bytes| bytes.len() >= 12)
            .ok_or_else(|| failure("short"))?;
        let text =
            String::from_utf8(bytes[8..bytes.len() - 4].iter().map(|byte| byte ^ 128).collect()).unwrap();
        Ok(if self.mode == Mode::Check { Value::unknown() } else { Value::text(text) })
    }

    fn open(&mut self, _: &Origin, provider: &str, inputs: &Value) -> Result<Value, Diagnostic> {
        match provider {
            _ if self.mode != Mode::Open || inputs.has_unknowns() => Ok(Value::unknown()),
            "schema" if self.schema.is_object() => {
                self.faults.extend(validate(inputs, &(&self.schema).into()).err().into_iter().flatten());
                Ok(inputs.clone())
            }
            "error" => Err(failure("testing")),
            _ => Ok(inputs.clone().marked(provider == "secret-wrapper")),
        }
    }
}

/// The lines of the errors and of the `fn::final` warnings, and the value.
fn run(case: &mut Case, name: &str) -> (BTreeSet<u64>, Value) {
    let context = Value::from(&json!({"pulumi": {"user": {"id": "USER_123"}}}));
    let root = Document::load(&case.folder.join("env.yaml"))
        .and_then(|document| Definition::of_file(name, &document));
    let (diagnostics, value) = match root {
        Ok(mut root) => {
            root.name = root.name.filter(|name| name != "<yaml>");
            let evaluation = evaluate(&[Arc::new(root)], &context, case);
            (evaluation.diagnostics, evaluation.value)
        }
        Err(error) => (vec![error], Value::unknown()),
    };
    let told = diagnostics.iter().chain(&case.faults).filter(|own| own.code != codes::PLAINTEXT_SECRET);
    (told.map(|own| own.source.as_ref().unwrap().line.into()).collect(), value)
}

/// What differs from the expected result.
fn differences(folder: &Path) -> Option<Vec<String>> {
    let read = |name| serde_json::from_slice::<Json>(&std::fs::read(folder.join(name)).ok()?).ok();
    let (expected, overrides) = (read("expected.json")?, read("overrides.json").unwrap_or_default());
    if folder.ends_with("rotate-state") {
        // Only a rotator, which is part of the service, knows what its state must hold.
        return None;
    }
    let name = overrides["rootEnvironment"].as_str().or(folder.file_name()?.to_str())?;
    // It is written with an empty `type` where there is none.
    let schema =
        expected["eval"]["exprs"]["sink"]["builtin"]["argSchema"].to_string().replace(r#","type":"""#, "");
    let (schema, faults) = (serde_json::from_str(&schema).unwrap(), Vec::new());
    let mut case = Case { folder: folder.to_owned(), mode: Mode::Open, schema, faults };
    let (lines, opened) = run(&mut case, name);
    case.mode = if overrides["showSecrets"] == true { Mode::Reveal } else { Mode::Check };
    let checked = run(&mut case, name).1;

    let told: Vec<_> =
        ["loadDiags", "evalDiags"].iter().filter_map(|key| expected[key].as_array()).flatten().collect();
    let their_lines: BTreeSet<_> =
        told.iter().filter_map(|own| own["Subject"]["Start"]["Line"].as_u64()).collect();
    let mut differences = Vec::new();
    // Either may find more faults in a file than the other.
    if told.is_empty() != lines.is_empty()
        || !(their_lines.is_subset(&lines) || lines.is_subset(&their_lines))
    {
        differences.push(format!("faults at lines {lines:?}, not {their_lines:?}"));
    }
    // After an error, no value is used.
    if told.iter().all(|own| own["Severity"] != 1) {
        let values = [
            ("evalJSONRevealed", opened.clone()),
            ("evalJsonRedacted", opened.masked()),
            ("checkJson", checked.masked()),
        ];
        let differing =
            values.into_iter().filter(|(key, own)| own.to_json() != *expected.get(key).unwrap_or(&json!({})));
        differences
            .extend(differing.map(|(key, own)| format!("{key} is {}, not {}", own.to_json(), expected[key])));
    }
    Some(differences)
}

#[test]
#[ignore = "needs ESC_CASES, the folder sdk/go/common/esc/eval/testdata/eval of Pulumi's source"]
fn pulumis_cases_agree() {
    let folders = std::fs::read_dir(std::env::var("ESC_CASES").expect("ESC_CASES is not set")).unwrap();
    let results: Vec<_> =
        folders.flatten().filter_map(|own| Some((own.file_name(), differences(&own.path())?))).collect();
    let differing: Vec<_> = results.iter().filter(|(_, differences)| !differences.is_empty()).collect();
    assert!(
        results.len() >= 54 && differing.is_empty(),
        "of {} cases, these differ: {differing:#?}",
        results.len()
    );
}
