//! Compiles the wire definitions.

const FILES: [&str; 6] =
    ["analyzer.proto", "engine.proto", "errors.proto", "language.proto", "monitor.proto", "provider.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    tonic_prost_build::configure()
        .emit_rerun_if_changed(false)
        .btree_map(".")
        .bytes(".pulumirpc.Value")
        .compile_fds(protox::compile(FILES, ["proto"])?)?;
    Ok(())
}
