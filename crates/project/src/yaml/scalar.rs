//! What an unquoted scalar means. Pulumi's YAML library decides: `no` is text, `0755` is octal, `1_000` a number.

use std::fmt;

use plumb_core::Value;
use serde_json::{Number, Value as Json};

/// An unquoted scalar that is not text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Null,
    Bool(bool),
    /// Within 64 bits, signed or not.
    Whole(i128),
    Float(f64),
}

/// What of a number's spelling must survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digits {
    /// All of it, since it may have been meant as text.
    All,
    /// Its value only: it is declared to be a number.
    Significant,
}

impl Scalar {
    /// The value of `text`, unless it is just text.
    pub fn of(text: &str) -> Option<Self> {
        Some(match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "true" | "True" | "TRUE" => Self::Bool(true),
            "false" | "False" | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            _ => number(text)?,
        })
    }

    /// JSON has no infinities. A whole float loses its point, as Pulumi writes it.
    pub fn to_json(self) -> Option<Json> {
        Some(match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => flag.into(),
            Self::Whole(number) => Number::from_i128(number)?.into(),
            Self::Float(number) => match number.to_string().parse().ok().and_then(Number::from_i128) {
                Some(whole) => whole.into(),
                None => Number::from_f64(number)?.into(),
            },
        })
    }

    /// How this number reads, if that differs from how it is `written`.
    pub fn misread(self, written: &str, digits: Digits) -> Option<String> {
        if matches!(self, Self::Null | Self::Bool(_)) || self.to_json().is_none() {
            return None;
        }
        let read_as = self.to_string();
        let unsigned = written.trim_start_matches(['-', '+']);
        let is_padded = unsigned.starts_with('0') && unsigned[1..].starts_with(|c: char| c.is_ascii_digit());
        let is_exact = matches!(self, Self::Whole(_)) || significant(unsigned) == significant(&read_as);
        // No id or version starts with a point, and Pulumi itself writes `1e+21` and `1e-07`.
        let is_number =
            digits == Digits::Significant || unsigned.starts_with('.') || unsigned.contains(['-', '+']);
        (read_as != written && !(is_number && is_exact && !is_padded)).then_some(read_as)
    }
}

/// The digits of a decimal number, without its exponent and the zeros at either end.
fn significant(number: &str) -> String {
    let digits: String =
        number.chars().take_while(|c| !"eE".contains(*c)).filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Whole(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
        }
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Null => Self::Null,
            Scalar::Bool(flag) => flag.into(),
            Scalar::Whole(number) => (number as f64).into(),
            Scalar::Float(number) => number.into(),
        }
    }
}

fn number(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    let digits = unsigned.replace('_', "");
    let whole = |digits: &str, radix| {
        let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
        let number = i128::from(sign) * i128::from(magnitude);
        (number >= i64::MIN.into()).then_some(Scalar::Whole(number))
    };
    let float = |magnitude: f64| Scalar::Float(f64::from(sign) * magnitude);
    let decimal = || digits.parse().ok().filter(|number: &f64| number.is_finite()).map(float);
    match digits.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => whole(rest, 16),
        Some(("0o" | "0O", rest)) => whole(rest, 8),
        Some(("0b" | "0B", rest)) => whole(rest, 2),
        _ if matches!(unsigned, ".inf" | ".Inf" | ".INF") => Some(float(f64::INFINITY)),
        _ => whole(&digits, if digits.starts_with('0') { 8 } else { 10 }).or_else(decimal),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_those_of_pulumis_library() {
        let numbers =
            [("0755", 493.0), ("089", 89.0), ("0.5", 0.5), ("-0x1F", -31.0), ("1_000", 1e3), (".5e1", 5.0)];
        for (text, number) in numbers {
            assert_eq!(Scalar::of(text).map(Value::from), Some(number.into()), "{text}");
        }
        for text in
            ["no", "on", "1.2.3", "2024-01-01", "10.0.0.0/8", "12:30", ".", "-", "0x", "1e999", "0é", "inf"]
        {
            assert_eq!(Scalar::of(text), None, "{text}");
        }
    }
}
