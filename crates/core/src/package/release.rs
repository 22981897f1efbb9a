//! The Pulumi version that Plumb stands in for.

use semver::{Version, VersionReq};

use crate::{Code, Diagnostic};

/// The newest Pulumi release whose SDK Plumb is tested with.
pub const PULUMI_VERSION: &str = "3.272.0";

/// Checks [`PULUMI_VERSION`] against a range such as `>=3.100.0 <4.0.0 || 4.2.x`.
pub fn check_pulumi_version(range: &str, code: Code) -> Result<(), Diagnostic> {
    let error = |message| Diagnostic::error(code, message);
    match PULUMI_VERSION.parse().ok().and_then(|version| is_in_range(&version, range)) {
        Some(true) => Ok(()),
        Some(false) => Err(error(format!(
            "Pulumi `{range}` is required, and Plumb stands in for Pulumi {PULUMI_VERSION}"
        ))
        .remedy("widen the range, or use a release of Plumb that meets it")),
        None => {
            Err(error(format!("`{range}` is not a version range")).remedy("write it like `>=3.100.0 <4.0.0`"))
        }
    }
}

fn is_in_range(version: &Version, range: &str) -> Option<bool> {
    let mut any_holds = false;
    for alternative in range.split("||") {
        let (mut all_hold, mut operator) = (true, String::new());
        for word in alternative.split_whitespace() {
            let bound = word.trim_start_matches(['<', '>', '=', '!']);
            operator += &word[..word.len() - bound.len()];
            if !bound.is_empty() {
                let negated = operator.starts_with('!');
                let comparison = if negated || matches!(&*operator, "" | "==") { "=" } else { &operator };
                all_hold &=
                    VersionReq::parse(&format!("{comparison}{bound}")).ok()?.matches(version) != negated;
                operator.clear();
            }
        }
        any_holds |= operator.is_empty().then_some(all_hold)?;
    }
    Some(any_holds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_as_pulumi_reads_them() {
        let holds = |range| is_in_range(&Version::new(3, 200, 1), range);
        for range in ["", ">=3.0.0", ">= 3.0.0 <4.0.0", "<3.0.0 || 3.200.x", "!3.1.0", "==3.200.1"] {
            assert_eq!(holds(range), Some(true), "{range}");
        }
        for range in [">3.200.1", ">=3.0.0 <3.100.0", "3.0.0", "!=3.200.1"] {
            assert_eq!(holds(range), Some(false), "{range}");
        }
        assert_eq!((holds("newest"), holds(">=")), (None, None));
    }
}
