use std::path::Path;

use clap::Args;

use crate::context::Context;
use crate::exit::Outcome;
use crate::{env, terminal};

/// Print Plumb's version or, under the name `pulumi`, that of the Pulumi CLI that it stands in for
#[derive(Args)]
#[command(after_help = "Example:\n  plumb version")]
pub struct Version {}

impl Version {
    pub fn run(self, context: &Context) -> Outcome {
        let is_linked = std::env::args_os()
            .next()
            .is_some_and(|program| Path::new(&program).file_stem() == Some("pulumi".as_ref()));
        let stands_in = is_linked || context.environment().is_on(env::AUTOMATION_API);
        let version = if stands_in { plumb_plugin::PULUMI_VERSION } else { env!("CARGO_PKG_VERSION") };
        Ok(terminal::print(&format!("v{version}"))?)
    }
}
