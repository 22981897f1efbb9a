//! Compiles the wire definitions.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["plugin.proto", "index.proto"], ["proto"])?;
    // Calls go through one generic client, since the two protocols differ only in their names.
    let builder = tonic_prost_build::configure().build_client(false).build_server(false);
    Ok(builder.bytes(".").btree_map(".").compile_fds(descriptors)?)
}
