//! What an unquoted scalar means. Pulumi's YAML library decides: `no` is text, `0755` is octal, `1_000` a number.

use plumb_core::Value;

/// The value of `text`, unless it is just text.
pub(super) fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => f64::NAN.into(),
        _ => number(text)?.into(),
    })
}

fn number(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let in_radix = |digits: &str, radix| {
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))
            .map(|number| number as f64)
    };
    let decimal = || digits.parse().ok().filter(|number: &f64| number.is_finite());
    let magnitude = match digits.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => in_radix(rest, 16),
        Some(("0o" | "0O", rest)) => in_radix(rest, 8),
        Some(("0b" | "0B", rest)) => in_radix(rest, 2),
        _ if matches!(unsigned, ".inf" | ".Inf" | ".INF") => Some(f64::INFINITY),
        _ if digits.starts_with('0') => in_radix(&digits, 8).or_else(decimal),
        _ => decimal(),
    }?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_those_of_pulumis_library() {
        let numbers =
            [("0755", 493.0), ("089", 89.0), ("0.5", 0.5), ("-0x1F", -31.0), ("1_000", 1e3), (".5e1", 5.0)];
        for (text, number) in numbers {
            assert_eq!(resolve(text), Some(number.into()), "{text}");
        }
        for text in
            ["no", "on", "1.2.3", "2024-01-01", "10.0.0.0/8", "12:30", ".", "-", "0x", "1e999", "0é", "inf"]
        {
            assert_eq!(resolve(text), None, "{text}");
        }
    }
}
