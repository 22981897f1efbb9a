//! A random resource's inputs with their defaults, the rules that they must meet, and how they are compared.

use plumb_core::diff::Diff;
use plumb_core::{Diagnostic, Properties, Value};
use plumb_engine::provider::Stored;

use super::specs::Kind;
use crate::spec::{Read, invalid};

/// The most bytes, characters or items in one value.
const MAX_LENGTH: i64 = 1 << 16;
/// The most words in a pet's name.
const MAX_WORDS: i64 = u8::MAX as i64;
/// Larger integers do not survive as JSON numbers.
const MAX_EXACT: i64 = 1 << 53;

/// Each class of characters: the input that allows it, the one that sets its minimum, and its members.
pub(super) const CLASSES: [(&str, &str, &str); 4] = [
    ("lower", "minLower", "abcdefghijklmnopqrstuvwxyz"),
    ("upper", "minUpper", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    ("numeric", "minNumeric", "0123456789"),
    ("special", "minSpecial", "!@#$%&*()-_=+[]{}<>:?"),
];

/// In the inputs of an import, until the program's own take their place: the settings are only guessed.
pub(super) const IMPORTED: &str = "__imported";

/// The members of a class of characters under these settings.
pub(super) fn members<'a>(plan: &'a Properties, allowed: &str, usual: &'a str) -> &'a str {
    plan.text("overrideSpecial").filter(|custom| allowed == "special" && !custom.is_empty()).unwrap_or(usual)
}

/// The inputs as the outputs will repeat them, and what is wrong with them.
pub(super) fn plan(kind: Kind, inputs: &Properties) -> (Properties, Vec<Diagnostic>) {
    let (mut plan, mut faults) = kind.spec().convert(inputs);
    for (name, twin) in [("number", "numeric"), ("numeric", "number")] {
        if let Some(value) = plan.get(twin).cloned() {
            plan.entry(name.to_owned()).or_insert(value);
        }
    }
    for field in kind.spec().inputs() {
        if let Some(default) = field.default_value() {
            plan.entry(field.name.to_owned()).or_insert(default);
        }
    }
    faults.extend(check(kind, &plan).err());
    (plan, faults)
}

fn check(kind: Kind, plan: &Properties) -> Result<(), Diagnostic> {
    let within = |name, low, high| within(plan, name, low, high);
    match kind {
        Kind::Bytes => within("length", 1, MAX_LENGTH),
        Kind::Id => within("byteLength", 1, MAX_LENGTH),
        Kind::Pet => within("length", 1, MAX_WORDS),
        Kind::Shuffle => within("resultCount", 0, MAX_LENGTH),
        Kind::Integer => {
            within("min", -MAX_EXACT, MAX_EXACT)?;
            within("max", -MAX_EXACT, MAX_EXACT)?;
            match plan.integer("min").zip(plan.integer("max")) {
                Some((min, max)) if max < min => Err(invalid("max", "is less than `min`", "swap them")),
                _ => Ok(()),
            }
        }
        Kind::Password | Kind::String => check_characters(plan),
        Kind::Uuid | Kind::Uuid4 | Kind::Uuid7 => Ok(()),
    }
}

fn within(plan: &Properties, name: &str, low: i64, high: i64) -> Result<(), Diagnostic> {
    match plan.integer(name) {
        Some(number) if !(low..=high).contains(&number) => {
            Err(invalid(name, "is out of range", format!("choose a number from {low} to {high}")))
        }
        _ => Ok(()),
    }
}

fn check_characters(plan: &Properties) -> Result<(), Diagnostic> {
    within(plan, "length", 1, MAX_LENGTH)?;
    CLASSES.iter().try_for_each(|(_, minimum, _)| within(plan, minimum, 0, MAX_LENGTH))?;
    let demanded: i64 = CLASSES.iter().filter_map(|(_, minimum, _)| plan.integer(minimum)).sum();
    if plan.integer("length").is_some_and(|length| length < demanded) {
        return Err(invalid("length", "is less than the sum of the minimums", "raise it, or lower them"));
    }
    if plan.flag("number").zip(plan.flag("numeric")).is_some_and(|(old, new)| old != new) {
        return Err(invalid("number", "contradicts `numeric`", "remove `number`, which is its older name"));
    }
    if CLASSES.iter().all(|(allowed, ..)| plan.flag(allowed) == Some(false)) {
        let fault = "is off, as are `upper`, `numeric` and `special`";
        return Err(invalid("lower", fault, "allow at least one kind of character"));
    }
    Ok(())
}

/// Any real change draws a new value, but an imported one takes on the first settings that it meets.
///
/// The old side is the outputs, which an import has too.
pub(super) fn diff(kind: Kind, old: Stored<'_>, inputs: &Properties) -> Diff {
    let significant = |properties| {
        let (mut plan, _) = plan(kind, properties);
        plan.retain(|name, value| name == "separator" || !is_empty(value));
        plan
    };
    let (before, after) = (significant(old.outputs), significant(inputs));
    let is_imported = old.inputs.contains_key(IMPORTED);
    let fits = matches!(kind, Kind::Password | Kind::String)
        && old.outputs.text("result").is_some_and(|text| could_give(&after, text));
    let mut diff = Diff::of_inputs(&before, &after, |path| {
        !(is_imported && (fits || path.root_key() == Some("keepers")))
    });
    diff.detailed.iter_mut().flatten().for_each(|(_, change)| change.against_inputs = false);
    diff
}

/// Whether a draw with these settings could have given `text`.
fn could_give(plan: &Properties, text: &str) -> bool {
    let mut pool = String::new();
    for (allowed, minimum, usual) in CLASSES {
        let (members, least) = (members(plan, allowed, usual), plan.integer(minimum));
        let found = text.chars().filter(|character| members.contains(*character)).count() as i64;
        if least.is_none_or(|least| found < least) {
            return false;
        } else if plan.flag(allowed) == Some(true) || least > Some(0) {
            pool += members;
        }
    }
    // A password that was made elsewhere may have any sign, unless the program lists those that it allows.
    let takes_any_sign = plan.flag("special") == Some(true) && !plan.contains_key("overrideSpecial");
    let is_allowed = |it: char| pool.contains(it) || takes_any_sign && !it.is_ascii_alphanumeric();
    plan.integer("length") == Some(text.chars().count() as i64) && text.chars().all(is_allowed)
}

/// Releases of the plugin differ in whether they write an absent input as empty.
fn is_empty(value: &Value) -> bool {
    value.as_str() == Some("") || value.as_object().is_some_and(Properties::is_empty)
}
