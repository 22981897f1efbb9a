//! Descriptions, made fit for a comment.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Doc;

/// Examples come in six languages at once, none of them Rust, and are most of a large schema. Spans hold a
/// name's spelling in each language.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)\{\{% examples %\}\}.*?\{\{% /examples %\}\}|<!--Start PulumiCodeChooser -->.*?<!--End PulumiCodeChooser -->|<span pulumi-lang[^>]*>(.*?)</span>";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Compilers take some of these for the end of a line, and refuse others since they can disguise code.
fn is_troublesome(letter: char) -> bool {
    let is_directional = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}');
    is_directional || (letter.is_control() && letter != '\n')
}

pub fn clean(text: Option<String>) -> String {
    let Some(mut text) = text else { return String::new() };
    if text.contains(['<', '{']) {
        text = MARKUP.replace_all(&text, "$1").into_owned();
    }
    if text.contains(is_troublesome) {
        text = text.replace("\r\n", "\n").replace(is_troublesome, " ");
    }
    text.trim().to_owned()
}

pub fn doc(description: Option<String>, deprecation: Option<String>) -> Doc {
    let deprecation = Some(clean(deprecation)).filter(|message| !message.is_empty());
    Doc { text: clean(description), deprecation }
}
