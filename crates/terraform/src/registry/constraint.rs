//! Terraform's version constraints: `6.46.0`, `~> 6.0`, `>= 1.2, != 1.3.0, < 2`.

use plumb_core::package::parse_version;
use semver::Version;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Test {
    Equal,
    Unequal,
    AtLeast,
    AtMost,
    Above,
    Below,
    /// `~>`: at least this version, with so many leading parts the same.
    Near(usize),
}

/// With no part, it allows every release.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint(Vec<(Test, Version)>);

impl Constraint {
    pub fn parse(text: &str) -> Option<Self> {
        let parts = text.split(',').filter(|_| !text.trim().is_empty());
        parts.map(|part| parse_part(part.trim())).collect::<Option<_>>().map(Self)
    }

    pub fn exact(&self) -> Option<&Version> {
        if let [(Test::Equal, version)] = &self.0[..] { Some(version) } else { None }
    }

    /// A pre-release is chosen only by its exact version.
    pub fn newest(&self, versions: impl IntoIterator<Item = Version>) -> Option<Version> {
        let allows = |version: &Version| self.0.iter().all(|(test, bound)| passes(version, *test, bound));
        versions.into_iter().filter(|version| version.pre.is_empty() && allows(version)).max()
    }
}

fn parse_part(part: &str) -> Option<(Test, Version)> {
    let (operator, bound) = part.split_at(part.find(|letter| !"=!<>~".contains(letter))?);
    let test = match operator {
        "" | "=" => Test::Equal,
        "!=" => Test::Unequal,
        ">=" => Test::AtLeast,
        "<=" => Test::AtMost,
        ">" => Test::Above,
        "<" => Test::Below,
        "~>" => Test::Near(bound.matches('.').count().clamp(1, 2)),
        _ => return None,
    };
    Some((test, parse_version(bound)?))
}

fn passes(version: &Version, test: Test, bound: &Version) -> bool {
    match test {
        Test::Equal => version == bound,
        Test::Unequal => version != bound,
        Test::AtLeast => version >= bound,
        Test::AtMost => version <= bound,
        Test::Above => version > bound,
        Test::Below => version < bound,
        Test::Near(fixed) => {
            version >= bound && [version.major, version.minor][..fixed] == [bound.major, bound.minor][..fixed]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_allowed_release_is_chosen() {
        let published = ["1.2.0", "1.2.9", "1.3.0", "1.10.0", "2.0.0", "3.0.0-beta1"];
        let newest =
            |text| Constraint::parse(text).unwrap().newest(published.map(|own| own.parse().unwrap()));
        for (text, expected) in
            [("", "2.0.0"), ("~> 1.2", "1.10.0"), ("~>1.2.1", "1.2.9"), (">= 1, < 2, != 1.10", "1.3.0")]
        {
            assert_eq!(newest(text), expected.parse().ok(), "{text}");
        }
        assert_eq!(newest("> 2"), None);
    }

    #[test]
    fn a_bare_version_is_exact() {
        assert_eq!(Constraint::parse("v3.0.0-beta1").unwrap().exact(), "3.0.0-beta1".parse().ok().as_ref());
        for text in ["latest", "^1.0", ">=", "1.0,", "=> 1"] {
            assert_eq!(Constraint::parse(text), None, "{text}");
        }
    }
}
