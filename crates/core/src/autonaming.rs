//! The `pulumi:autonaming` setting, which tells providers how to make up names.

use std::collections::BTreeMap;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::urn::package_of;
use crate::{Diagnostic, Urn, codes};

/// What one resource's provider is told.
#[derive(Clone, Debug, PartialEq)]
pub enum Autonaming {
    /// A name that the provider may adapt to its cloud's rules.
    Propose(String),
    /// A name that it must use as it is.
    Enforce(String),
    /// It makes up no name, so the program must give one.
    Disable,
}

/// How one resource is to be named.
#[derive(Clone, Debug, PartialEq)]
pub struct Naming {
    /// What its provider is told.
    pub request: Autonaming,
    /// Two objects would get the same name, so the old one must go before its replacement comes.
    pub fixed: bool,
}

/// One level of the setting: the stack's, a provider's or a type's.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    mode: Option<Mode>,
    pattern: Option<String>,
    enforce: bool,
    providers: BTreeMap<String, Rules>,
    resources: BTreeMap<String, Rules>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Default,
    Verbatim,
    Disabled,
}

const LONGEST_RANDOM_PART: usize = 1024;

impl Rules {
    /// `variable` gives `organization` and `config.<key>`. `None` leaves naming to the provider.
    pub fn naming(
        &self,
        urn: &Urn,
        seed: &[u8; 32],
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Naming>, Diagnostic> {
        let provider = self.providers.get(package_of(urn.type_token()));
        let levels =
            [provider.and_then(|provider| provider.resources.get(urn.type_token())), provider, Some(self)];
        let Some(rules) =
            levels.into_iter().flatten().find(|rules| rules.mode.is_some() || rules.pattern.is_some())
        else {
            return Ok(None);
        };
        let (request, fixed) = match (&rules.pattern, rules.mode) {
            (Some(pattern), _) => {
                let (name, random) = expand(pattern, urn, seed, variable)?;
                (if rules.enforce { Autonaming::Enforce(name) } else { Autonaming::Propose(name) }, !random)
            }
            (None, Some(Mode::Verbatim)) => (Autonaming::Enforce(urn.name().to_owned()), true),
            (None, Some(Mode::Disabled)) => (Autonaming::Disable, true),
            (None, _) => return Ok(None),
        };
        Ok(Some(Naming { request, fixed }))
    }
}

/// The name, and whether any of it is random.
fn expand(
    pattern: &str,
    urn: &Urn,
    seed: &[u8; 32],
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(String, bool), Diagnostic> {
    let mut bytes = (0_u32..)
        .flat_map(|block| Sha256::new_with_prefix(seed).chain_update(block.to_le_bytes()).finalize());
    let mut random = false;
    let mut draw = |alphabet: &[u8], length: usize| -> String {
        random = true;
        bytes
            .by_ref()
            .take(length)
            .map(|byte| char::from(alphabet[usize::from(byte) % alphabet.len()]))
            .collect()
    };
    let (mut name, mut rest) = (String::new(), pattern);
    while let Some((before, (expression, after))) =
        rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
    {
        let part = match expression {
            "name" => Some(urn.name().to_owned()),
            "project" => Some(urn.project().to_owned()),
            "stack" => Some(urn.stack().to_owned()),
            "uuid" => Some([8, 4, 4, 4, 12].map(|length| draw(b"0123456789abcdef", length)).join("-")),
            _ => random_call(expression)
                .map(|(alphabet, length)| draw(alphabet, length))
                .or_else(|| variable(expression)),
        };
        name += before;
        name += &part.ok_or_else(|| {
            Diagnostic::error(codes::INVALID_SETTING, format!("`pulumi:autonaming` uses `${{{expression}}}`, which has no value"))
                .remedy("use name, project, stack, organization, config.KEY, uuid, hex(N), alphanum(N), string(N) or num(N)")
        })?;
        rest = after;
    }
    Ok((name + rest, random))
}

fn random_call(expression: &str) -> Option<(&'static [u8], usize)> {
    let (function, length) = expression.strip_suffix(')')?.split_once('(')?;
    let alphabet: &[u8] = match function {
        "hex" => b"0123456789abcdef",
        "num" => b"0123456789",
        "string" => b"abcdefghijklmnopqrstuvwxyz",
        "alphanum" => b"abcdefghijklmnopqrstuvwxyz0123456789",
        _ => return None,
    };
    Some((alphabet, length.parse().ok().filter(|length| *length <= LONGEST_RANDOM_PART)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn naming(rules: &str, kind: &str) -> Result<Option<Naming>, Diagnostic> {
        let rules: Rules = serde_json::from_str(rules).unwrap();
        rules.naming(&Urn::new("dev", "app", None, kind, "web"), &[7; 32], |_| None)
    }

    #[test]
    fn the_most_specific_level_decides() {
        let rules = r#"{"mode": "verbatim", "providers": {"a": {"mode": "default",
            "resources": {"a:b:C": {"pattern": "${stack}-${name}-${num(3)}"}}}}}"#;
        let verbatim = Naming { request: Autonaming::Enforce("web".into()), fixed: true };
        assert_eq!(naming(rules, "z:b:C"), Ok(Some(verbatim)));
        assert_eq!(naming(rules, "a:b:D"), Ok(None));
        let Ok(Some(Naming { request: Autonaming::Propose(name), fixed: false })) = naming(rules, "a:b:C")
        else {
            panic!("no random name was proposed");
        };
        assert_eq!(
            name.strip_prefix("dev-web-").map(|digits| digits.bytes().filter(u8::is_ascii_digit).count()),
            Some(3)
        );
    }

    #[test]
    fn an_unknown_expression_is_named() {
        assert!(naming(r#"{"pattern": "${nmae}"}"#, "a:b:C").unwrap_err().message.contains("${nmae}"));
    }
}
