//! What the environment says about backends. The caller reads the environment and passes it in.

use std::path::PathBuf;
use std::time::Duration;

use plumb_base::Environment;
use plumb_core::Diagnostic;

use crate::checkpoint::Compression;
use crate::{Result, codes};

/// A `PULUMI_DIY_BACKEND_` switch, which also goes by an older name.
fn switch(environment: &Environment, name: &str, older_prefix: &str) -> bool {
    environment
        .first(&[&format!("PULUMI_DIY_BACKEND_{name}"), &format!("{older_prefix}{name}")])
        .is_some_and(is_true)
}

fn seconds(environment: &Environment, name: &str, default: u32) -> Result<Duration> {
    let seconds = environment.get(name).map_or(Some(default), |text| text.parse().ok().filter(|&n| n > 0));
    seconds.map(|seconds| Duration::from_secs(seconds.into())).ok_or_else(|| {
        Diagnostic::error(codes::INVALID_BACKEND, format!("{name} is not a number of seconds above 0"))
            .remedy(format!("set it to a whole number such as {default}, or unset it"))
    })
}

pub(crate) fn is_true(text: &str) -> bool {
    text == "1" || text.eq_ignore_ascii_case("true")
}

#[derive(Clone)]
pub struct Settings {
    pub(crate) environment: Environment,
    pub(crate) rescue_folder: PathBuf,
    pub(crate) compression: Compression,
    pub(crate) legacy_layout: bool,
    pub(crate) retain_checkpoints: bool,
    pub(crate) backups: bool,
    /// How long a lock in a remote store outlives its last renewal.
    pub(crate) lease: Duration,
    /// How long a run keeps trying to write to a remote store that fails.
    pub(crate) patience: Duration,
}

impl Settings {
    /// `rescue_folder` is where results are kept when the store cannot take them. It is made on first need.
    pub fn new(environment: Environment, rescue_folder: PathBuf) -> Result<Self> {
        // Some stores' libraries make clients of their own.
        plumb_base::http::install_tls();
        const OLDER: &str = "PULUMI_SELF_MANAGED_STATE_";
        let compression = match (switch(&environment, "GZIP", OLDER), switch(&environment, "ZSTD", OLDER)) {
            (false, false) => Compression::None,
            (true, false) => Compression::Gzip,
            (false, true) => Compression::Zstd,
            (true, true) => {
                return Err(Diagnostic::error(codes::INVALID_BACKEND, "both gzip and zstd are asked for")
                    .remedy("unset PULUMI_DIY_BACKEND_GZIP or PULUMI_DIY_BACKEND_ZSTD"));
            }
        };
        Ok(Self {
            rescue_folder,
            compression,
            legacy_layout: switch(&environment, "LEGACY_LAYOUT", OLDER),
            retain_checkpoints: switch(&environment, "RETAIN_CHECKPOINTS", "PULUMI_"),
            backups: !switch(&environment, "DISABLE_CHECKPOINT_BACKUPS", "PULUMI_"),
            lease: seconds(&environment, "PLUMB_LOCK_LEASE", 60)?,
            patience: seconds(&environment, "PLUMB_STORE_PATIENCE", 30)?,
            environment,
        })
    }
}
