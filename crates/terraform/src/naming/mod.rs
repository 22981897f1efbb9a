//! Tokens and property names, by the rules of Pulumi's `terraform-provider` package.

mod inflect;

use plumb_core::CollectMap;

use std::collections::{BTreeMap, BTreeSet};

pub use inflect::{plural, singular};

/// `vpc_id` gives `vpcId`. Underscores at either end stay.
pub fn camel_case(name: &str) -> String {
    let body = name.trim_start_matches('_');
    let mut words = body.split('_');
    let mut camel = format!("{}{}", &name[..name.len() - body.len()], words.next().unwrap_or_default());
    camel.extend(words.map(upper_first));
    if body.ends_with('_') {
        camel.push('_');
    }
    camel
}

/// The plain inverse of [`camel_case`], which knows nothing of plurals.
pub fn snake_case(property: &str) -> String {
    let mut snake = String::with_capacity(property.len());
    for (position, letter) in property.char_indices() {
        if letter.is_ascii_uppercase() && position > 0 {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

pub fn upper_first(word: &str) -> String {
    recase_first(word, str::make_ascii_uppercase)
}

fn recase_first(word: &str, recase: fn(&mut str)) -> String {
    let mut word = word.to_owned();
    word.get_mut(..1).map(recase);
    word
}

/// What the names of one package are made from.
pub struct Namer {
    pub package: String,
    /// What the provider's type names start with: `google` for the package `google-beta`.
    prefix: String,
}

impl Namer {
    pub fn new<'a>(package: &str, resource_types: impl Iterator<Item = &'a str>) -> Self {
        let prefixes: BTreeSet<_> = resource_types.filter_map(|name| Some(name.split_once('_')?.0)).collect();
        let prefix = prefixes.first().filter(|_| prefixes.len() == 1).unwrap_or(&package);
        Self { package: package.to_owned(), prefix: (*prefix).to_owned() }
    }

    /// The type names by their tokens. `types` must be sorted.
    pub fn resource_tokens<'a>(&self, types: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
        self.tokens(types, |name| match name {
            // `Provider` is the package's own provider resource.
            "Provider" => pascal_case(&self.package) + name,
            _ => spell_first_digit(name),
        })
    }

    pub fn function_tokens<'a>(&self, types: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
        self.tokens(types, |name| format!("get{name}"))
    }

    fn tokens<'a>(
        &self,
        types: impl Iterator<Item = &'a str>,
        member: impl Fn(&str) -> String,
    ) -> BTreeMap<String, String> {
        let mut taken = BTreeSet::new();
        let tokens = types.filter_map(|type_name| {
            let name = member(&pascal_case(self.without_prefix(type_name)));
            // Names that differ only in case would share a file in a generated SDK.
            let mut candidates =
                [name.clone()].into_iter().chain((2..).map(|number| format!("{name}V{number}")));
            let name = candidates.find(|candidate| taken.insert(candidate.to_lowercase()))?;
            let module = recase_first(&name, str::make_ascii_lowercase);
            Some((format!("{}:index/{module}:{name}", self.package), type_name.to_owned()))
        });
        tokens.collect_map()
    }

    fn without_prefix<'a>(&self, type_name: &'a str) -> &'a str {
        let rest = type_name.strip_prefix(&self.prefix).filter(|rest| !rest.is_empty());
        rest.unwrap_or(type_name).trim_start_matches('_')
    }

    /// The names to try, best first, for an attribute of a resource whose own name Pulumi reserves.
    pub fn substitutes(&self, type_name: &str, attribute: &str) -> Vec<String> {
        let (package, kind) = (self.package.replace('-', "_"), self.without_prefix(type_name));
        match attribute {
            "id" => {
                [kind, &format!("{package}_{kind}"), "resource", &package].map(|of| format!("{of}_id")).into()
            }
            "urn" => vec![format!("{}_urn", self.package)],
            "pulumi" => vec!["pulumi_info".to_owned()],
            _ => Vec::new(),
        }
    }
}

fn pascal_case(name: &str) -> String {
    name.split(['_', '-']).map(upper_first).collect()
}

/// No language lets a class name start with a digit.
fn spell_first_digit(name: &str) -> String {
    const DIGITS: [&str; 10] =
        ["Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"];
    match name.chars().next().and_then(|first| first.to_digit(10)) {
        Some(digit) => format!("{}{}", DIGITS[digit as usize], upper_first(&name[1..])),
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(package: &str, types: &[&str]) -> Vec<String> {
        let by_token = Namer::new(package, types.iter().copied()).resource_tokens(types.iter().copied());
        let token_of = |name: &&str| by_token.iter().find(|(_, own)| own == name).unwrap().0.clone();
        types.iter().map(token_of).collect()
    }

    #[test]
    fn properties_are_camel_case() {
        for (name, camel) in
            [("vpc_id", "vpcId"), ("sha_256_sum", "sha256Sum"), ("_a__b_", "_aB_"), ("é_é", "éé")]
        {
            assert_eq!(camel_case(name), camel);
        }
        assert_eq!(snake_case("ipv6CidrBlock"), "ipv6_cidr_block");
    }

    #[test]
    fn tokens_drop_the_prefix_that_all_types_share() {
        assert_eq!(tokens("random", &["random_pet"]), ["random:index/pet:Pet"]);
        assert_eq!(tokens("google-beta", &["google_kms_key"]), ["google-beta:index/kmsKey:KmsKey"]);
        let functions = Namer::new("http", [].into_iter()).function_tokens(["http"].into_iter());
        assert_eq!(functions["http:index/getHttp:getHttp"], "http");
    }

    #[test]
    fn tokens_that_no_sdk_could_hold_are_mended() {
        assert_eq!(
            tokens("lab", &["lab_2fa", "lab_data_set", "lab_dataset", "lab_provider"]),
            ["twoFa:TwoFa", "dataSet:DataSet", "datasetV2:DatasetV2", "labProvider:LabProvider"]
                .map(|name| format!("lab:index/{name}"))
        );
    }
}
