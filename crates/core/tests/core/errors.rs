//! What the errors of real providers are taken to say.

use plumb_core::guard::errors::{Cause, cause};
use plumb_core::{Resource, Role, Urn};

fn of(type_token: &str, message: &str) -> Cause {
    cause(&Resource::new(Urn::new("dev", "app", None, type_token, "a"), Role::Managed), message)
}

#[test]
fn each_cloud_has_its_words_and_a_lost_answer_outweighs_them() {
    let cases = [
        (Cause::Exists, "EntityAlreadyExists: Role with name r already exists. status code: 409"),
        (Cause::Exists, "ResourceConflictException: Function already exist: f"),
        (Cause::Exists, "cannot create already existing subresource '/subscriptions/0'"),
        (Cause::Exists, "409 Conflict: Service name is already in use."),
        (Cause::Refused, "https response error StatusCode: 400, InvalidAMIID.Malformed"),
        (Cause::Refused, "timeout must be positive"),
        (Cause::LostAnswer, "https response error StatusCode: 500, InternalError"),
        (Cause::LostAnswer, "googleapi: Error 502: invalid response"),
        (Cause::LostAnswer, "already exists, retrying: read tcp: i/o timeout"),
        (Cause::LostAnswer, "Post \"https://api\": EOF"),
        (Cause::Unclear, "listening on 443 failed"),
        (Cause::Unclear, "thereof"),
        (Cause::Unclear, "waiting for EC2 VPC create: StatusCode: 403, UnauthorizedOperation"),
        (Cause::Unclear, "setting tags: AccessDenied"),
    ];
    for (expected, message) in cases {
        assert_eq!(of("aws:index:Thing", message), expected, "{message}");
    }
    assert_eq!(of("command:local:Command", "exit status 1: connection reset"), Cause::Refused);
}
