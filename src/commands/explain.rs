use clap::Args;
use plumb_core::Code;
use plumb_core::guard::fields::nearest_spelling;

use crate::exit::{self, Outcome};
use crate::terminal;

const CODES: &[&[Code]] = &[
    plumb_builtin::codes::ALL,
    plumb_codegen::codes::ALL,
    plumb_core::codes::ALL,
    plumb_edit::codes::ALL,
    plumb_environments::codes::ALL,
    plumb_kubernetes::codes::ALL,
    plumb_plan::codes::ALL,
    plumb_plugin::codes::ALL,
    plumb_project::codes::ALL,
    plumb_state::codes::ALL,
    plumb_terraform::codes::ALL,
    plumb_workspace::codes::ALL,
    plumb_yaml::codes::ALL,
];

/// Explain an error or a warning
#[derive(Args)]
#[command(after_help = "Example:\n  plumb explain stack-locked")]
pub struct Explain {
    /// The name in brackets after `error` or `warning`. Without one, all are listed
    code: Option<String>,
}

pub fn all_codes() -> Vec<Code> {
    let mut codes = CODES.concat();
    codes.sort_by_key(|code| code.name);
    codes
}

impl Explain {
    pub fn run(self) -> Outcome {
        let codes = all_codes();
        let names = || codes.iter().map(|code| code.name);
        let Some(wanted) = self.code else {
            return Ok(terminal::print(&names().collect::<Vec<_>>().join("\n"))?);
        };
        let code = codes.iter().find(|code| code.name.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
            let remedy = match nearest_spelling(&wanted, names()) {
                Some(name) => format!("the nearest is `{name}`"),
                None => "run `plumb explain` to list them".to_owned(),
            };
            exit::usage(format!("no diagnostic has the code `{wanted}`"), remedy)
        })?;
        Ok(terminal::print(&format!("{}\n\n{}", code.name, explanation(code)))?)
    }
}

pub fn explanation(code: &Code) -> String {
    code.explanation.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_codes_share_a_name() {
        let codes = all_codes();
        let twins: Vec<_> =
            codes.windows(2).filter(|pair| pair[0].name == pair[1].name).map(|pair| pair[0].name).collect();
        assert_eq!(twins, [""; 0]);
    }

    #[test]
    fn every_crate_that_has_codes_is_listed() {
        let crates =
            plumb_testkit::checkout().join("crates").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let with_codes = crates.filter(|folder| folder.join("src/codes.rs").exists());
        assert_eq!(with_codes.count(), CODES.len());
    }
}
