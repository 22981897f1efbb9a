//! Resource quantities, which have many spellings: `0.5` and `500m`, `1024Mi` and `1Gi`.

use serde_json::Value as Json;

pub fn equal(left: &Json, right: &Json) -> bool {
    billionths(left).is_some_and(|left| Some(left) == billionths(right))
}

/// The amount in the smallest unit that Kubernetes keeps.
fn billionths(quantity: &Json) -> Option<u128> {
    let written =
        quantity.as_number().map(ToString::to_string).or_else(|| quantity.as_str().map(Into::into))?;
    let digits_end = written.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(written.len());
    let (number, suffix) = written.split_at(digits_end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|at| at as u32);
    let (twos, tens) = if let Some(at) = position(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * at, 9)
    } else if let Some(at) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * at)
    } else {
        (0, 9_u32.checked_add_signed(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)?)
    };
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let scaled = digits.checked_mul(1 << twos)?.checked_mul(10_u128.checked_pow(tens)?)?;
    Some(scaled.div_ceil(10_u128.checked_pow(fraction.len().try_into().ok()?)?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (left, right) in
            [("0.5", "500m"), ("1024Mi", "1Gi"), ("1.5Gi", "1536Mi"), ("1e3", "1k"), ("1E", "1e18")]
        {
            assert!(equal(&json!(left), &json!(right)), "{left}");
        }
        assert!(equal(&json!(2), &json!("2000m")));
        for (left, right) in [("1G", "1Gi"), ("1m", "1M"), ("x", "x"), ("", ""), ("1e999", "2e999")] {
            assert!(!equal(&json!(left), &json!(right)), "{left}");
        }
    }
}
