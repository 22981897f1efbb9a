//! Identifiers, from names that may hold anything.

use std::collections::{HashMap, HashSet};

/// Snake case as Pulumi's Python SDKs have it: `podIPs` is `pod_ips`, `sha256Hash` is `sha256_hash`, and
/// `HTTPGet` is `http_get`.
pub fn snake(name: &str) -> String {
    let mut snake = String::with_capacity(name.len() + 4);
    let mut capitals = 0;
    for letter in name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }) {
        if letter.is_ascii_uppercase() {
            if capitals == 0 && !snake.is_empty() {
                snake.push('_');
            }
            capitals += 1;
        } else {
            // The last capital of an acronym starts the next word, unless a plural or a number follows.
            if capitals > 1 && letter != 's' && !letter.is_ascii_digit() {
                snake.insert(snake.len() - 1, '_');
            }
            capitals = 0;
        }
        snake.push(letter.to_ascii_lowercase());
    }
    // Python hides names that start with two underscores.
    match snake.trim_start_matches('_') {
        "" => "unnamed".to_owned(),
        rest if rest.len() < snake.len() || rest.starts_with(|first: char| first.is_ascii_digit()) => {
            format!("_{rest}")
        }
        _ => snake,
    }
}

/// Starts each word with a capital, and leaves the other letters as they are.
pub fn pascal(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let pascal: String = words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
    match pascal.chars().next() {
        None => "Unnamed".to_owned(),
        Some('0'..='9') => format!("_{pascal}"),
        Some(_) => pascal,
    }
}

pub fn camel(name: &str) -> String {
    let pascal = pascal(name);
    pascal[..1].to_ascii_lowercase() + &pascal[1..]
}

/// A string literal of JavaScript and of Python.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The names that are in use in one namespace.
#[derive(Default)]
pub struct Scope {
    /// Separated by spaces.
    reserved: &'static [&'static str],
    taken: HashSet<String>,
    /// Where to go on counting, so that many clashes on one name stay cheap.
    counters: HashMap<String, usize>,
}

pub fn is_among(name: &str, lists: &[&str]) -> bool {
    lists.iter().flat_map(|list| list.split_ascii_whitespace()).any(|word| word == name)
}

impl Scope {
    pub fn reserving(reserved: &'static [&'static str]) -> Self {
        Self { reserved, ..Self::default() }
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        self.claim_family(wanted, "_", &[""])
    }

    /// Claims a stem with each of the suffixes. If `wanted` is not free, the stem is `wanted` followed by
    /// `second_choice`, and after that by a number.
    pub fn claim_family(&mut self, wanted: &str, second_choice: &str, suffixes: &[&str]) -> String {
        let mut stem = wanted.to_owned();
        loop {
            let family: Vec<_> = suffixes.iter().map(|suffix| format!("{stem}{suffix}")).collect();
            if !family.iter().any(|name| self.taken.contains(name) || is_among(name, self.reserved)) {
                self.taken.extend(family);
                return stem;
            }
            let attempt = self.counters.entry(wanted.to_owned()).and_modify(|count| *count += 1).or_insert(1);
            stem =
                if *attempt == 1 { format!("{wanted}{second_choice}") } else { format!("{wanted}{attempt}") };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snake_case_is_that_of_the_published_python_sdks() {
        for (name, expected) in [
            ("podIPs", "pod_ips"),
            ("clusterIP", "cluster_ip"),
            ("podCIDRSet", "pod_cidr_set"),
            ("sha256Hash", "sha256_hash"),
            ("SHA256Hash", "sha256_hash"),
            ("openAPIV3Schema", "open_apiv3_schema"),
            ("HTTPGet", "http_get"),
            ("x-kubernetes-map-type", "x_kubernetes_map_type"),
            ("$ref", "_ref"),
            ("__proto__", "_proto__"),
            ("2fa", "_2fa"),
            ("名", "unnamed"),
        ] {
            assert_eq!(snake(name), expected);
        }
    }

    #[test]
    fn a_family_of_names_moves_together() {
        let mut scope = Scope::reserving(&["Self"]);
        assert_eq!(scope.claim("PodArgs"), "PodArgs");
        assert_eq!(scope.claim_family("Pod", "Type", &["", "Args"]), "PodType");
        assert_eq!(scope.claim_family("Pod", "Type", &["", "Args"]), "Pod2");
        assert_eq!(scope.claim("Self"), "Self_");
    }
}
