//! What an unquoted scalar means to kubectl and Helm, whose reader follows YAML 1.1 and Go's number syntax.

use serde_json::Value as Json;

/// `None` for infinity and not-a-number, which JSON lacks.
pub fn resolve(text: &str) -> Option<Json> {
    let spelt = |word: &str| {
        let capitalized = word[..1].to_uppercase() + &word[1..];
        text == word || text == capitalized || text == word.to_uppercase()
    };
    let is_any = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word) && spelt(word));
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Json::Null,
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => {
            return None;
        }
        _ if is_any(&["y", "yes", "true", "on"]) => true.into(),
        _ if is_any(&["n", "no", "false", "off"]) => false.into(),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            let digits = if text.starts_with('.') { text.to_owned() } else { text.replace('_', "") };
            integer(&digits).or_else(|| float(&digits)).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    })
}

fn integer(text: &str) -> Option<Json> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let bases = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)];
    let (digits, radix) =
        bases.into_iter().find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))?;
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0_i64.checked_sub_unsigned(size).map(Json::from) } else { Some(size.into()) }
}

/// What is too large for a float, as the commit `8e98765` is, stays text. A whole one is written as an integer.
fn float(text: &str) -> Option<Json> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let is_whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    Some(if is_whole { (number as i64).into() } else { number.into() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let meanings = json!({
            "0": 0, "0644": 420, "089": 89, "0o17": 15, "0x1F": 31, "0b11": 3, "-0x10": -16, "1_000": 1000, "+5": 5,
            "1e3": 1000, "1.10": 1.1, ".5": 0.5, "1.": 1, "9223372036854775807": i64::MAX,
            "-9223372036854775808": i64::MIN, "y": true, "On": true, "NO": false, "~": null, "Null": null,
        });
        for (text, meaning) in meanings.as_object().unwrap() {
            assert_eq!(resolve(text).as_ref(), Some(meaning), "{text}");
        }
        for text in
            ["8e98765", "1.10.0", "12:30", "2026-01-01", "=", "oN", "inf", "-inf", "0x", "-", ".", "0+7"]
        {
            assert_eq!(resolve(text), Some(text.into()));
        }
        assert_eq!((resolve("-.inf"), resolve(".NaN")), (None, None));
    }
}
