//! When an object is ready.

use serde_json::Value as Json;

use super::annotations::Options;
use super::names::Kind;
use super::{fields, is_zero, items, quantity, text};

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// What is still missing.
    Waiting(String),
    /// Waiting longer will not help.
    Failed(String),
}

use Readiness::{Failed, Ready, Waiting};

/// What other objects say about this one. The default objects to nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Related {
    /// A claim's storage class binds volumes at once, not when a pod first uses them.
    pub binds_at_once: bool,
    /// How many of a Service's endpoints are not ready.
    pub unready_endpoints: usize,
    /// A Service has no endpoints, and is so new that they may be about to appear.
    pub settling: bool,
}

/// `await_all` extends the wait to kinds with no rule of their own.
pub fn assess(object: &Json, options: &Options, around: Related, await_all: bool) -> Readiness {
    if options.skip_await {
        return Ready;
    }
    if !options.wait_for.is_empty() {
        let unmet = options.wait_for.iter().find(|condition| !condition.holds(object));
        return unmet.map_or(Ready, |condition| Waiting(format!("`{condition}` does not hold")));
    }
    let (spec, status) = (&object["spec"], &object["status"]);
    match Kind::of(object).built_in().unwrap_or_default() {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicationController"
            if is_observed(object, status) != Some(true) =>
        {
            Waiting("its controller has not seen the change".into())
        }
        "Deployment" => deployment(object),
        "StatefulSet" => stateful_set(spec, status),
        "DaemonSet" => daemon_set(spec, status),
        "ReplicationController" => {
            enough(status, "availableReplicas", replicas(spec), "available").unwrap_or(Ready)
        }
        "Job" => job(object),
        "Pod" => pod(object),
        "Service" => service(object, around),
        "Ingress" => unless(has_address(object), &ingress_without_address(spec)),
        "PersistentVolumeClaim" => unless(
            status["phase"] == "Bound" || status["phase"] == "Pending" && !around.binds_at_once,
            "the claim is not bound to a volume",
        ),
        "PersistentVolume" => {
            unless(matches!(text(&status["phase"]), "Available" | "Bound"), "the volume is not available")
        }
        "Secret" if object["type"] == "kubernetes.io/service-account-token" => {
            unless(!is_zero(&object["data"]), "the token has not been issued")
        }
        "ResourceQuota" => unless(
            fields(&spec["hard"]).all(|(name, limit)| quantity::equal(limit, &status["hard"][name])),
            "the quota is not in force",
        ),
        "CustomResourceDefinition" => definition(object),
        _ if await_all => conventional(object),
        _ => Ready,
    }
}

/// Whether a Service sends traffic to pods that Kubernetes picks.
pub fn has_endpoints(service: &Json) -> bool {
    let spec = &service["spec"];
    !is_zero(&spec["selector"]) && spec["clusterIP"] != "None" && spec["type"] != "ExternalName"
}

pub fn condition<'a>(object: &'a Json, kind: &str) -> Option<&'a Json> {
    items(&object["status"]["conditions"])
        .iter()
        .find(|found| text(&found["type"]).eq_ignore_ascii_case(kind))
}

/// Whether `report` speaks of the object's newest spec, if it says.
pub fn is_observed(object: &Json, report: &Json) -> Option<bool> {
    Some(report["observedGeneration"].as_i64()? >= object["metadata"]["generation"].as_i64()?)
}

/// The condition's own explanation, if it has this status.
pub fn because(object: &Json, kind: &str, status: &str) -> Option<String> {
    let found = condition(object, kind).filter(|found| found["status"] == status)?;
    Some(explanation(found))
}

/// `reason: message`, or whichever of the two there is.
pub fn explanation(report: &Json) -> String {
    let parts = [text(&report["reason"]), text(&report["message"]).trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

fn unless(ready: bool, missing: &str) -> Readiness {
    if ready { Ready } else { Waiting(missing.into()) }
}

fn count(number: &Json) -> i64 {
    number.as_i64().unwrap_or_default()
}

fn replicas(spec: &Json) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

fn enough(status: &Json, key: &str, wanted: i64, what: &str) -> Option<Readiness> {
    let found = count(&status[key]);
    (found < wanted).then(|| Waiting(format!("{found} of {wanted} pods are {what}")))
}

fn none_left(status: &Json, wanted: i64) -> Option<Readiness> {
    let old = count(&status["replicas"]) - wanted;
    (old > 0).then(|| Waiting(format!("{old} of the old pods must still make way")))
}

fn deployment(object: &Json) -> Readiness {
    let (status, wanted) = (&object["status"], replicas(&object["spec"]));
    let behind = enough(status, "updatedReplicas", wanted, "up to date")
        .or_else(|| none_left(status, wanted))
        .or_else(|| enough(status, "availableReplicas", wanted, "available"));
    match behind.filter(|_| object["spec"]["paused"] != true) {
        None => Ready,
        Some(behind) => (because(object, "Progressing", "False")
            .filter(|why| why.starts_with("ProgressDeadline")))
        .map(Failed)
        .or_else(|| because(object, "ReplicaFailure", "True").map(Waiting))
        .unwrap_or(behind),
    }
}

fn stateful_set(spec: &Json, status: &Json) -> Readiness {
    let (wanted, strategy) = (replicas(spec), &spec["updateStrategy"]);
    let held_back =
        if strategy["type"] == "OnDelete" { wanted } else { count(&strategy["rollingUpdate"]["partition"]) };
    let rolled = held_back > 0 || wanted == 0 || status["currentRevision"] == status["updateRevision"];
    enough(status, "updatedReplicas", wanted - held_back, "up to date")
        .or_else(|| enough(status, "readyReplicas", wanted, "ready"))
        .or_else(|| none_left(status, wanted))
        .unwrap_or_else(|| unless(rolled, "the rollout has not finished"))
}

fn daemon_set(spec: &Json, status: &Json) -> Readiness {
    let wanted = count(&status["desiredNumberScheduled"]);
    enough(status, "updatedNumberScheduled", wanted, "up to date")
        .filter(|_| spec["updateStrategy"]["type"] != "OnDelete")
        .or_else(|| enough(status, "numberAvailable", wanted, "available"))
        .unwrap_or(Ready)
}

fn job(object: &Json) -> Readiness {
    let done = because(object, "Complete", "True").is_some() || object["spec"]["suspend"] == true;
    because(object, "Failed", "True").map_or_else(|| unless(done, "the job has not completed"), Failed)
}

fn pod(object: &Json) -> Readiness {
    match text(&object["status"]["phase"]) {
        "Succeeded" => Ready,
        "Failed" => Failed("the pod has failed".into()),
        _ => unless(because(object, "Ready", "True").is_some(), "the pod is not ready"),
    }
}

fn has_address(object: &Json) -> bool {
    !is_zero(&object["status"]["loadBalancer"]["ingress"])
}

fn service(object: &Json, around: Related) -> Readiness {
    if object["spec"]["type"] == "LoadBalancer" && !has_address(object) {
        Waiting("the load balancer has no address".into())
    } else if around.unready_endpoints > 0 {
        Waiting(format!("{} of its endpoints are not ready", around.unready_endpoints))
    } else {
        unless(!around.settling, "it has no endpoints yet")
    }
}

fn ingress_without_address(spec: &Json) -> String {
    match spec["ingressClassName"].as_str() {
        Some(class) => {
            format!("the Ingress has no address; is a controller running for the class `{class}`?")
        }
        None => "the Ingress has no address; it names no class, so the cluster needs a default one".into(),
    }
}

fn definition(object: &Json) -> Readiness {
    let served = because(object, "Established", "True").is_some();
    because(object, "NamesAccepted", "False")
        .map_or_else(|| unless(served, "the kind is not served yet"), Failed)
}

/// The conventions that most controllers follow.
fn conventional(object: &Json) -> Readiness {
    let busy = || because(object, "Reconciling", "True");
    let unready = || because(object, "Ready", "False").or_else(|| because(object, "Ready", "Unknown"));
    if is_observed(object, &object["status"]) == Some(false) {
        return Waiting("its controller has not seen the change".into());
    }
    let waiting = busy().or_else(unready).map(|why| Waiting(format!("its controller is not done: {why}")));
    because(object, "Stalled", "True").map(Failed).or(waiting).unwrap_or(Ready)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(kind: &str, spec: Json, mut status: Json) -> Readiness {
        status.as_object_mut().unwrap().entry("observedGeneration").or_insert(2.into());
        let object = json!({ "apiVersion": "v1", "kind": kind, "metadata": { "generation": 2 }, "spec": spec, "status": status });
        assess(&object, &Options::of(&object), Related::default(), false)
    }

    fn waiting(what: &str) -> Readiness {
        Waiting(what.into())
    }

    #[test]
    fn a_deployment_is_not_ready_on_the_strength_of_its_old_pods() {
        let of = |status| verdict("Deployment", json!({ "replicas": 1 }), status);
        let all = |replicas, observed| json!({ "replicas": replicas, "updatedReplicas": 1, "availableReplicas": 1, "observedGeneration": observed });
        assert_eq!(of(all(1, 1)), waiting("its controller has not seen the change"));
        assert_eq!(of(all(2, 2)), waiting("1 of the old pods must still make way"));
        assert_eq!(of(all(1, 2)), Ready);
        let late = json!({ "type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded" });
        assert_eq!(of(json!({ "conditions": [late] })), Failed("ProgressDeadlineExceeded".into()));
    }

    #[test]
    fn nothing_waits_for_what_will_not_come_by_itself() {
        let stale =
            json!({ "replicas": 2, "readyReplicas": 2, "currentRevision": "a", "updateRevision": "b" });
        for (kind, spec, status) in [
            ("Deployment", json!({ "replicas": 0 }), json!({})),
            ("Deployment", json!({ "paused": true }), json!({})),
            ("Job", json!({ "suspend": true }), json!({})),
            ("PersistentVolumeClaim", json!({}), json!({ "phase": "Pending" })),
            ("Service", json!({ "selector": { "app": "later" } }), json!({})),
            (
                "StatefulSet",
                json!({ "replicas": 2, "updateStrategy": { "type": "OnDelete" } }),
                stale.clone(),
            ),
            (
                "StatefulSet",
                json!({ "replicas": 2, "updateStrategy": { "rollingUpdate": { "partition": 2 } } }),
                stale.clone(),
            ),
        ] {
            assert_eq!(verdict(kind, spec.clone(), status), Ready, "{kind} {spec}");
        }
        assert_eq!(
            verdict("StatefulSet", json!({ "replicas": 2 }), stale),
            waiting("0 of 2 pods are up to date")
        );
    }

    #[test]
    fn each_kind_says_what_it_lacks() {
        for (kind, spec, status, lack) in [
            (
                "DaemonSet",
                json!({}),
                json!({ "desiredNumberScheduled": 3, "updatedNumberScheduled": 3 }),
                "0 of 3 pods are available",
            ),
            ("Service", json!({ "type": "LoadBalancer" }), json!({}), "the load balancer has no address"),
            (
                "ResourceQuota",
                json!({ "hard": { "cpu": "1" } }),
                json!({ "hard": { "cpu": "2" } }),
                "the quota is not in force",
            ),
            ("Job", json!({}), json!({}), "the job has not completed"),
        ] {
            assert_eq!(verdict(kind, spec, status), waiting(lack));
        }
    }
}
