//! What the text of a provider's error is known to mean.

fn mentions(message: &str, phrases: &[&str]) -> bool {
    let message = message.to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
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
    ];
    // Google
    let missing_account = mentions(message, &["gserviceaccount.com does not exist"]);
    missing_account || mentions(message, &phrases)
}

/// An object of that name is there already.
pub fn is_already_exists(message: &str) -> bool {
    mentions(
        message,
        &["already exists", "alreadyexists", "already_exists", "alreadyownedbyyou", ".duplicate:"],
    )
}

/// The provider answered, but only to say that it lost sight of the cloud in the middle of a change.
pub fn is_lost_reply(package: &str, message: &str) -> bool {
    // These relay what the user's own code printed, which may say anything.
    let relays = matches!(package, "command" | "pulumi-nodejs" | "pulumi-python");
    let phrases = [
        "context deadline exceeded",
        "timeout while waiting for state",
        "timed out waiting for",
        "connection reset by peer",
        "client.timeout exceeded",
    ];
    !relays && mentions(message, &phrases)
}

/// The credentials are no longer accepted.
pub fn is_bad_credentials(message: &str) -> bool {
    let phrases = [
        "expired",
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
