//! `--policy-pack`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use plumb_core::Diagnostic;
use plumb_engine::Events;
use plumb_engine::deployment::Policy;
use plumb_engine::monitor::RunInfo;

use super::Hosts;
use crate::exit;

#[derive(Args, Default)]
pub struct PolicyFlags {
    /// Hold the resources to the policy pack in this folder
    #[arg(long, value_name = "FOLDER", value_delimiter = ',')]
    policy_pack: Vec<PathBuf>,
    /// The JSON config of each policy pack, in the same order
    #[arg(long, value_name = "FILE", value_delimiter = ',', requires = "policy_pack")]
    policy_pack_config: Vec<PathBuf>,
}

impl PolicyFlags {
    /// Starts the packs for one run. Each ends when it is dropped.
    pub async fn start(
        &self,
        hosts: &Hosts,
        info: &RunInfo,
        events: &Events,
    ) -> Result<Vec<Arc<dyn Policy>>, Diagnostic> {
        if !self.policy_pack_config.is_empty() && self.policy_pack_config.len() != self.policy_pack.len() {
            let message = "the number of --policy-pack-config flags differs from that of --policy-pack";
            return Err(exit::usage(message, "give each pack a config file, which may hold `{}`"));
        }
        let mut packs: Vec<Arc<dyn Policy>> = Vec::new();
        for (index, folder) in self.policy_pack.iter().enumerate() {
            let config = self.policy_pack_config.get(index).map(PathBuf::as_path);
            packs.push(Arc::new(hosts.plugins.policy_pack(folder, config, info, events).await?));
        }
        Ok(packs)
    }
}
