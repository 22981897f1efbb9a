//! Names and comments in Rust.

use crate::model::Doc;
use crate::names::{Scope, is_among, snake};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn for \
    gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type \
    typeof unsafe unsized use virtual where while yield";
/// Keywords that cannot be written as raw identifiers.
const PATH_KEYWORDS: &str = "crate self super";

pub const RESERVED_MODULES: &[&str] = &[PATH_KEYWORDS, "plumb"];
/// What generated code, and the code of whoever imports it with a glob, takes from the prelude.
pub const RESERVED_ITEMS: &[&str] =
    &[PATH_KEYWORDS, "Self String Vec Option Result Some None Ok Err PACKAGE"];
pub const RESERVED_SETTERS: &[&str] = &[PATH_KEYWORDS, "new clone into_node"];
/// A method of `Output` would hide a field of its name.
pub const RESERVED_FIELDS: &[&str] = &[
    PATH_KEYWORDS,
    "cast clone expect flat_map into into_node map to_json to_string try_map unsecret unwrap_or wait",
];
pub const RESERVED_OUTPUTS: &[&str] =
    &[PATH_KEYWORDS, "clone get handle into into_node new urn with_options"];

pub fn escape(name: &str) -> String {
    if is_among(name, &[KEYWORDS]) { format!("r#{name}") } else { name.to_owned() }
}

pub fn method_name(scope: &mut Scope, key: &str) -> String {
    escape(&scope.claim(&snake(key)))
}

pub fn write_doc(out: &mut String, indent: &str, doc: &Doc) {
    for line in doc.text.lines() {
        put!(out, "{indent}/// {line}");
    }
    if let Some(message) = &doc.deprecation {
        put!(out, "{indent}#[deprecated = {message:?}]");
    }
}
