//! YAML as Kubernetes reads it: version 1.1, where `0644` is octal and `yes` is true.

use plumb_core::Diagnostic;
use serde_json::Value as Json;
use serde_saphyr::{DuplicateKeyPolicy, Options};

use crate::codes;

pub const LARGEST: usize = 64 << 20;
/// The API server's answers are read to a depth of 128, and hold each object a second time, a little deeper.
const DEEPEST: usize = 100;

/// The documents of `text` that are not empty. `origin` says in an error where the text came from.
pub fn read(text: &str, origin: &str) -> Result<Vec<Json>, Diagnostic> {
    let unreadable = |problem: String| {
        Diagnostic::error(codes::MANIFEST, format!("{origin} is not valid YAML: {problem}"))
            .remedy("correct the YAML there")
    };
    if text.len() > LARGEST {
        return Err(too_large(origin));
    }
    let documents: Vec<Json> = serde_saphyr::from_str_multiple_with_options(text, options())
        .map_err(|error| unreadable(error.to_string()))?;
    let filled = documents.into_iter().filter(|document| !document.is_null());
    filled
        .map(|document| {
            if document.is_object() {
                Ok(document)
            } else {
                Err(unreadable("a document is not a map".into()))
            }
        })
        .collect()
}

pub fn too_large(origin: &str) -> Diagnostic {
    Diagnostic::error(codes::MANIFEST, format!("{origin} is larger than {} MiB", LARGEST >> 20))
        .remedy("split it")
}

fn options() -> Options {
    serde_saphyr::options! {
        // Charts repeat keys, and Helm lets the last one win.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        // A snippet could show a Secret's data.
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST,
            max_documents: 100_000,
            max_events: 10_000_000,
            max_nodes: 5_000_000,
            enforce_alias_anchor_ratio: false,
        },
    }
}

pub fn write(object: &Json) -> Result<String, Diagnostic> {
    serde_saphyr::to_string(object).map_err(|error| {
        Diagnostic::error(codes::MANIFEST, format!("cannot write the object as YAML: {error}"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let text =
            "mode: 0644\nflag: yes\nquoted: 'no'\nday: 2026-01-01\n80: http\na: 1\na: 2\nv: 1.10.0\nop: =\n";
        let expected = json!({ "mode": 420, "flag": true, "quoted": "no", "day": "2026-01-01", "80": "http", "a": 2, "v": "1.10.0", "op": "=" });
        assert_eq!(read(text, "it").unwrap(), [expected]);
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = "a: |\n  café\n  two\n---\n---\n# nothing\n---\nb: &x [1]\nc: *x\n";
        let saved = format!("\u{feff}# Résumé\r\n{}", clean.replace('\n', "\r\n"));
        assert_eq!(
            read(&saved, "it").unwrap(),
            [json!({ "a": "café\ntwo\n" }), json!({ "b": [1], "c": [1] })]
        );
        assert_eq!(read(&saved, "it"), read(clean, "it"));
    }

    #[test]
    fn what_is_written_reads_back() {
        let object = json!({ "data": { "a": "yes", "b": "0644", "c": "1e3", "d": "x\n y\n", "n": "", "on": "~", "t": "12:30" } });
        assert_eq!(read(&write(&object).unwrap(), "it").unwrap(), [object]);
    }

    #[test]
    fn bad_text_is_refused_with_its_line_and_without_its_content() {
        let error = read("a: 1\npassword: [hunter2\n", "app.yaml").unwrap_err();
        assert!(error.message.starts_with("app.yaml") && error.message.contains("line"), "{error}");
        assert!(!error.message.contains("hunter2"), "{error}");
        assert!(read(&format!("a: {}", "[".repeat(100_000)), "it").is_err());
        assert!(read("just words", "it").is_err());
    }
}
