//! How a request can fail, and what each failure means.

use plumb_core::Diagnostic;
use plumb_engine::ProviderError;
use plumb_engine::provider::Effect;
use serde::Deserialize;

use crate::codes;

#[derive(Clone, Debug)]
pub struct ApiError {
    /// `None` if there was no answer.
    pub code: Option<u16>,
    pub message: String,
    pub details: Box<Details>,
    /// Some attempt at this request may have been carried out.
    pub in_doubt: bool,
    /// The same request may succeed in a moment.
    pub transient: bool,
    /// Nothing answered at the cluster's address.
    pub silent: bool,
    /// The API server's word for the failure, such as `NotFound`. Empty if something else answered.
    reason: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    /// The plural of the kind that the error is about.
    pub kind: String,
    pub name: String,
    pub causes: Vec<Cause>,
    pub retry_after_seconds: u32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub reason: String,
    pub message: String,
    pub field: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    kind: String,
    reason: String,
    message: String,
    details: Box<Details>,
}

/// What a passing fault behind the API server looks like. Other 500s, such as an undeclared field, are for good.
const PASSING_FAULTS: [&str; 5] = [
    "etcdserver: request timed out",
    "etcdserver: leader changed",
    "etcdserver: no leader",
    "etcdserver: too many",
    "rpc error: code = Unavailable",
];

impl ApiError {
    pub fn answered(code: u16, body: &[u8]) -> Self {
        let status = serde_json::from_slice::<Status>(body).ok().filter(|status| status.kind == "Status");
        let from_server = status.is_some();
        let Status { reason, message, details, .. } = status.unwrap_or_else(|| {
            let start: String = String::from_utf8_lossy(body).trim().chars().take(200).collect();
            Status { message: format!("HTTP {code} {start}"), ..Status::default() }
        });
        let passing = matches!(code, 408 | 429 | 502..=504)
            || code == 500 && PASSING_FAULTS.iter().any(|fault| message.contains(fault));
        let transient = passing || details.retry_after_seconds > 0;
        let error = Self { code: Some(code), reason, details, ..Self::unanswered(message, false, transient) };
        // These come before anything is stored.
        let refused = from_server && (error.is_misshapen() || error.is_webhook_down());
        error.after(matches!(code, 408 | 499..) && !refused)
    }

    /// `in_doubt` is false if the request cannot have left this computer.
    pub fn unanswered(message: String, in_doubt: bool, transient: bool) -> Self {
        let (details, reason) = Default::default();
        Self { code: None, message, details, in_doubt, transient, silent: false, reason }
    }

    pub fn in_silence(self, silent: bool) -> Self {
        Self { silent, ..self }
    }

    /// This error, at the end of attempts of which one may have been carried out.
    pub fn after(self, in_doubt: bool) -> Self {
        Self { in_doubt: self.in_doubt || in_doubt, ..self }
    }

    pub fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    /// The API server says that something is missing: the object, its namespace or its kind.
    pub fn is_not_found(&self) -> bool {
        self.is(404) && self.reason == "NotFound"
    }

    /// The API server says so of the object of this name. Any other 404 may be a gateway's.
    pub fn is_gone(&self, name: &str) -> bool {
        self.is_not_found() && self.details.name == name
    }

    pub fn is_already_there(&self) -> bool {
        self.is(409) && self.reason == "AlreadyExists"
    }

    /// An apply cannot make sense of the object: a field is unknown or of another type, or a list repeats a key.
    pub fn is_misshapen(&self) -> bool {
        ["failed to create typed", "duplicate entries for key"]
            .iter()
            .any(|words| self.message.contains(words))
            || self.is_stray_field()
    }

    /// It may be only an apply that minds, as when an item of a list repeats its key or has none.
    pub fn is_beyond_apply(&self) -> bool {
        self.is_misshapen() && !self.is_stray_field()
    }

    /// The user lacks a right, as opposed to a policy's objection to the object.
    pub fn is_lack_of_rights(&self) -> bool {
        self.is(403) && self.message.contains(" cannot ") && self.message.contains(" resource \"")
    }

    pub fn is_over_quota(&self) -> bool {
        self.is(403) && self.message.contains("exceeded quota")
    }

    /// The namespace, or something that admission looks up, such as a service account, is not there.
    pub fn lacks_neighbour(&self) -> bool {
        let words = ["not found", "was found", "status unknown for quota"];
        self.is_not_found() || self.is(403) && words.iter().any(|words| self.message.contains(words))
    }

    pub fn is_stray_field(&self) -> bool {
        self.message.contains("field not declared in schema")
            || self.message.contains("strict decoding error")
    }

    /// An admission webhook is registered, but whatever serves it is not up.
    pub fn is_webhook_down(&self) -> bool {
        self.is(500)
            && (self.message.contains("failed calling webhook")
                || self.message.contains("conversion webhook"))
    }

    /// Each contested field, with the manager that holds it.
    pub fn conflicts(&self) -> Vec<(&str, &str)> {
        let causes = self.details.causes.iter().filter(|cause| cause.reason == "FieldManagerConflict");
        causes
            .map(|cause| (cause.field.as_str(), cause.message.split('"').nth(1).unwrap_or_default()))
            .collect()
    }

    pub fn diagnostic(&self) -> Diagnostic {
        let refused = |remedy| Diagnostic::error(codes::REFUSED, &self.message).remedy(remedy);
        match self.code {
            None => Diagnostic::error(codes::UNREACHABLE, &self.message).remedy(if self.silent {
                "check the kubeconfig with `kubectl cluster-info`; if the cluster is gone for good, refresh \
                     with PULUMI_K8S_DELETE_UNREACHABLE=true"
            } else {
                "check the kubeconfig with `kubectl cluster-info`"
            }),
            Some(401) => Diagnostic::error(
                codes::UNREACHABLE,
                "the cluster does not accept the kubeconfig's credentials",
            )
            .remedy("log in to the cluster again"),
            Some(403) => {
                refused("if a permission is missing, `kubectl auth can-i --list` shows what you have")
            }
            Some(404) if self.details.kind == "namespaces" => {
                refused("create the namespace, and take `metadata.namespace` from that resource")
            }
            Some(code) if self.reason.is_empty() && code < 500 && !self.transient => {
                let message =
                    format!("something other than a Kubernetes API server answered: {}", self.message);
                Diagnostic::error(codes::UNREACHABLE, message)
                    .remedy("check the kubeconfig's `server`, and any gateway before the cluster")
            }
            _ if self.is_webhook_down() => refused("make this resource depend on what serves the webhook"),
            _ if self.transient => refused("run the command again when the cluster has recovered"),
            _ => refused("correct the object; `kubectl explain` describes its fields"),
        }
    }
}

impl From<ApiError> for ProviderError {
    fn from(error: ApiError) -> Self {
        Self {
            effect: if error.in_doubt { Effect::Unknown } else { Effect::None },
            diagnostic: error.diagnostic(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_passing_faults_are_transient() {
        let transient = |code, message: &str| {
            ApiError::answered(code, format!(r#"{{"kind":"Status","message":"{message}"}}"#).as_bytes())
                .transient
        };
        assert!(
            transient(429, "slow down") && transient(503, "") && transient(500, "etcdserver: leader changed")
        );
        assert!(
            !transient(500, ".spec.x: field not declared in schema")
                && !transient(403, "")
                && !transient(422, "")
        );
        assert!(!transient(500, "etcdserver: request is too large"));
    }

    #[test]
    fn only_the_api_server_can_say_that_an_object_is_gone() {
        let is_gone = |body: &str| ApiError::answered(404, body.as_bytes()).is_gone("a");
        assert!(is_gone(r#"{"kind":"Status","reason":"NotFound","details":{"name":"a"}}"#));
        for body in [
            r#"{"kind":"Status","reason":"NotFound","details":{"name":"a-tenant"}}"#,
            r#"{"kind":"Status","reason":"NotFound","details":{}}"#,
            r#"{"message":"no route","reason":"NotFound","details":{"name":"a"}}"#,
            "404 page not found\n",
            "",
        ] {
            assert!(!is_gone(body), "{body}");
        }
    }

    #[test]
    fn a_fault_behind_the_address_leaves_a_write_in_doubt() {
        let in_doubt = |code, body: &str| ApiError::answered(code, body.as_bytes()).in_doubt;
        assert!(
            in_doubt(500, r#"{"kind":"Status","message":"context canceled"}"#) && in_doubt(524, "<html>")
        );
        assert!(!in_doubt(500, r#"{"kind":"Status","message":".x: field not declared in schema"}"#));
        assert!(!in_doubt(403, "") && !in_doubt(429, ""));
    }
}
