//! The SDK declares its messages by hand, so that programs need no build script.

use protox::prost_reflect::{DescriptorPool, FieldDescriptor, Kind};

const MESSAGES: &str = include_str!("../../src/wire/messages.rs");

/// The protocol's names for those of our messages that have others.
const RENAMED: [(&str, &str); 16] = [
    ("CallRequest", "ResourceCallRequest"),
    ("CallbackRequest", "CallbackInvokeRequest"),
    ("CallbackResponse", "CallbackInvokeResponse"),
    ("HookNames", "HookBindings"),
    ("HookRegistration", "RegisterResourceHookRequest"),
    ("HookRequest", "ResourceHookRequest"),
    ("HookResponse", "ErrorHookResponse"),
    ("InvokeRequest", "ResourceInvokeRequest"),
    ("InvokeResponse", "ResourceInvokeResponse"),
    ("PackageRequest", "RegisterPackageRequest"),
    ("PackageResponse", "RegisterPackageResponse"),
    ("ReadRequest", "ReadResourceRequest"),
    ("RegisterRequest", "RegisterResourceRequest"),
    ("RegisterResponse", "RegisterResourceResponse"),
    ("ResourceValues", "ReadResourceResponse"),
    ("TransformOptions", "ResourceOptions"),
];

/// And for fields.
const SYNONYMS: [(&str, &str); 6] = [
    ("dependencies", "returndependencies"),
    ("reference", "ref"),
    ("result", "return"),
    ("token", "tok"),
    ("typetoken", "type"),
    ("values", "properties"),
];

fn protocol() -> DescriptorPool {
    let mut compiler = protox::Compiler::new([plumb_testkit::checkout().join("crates/proto/proto")]).unwrap();
    compiler.open_files(["monitor.proto", "engine.proto", "callback.proto"]).unwrap().descriptor_pool()
}

/// Whether prost's attribute gives a field the bytes that the protocol does.
fn is_encoded_as(field: &FieldDescriptor, attribute: &str) -> bool {
    let kinds: &[&str] = match field.kind() {
        _ if field.is_map() => &["btree_map"],
        Kind::Message(_) => &["message", "bytes"],
        Kind::Enum(_) | Kind::Int32 => &["int32"],
        Kind::String => &["string"],
        Kind::Bool => &["bool"],
        Kind::Bytes => &["bytes"],
        _ => &[],
    };
    kinds.iter().any(|kind| attribute.starts_with(kind)) && attribute.contains("repeated") == field.is_list()
}

#[test]
fn every_field_has_the_protocols_number_and_type() {
    let (protocol, plain) = (protocol(), |name: &str| name.replace('_', "").to_lowercase());
    let mut checked = 0;
    for declaration in MESSAGES.split("pub struct ").skip(1) {
        let ours = declaration.split(' ').next().unwrap();
        let name = RENAMED.iter().find(|(renamed, _)| *renamed == ours).map_or(ours, |(_, theirs)| theirs);
        let message = protocol.get_message_by_name(&format!("pulumirpc.{name}")).expect(name);
        for field in declaration.split("#[prost(").skip(1) {
            let (attribute, rest) = field.split_once(", tag = ").unwrap();
            let (tag, rest) = rest.split_once(")]\n    pub ").unwrap();
            let ours = plain(rest.split(':').next().unwrap());
            let field = message
                .get_field(tag.parse().unwrap())
                .unwrap_or_else(|| panic!("{name} has no field {tag}"));
            let theirs = plain(field.name());
            assert!(ours == theirs || SYNONYMS.contains(&(&ours, &theirs)), "{name}.{ours} is {theirs}");
            assert!(is_encoded_as(&field, attribute), "{name}.{ours} is not {attribute}");
            checked += 1;
        }
    }
    assert_eq!(checked, MESSAGES.matches("tag = ").count());
}
