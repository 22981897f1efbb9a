//! Diffs on the wire.

use std::collections::BTreeMap;

use plumb_core::diff::{ChangeKind, Diff, PropertyChange};
use plumb_core::{CollectMap, PropertyPath};
use plumb_engine::provider::DiffRequest;
use plumb_proto::diff_response::Changes;
use plumb_proto::property_diff::Kind;
use plumb_proto::{self as pb};

use crate::wire::value::Encoder;

pub fn encode(request: DiffRequest<'_>, encoder: Encoder) -> pb::DiffRequest {
    pb::DiffRequest {
        id: request.old.id.to_owned(),
        urn: request.urn.to_string(),
        name: request.urn.name().to_owned(),
        r#type: request.urn.type_token().to_owned(),
        olds: encoder.properties(request.old.outputs),
        old_inputs: encoder.properties(request.old.inputs),
        news: encoder.properties(request.inputs),
        ignore_changes: request.ignore_changes.to_vec(),
    }
}

pub fn decode(wire: pb::DiffResponse) -> Diff {
    let changes = wire
        .detailed_diff
        .iter()
        .map(|(path, change)| (PropertyPath::parse_or_key(path), decode_change(change)));
    Diff {
        changed: match wire.changes() {
            Changes::Unknown => None,
            Changes::None => Some(false),
            Changes::Some => Some(true),
        },
        detailed: wire
            .has_detailed_diff
            .then(|| changes.collect_map::<BTreeMap<_, _>>().into_iter().collect()),
        keys: wire.diffs,
        replace_keys: wire.replaces,
        delete_before_replace: wire.delete_before_replace,
    }
}

fn decode_change(wire: &pb::PropertyDiff) -> PropertyChange {
    let kind = match wire.kind() {
        Kind::Add | Kind::AddReplace => ChangeKind::Add,
        Kind::Delete | Kind::DeleteReplace => ChangeKind::Delete,
        Kind::Update | Kind::UpdateReplace => ChangeKind::Update,
    };
    let replaces = matches!(wire.kind(), Kind::AddReplace | Kind::DeleteReplace | Kind::UpdateReplace);
    PropertyChange { kind, replaces, against_inputs: wire.input_diff }
}
