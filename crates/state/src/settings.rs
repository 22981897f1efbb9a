//! What the environment says about backends. The caller reads the environment and passes it in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use plumb_core::Diagnostic;

use crate::checkpoint::Compression;
use crate::{Result, codes};

/// Environment variables: `std::env::vars().collect()`. An empty one counts as unset.
#[derive(Clone, Default)]
pub struct Variables(Arc<BTreeMap<String, String>>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

impl Variables {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The value of the first of `names` that is set.
    pub(crate) fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    /// A `PULUMI_DIY_BACKEND_` switch, which also goes by an older name.
    fn switch(&self, name: &str, older_prefix: &str) -> bool {
        self.first(&[&format!("PULUMI_DIY_BACKEND_{name}"), &format!("{older_prefix}{name}")])
            .is_some_and(is_true)
    }

    fn seconds(&self, name: &str, default: u32) -> Result<Duration> {
        let seconds = self.get(name).map_or(Some(default), |text| text.parse().ok().filter(|&n| n > 0));
        seconds.map(|seconds| Duration::from_secs(seconds.into())).ok_or_else(|| {
            Diagnostic::error(codes::INVALID_BACKEND, format!("{name} is not a number of seconds above 0"))
                .remedy(format!("set it to a whole number such as {default}, or unset it"))
        })
    }
}

pub(crate) fn is_true(text: &str) -> bool {
    text == "1" || text.eq_ignore_ascii_case("true")
}

#[derive(Clone)]
pub struct Settings {
    pub(crate) variables: Variables,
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
    pub fn new(variables: Variables, rescue_folder: PathBuf) -> Result<Self> {
        const OLDER: &str = "PULUMI_SELF_MANAGED_STATE_";
        let compression = match (variables.switch("GZIP", OLDER), variables.switch("ZSTD", OLDER)) {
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
            legacy_layout: variables.switch("LEGACY_LAYOUT", OLDER),
            retain_checkpoints: variables.switch("RETAIN_CHECKPOINTS", "PULUMI_"),
            backups: !variables.switch("DISABLE_CHECKPOINT_BACKUPS", "PULUMI_"),
            lease: variables.seconds("PLUMB_LOCK_LEASE", 60)?,
            patience: variables.seconds("PLUMB_STORE_PATIENCE", 30)?,
            variables,
        })
    }
}
