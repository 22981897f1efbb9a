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
    pub details: Details,
    /// Some attempt at this request may have been carried out.
    pub in_doubt: bool,
    /// The same request may succeed in a moment.
    pub transient: bool,
    /// The API server itself answered, not something in front of it.
    from_server: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    /// The plural of the kind that the error is about.
    pub kind: String,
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

#[derive(Deserialize)]
struct Status {
    message: String,
    #[serde(default)]
    details: Details,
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
        let status = serde_json::from_slice::<Status>(body).ok();
        // The server answers so for a path that it does not serve.
        let from_server = status.is_some() || body.starts_with(b"404 page not found");
        let Status { message, details } = status.unwrap_or_else(|| {
            let start: String = String::from_utf8_lossy(body).trim().chars().take(200).collect();
            Status { message: format!("HTTP {code} {start}"), details: Details::default() }
        });
        let in_doubt = matches!(code, 502..=504)
            || code == 500 && PASSING_FAULTS.iter().any(|fault| message.contains(fault));
        let transient = in_doubt || code == 429 || details.retry_after_seconds > 0;
        Self { code: Some(code), message, details, in_doubt, transient, from_server }
    }

    /// `in_doubt` is false if the request cannot have left this computer.
    pub fn unanswered(message: String, in_doubt: bool, transient: bool) -> Self {
        Self { code: None, message, details: Details::default(), in_doubt, transient, from_server: false }
    }

    /// This error, at the end of attempts of which one may have been carried out.
    pub fn after(self, in_doubt: bool) -> Self {
        Self { in_doubt: self.in_doubt || in_doubt, ..self }
    }

    pub fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    /// A proxy's own 404 page says nothing about an object.
    pub fn is_not_found(&self) -> bool {
        self.is(404) && self.from_server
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
            None => Diagnostic::error(codes::UNREACHABLE, &self.message).remedy(
                "check the kubeconfig with `kubectl cluster-info`; if the cluster is gone for good, refresh with \
                 PULUMI_K8S_DELETE_UNREACHABLE=true",
            ),
            Some(401) => Diagnostic::error(codes::UNREACHABLE, "the cluster does not accept the kubeconfig's credentials")
                .remedy("log in to the cluster again"),
            Some(403) => refused("if a permission is missing, `kubectl auth can-i --list` shows what you have"),
            Some(404) if self.details.kind == "namespaces" => {
                refused("create the namespace, and take `metadata.namespace` from that resource")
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
            ApiError::answered(code, format!(r#"{{"message":"{message}"}}"#).as_bytes()).transient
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
    fn a_strangers_404_does_not_mean_that_an_object_is_gone() {
        assert!(ApiError::answered(404, br#"{"message":"configmaps \"a\" not found"}"#).is_not_found());
        assert!(!ApiError::answered(404, b"<html>no such site</html>").is_not_found());
    }
}
