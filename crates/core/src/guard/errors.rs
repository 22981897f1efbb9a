//! What the text of a provider's error suggests. It may add caution, and never stands in for a look at the cloud.

use crate::Resource;
use crate::urn::package_of;

fn mentions(message: &str, phrases: &[&str]) -> bool {
    let message = message.to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}

/// Whether `message` has `word` with no letter or digit on either side.
fn has_word(message: &str, word: &str) -> bool {
    message.split(|c: char| !c.is_alphanumeric()).any(|other| other.eq_ignore_ascii_case(word))
}

/// The HTTP statuses that `message` relays, as in `StatusCode: 409`, `Error 503` or `504 Gateway Timeout`.
fn statuses(message: &str) -> Vec<u16> {
    const BEFORE: [&str; 6] = ["status", "statuscode", "code", "error", "http", "response"];
    let message = message.to_lowercase();
    let words: Vec<_> =
        message.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let introduced = (0..words.len()).filter(|&at| at == 0 || BEFORE.contains(&words[at - 1]));
    introduced.filter_map(|at| words[at].parse().ok()).filter(|status| (400..600).contains(status)).collect()
}

/// Whether the calls of `resource` run code that the user wrote. That may print anything, and need not be safe to repeat.
pub fn runs_user_code(resource: &Resource) -> bool {
    is_dynamic(resource) || runs_commands(resource)
}

/// Whether the program itself is the provider of `resource`.
pub fn is_dynamic(resource: &Resource) -> bool {
    resource.inputs.contains_key("__provider")
}

fn runs_commands(resource: &Resource) -> bool {
    matches!(package_of(resource.urn.type_token()), "command" | "shell" | "external" | "purrl")
}

/// What an error says of the change that it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The provider lost sight of the cloud, which may have gone on with the change.
    LostAnswer,
    /// An object of that name is there already.
    Exists,
    /// The cloud, or the user's own code, has answered with a no.
    Refused,
    /// It does not say.
    Unclear,
}

/// Reads the error that a change of `resource` ended with.
pub fn cause(resource: &Resource, message: &str) -> Cause {
    // A command's end is known from its exit status, whatever it has printed.
    if runs_commands(resource) {
        Cause::Refused
    } else if is_lost_answer(message) {
        Cause::LostAnswer
    } else if is_already_exists(message) {
        Cause::Exists
    } else if is_dynamic(resource) || is_refusal(message) && !is_of_later_step(message) {
        Cause::Refused
    } else {
        Cause::Unclear
    }
}

fn is_lost_answer(message: &str) -> bool {
    const PHRASES: [&str; 33] = [
        "timed out",
        "timedout",
        "i/o timeout",
        "timeout while",
        "timeout exceeded",
        "timeout awaiting",
        "timeouterror",
        "handshake timeout",
        "gateway time",
        "gatewaytime",
        "request timeout",
        "requesttimeout",
        "readtimeout",
        "deadline exceeded",
        "deadlineexceeded",
        "canceled",
        "cancelled",
        "connection reset",
        "connectionreset",
        "connreset",
        "connection aborted",
        "connection closed",
        "connection lost",
        "closed network connection",
        "broken pipe",
        "socket hang up",
        "transport",
        "request send failed",
        "bad gateway",
        "unavailable",
        "internal server error",
        "internalerror",
        "internalfailure",
    ];
    mentions(message, &PHRASES)
        || ["eof", "goaway", "rst"].iter().any(|word| has_word(message, word))
        || statuses(message).iter().any(|status| matches!(status, 408 | 499..))
}

fn is_refusal(message: &str) -> bool {
    const PHRASES: [&str; 17] = [
        "invalid",
        "validation",
        "malformed",
        "denied",
        "forbidden",
        "not authorized",
        "not allowed",
        "not permitted",
        "quota",
        "limit exceeded",
        "limitexceeded",
        "throttl",
        "required",
        "must be",
        "unsupported",
        "not supported",
        "inuse",
    ];
    mentions(message, &PHRASES) || is_bad_credentials(message) || !statuses(message).is_empty()
}

/// What was refused came after the request that made the object.
fn is_of_later_step(message: &str) -> bool {
    const PHRASES: [&str; 9] = [
        "waiting for",
        "waiting to",
        "polling",
        "after creat",
        "was created",
        "newly created",
        "setting tags",
        "adding tags",
        "tagging",
    ];
    mentions(message, &PHRASES)
}

fn is_already_exists(message: &str) -> bool {
    const PHRASES: [&str; 10] = [
        // Lambda leaves out the last letter, and azure-native says "already existing".
        "already exist",
        "alreadyexist",
        "already_exist",
        "alreadyownedbyyou",
        "already in use",
        "already taken",
        "alreadytaken",
        "already been taken",
        ".duplicate",
        "nameexists",
    ];
    mentions(message, &PHRASES)
}

/// A new identity or role has not yet reached the service that was asked to use it.
pub fn is_propagation_lag(message: &str) -> bool {
    let phrases = [
        // Azure
        "principalnotfound",
        "does not exist in the directory",
        "not found in active directory tenant",
        "backing application of the service principal being created must",
        // AWS
        "role defined for the function cannot be assumed",
        "invalid principal in policy",
        "invalid iam instance profile",
        "is not authorized to perform: sts:assumerole",
        "unable to assume the service linked role",
        "policy contains a statement with one or more invalid principals",
        // Google
        "gserviceaccount.com does not exist",
    ];
    mentions(message, &phrases)
}

/// The credentials seem to be no longer accepted. That only earns the error a hint.
pub fn is_bad_credentials(message: &str) -> bool {
    let phrases = [
        "expiredtoken",
        "has expired",
        "is expired",
        "token expired",
        "invalidclienttokenid",
        "invalid_grant",
        "invalid_client",
        "invalid credentials",
        "invalid authentication",
        "invalidauthenticationtoken",
        "unauthorized",
        "unauthenticated",
        "authfailure",
        "asked for the client to provide credentials",
        "no valid credential",
    ];
    mentions(message, &phrases)
}
