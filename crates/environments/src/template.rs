//! Text with references in it: `https://${hosts["api"].name}/`.

use plumb_core::PropertyPath;
use plumb_core::path::Segment;

#[derive(Debug, PartialEq)]
pub enum Part {
    Text(String),
    Reference(Vec<Segment>),
}

/// `$$` is one `$`, and a lone `$` is itself. The error quotes nothing of the text, which may be a secret.
pub fn parse(mut rest: &str) -> Result<Vec<Part>, &'static str> {
    let (mut parts, mut text) = (Vec::new(), String::new());
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let Some(inside) = after.strip_prefix('{') else {
            text.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let end = closing_brace(inside).ok_or("a `${` is not closed")?;
        let path: PropertyPath = inside[..end].parse().map_err(|_| "what follows `${` is not a path")?;
        parts.extend((!text.is_empty()).then(|| Part::Text(std::mem::take(&mut text))));
        parts.push(Part::Reference(path.0));
        rest = &inside[end + 1..];
    }
    text.push_str(rest);
    parts.extend((!text.is_empty() || parts.is_empty()).then_some(Part::Text(text)));
    Ok(parts)
}

/// The text that [`parse`] reads as `text` and nothing more.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('$', "$$")
}

fn closing_brace(text: &str) -> Option<usize> {
    let (mut is_quoted, mut last) = (false, '{');
    for (at, sign) in text.char_indices() {
        match sign {
            '"' if is_quoted => is_quoted = last == '\\',
            '"' => is_quoted = last == '[',
            '}' if !is_quoted => return Some(at),
            _ if sign.is_whitespace() && !is_quoted => return None,
            _ => {}
        }
        last = sign;
    }
    None
}
