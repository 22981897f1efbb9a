//! File patterns as Pulumi's provider matches them, which is as Go's `filepath.Glob` does.

/// `pattern` in the syntax of the `glob` crate, or `None` if it has no wildcard and so names one file.
///
/// In Go `**` is the same as `*`, a class is negated by `^`, and a backslash escapes, except on Windows.
pub fn translate(pattern: &str) -> Option<String> {
    let (mut translated, mut is_pattern) = (String::new(), false);
    let mut rest = pattern.chars().peekable();
    while let Some(next) = rest.next() {
        is_pattern |= "*?[".contains(next);
        match next {
            '\\' if !cfg!(windows) => translated += &glob::Pattern::escape(&String::from_iter(rest.next())),
            '*' if rest.peek() == Some(&'*') => {}
            '[' => {
                translated += if rest.next_if_eq(&'^').is_some() { "[!" } else { "[" };
                // A leading `!` is an ordinary member, so it goes last.
                let bang = rest.next_if_eq(&'!');
                translated.extend(std::iter::from_fn(|| rest.next_if(|member| *member != ']')).chain(bang));
            }
            other => translated.push(other),
        }
    }
    is_pattern.then_some(translated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_what_they_match_in_go() {
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let matches = |pattern, path| {
            glob::Pattern::new(&translate(pattern).unwrap()).unwrap().matches_with(path, options)
        };
        for (pattern, yes, no) in [
            ("m/**/*.yaml", "m/a/.x.yaml", "m/a/b/x.yaml"),
            ("m/**.yaml", "m/x.yaml", "m/a/x.yaml"),
            ("[^a]*", "b1", "a1"),
            ("[!a]*", "a1", "b1"),
            (r"\*?", "*a", "ba"),
        ] {
            assert!(matches(pattern, yes) && !matches(pattern, no), "{pattern}");
        }
        assert_eq!(translate("m/{a,b}.yaml"), None);
    }
}
