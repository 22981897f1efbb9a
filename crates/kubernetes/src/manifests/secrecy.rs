//! Follows a component's secret inputs into the objects made from them, which a template does not do.

use std::collections::BTreeSet;

use plumb_core::{Properties, Value};

/// A shorter text turns up by chance.
const SHORTEST: usize = 4;

#[derive(Default)]
pub struct Secrets {
    texts: BTreeSet<String>,
}

impl Secrets {
    /// Takes note of each string in the secret parts of `value`.
    pub fn add_marked(&mut self, value: &Value) {
        let mut add = |inner: &Value| {
            self.texts.extend(inner.as_str().filter(|text| text.len() >= SHORTEST).map(Into::into));
            false
        };
        value.any(&mut |value| value.is_secret() && value.any(&mut add));
    }

    /// Marks each string that holds a secret, apart from those that name the object.
    pub fn mark(&self, object: &mut Properties) {
        let mut mark = |value: &mut Value| {
            if matches!(value, Value::String(text) if self.texts.iter().any(|secret| text.contains(secret))) {
                *value = Value::secret(std::mem::take(value));
            }
        };
        for (key, value) in object {
            match (key.as_str(), value) {
                ("apiVersion" | "kind", _) => {}
                ("metadata", Value::Object(metadata)) => (metadata.iter_mut())
                    .filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace"))
                    .for_each(|(_, value)| value.rewrite(&mut mark)),
                (_, value) => value.rewrite(&mut mark),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_value_stays_secret_inside_a_rendered_string() {
        let mut secrets = Secrets::default();
        secrets.add_marked(&Value::secret(json!({ "password": "hunter2", "n": "1" })));
        let mut object =
            props! { "metadata": { "name": "hunter2" }, "data": { "url": "db://u:hunter2@h", "n": "1" } };
        secrets.mark(&mut object);
        let shown = json!({ "metadata": { "name": "hunter2" }, "data": { "url": "[secret]", "n": "1" } });
        assert_eq!(Value::from(object).to_masked_json(), shown);
    }
}
