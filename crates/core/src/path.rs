//! Paths into property values, such as `spec.containers[0].env["A.B"]`.

use std::fmt;
use std::str::FromStr;

use crate::value::MAX_DEPTH;
use crate::{Diagnostic, Properties, Value, codes};

/// One level of a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// A field of an object.
    Key(String),
    /// An item of a list.
    Index(usize),
    /// `*`: every key or index.
    Any,
}

/// A place in a set of properties, from the top down.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PropertyPath(pub Vec<Segment>);

impl PropertyPath {
    /// The path of a top-level property.
    pub fn root(key: impl Into<String>) -> Self {
        Self(vec![Segment::Key(key.into())])
    }

    /// Reads a path that a provider sent. Some send bare keys that are no valid path.
    pub fn parse_or_key(text: &str) -> Self {
        text.parse().unwrap_or_else(|_| Self::root(text))
    }

    /// This path, one level deeper.
    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    /// The path of a field of this one's value.
    pub fn key(&self, key: impl Into<String>) -> Self {
        self.join(Segment::Key(key.into()))
    }

    /// The path of an item of this one's value.
    pub fn index(&self, index: usize) -> Self {
        self.join(Segment::Index(index))
    }

    /// The top-level property that it starts with.
    pub fn root_key(&self) -> Option<&str> {
        if let Some(Segment::Key(key)) = self.0.first() { Some(key) } else { None }
    }

    /// Whether `other` is this path or lies beneath it. A `*` in this path matches any segment.
    pub fn covers(&self, other: &PropertyPath) -> bool {
        self.0.len() <= other.0.len()
            && self.0.iter().zip(&other.0).all(|(own, other)| *own == Segment::Any || own == other)
    }

    /// The value at this path. It looks through secrets on the way: see [`Self::crosses_secret`].
    pub fn get<'a>(&self, properties: &'a Properties) -> Option<&'a Value> {
        self.0.iter().skip(1).try_fold(properties.get(self.root_key()?)?, child)
    }

    /// [`Self::get`], to change the value.
    pub fn get_mut<'a>(&self, properties: &'a mut Properties) -> Option<&'a mut Value> {
        let root = properties.get_mut(self.root_key()?)?;
        self.0.iter().skip(1).try_fold(root, |value, segment| match (value.unwrapped_mut(), segment) {
            (Value::Object(fields), Segment::Key(key)) => fields.get_mut(key),
            (Value::Array(items), Segment::Index(index)) => items.get_mut(*index),
            _ => None,
        })
    }

    /// Puts `value` at this path. Returns false, and changes nothing, if what should hold it is not there.
    pub fn set(&self, properties: &mut Properties, value: Value) -> bool {
        match self.0.split_last() {
            Some((Segment::Key(key), _)) => {
                self.holder(properties).map(|fields| fields.insert(key.clone(), value)).is_some()
            }
            _ => self.get_mut(properties).map(|slot| *slot = value).is_some(),
        }
    }

    /// Takes away the field at this path.
    pub fn remove(&self, properties: &mut Properties) -> Option<Value> {
        let Segment::Key(key) = self.0.last()? else { return None };
        self.holder(properties)?.remove(key)
    }

    fn holder<'a>(&self, properties: &'a mut Properties) -> Option<&'a mut Properties> {
        match self.0.split_last()? {
            (_, []) => Some(properties),
            (_, above) => match Self(above.to_vec()).get_mut(properties)?.unwrapped_mut() {
                Value::Object(fields) => Some(fields),
                _ => None,
            },
        }
    }

    /// A copy of the value at this path, which is secret if it lay inside a secret.
    pub fn extract(&self, properties: &Properties) -> Option<Value> {
        let value = self.get(properties)?.clone();
        Some(if self.crosses_secret(properties) { Value::secret(value) } else { value })
    }

    /// As much of this path as may be shown.
    pub fn public_part(&self, properties: &Properties) -> PropertyPath {
        self.outermost_secret(properties).unwrap_or_else(|| self.clone())
    }

    /// Whether the value at this path is a secret or lies inside one.
    pub fn crosses_secret(&self, properties: &Properties) -> bool {
        self.outermost_secret(properties).is_some()
    }

    /// The shortest prefix of this path that leads to a secret. Keys beneath it must not be shown.
    pub fn outermost_secret(&self, properties: &Properties) -> Option<PropertyPath> {
        let mut value = properties.get(self.root_key()?)?;
        for length in 1..=self.0.len() {
            if value.is_secret() {
                return Some(Self(self.0[..length].to_vec()));
            }
            value = child(value, self.0.get(length)?)?;
        }
        None
    }
}

fn child<'a>(value: &'a Value, segment: &Segment) -> Option<&'a Value> {
    match segment {
        Segment::Key(key) => value.as_object()?.get(key),
        Segment::Index(index) => value.as_array()?.get(*index),
        Segment::Any => None,
    }
}

impl FromStr for PropertyPath {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        parse(text).map_err(|reason| {
            Diagnostic::error(codes::INVALID_PATH, format!("`{text}` is not a property path: {reason}"))
                .remedy(r#"write it like `spec.containers[0].env["A.B"]`"#)
        })
    }
}

fn parse(text: &str) -> Result<PropertyPath, &'static str> {
    let (mut segments, mut rest) = (Vec::new(), text);
    if text.is_empty() || text.starts_with('.') {
        return Err("it does not start with a key");
    }
    while !rest.is_empty() {
        if segments.len() > MAX_DEPTH {
            return Err("it is longer than any value is deep");
        }
        rest = rest.strip_prefix('.').unwrap_or(rest);
        let (segment, after) = if let Some(quoted) = rest.strip_prefix("[\"") {
            quoted_key(quoted)?
        } else if let Some(inside) = rest.strip_prefix('[') {
            match inside.split_once(']').ok_or("a bracket is not closed")? {
                ("*", after) => (Segment::Any, after),
                (digits, after) => {
                    (Segment::Index(digits.parse().map_err(|_| "an index is not a whole number")?), after)
                }
            }
        } else {
            match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                ("", _) => return Err("a dot has no key after it"),
                ("*", after) => (Segment::Any, after),
                (key, after) => (Segment::Key(key.to_owned()), after),
            }
        };
        segments.push(segment);
        rest = after;
    }
    Ok(PropertyPath(segments))
}

/// Reads up to the closing `"]`. As in Pulumi, a backslash escapes a quote and nothing else.
fn quoted_key(text: &str) -> Result<(Segment, &str), &'static str> {
    let (end, _) = (text.match_indices('"'))
        .find(|(at, _)| !text[..*at].ends_with('\\'))
        .ok_or("a quote is not closed")?;
    let after = text[end + 1..].strip_prefix(']').ok_or("a bracket is not closed")?;
    let key = text[..end].replace("\\\"", "\"");
    Ok((if key == "*" { Segment::Any } else { Segment::Key(key) }, after))
}

impl fmt::Display for PropertyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |key: &str| {
            key.starts_with(|first: char| !first.is_ascii_digit())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if is_plain(key) && position == 0 => f.write_str(key)?,
                Segment::Key(key) if is_plain(key) => write!(f, ".{key}")?,
                Segment::Key(key) => write!(f, "[\"{}\"]", key.replace('"', "\\\""))?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Any => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}
