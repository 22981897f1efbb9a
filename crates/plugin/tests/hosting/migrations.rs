//! State migrations of the Python SDK.

use plumb_core::codes::STATE_MIGRATION;

use crate::harness::{App, assert_says};

const MIGRATED: &str = "
    import json
    def migrate(args):
        box, *rest = args.old_state
        if len(rest) == 2: return None
        old, group = rest[0], {'urn': box['urn'].replace('Box::box', 'Box$kit:Group::group'), 'parent': box['urn']}
        new = {**old, 'urn': old['urn'].replace('Box$', 'Box$kit:Group$').replace('::old', '::new'), 'parent': group['urn']}
        assert json.loads(old['inputs']['value']['plaintext']) == 'hunter2'
        CHANGE
        return pulumi.StateMigrationResult([box, new, group], {old['urn']: new['urn']})
    box = pulumi.ComponentResource('kit:Box', 'box', None, Opts(state_migrations=[migrate]))
    group = pulumi.ComponentResource('kit:Group', 'group', None, Opts(parent=box))
    thing('user', value=thing('new', Opts(parent=group), value=pulumi.Output.secret('hunter2')).id)";

#[tokio::test]
async fn a_migration_moves_an_object_without_touching_it_or_changes_nothing() {
    let mut app = App::python(
        "
        box = pulumi.ComponentResource('kit:Box', 'box')
        thing('user', value=thing('old', Opts(parent=box), value=pulumi.Output.secret('hunter2')).id)",
    );
    app.up().await.ok();
    let (before, calls) = (app.snapshot.clone(), app.read("calls"));

    app.program(&MIGRATED.replace("CHANGE", "new['id'] = 'another'"));
    assert_says(app.up().await.error(STATE_MIGRATION), "changes the `id` of");
    app.program(&MIGRATED.replace("CHANGE", "pass"));
    app.options.targets = vec!["**::box".to_owned()];
    assert_says(app.up().await.error(STATE_MIGRATION), "limited to some resources");
    assert_eq!(app.snapshot, before);

    app.options.targets.clear();
    for _ in 0..2 {
        app.up().await.ok();
        app.snapshot.verify().unwrap();
        let new = app.resource("new");
        assert_eq!((new.id_str(), app.find("old"), app.read("calls")), ("old", None, calls.clone()));
        assert!(new.outputs["value"].is_secret() && app.resource("user").dependencies == [new.urn.clone()]);
    }
}
