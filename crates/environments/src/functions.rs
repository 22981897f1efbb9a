//! The functions that need nothing but their arguments.

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_core::Diagnostic;

use crate::schema;
use crate::value::{Data, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Function {
    Concat,
    Final,
    FromBase64,
    FromJson,
    Join,
    Split,
    ToBase64,
    ToJson,
    ToString,
    ToYaml,
    Validate,
}

type Outcome<T = Value> = Result<T, Vec<Diagnostic>>;

impl Function {
    pub const ALL: [(&str, Self); 11] = [
        ("concat", Self::Concat),
        ("final", Self::Final),
        ("fromBase64", Self::FromBase64),
        ("fromJSON", Self::FromJson),
        ("join", Self::Join),
        ("split", Self::Split),
        ("toBase64", Self::ToBase64),
        ("toJSON", Self::ToJson),
        ("toString", Self::ToString),
        ("toYAML", Self::ToYaml),
        ("validate", Self::Validate),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(own, _)| *own == name).map(|(_, function)| function)
    }

    /// The most bytes that the result may take beyond a small multiple of the arguments.
    pub fn growth(self, arguments: &[Value]) -> usize {
        let (first, last) = (&arguments[0], &arguments[arguments.len() - 1]);
        match self {
            Self::Join => first.size().saturating_mul(last.as_list().map_or(0, <[_]>::len)),
            Self::Split => last.size().saturating_mul(8),
            Self::ToString => text_size(first),
            _ => 0,
        }
    }

    /// There are as many arguments as the function takes, and so at least one.
    pub fn apply(self, arguments: &[Value]) -> Outcome {
        let (first, last) = (&arguments[0], &arguments[arguments.len() - 1]);
        self.check(first, last)?;
        match self {
            Self::Final => {
                let mut value = first.clone();
                value.is_final = true;
                return Ok(value);
            }
            Self::Validate if first.has_unknowns() || last.has_unknowns() => return Ok(last.clone()),
            Self::Validate => return schema::validate(last, first).map(|()| last.clone()),
            _ => {}
        }
        let secret = arguments.iter().any(Value::has_secrets);
        if arguments.iter().any(Value::has_unknowns) {
            return Ok(Value::unknown().marked(secret));
        }
        let (text, items) = (first.as_text().unwrap_or_default(), last.as_list().unwrap_or_default());
        let wrong = |reason: String| vec![first.fault(reason, "check the value that the function is given")];
        let result = match self {
            // Each item keeps its own mark.
            Self::Concat => {
                return Ok(Value::list(items.iter().filter_map(Value::as_list).flatten().cloned()));
            }
            Self::FromBase64 => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
                Value::of_bytes(bytes.map_err(|_| wrong("this is not base64".to_owned()))?)
            }
            Self::FromJson => {
                Value::parse_json(text).map_err(|why| wrong(format!("this cannot be read: {why}")))?
            }
            Self::Join => Value::text(items.iter().filter_map(Value::as_text).collect::<Vec<_>>().join(text)),
            Self::Split => {
                let pieces = last.as_text().unwrap_or_default().split(text);
                Value::list(pieces.filter(|piece| !text.is_empty() || !piece.is_empty()).map(Value::text))
            }
            Self::ToBase64 if first.as_text().is_some() => Value::text(BASE64_STANDARD.encode(text)),
            Self::ToJson => Value::text(first.to_json_text()),
            Self::ToYaml => Value::text(first.to_yaml()),
            Self::ToBase64 | Self::ToString | Self::Final | Self::Validate => {
                Value::text(first.interpolated())
            }
        };
        Ok(result.marked(secret))
    }

    fn check(self, first: &Value, last: &Value) -> Outcome<()> {
        let items = |kind| last.as_list().into_iter().flatten().map(move |item| (item, kind));
        let wanted: Vec<_> = match self {
            Self::Concat => items("a list").chain([(last, "a list")]).collect(),
            Self::Join => items("text").chain([(first, "text"), (last, "a list")]).collect(),
            Self::Split => vec![(first, "text"), (last, "text")],
            Self::ToBase64 if matches!(first.data(), Data::Bytes(_)) => Vec::new(),
            Self::FromBase64 | Self::FromJson | Self::ToBase64 => vec![(first, "text")],
            Self::ToJson | Self::ToString | Self::ToYaml => {
                return refuse_bytes(first).map_err(|own| vec![own]);
            }
            Self::Final | Self::Validate => Vec::new(),
        };
        let faults: Vec<_> = (wanted.into_iter())
            .filter(|(value, kind)| !value.is_unknown() && value.kind() != *kind)
            .map(|(value, kind)| {
                let remedy = "quote a number or a flag, or pass it through `fn::toString`";
                let remedy = if kind == "text" { remedy } else { "write it between brackets" };
                value.fault(format!("this must be {kind}, and is {}", value.kind()), remedy)
            })
            .collect();
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}

/// The most that a value takes as text: each level of it escapes the quotes of the one below.
pub(crate) fn text_size(value: &Value) -> usize {
    value.size().saturating_mul(2_usize.saturating_pow(value.depth().saturating_sub(4) as u32))
}

/// Fails if some of the value is binary data, which no text can hold.
pub(crate) fn refuse_bytes(value: &Value) -> Result<(), Diagnostic> {
    match value.nodes().find(|node| matches!(node.data(), Data::Bytes(_))) {
        Some(bytes) => {
            Err(bytes.fault("this is binary data, not text", "leave it in base64, or put it in `files`"))
        }
        None => Ok(()),
    }
}
