//! Seeded damage to checkpoints and journals: an error or a true prefix, and never a panic.

use plumb_state::State;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

use crate::checkpoints::EVERY_FIELD;
use crate::journal::{JOURNAL_V1, SEGMENT, fixture};
use crate::support::*;

fn mutate_bytes(text: &[u8], random: &mut StdRng) -> Vec<u8> {
    let (mut text, start) = (text.to_vec(), random.random_range(0..text.len()));
    let end = random.random_range(start..text.len().min(start + 300));
    match random.random_range(0..4) {
        0 => text[start] ^= 1 << random.random_range(0..8),
        1 => drop(text.drain(start..end)),
        2 => drop(text.splice(start..start, text[start..end].to_vec())),
        _ => text.insert(start, *b"\"{}[],:\\\n\0\xff".choose(random).unwrap()),
    }
    text
}

/// Puts a value of another shape somewhere in `json`.
fn mutate_tree(json: &mut Json, random: &mut StdRng) {
    let mut children: Vec<_> = match json {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.random_ratio(9, 10) {
        return mutate_tree(children.swap_remove(random.random_range(0..children.len())), random);
    }
    let shapes = [
        json!(null),
        json!(""),
        json!("x"),
        json!(-1),
        json!(1e300),
        json!(u64::MAX),
        json!(true),
        json!([null]),
        json!({}),
    ];
    *json = shapes.choose(random).unwrap().clone();
}

#[tokio::test]
async fn a_damaged_checkpoint_is_refused_or_exports_to_the_same_state() {
    let (mut random, mut opened) = (StdRng::seed_from_u64(1), 0);
    let packed = zstd::encode_all(EVERY_FIELD.as_bytes(), 0).unwrap();
    for round in 0..2000 {
        let mut tree: Json = serde_json::from_str(EVERY_FIELD).unwrap();
        mutate_tree(
            &mut tree["checkpoint"]["latest"][["resources", "pending_operations", "manifest"][round % 3]],
            &mut random,
        );
        let text = match round % 8 {
            0 => mutate_bytes(&packed, &mut random),
            1..4 => mutate_bytes(EVERY_FIELD.as_bytes(), &mut random),
            _ => tree.to_string().into_bytes(),
        };
        let Ok(state) = State::parse(text, "it") else { continue };
        // Another salt would cost a derivation.
        let keyring = (state.secrets_provider() == Some(&provider())).then_some(keyring().await);
        let Ok(snapshot) = state.snapshot(keyring).await else { continue };
        let export = State::parse(state.export(None).await.unwrap(), "it").unwrap();
        assert_eq!(export.snapshot(keyring).await.unwrap(), snapshot, "round {round}");
        opened += 1;
    }
    assert!((200..1800).contains(&opened), "{opened} opened, so one outcome is hardly tested");
}

#[tokio::test]
async fn a_cut_journal_gives_its_whole_records_and_a_damaged_one_gives_no_other_state() {
    let (site, stack) = fixture().await;
    let mut prefixes = Vec::new();
    for length in 0..=JOURNAL_V1.len() {
        site.write(SEGMENT, &JOURNAL_V1[..length]);
        let snapshot = load(&stack).await;
        if length == 0 || JOURNAL_V1[length - 1] == b'\n' {
            prefixes.push(snapshot.clone());
        }
        assert_eq!(Some(&snapshot), prefixes.last(), "cut at {length}");
    }
    let mut random = StdRng::seed_from_u64(2);
    let last_line = JOURNAL_V1[..JOURNAL_V1.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap();
    for round in 0..1000 {
        let damaged = mutate_bytes(JOURNAL_V1, &mut random);
        site.write(SEGMENT, &damaged);
        if stack.read().await.is_ok() {
            // Only the last record can be taken for torn.
            assert!(damaged.starts_with(&JOURNAL_V1[..last_line]), "round {round}");
            assert!(prefixes[prefixes.len() - 2..].contains(&load(&stack).await), "round {round}");
        }
    }
}

#[tokio::test]
async fn a_record_with_a_good_checksum_and_a_wrong_shape_is_an_error() {
    let (site, stack) = fixture().await;
    let (mut random, mut refused) = (StdRng::seed_from_u64(3), 0);
    for _ in 0..500 {
        let mut lines: Vec<_> = std::str::from_utf8(JOURNAL_V1).unwrap().lines().map(str::to_owned).collect();
        let number = random.random_range(0..lines.len());
        let mut record = serde_json::from_str(lines[number].splitn(3, ' ').last().unwrap()).unwrap();
        mutate_tree(&mut record, &mut random);
        let (covered, mut checksum) = (format!("{number} {record}"), flate2::Crc::new());
        checksum.update(covered.as_bytes());
        lines[number] = format!("{:08x} {covered}", checksum.sum());
        site.write(SEGMENT, lines.join("\n") + "\n");
        let outcome = async { stack.read().await?.snapshot(Some(keyring().await)).await };
        refused += usize::from(outcome.await.is_err());
    }
    assert!(refused > 250, "{refused}");
}
