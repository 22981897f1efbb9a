//! What a failed call says, and what it may have done.

use plumb_core::{Diagnostic, PropertyPath};
use plumb_engine::ProviderError;
use plumb_engine::provider::{Effect, ObjectState, Partial};
use plumb_proto as pb;
use prost::Message;
use tonic::{Code, Status};

use crate::codes;
use crate::wire::value::decode_properties;

/// How Go's gRPC library and ours say that an answer, which did come, was too large to pass on.
const ANSWER_TOO_LARGE: [&str; 2] = ["message larger than max", "message length too large"];

fn detail<T: Message + Default>(status: &Status, name: &str) -> Option<T> {
    let details = pb::StatusDetails::decode(status.details()).ok()?.details;
    T::decode(details.iter().find(|detail| detail.type_url.ends_with(name))?.value.as_slice()).ok()
}

fn effect(status: &Status) -> Effect {
    match status.code() {
        Code::Unimplemented => Effect::Unsupported,
        Code::DeadlineExceeded | Code::Cancelled | Code::Unavailable | Code::Internal | Code::DataLoss => {
            Effect::Unknown
        }
        _ if ANSWER_TOO_LARGE.iter().any(|sign| status.message().contains(sign)) => Effect::Unknown,
        // Plugins pass on whatever went wrong under one code, a connection that was lost in mid-call included.
        _ => Effect::Unstated,
    }
}

fn partial(wire: pb::ErrorResourceInitFailed) -> Result<Partial, Diagnostic> {
    let state = ObjectState {
        id: wire.id,
        outputs: decode_properties(wire.properties)?,
        inputs: wire.inputs.map(|inputs| decode_properties(Some(inputs))).transpose()?,
        refresh_before_update: wire.refresh_before_update,
    };
    Ok(Partial { state, reasons: wire.reasons })
}

/// Reads an error that the provider itself sent.
pub fn from_answer(status: &Status) -> ProviderError {
    let message = Some(status.message().trim()).filter(|message| !message.is_empty());
    let mut error = ProviderError::new(effect(status), message.unwrap_or(status.code().description()));
    let diagnostic = &mut error.diagnostic;
    if let Some(wire) = detail::<pb::ErrorResourceInitFailed>(status, ".ErrorResourceInitFailed") {
        let untold = wire.reasons.iter().filter(|reason| !status.message().contains(reason.trim()));
        diagnostic.notes.extend(untold.cloned());
        error.effect = partial(wire).map_or(Effect::Unknown, |partial| Effect::Partial(Box::new(partial)));
    }
    if let Some(wire) = detail::<pb::ConfigureErrorMissingKeys>(status, ".ConfigureErrorMissingKeys") {
        let keys = wire.missing_keys.iter();
        diagnostic
            .notes
            .extend(keys.clone().map(|key| format!("`{}` is not set: {}", key.name, key.description)));
        let commands: Vec<_> = keys.map(|key| format!("plumb config set {} VALUE", key.name)).collect();
        diagnostic.remedy = Some(commands.join("\n"));
    }
    if let Some(wire) = detail::<pb::InputPropertiesError>(status, ".InputPropertiesError") {
        diagnostic
            .notes
            .extend(wire.errors.iter().map(|fault| format!("`{}`: {}", fault.property_path, fault.reason)));
    }
    error
}

pub fn check_failure(failure: pb::CheckFailure) -> Diagnostic {
    let mut diagnostic = Diagnostic::error(codes::INPUT_REFUSED, failure.reason);
    diagnostic.path = (!failure.property.is_empty()).then(|| PropertyPath::parse_or_key(&failure.property));
    diagnostic
}

/// Makes one refusal of the faults that a function or method found in its arguments.
pub fn refuse_arguments(failures: Vec<pb::CheckFailure>) -> Result<(), ProviderError> {
    let mut failures = failures.into_iter();
    let Some(first) = failures.next() else { return Ok(()) };
    let add = |error: Diagnostic, other: pb::CheckFailure| {
        error.note(format!("`{}`: {}", other.property, other.reason))
    };
    Err(failures.fold(check_failure(first), add).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_status_proves_that_a_call_had_no_effect() {
        assert_eq!(effect(&Status::unknown("quota exceeded")), Effect::Unstated);
        assert_eq!(effect(&Status::invalid_argument("timeout must be positive")), Effect::Unstated);
        assert_eq!(
            effect(&Status::resource_exhausted("trying to send message larger than max")),
            Effect::Unknown
        );
        assert_eq!(effect(&Status::deadline_exceeded("")), Effect::Unknown);
        assert_eq!(effect(&Status::cancelled("")), Effect::Unknown);
    }
}
