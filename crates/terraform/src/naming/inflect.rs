//! English plurals, exactly as Pulumi forms them for property names. A name that differs by a letter
//! is another property, so their mistakes are kept. Names that only English prose has are left out.

/// Whole names, singular and plural. They do not apply to the last word of a longer name.
const IRREGULAR: [(&str, &str); 10] = [
    ("atlas", "atlases"),
    ("cookie", "cookies"),
    ("corpus", "corpuses"),
    ("foot", "feet"),
    ("genie", "genies"),
    ("genus", "genera"),
    ("hero", "heroes"),
    ("money", "monies"),
    ("move", "moves"),
    ("niche", "niches"),
];

const UNCOUNTABLE: [&str; 9] =
    ["chassis", "corps", "equipment", "headquarters", "information", "news", "nexus", "series", "species"];

const UNCOUNTABLE_ENDINGS: [&str; 10] =
    ["deer", "fish", "lese", "media", "mese", "nese", "ois", "pox", "rese", "sheep"];

/// An ending of one of these stems, and what replaces that ending. The first rule that fits applies.
type Rule = (&'static [&'static str], &'static str, &'static str);

const ANY: &[&str] = &[""];
const LATIN: &[&str] =
    &["alumn", "bacill", "cact", "foc", "fung", "nucle", "radi", "stimul", "syllab", "termin", "vir"];

const PLURALS: &[Rule] = &[
    (&["quiz"], "", "zes"),
    (&["m", "l"], "ouse", "ice"),
    (&["matr", "vert", "ind"], "ix", "ices"),
    (&["matr", "vert", "ind"], "ex", "ices"),
    (&["x", "ch", "ss", "sh"], "", "es"),
    (&["qu"], "y", "ies"),
    (&["a", "e", "i", "o", "u", "y"], "y", "ys"),
    (ANY, "y", "ies"),
    // `archive` becomes `arc`.
    (ANY, "hive", ""),
    (&["f"], "fe", "fes"),
    (ANY, "fe", "ves"),
    (&["l", "r", "e"], "f", "ves"),
    (ANY, "sis", "ses"),
    (&["t", "i"], "um", "a"),
    (ANY, "person", "people"),
    (ANY, "man", "men"),
    (ANY, "child", "children"),
    (&["buffal", "tomat"], "o", "oes"),
    (LATIN, "us", "i"),
    (ANY, "us", "uses"),
    (&["alias"], "", "es"),
    (&["ax", "cris", "test"], "is", "es"),
    (ANY, "s", "s"),
    (ANY, "", "s"),
];

const SINGULARS: &[Rule] = &[
    (&["status", "alias"], "es", ""),
    (&["alias"], "", ""),
    (&["menu", "cache", "ouse", "movie", "tive", "shoe", "slave"], "s", ""),
    (&["matr"], "ices", "ix"),
    (&["vert", "ind"], "ices", "ex"),
    (LATIN, "i", "us"),
    (&["fax", "tax", "wax"], "es", ""),
    (&["cris", "ax", "test"], "es", "is"),
    (&["ause"], "s", ""),
    (&["o", "us", "x", "ch", "ss", "sh"], "es", ""),
    (&["m", "l"], "ice", "ouse"),
    (&["series", "news", "ss", "us"], "", ""),
    (ANY, "ies", "y"),
    (&["l", "r", "e"], "ves", "f"),
    (&["f", "o"], "ves", "ve"),
    (ANY, "ves", "fe"),
    (&["analy", "diagno", "parenthe", "progno", "synop", "the"], "ses", "sis"),
    (&["t", "i"], "a", "um"),
    (ANY, "people", "person"),
    (ANY, "men", "man"),
    (ANY, "children", "child"),
    (ANY, "s", ""),
];

pub fn plural(name: &str) -> String {
    let irregular = IRREGULAR.iter().find(|(singular, _)| *singular == name);
    irregular.map_or_else(|| inflect(name, PLURALS), |(_, plural)| (*plural).to_owned())
}

/// Only the names of nested types in generated SDKs depend on this.
pub fn singular(name: &str) -> String {
    let irregular = IRREGULAR.iter().find(|(_, plural)| *plural == name);
    irregular.map_or_else(|| inflect(name, SINGULARS), |(singular, _)| (*singular).to_owned())
}

fn inflect(name: &str, rules: &[Rule]) -> String {
    let lower = name.to_ascii_lowercase();
    if UNCOUNTABLE.contains(&lower.as_str()) || UNCOUNTABLE_ENDINGS.iter().any(|end| lower.ends_with(end)) {
        return name.to_owned();
    }
    let inflected = rules.iter().find_map(|(stems, ending, replacement)| {
        let rest = lower.strip_suffix(ending)?;
        stems.iter().any(|stem| rest.ends_with(stem)).then(|| format!("{}{replacement}", &name[..rest.len()]))
    });
    inflected.unwrap_or_else(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plurals_are_pulumis() {
        let pairs = "rule:rules policy:policies key:keys ingress:ingresses status:statuses index:indices \
                     prefix:prefixes alias:aliases tags:tags criteria:criterias medium:media radius:radii \
                     self:selves conf:confs analysis:analyses cookie:cookies information:information \
                     contact_information:contact_informations archive:arc child:children metadata:metadatas";
        for (name, expected) in pairs.split_whitespace().filter_map(|pair| pair.split_once(':')) {
            assert_eq!(plural(name), expected);
        }
    }

    #[test]
    fn singulars_keep_their_case() {
        let pairs =
            "corsRules:corsRule inlinePolicies:inlinePolicy ingresses:ingress globalIndices:globalIndex";
        for (name, expected) in pairs.split_whitespace().filter_map(|pair| pair.split_once(':')) {
            assert_eq!(singular(name), expected);
        }
    }
}
