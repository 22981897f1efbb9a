use insta::assert_snapshot;
use plumb_core::PropertyPath;
use plumb_core::diff::{ChangeKind, PropertyChange};

use super::*;

#[test]
fn the_dangerous_part_comes_first() {
    assert_snapshot!(preview(Options::default(), eventful()));
}

#[test]
fn the_full_diff_shows_every_property() {
    assert_snapshot!(preview(full(), eventful()));
}

#[test]
fn the_order_of_arrival_does_not_matter() {
    assert_eq!(preview(full(), eventful()), preview(full(), eventful().into_iter().rev()));
}

#[test]
fn each_replacement_names_its_cause() {
    let plain = |name| thing(name, props! {});
    let pinned = |pin| needing("moved", "pin", thing("pinned", with("pin", pin)));
    let zoned = |zone| thing("moved", props! {"zone": zone});
    let causes = [
        ("asked", ReplaceCause::Requested),
        ("tainted", ReplaceCause::Tainted),
        ("triggered", ReplaceCause::Trigger),
        ("rehomed", ReplaceCause::Provider),
        ("resumed", ReplaceCause::Resumed),
    ];
    let mut steps = Vec::from_iter(
        causes.into_iter().flat_map(|(name, why)| replace(plain(name), plain(name), why, false)),
    );
    steps.extend(replace(pinned("moved-id".into()), pinned(Value::Unknown), ReplaceCause::Properties, false));
    let kept = Resource { retain_on_delete: true, ..zoned("east") };
    steps.extend(replace(kept, zoned("west"), ReplaceCause::Properties, false));
    assert_snapshot!(preview(Options::default(), steps));
}

#[test]
fn deletes_say_what_else_there_is_to_know() {
    let site = group("site");
    let cause = ReplaceCause::Upstream(urn("base"));
    let [never_made_again, ..] = replace(thing("extra", props! {}), thing("extra", props! {}), cause, true);
    let steps = [
        Step { uncertain: true, ..delete(thing("late", props! {})) },
        delete(Resource { retain_on_delete: true, ..thing("archive", props! {}) }),
        delete(inside(&site, thing("page", props! {}))),
        delete(site),
        step(Op::DeleteReplaced, Some(thing("leftover", props! {})), None),
        never_made_again,
    ];
    assert_snapshot!(preview(Options::default(), steps));
}

#[test]
fn drift_is_told_apart_from_edits() {
    let web = |size, owner| thing("web", props! {"size": size, "owner": owner});
    let steps = [
        Step { op: Op::Refresh, ..update(web(1, "ann"), web(1, "console")) },
        step(Op::Refresh, Some(thing("lost", props! {})), None),
        step(Op::Refresh, Some(thing("calm", props! {})), Some(thing("calm", props! {}))),
        update(web(1, "console"), web(2, "ann")),
        create(thing("lost", props! {})),
        same(thing("calm", props! {})),
    ];
    assert_snapshot!(preview(Options::default(), steps));
}

#[test]
fn a_change_that_the_inputs_do_not_explain_is_looked_for_in_the_outputs() {
    let wanted = thing("web", props! {"size": 1});
    let live = Resource { outputs: props! {"size": 5}, ..wanted.clone() };
    let change = PropertyChange { kind: ChangeKind::Update, replaces: false, against_inputs: false };
    let diff = Diff::from_changes(["size", "expiry"].map(|key| (PropertyPath::root(key), change)).into());
    assert_snapshot!(preview(Options::default(), [Step { diff: diff.into(), ..update(live, wanted) }]));
}

#[test]
fn changes_to_the_state_alone_are_shown_and_default_providers_are_not() {
    let provider =
        Resource::new(Urn::from_parts("dev", "app", "pulumi:providers:lab", "default"), Role::Managed);
    let guarded = Resource { protect: true, ..thing("old", props! {}) };
    let steps = [create(provider), step(Op::Same, Some(guarded), Some(thing("new", props! {})))];
    assert_snapshot!(preview(Options::default(), steps));
}

#[test]
fn nothing_to_do_is_one_line() {
    let shown = preview(Options::default(), [same(thing("a", props! {}))]);
    assert_eq!(shown, "Previewing an update of app/dev\n\nNo changes: 1 unchanged\n");
}

fn hints(runtime: &str, steps: impl IntoIterator<Item = Step>) -> Vec<String> {
    let shown = preview(Options { runtime: runtime.into(), ..Options::default() }, steps);
    shown
        .lines()
        .filter(|line| line.to_lowercase().contains("alias"))
        .map(|line| line.trim().into())
        .collect()
}

#[test]
fn a_rename_or_a_move_gets_the_alias_in_the_language_of_the_project() {
    let bucket = |name, suffix| thing(name, props! {"name": format!("{name}-{suffix}"), "size": 1});
    let steps = [
        delete(bucket("logs", "3fa9c21")),
        create(bucket("audit", "77b01de")),
        delete(thing("moved", props! {"size": 2})),
        create(inside(&group("site"), thing("moved", props! {"size": 2}))),
    ];
    let all =
        ["nodejs", "python", "go", "dotnet", "yaml"].map(|runtime| hints(runtime, steps.clone()).join("\n"));
    assert_snapshot!(
        preview(Options { runtime: "python".into(), ..Options::default() }, steps) + &all.join("\n")
    );
}

#[test]
fn no_rename_is_guessed_for_what_differs_or_is_ambiguous() {
    let sized = |name, size| thing(name, props! {"size": size});
    assert!(hints("nodejs", [delete(sized("a", 1)), create(sized("b", 2))]).is_empty());
    assert!(
        hints("nodejs", [delete(sized("a", 1)), create(sized("b", 1)), create(sized("c", 1))]).is_empty()
    );
}

#[test]
fn a_renamed_component_gets_one_alias_for_its_children_too() {
    let (old, new) = (group("old"), group("new"));
    let steps = [
        delete(inside(&old, thing("old-disk", props! {}))),
        create(inside(&new, thing("new-disk", props! {}))),
        delete(old),
        create(new),
    ];
    assert_eq!(hints("nodejs", steps), [r#"aliases: [{ name: "old" }]"#]);
}

fn object(kind: &str, name: &str, inputs: Properties) -> Resource {
    let urn = Urn::from_parts("dev", "app", &format!("kubernetes:core/v1:{kind}"), name);
    Resource { urn, ..thing(name, inputs) }
}

#[test]
fn a_change_that_many_have_is_shown_once() {
    let bump = |(kind, name): (&str, &str)| {
        let image = |tag| if kind == "Pod" { tag } else { "" };
        let side = |version| object(kind, name, props! {"chart": version, "image": image(version)});
        update(side("1"), side("2"))
    };
    let steps = [("Service", "api"), ("Service", "web"), ("Pod", "web"), ("Secret", "web")].map(bump);
    let mut run = Run::new(Options::default());
    assert_snapshot!(run.preview(steps).read());
    let comment = run.transcript.report.markdown();
    assert!(comment.contains("Update (4)") && comment.matches("chart:").count() == 1, "{comment}");
}

#[test]
fn the_objects_inside_a_release_are_shown_and_the_servers_bookkeeping_is_not() {
    let with_parts = |parts: Properties| {
        let mut release = thing("shop", props! {});
        release.outputs.insert(plumb_core::diff::PARTS.into(), parts.into());
        release
    };
    let changed = Diff { changed: Some(true), ..Diff::default() };
    let gone = with_parts(props! {"Deployment web": {"old": {}}});
    let upgraded = with_parts(props! {
        "Deployment web": {"new": {}},
        "PersistentVolumeClaim data": {"old": {}},
        "Service web": {"old": {"spec": {"port": 80}}, "new": {"spec": {"port": 81}}},
    });
    let map = |n| object("ConfigMap", "map", props! {"metadata": {"resourceVersion": n}, "data": {"a": n}});
    let steps = [
        step(Op::Refresh, Some(thing("shop", props! {})), Some(gone.clone())),
        step(Op::Refresh, Some(map("1")), Some(map("2"))),
        step(Op::Update, Some(gone), Some(upgraded)),
    ];
    let steps = steps.map(|step| Step { diff: changed.clone().into(), ..step });
    assert_snapshot!(preview(Options::default(), steps));
}
