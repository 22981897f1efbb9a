//! Seeded histories of records, of which the service's replay must always say what Plumb's does.

use std::collections::BTreeSet;
use std::sync::Arc;

use plumb_core::journal::{Change, EntryId, Ledger};
use plumb_core::snapshot::OperationKind;
use plumb_core::{Resource, Role, Snapshot, Status, Urn};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::Hosted;

fn fresh(random: &mut StdRng, entries: &[(EntryId, Arc<Resource>)]) -> Resource {
    let name = random.random::<u32>().to_string();
    let mut resource = Resource::new(Urn::from_parts("dev", "app", "lab:index:Thing", &name), Role::Managed);
    resource.dependencies = entries.sample(random, 2).map(|(_, other)| other.urn.clone()).collect();
    resource.id = Some(name);
    resource
}

fn changes(random: &mut StdRng, ledger: &mut Ledger) -> Vec<Change> {
    let entries = ledger.entries();
    let (new, pending) = (fresh(random, &entries), ledger.pending().map(|(id, _)| id).next());
    let Some((entry, old)) = entries.choose(random).cloned() else {
        return vec![Change::Put { entry: ledger.new_entry(), resource: new.into() }];
    };
    let is_live = old.status == Status::Live;
    let is_alone = entries.iter().filter(|(_, other)| other.urn == old.urn).count() == 1;
    let edited = Arc::new(Resource { protect: !old.protect, ..Resource::clone(&old) });
    match (random.random_range(0..12), pending) {
        (0, _) => {
            let kind = *[OperationKind::Creating, OperationKind::Updating].choose(random).unwrap();
            vec![Change::Begin { operation: ledger.new_operation(), kind, resource: new.into() }]
        }
        (1, Some(operation)) => vec![Change::End { operation }],
        (2, _) => vec![Change::Put { entry, resource: edited }],
        (3, _) => vec![Change::Edit { entry, resource: edited }],
        (4, _) => vec![Change::Edit { entry: ledger.new_entry(), resource: new.into() }],
        (5, _) => vec![Change::Remove { entry }],
        (6, _) if is_live => vec![
            Change::Mark { entry, status: Status::Condemned },
            Change::Put {
                entry: ledger.new_entry(),
                resource: Resource { id: new.id, ..Resource::clone(&old) }.into(),
            },
        ],
        (7, _) if is_alone => {
            vec![Change::Put { entry, resource: Resource { urn: new.urn, ..Resource::clone(&old) }.into() }]
        }
        (8 | 9, _) => vec![Change::Keep { entry }],
        _ => vec![Change::Put { entry: ledger.new_entry(), resource: new.into() }],
    }
}

/// The order may differ while the run lasts. The stand-in checks that it is a valid one.
fn contents(snapshot: &Snapshot) -> BTreeSet<String> {
    let resources = snapshot
        .resources
        .iter()
        .map(|each| format!("{:?}", (&each.urn, &each.id, each.status, each.protect)));
    resources
        .chain(snapshot.pending.iter().map(|each| format!("{:?}", (each.kind, &each.resource.id))))
        .collect()
}

#[tokio::test]
async fn the_services_journal_replays_as_ours_does() {
    let (cloud, _machine, hosted) = Hosted::new(json!({ "journal": true })).await;
    for seed in 0..12 {
        let (mut random, mut run) = (StdRng::seed_from_u64(seed), hosted.run().await);
        for _ in 0..30 {
            let changes = changes(&mut random, &mut run.ledger);
            run.record(changes);
            if random.random_bool(0.7) {
                run.journal.sync().await.unwrap();
                assert_eq!(contents(&hosted.load().await), contents(&run.snapshot()), "seed {seed}");
            }
        }
        // A run that finds any other operation pending does without the journal.
        let others = run.ledger.pending().filter(|(_, each)| each.kind != OperationKind::Creating);
        let ends = others.map(|(operation, _)| Change::End { operation }).collect();
        run.record(ends);
        let expected = run.snapshot();
        run.finish().await.unwrap();
        let found = hosted.load().await;
        assert_eq!(
            (&found.resources, contents(&found)),
            (&expected.resources, contents(&expected)),
            "seed {seed}"
        );
    }

    // A request that is too large is halved.
    cloud.set(json!({ "most_entries": 30, "verify": false }));
    let mut run = hosted.run().await;
    (0..90).for_each(|number| drop(run.begin(&number.to_string())));
    let expected = run.snapshot();
    run.finish().await.unwrap();
    assert_eq!(hosted.load().await, expected);
}
