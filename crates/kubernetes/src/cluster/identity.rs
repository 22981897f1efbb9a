//! Tells one cluster from another, whatever the kubeconfig calls them.

use std::time::Duration;

use jiff::Timestamp;
use plumb_core::evidence::Answer;
use plumb_core::{Properties, Value};
use serde_json::{Value as Json, json};

use super::client::{Call, Client, escape};
use super::error::ApiError;
use crate::rules::state::{self, CLUSTER};

pub struct Identity {
    pub server: String,
    /// The uid of `kube-system`, which lasts as long as its cluster, if we may read it.
    pub uid: Option<String>,
    /// Failing that, the uid of an object that the cluster itself has made in the user's namespace.
    landmark: Option<String>,
    /// When `kube-system` was made.
    born: Option<String>,
    /// The namespace of objects that name none, if it came from the kubeconfig.
    pub namespace: Option<String>,
}

/// What outputs say of the cluster that holds their object: its `server`, `uid`, `landmark` or `namespace`.
pub fn recorded<'a>(outputs: &'a Properties, key: &str) -> Option<&'a str> {
    state::string(outputs.get(CLUSTER)?.as_object()?, key)
}

impl Identity {
    /// This is also the first contact, so it does not wait long.
    pub async fn ask(client: &Client, own_namespace: &str) -> Result<Self, ApiError> {
        let get = |path: &str| Call::get(path.into()).patience(Duration::from_secs(3));
        let namespace = match client.send(&get("/api/v1/namespaces/kube-system")).await {
            Ok(reply) => reply.body,
            Err(error) if error.is(403) || error.is_gone("kube-system") => Json::Null,
            // A gateway may hide this one path, or have lost them all.
            Err(error) if error.is(404) => client.send(&get("/api/v1")).await.map(|_| Json::Null)?,
            Err(error) => return Err(error),
        };
        let [uid, born] =
            ["uid", "creationTimestamp"].map(|key| namespace["metadata"][key].as_str().map(Into::into));
        let mut identity =
            Self { server: client.server().into(), uid, landmark: None, born, namespace: None };
        for object in ["", "/serviceaccounts/default", "/configmaps/kube-root-ca.crt"] {
            if identity.uid.is_none() && identity.landmark.is_none() {
                let path = format!("/api/v1/namespaces/{}{object}", escape(own_namespace));
                let found = client.send(&get(&path)).await.map(|reply| reply.body).unwrap_or_default();
                identity.landmark = found["metadata"]["uid"].as_str().map(Into::into);
            }
        }
        Ok(identity)
    }

    /// `namespace` is the kubeconfig's, if the object went by it.
    pub fn record(&self, outputs: &mut Properties, namespace: Option<&str>) {
        let mut record = json!({ "server": self.server, "uid": self.uid });
        self.landmark.as_deref().inspect(|uid| record["landmark"] = (**uid).into());
        namespace.inspect(|namespace| record["namespace"] = (**namespace).into());
        outputs.insert(CLUSTER.into(), record.into());
    }

    /// Whether this is the cluster of the object with these outputs, by what they say of it.
    pub fn holds(&self, outputs: &Properties) -> Answer {
        let Some(server) = recorded(outputs, "server") else {
            // Pulumi records no cluster, but no object is older than its cluster. The first namespaces are made
            // in one go, so a minute is allowed.
            let metadata = outputs.get("metadata").and_then(Value::as_object);
            let created = metadata.and_then(|metadata| state::string(metadata, "creationTimestamp"));
            let time = |text: &str| text.parse::<Timestamp>().ok();
            return match (created.and_then(time), self.born.as_deref().and_then(time)) {
                (Some(created), Some(born)) if born.duration_since(created).as_mins() >= 1 => {
                    Answer::no("this stack's objects are older than it")
                }
                _ => Answer::unknown("the state names no cluster"),
            };
        };
        let same_address = reqwest::Url::parse(server).is_ok_and(|url| self.server.parse() == Ok(url));
        match (recorded(outputs, "uid"), &self.uid) {
            (Some(then), Some(now)) if then == now => Answer::yes("`kube-system` has the recorded uid"),
            (Some(_), Some(_)) if same_address => {
                Answer::no("this stack's objects are in an earlier cluster at that address")
            }
            (Some(_), Some(_)) => Answer::no(format!("this stack's objects are in the cluster at {server}")),
            _ if self.landmark.is_some() && self.landmark.as_deref() == recorded(outputs, "landmark") => {
                Answer::yes("an object has the recorded uid")
            }
            // Tunnels and local clusters take turns at one address.
            _ if same_address => Answer::unknown("nothing but its address is as recorded"),
            _ => Answer::unknown(format!("the state names the cluster at {server}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;

    use super::Answer::*;
    use super::*;

    #[test]
    fn uids_decide_and_an_address_proves_nothing() {
        let born = Some("2026-02-01T00:00:00Z".into());
        let here = Identity {
            server: "https://a".into(),
            uid: Some("1".into()),
            landmark: None,
            born,
            namespace: None,
        };
        let holds = |server, uid: Json| here.holds(&props! { CLUSTER: { "server": server, "uid": uid } });
        assert!(matches!(holds("https://b", "1".into()), Yes(_)));
        assert!(matches!(holds("https://a", "2".into()), No(_)));
        assert!(matches!(holds("https://a:443", Json::Null), Unknown(_)));
        assert!(matches!(holds("https://b", Json::Null), Unknown(_)));

        let by_pulumi = |created| here.holds(&props! { "metadata": { "creationTimestamp": created } });
        assert!(matches!(by_pulumi("2026-01-31T23:59:59Z"), Unknown(_)));
        assert!(matches!(by_pulumi("2026-01-01T00:00:00Z"), No(_)));

        let tenant = Identity { uid: None, landmark: Some("7".into()), ..here };
        let holds =
            |landmark| tenant.holds(&props! { CLUSTER: { "server": "https://a", "landmark": landmark } });
        assert!(matches!((holds("7"), holds("8")), (Yes(_), Unknown(_))));
    }
}
