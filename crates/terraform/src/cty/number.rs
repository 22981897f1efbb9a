//! Numbers of any precision. Plumb does no arithmetic on them, so their digits are enough.

/// A finite number in plain decimal, with no needless zero. Equal numbers have equal text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number(String);

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let (sign, digits) = text.strip_prefix('-').map_or(("", text), |digits| ("-", digits));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if whole.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
            return Self::from_f64(text.parse().ok()?);
        }
        Some(Self(match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
            ("", "") => "0".to_owned(),
            ("", fraction) => format!("{sign}0.{fraction}"),
            (whole, "") => format!("{sign}{whole}"),
            (whole, fraction) => format!("{sign}{whole}.{fraction}"),
        }))
    }

    /// The shortest decimal that reads back as `number`: what the user wrote, where 0.1 is a tenth.
    pub fn from_f64(number: f64) -> Option<Self> {
        // Adding zero turns -0 into 0.
        number.is_finite().then(|| Self((number + 0.0).to_string()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn to_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The double that stands for this number, if there is one.
    pub fn to_f64(&self) -> Option<f64> {
        self.0.parse().ok().filter(|double| Self::from_f64(*double).as_ref() == Some(self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_numbers_have_equal_text() {
        for (text, plain) in [("007", "7"), ("-0.0", "0"), ("1.50", "1.5"), ("1e3", "1000"), ("-.5", "-0.5")]
        {
            assert_eq!(Number::parse(text).unwrap().as_str(), plain);
        }
        assert_eq!(Number::from_f64(-0.0), Number::parse("0"));
    }

    #[test]
    fn only_finite_numbers_are_numbers() {
        for text in ["", "-", "ten", "NaN", "inf", "1e999", "1.2.3"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_double_stands_only_for_the_number_that_it_prints_as() {
        assert_eq!(Number::parse("0.1").unwrap().to_f64(), Some(0.1));
        assert_eq!(Number::parse("9007199254740992").unwrap().to_f64(), Some(9_007_199_254_740_992.0));
        assert_eq!(Number::parse("9007199254740993").unwrap().to_f64(), None);
    }
}
