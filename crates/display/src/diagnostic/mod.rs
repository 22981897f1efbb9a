//! Diagnostics in the manner of rustc's, each cause once.

mod excerpt;
mod ledger;

use plumb_core::{Diagnostic, Severity, Urn, codes};
use plumb_engine::event::{Enforcement, Violation};

pub use self::ledger::{Cause, Ledger};
use crate::context::Context;
use crate::text::{Line, Tone, kind_and_name, prose, some_of};

/// Stands in for a code in the heading of a policy violation.
const POLICY: plumb_core::Code = plumb_core::Code { name: "policy", explanation: "" };

pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Debug => "debug",
        Severity::Info => "info",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

pub fn of_violation(violation: &Violation) -> Diagnostic {
    let (severity, level) = match violation.enforcement {
        Enforcement::Mandatory => (Severity::Error, "mandatory"),
        Enforcement::Advisory => (Severity::Warning, "advisory"),
        Enforcement::Remediated => (Severity::Info, "remediated"),
    };
    let Violation { policy, pack, pack_version, .. } = violation;
    let mut diagnostic = Diagnostic::new(severity, POLICY, &violation.message)
        .note(format!("{level} policy `{policy}` of {pack} {pack_version}").trim_end());
    diagnostic.urn.clone_from(&violation.urn);
    diagnostic
}

/// `web (aws:ec2/instance:Instance)`.
pub fn resource_name(urn: &Urn, context: &Context) -> String {
    match urn.provided_package() {
        _ if context.options.show_urns => urn.to_string(),
        Some(package) if urn.is_default_provider() => format!("the default provider for {package}"),
        _ => format!("{} ({})", urn.name(), urn.type_token()),
    }
}

/// `error[code]`. What a program logs has no code worth showing.
pub fn heading(diagnostic: &Diagnostic) -> Line {
    let tone = match diagnostic.severity {
        Severity::Error => Tone::Error,
        Severity::Warning => Tone::Warning,
        Severity::Info | Severity::Debug => Tone::Hint,
    };
    let severity = severity_name(diagnostic.severity);
    match diagnostic.code == codes::LOG {
        true => Line::new(tone, severity),
        false => Line::new(tone, format!("{severity}[{}]", diagnostic.code.name)),
    }
}

pub fn render(diagnostic: &Diagnostic, context: &Context) -> Vec<Line> {
    render_as(diagnostic, &diagnostic.message, &[], context)
}

/// `others` are further resources that it applies to.
fn render_as(diagnostic: &Diagnostic, message: &str, others: &[Urn], context: &Context) -> Vec<Line> {
    // It may have been written before the run met the secret.
    let message = context.masked(message);
    let mut message = prose(message.trim_start_matches(['\r', '\n']));
    let tone = if diagnostic.severity >= Severity::Warning { Tone::Strong } else { Tone::Plain };
    let mut lines = vec![heading(diagnostic).plain(": ").with(tone, message.next().unwrap_or_default())];
    lines.extend(message.map(|line| Line::new(Tone::Plain, line).indented(2)));

    let margin = diagnostic.source.as_ref().map_or(1, |source| source.line.to_string().len());
    lines.extend(diagnostic.source.iter().flat_map(|source| excerpt::render(source, margin, context)));
    let mut field = |label: &str, text: &str| {
        let mut head = Some(Line::new(Tone::Hint, "= ").with(Tone::Strong, label).plain(": "));
        lines.extend(prose(&context.masked(text)).map(|line| match head.take() {
            Some(head) => head.plain(line).indented(margin + 1),
            None => Line::new(Tone::Plain, line).indented(margin + label.len() + 5),
        }));
    };
    if let Some(urn) = diagnostic.urn.as_ref().filter(|urn| !urn.is_root_stack()) {
        field("resource", &resource_name(urn, context));
    }
    if !others.is_empty() {
        field("also", &names(others));
    }
    if let Some(path) = &diagnostic.path {
        field("property", &context.masked(&path.to_string()));
    }
    diagnostic.notes.iter().for_each(|note| field("note", note));
    diagnostic.remedy.iter().for_each(|remedy| field("help", remedy));
    lines
}

fn names(urns: &[Urn]) -> String {
    some_of(urns.iter().map(kind_and_name), 10)
}
