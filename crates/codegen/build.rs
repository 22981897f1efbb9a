//! Lists the source files of the Rust SDK, which the binary carries because no registry does.

#![allow(clippy::disallowed_methods, reason = "Cargo talks to a build script through variables")]

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sdk = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../sdk");
    println!("cargo::rerun-if-changed=../sdk/src");
    let mut entries = Vec::new();
    list(&sdk, "src", &mut entries)?;
    entries.sort();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sdk.rs"), format!("&[{}]", entries.join(",\n")))?)
}

fn list(root: &Path, folder: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let path = format!("{folder}/{}", entry?.file_name().display());
        if root.join(&path).is_dir() {
            list(root, &path, entries)?;
        } else if path.ends_with(".rs") {
            entries.push(format!(
                r#"({path:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../sdk/{path}")))"#
            ));
        }
    }
    Ok(())
}
