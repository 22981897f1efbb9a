//! Puts back what a provider was not given: secret marks, and the contents of assets.

use plumb_core::value::{ArchiveSource, AssetSource, inherit_secrecy};
use plumb_core::{Properties, Value};
use plumb_engine::provider::ObjectState;

use crate::wire::value::Encoder;

/// Mends an answer from the values that were `sent` with `encoder`.
pub fn restore(state: &mut ObjectState, encoder: Encoder, sent: &[&Properties]) {
    for answer in [&mut state.outputs].into_iter().chain(&mut state.inputs) {
        answer.values_mut().for_each(|value| value.rewrite(&mut |value| refill(value, sent)));
        if !encoder.secrets {
            sent.iter().for_each(|sent| inherit_secrecy(answer, sent));
        }
    }
}

fn is_bare_hash(value: &Value) -> bool {
    match value {
        Value::Asset(asset) => asset.hash.is_some() && asset.source == AssetSource::Text(String::new()),
        Value::Archive(archive) => {
            archive.hash.is_some() && archive.source == ArchiveSource::Members(Properties::new())
        }
        _ => false,
    }
}

fn refill(value: &mut Value, sent: &[&Properties]) {
    if is_bare_hash(value) {
        let mut take_if_same = |original: &Value| {
            let same =
                matches!(original, Value::Asset(_) | Value::Archive(_)) && original.same_content(value);
            same.then(|| value.clone_from(original)).is_some()
        };
        let _ = sent.iter().flat_map(|sent| sent.values()).any(|original| original.any(&mut take_if_same));
    }
}
