//! Why a workload's pods are not running.

use serde_json::Value as Json;

use super::names::Kind;
use super::readiness::{because, explanation};
use super::{fields, is_leaving, is_zero, items, text};

#[derive(Debug, PartialEq)]
pub struct Trouble {
    /// It leaves out the pod's name, so that replicas with one trouble are told once.
    pub summary: String,
    /// The container died without a message, so its log has to speak for it.
    pub log: Option<Log>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Log {
    pub pod: String,
    pub container: String,
    /// It is the log of the run before the current one.
    pub previous: bool,
}

pub fn has_pods(object: &Json) -> bool {
    matches!(
        Kind::of(object).built_in(),
        Some(
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicationController" | "Job" | "Pod" | "Service"
        )
    )
}

pub fn selects(workload: &Json, pod: &Json) -> bool {
    let (selector, labels) = (&workload["spec"]["selector"], &pod["metadata"]["labels"]);
    let has_all = |wanted: &Json| fields(wanted).all(|(key, value)| labels[key] == *value);
    let meets = |rule: &Json| {
        let value = &labels[text(&rule["key"])];
        match text(&rule["operator"]) {
            "In" => items(&rule["values"]).contains(value),
            "NotIn" => !items(&rule["values"]).contains(value),
            "Exists" => !value.is_null(),
            _ => value.is_null(),
        }
    };
    match text(&workload["kind"]) {
        "Pod" => workload["metadata"]["name"] == pod["metadata"]["name"],
        _ if is_zero(selector) => false,
        "Service" | "ReplicationController" => has_all(selector),
        _ => has_all(&selector["matchLabels"]) && items(&selector["matchExpressions"]).iter().all(meets),
    }
}

pub fn troubles(pod: &Json) -> Vec<Trouble> {
    if is_leaving(pod) {
        return Vec::new();
    }
    if let Some(why) = because(pod, "PodScheduled", "False") {
        return vec![Trouble { summary: format!("a pod cannot be scheduled: {why}"), log: None }];
    }
    let containers = ["initContainerStatuses", "containerStatuses"].map(|key| items(&pod["status"][key]));
    containers.into_iter().flatten().filter_map(|container| container_trouble(pod, container)).collect()
}

fn container_trouble(pod: &Json, container: &Json) -> Option<Trouble> {
    let (name, state) = (text(&container["name"]), &container["state"]);
    let waiting = text(&state["waiting"]["reason"]);
    if container["ready"] == true || state["terminated"]["exitCode"] == 0 {
        return None;
    }
    let previous = state["terminated"].is_null();
    let death = if previous { &container["lastState"]["terminated"] } else { &state["terminated"] };
    if death.is_null() || !matches!(waiting, "" | "CrashLoopBackOff") {
        let what = match waiting {
            "ContainerCreating" | "PodInitializing" => return None,
            "" => "it runs, but is not ready".into(),
            _ => explanation(&state["waiting"]),
        };
        return Some(Trouble { summary: format!("container {name}: {what}"), log: None });
    }
    let looping = if waiting.is_empty() { "" } else { "CrashLoopBackOff: " };
    let summary =
        format!("container {name}: {looping}exit code {}, {}", death["exitCode"], explanation(death));
    let log = Log { pod: text(&pod["metadata"]["name"]).into(), container: name.into(), previous };
    Some(Trouble { summary, log: is_zero(&death["message"]).then_some(log) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn trouble_of(container: Json) -> Option<Trouble> {
        troubles(&json!({ "metadata": { "name": "p" }, "status": { "containerStatuses": [container] } }))
            .pop()
    }

    #[test]
    fn a_silent_crash_asks_for_the_log_of_the_run_that_died() {
        let trouble = trouble_of(json!({
            "name": "web", "state": { "waiting": { "reason": "CrashLoopBackOff" } },
            "lastState": { "terminated": { "exitCode": 137, "reason": "OOMKilled" } },
        }));
        let log = Some(Log { pod: "p".into(), container: "web".into(), previous: true });
        let summary = "container web: CrashLoopBackOff: exit code 137, OOMKilled".into();
        assert_eq!(trouble, Some(Trouble { summary, log }));
    }

    #[test]
    fn starting_and_finishing_are_no_trouble() {
        assert_eq!(trouble_of(json!({ "state": { "waiting": { "reason": "ContainerCreating" } } })), None);
        assert_eq!(trouble_of(json!({ "state": { "terminated": { "exitCode": 0 } } })), None);
    }

    #[test]
    fn selectors_take_labels_and_expressions() {
        let rule = json!({ "key": "tier", "operator": "NotIn", "values": ["db"] });
        let selector = json!({ "matchLabels": { "app": "a" }, "matchExpressions": [rule] });
        let workload = json!({ "kind": "Deployment", "spec": { "selector": selector } });
        let picks = |labels| selects(&workload, &json!({ "metadata": { "labels": labels } }));
        assert!(picks(json!({ "app": "a" })));
        assert!(!picks(json!({ "app": "a", "tier": "db" })) && !picks(json!({ "app": "b" })));
    }
}
