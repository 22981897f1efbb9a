//! Text with `${name.field[0]["key"]}` in it.

use plumb_core::Diagnostic;

use crate::fault::Position;

pub(crate) enum Part {
    Text(String),
    Access(Access),
}

pub(crate) struct Access {
    /// The name of a resource, a variable or a config key, or `pulumi`.
    pub root: String,
    pub steps: Vec<Step>,
}

pub(crate) enum Step {
    Key(String),
    Index(usize),
}

pub(super) fn parse(mut rest: &str, at: Position) -> Result<Vec<Part>, Diagnostic> {
    let (mut parts, mut text) = (Vec::new(), String::new());
    while let Some((before, after)) = rest.split_once('$') {
        text += before;
        if let Some(inside) = after.strip_prefix('{') {
            rest = inside;
            let access = access(&mut rest).map_err(|fault| {
                at.malformed(
                    format!("a `${{...}}` {fault}"),
                    "write it as `${name.field[0]}`, or write `$${` for a literal `${`",
                )
            })?;
            parts.extend((!text.is_empty()).then(|| Part::Text(std::mem::take(&mut text))));
            parts.push(Part::Access(access));
        } else {
            text.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    text += rest;
    if !text.is_empty() || parts.is_empty() {
        parts.push(Part::Text(text));
    }
    Ok(parts)
}

/// Reads up to and past the closing brace.
fn access(rest: &mut &str) -> Result<Access, &'static str> {
    let mut steps = Vec::new();
    loop {
        let end = rest.find(['.', '[', '}']).ok_or("is not closed")?;
        let (name, mark) = (&rest[..end], &rest[end..=end]);
        *rest = &rest[end + 1..];
        steps.extend((!name.is_empty()).then(|| Step::Key(name.to_owned())));
        match mark {
            "[" => steps.push(subscript(rest)?),
            "}" => break,
            _ => {}
        }
    }
    let mut steps = steps.into_iter();
    match steps.next() {
        Some(Step::Key(root)) => Ok(Access { root, steps: steps.collect() }),
        _ => Err("does not start with a name"),
    }
}

/// Reads up to and past the closing bracket.
fn subscript(rest: &mut &str) -> Result<Step, &'static str> {
    let Some(quoted) = rest.strip_prefix('"') else {
        let (index, after) = rest.split_once(']').ok_or("has an unclosed `[`")?;
        *rest = after;
        return index
            .parse()
            .map(Step::Index)
            .map_err(|_| "has an index that is neither a number nor in quotes");
    };
    let mut quotes = quoted.match_indices('"').map(|(index, _)| index);
    let end = quotes.find(|&index| !quoted[..index].ends_with('\\')).ok_or("has an unclosed quote")?;
    *rest = quoted[end + 1..].strip_prefix(']').ok_or("has an unclosed `[`")?;
    Ok(Step::Key(quoted[..end].replace("\\\"", "\"")))
}
