//! Our wire definitions against the descriptors that the published Python SDK was generated from.
#![allow(clippy::unwrap_used)]
#![allow(clippy::disallowed_methods, reason = "tests use the tools of the machine")]

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use protox::prost_reflect::{DescriptorPool, Kind, MessageDescriptor};

const PRINT_DESCRIPTORS: &str = "
import importlib, pkgutil, sys
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from pulumi.runtime import proto
files = {}
def add(file):
    for dependency in file.dependencies:
        add(dependency)
    files[file.name] = file
for module in pkgutil.iter_modules(proto.__path__):
    if module.name.endswith('_pb2'):
        add(importlib.import_module(f'{proto.__name__}.{module.name}').DESCRIPTOR)
result = FileDescriptorSet()
for file in files.values():
    file.CopyToProto(result.file.add())
sys.stdout.buffer.write(result.SerializeToString())
";

/// Messages that travel inside bytes, so that no method leads to them.
const PAYLOADS: [&str; 14] = [
    "ConfigureErrorMissingKeys",
    "ErrorHookRequest",
    "ErrorHookResponse",
    "ErrorResourceInitFailed",
    "InputPropertiesError",
    "ResourceHookRequest",
    "ResourceHookResponse",
    "ResourceOptions",
    "StateMigrationRequest",
    "StateMigrationResponse",
    "TransformInvokeRequest",
    "TransformInvokeResponse",
    "TransformRequest",
    "TransformResponse",
];

/// Where one message of ours stands for two of theirs, the fields that only the larger one has.
const SHARED_BEYOND_THEIRS: [(&str, &str); 2] =
    [("PluginDependency", "parameterization"), ("TransformResourceOptions", "parent")];

fn published() -> DescriptorPool {
    let python = plumb_testkit::tools("python").join("bin/python");
    let output = Command::new(python).args(["-c", PRINT_DESCRIPTORS]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    DescriptorPool::decode(output.stdout.as_slice()).unwrap()
}

fn ours() -> DescriptorPool {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("proto");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    protox::Compiler::new([&folder]).unwrap().open_files(files).unwrap().descriptor_pool()
}

fn letters(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

/// Each of our fields must be theirs too, with the same number, name and encoding.
fn compare(ours: &MessageDescriptor, theirs: &MessageDescriptor, seen: &mut BTreeSet<String>) {
    seen.insert(ours.full_name().to_owned());
    for field in ours.fields() {
        let name = field.full_name();
        if SHARED_BEYOND_THEIRS.contains(&(theirs.name(), field.name())) {
            continue;
        }
        let other = theirs.get_field(field.number()).unwrap_or_else(|| panic!("{name} has no counterpart"));
        assert_eq!(letters(field.name()), letters(other.name()), "{name}");
        assert_eq!(field.cardinality(), other.cardinality(), "{name}");
        assert_eq!(field.supports_presence(), other.supports_presence(), "{name}");
        match (field.kind(), other.kind()) {
            (Kind::Message(ours), Kind::Message(theirs)) => compare(&ours, &theirs, seen),
            (Kind::Enum(ours), Kind::Enum(theirs)) => ours.values().for_each(|value| {
                let other = theirs.get_value(value.number()).unwrap();
                assert!(other.name().ends_with(value.name()), "{}", value.full_name());
            }),
            (Kind::Bytes, Kind::Message(_)) | (Kind::Int32, Kind::Enum(_)) => {
                assert_eq!(ours.name(), "Value")
            }
            (kind, other) => assert_eq!(kind, other, "{name}"),
        }
    }
}

#[test]
fn every_field_is_as_the_published_sdk_has_it() {
    let (ours, theirs, mut seen) = (ours(), published(), BTreeSet::new());
    for service in ours.services() {
        let counterpart = theirs.get_service_by_name(service.full_name()).unwrap();
        for method in service.methods() {
            let other = counterpart.methods().find(|other| other.name() == method.name()).unwrap();
            assert_eq!(method.is_client_streaming(), other.is_client_streaming());
            assert_eq!(method.is_server_streaming(), other.is_server_streaming());
            compare(&method.input(), &other.input(), &mut seen);
            compare(&method.output(), &other.output(), &mut seen);
        }
    }
    let renamed = [("ListValue", "google.protobuf.ListValue"), ("StatusDetails", "google.rpc.Status")];
    let renamed = renamed.map(|(name, other)| (name, other.to_owned()));
    for (name, other) in PAYLOADS.map(|name| (name, format!("pulumirpc.{name}"))).into_iter().chain(renamed) {
        let message = ours.get_message_by_name(&format!("pulumirpc.{name}")).unwrap();
        compare(&message, &theirs.get_message_by_name(&other).unwrap(), &mut seen);
    }
    for message in ours.all_messages() {
        assert!(seen.contains(message.full_name()), "{} was not compared", message.full_name());
    }
}
