//! Tells one cluster from another, whatever the kubeconfig calls them.

use std::time::Duration;

use plumb_core::{Properties, Value};
use serde_json::{Value as Json, json};

use super::client::{Call, Client};
use super::error::ApiError;
use crate::rules::state::{self, CLUSTER};

pub struct Identity {
    pub server: String,
    /// The uid of `kube-system`, which lasts as long as its cluster, if we may read it.
    pub uid: Option<String>,
    /// When `kube-system` was made.
    born: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Whereabouts {
    Here,
    /// How the other cluster is known.
    Elsewhere(String),
    /// Only the address differs, so it takes the object itself to prove that the cluster is the same.
    Readdressed(String),
}

impl Identity {
    /// This is also the first contact, so it does not wait long.
    pub async fn ask(client: &Client) -> Result<Self, ApiError> {
        let call = Call::get("/api/v1/namespaces/kube-system".into()).patience(Duration::from_secs(3));
        let namespace = match client.send(&call).await {
            Ok(reply) => reply.body,
            Err(error) if error.is(403) || error.is_not_found() => Json::Null,
            Err(error) => return Err(error),
        };
        let field = |key: &str| namespace["metadata"][key].as_str().map(Into::into);
        Ok(Self { server: client.server(), uid: field("uid"), born: field("creationTimestamp") })
    }

    pub fn record(&self, outputs: &mut Properties) {
        outputs.insert(CLUSTER.into(), json!({ "server": self.server, "uid": self.uid }).into());
    }

    /// Where the object with these outputs lives.
    pub fn locate(&self, outputs: &Properties) -> Whereabouts {
        let object = |key: &str| outputs.get(key).and_then(Value::as_object);
        let Some(recorded) = object(CLUSTER) else {
            // Pulumi records no cluster, but no object is older than its cluster. The first namespaces are made
            // in one go, so a minute is allowed.
            let created =
                object("metadata").and_then(|metadata| state::string(metadata, "creationTimestamp"));
            let time = |text: &str| text.parse::<k8s_openapi::jiff::Timestamp>().ok();
            return match (created.and_then(time), self.born.as_deref().and_then(time)) {
                (Some(created), Some(born)) if born.duration_since(created).as_mins() >= 1 => {
                    Whereabouts::Elsewhere("an older cluster".into())
                }
                _ => Whereabouts::Here,
            };
        };
        let server = state::string(recorded, "server").unwrap_or_default();
        match (state::string(recorded, "uid"), &self.uid) {
            (Some(then), Some(now)) if then == now => Whereabouts::Here,
            (Some(_), Some(_)) if server == self.server => {
                Whereabouts::Elsewhere("an earlier cluster at that address".into())
            }
            (Some(_), Some(_)) => Whereabouts::Elsewhere(format!("the cluster at {server}")),
            _ if server == self.server => Whereabouts::Here,
            _ => Whereabouts::Readdressed(format!("the cluster at {server}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use plumb_core::props;

    use super::Whereabouts::*;
    use super::*;

    #[test]
    fn the_uid_decides_and_then_the_address() {
        let born = Some("2026-02-01T00:00:00Z".into());
        let here = Identity { server: "a".into(), uid: Some("1".into()), born };
        let locate = |server, uid: Json| here.locate(&props! { CLUSTER: { "server": server, "uid": uid } });
        assert_eq!(locate("b", "1".into()), Here);
        assert!(matches!(locate("a", "2".into()), Elsewhere(_)));
        assert_eq!(locate("a", Json::Null), Here);
        assert!(matches!(locate("b", Json::Null), Readdressed(_)));

        let by_pulumi = |created| here.locate(&props! { "metadata": { "creationTimestamp": created } });
        assert_eq!(by_pulumi("2026-01-31T23:59:59Z"), Here);
        assert!(matches!(by_pulumi("2026-01-01T00:00:00Z"), Elsewhere(_)));
    }
}
