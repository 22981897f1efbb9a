//! A chart's values, merged from files and inputs as Helm merges them.

use plumb_core::{Diagnostic, Properties, Value};

use crate::manifests::arguments::Arguments;
use crate::manifests::sources;
use crate::session::Session;

/// What a null among the values does.
#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    /// It removes the chart's own value.
    Clear,
    Dropped,
}

/// The values of `valueYamlFiles`, merged in order, with their secret marks.
pub async fn of_files(session: &Session, inputs: Arguments<'_>, nulls: Nulls) -> Result<Value, Diagnostic> {
    let mut merged = Value::from(Properties::new());
    for (index, file) in inputs.list("valueYamlFiles").iter().enumerate() {
        let is_secret = file.is_secret() || inputs.value("valueYamlFiles").is_some_and(Value::is_secret);
        for document in
            sources::parse(&sources::asset(session, file).await?, &format!("`valueYamlFiles[{index}]`"))?
        {
            add(&mut merged, if is_secret { Value::secret(document) } else { document.into() }, nulls);
        }
    }
    Ok(merged)
}

/// [`of_files`] and then `values`. An asset among the values stands for its text.
pub async fn gather(session: &Session, inputs: Arguments<'_>, nulls: Nulls) -> Result<Value, Diagnostic> {
    let mut merged = of_files(session, inputs, nulls).await?;
    let Some(mut given) = inputs.value("values").cloned() else { return Ok(merged) };
    let (mut assets, mut texts) = (Vec::new(), Vec::new());
    given.rewrite(&mut |value| assets.extend(matches!(value, Value::Asset(_)).then(|| value.clone())));
    for asset in assets.iter().rev() {
        texts.push(String::from_utf8_lossy(&sources::asset(session, asset).await?).into_owned());
    }
    given.rewrite(&mut |value| {
        if matches!(value, Value::Asset(_)) {
            *value = texts.pop().unwrap_or_default().into();
        }
    });
    add(&mut merged, given, nulls);
    Ok(merged)
}

fn add(merged: &mut Value, mut layer: Value, nulls: Nulls) {
    if nulls == Nulls::Dropped {
        drop_nulls(&mut layer);
    }
    merge(merged, layer);
}

fn drop_nulls(values: &mut Value) {
    values.rewrite(&mut |value| match value {
        Value::Object(fields) => fields.retain(|_, field| !field.is_null()),
        Value::Array(items) => items.retain(|item| !item.is_null()),
        _ => {}
    });
}

/// Maps are merged and all else is replaced. A null is kept: it removes one of the chart's own values.
pub fn merge(base: &mut Value, mut over: Value) {
    let is_secret = over.is_secret();
    match (base.unwrapped_mut(), over.unwrapped_mut()) {
        (Value::Object(fields), Value::Object(others)) => {
            for (key, other) in std::mem::take(others) {
                merge(fields.entry(key).or_default(), other);
            }
            if is_secret {
                *base = Value::secret(std::mem::take(base));
            }
        }
        _ => *base = over,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn later_values_win_and_secrets_stay_secret() {
        let mut base = Value::from(json!({ "a": { "x": 1, "y": [1, 2] }, "b": 1, "db": { "user": "u" } }));
        merge(&mut base, json!({ "a": { "y": [3] }, "b": null }).into());
        merge(&mut base, Properties::from([("db".into(), Value::secret(json!({ "password": "p" })))]).into());
        assert_eq!(base.to_masked_json(), json!({ "a": { "x": 1, "y": [3] }, "b": null, "db": "[secret]" }));
        assert_eq!(base.to_revealed_json()["db"], json!({ "user": "u", "password": "p" }));
    }
}
