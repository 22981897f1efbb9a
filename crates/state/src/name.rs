//! The names of stacks, and the keys that they have in Pulumi's layout.

use std::fmt;

use plumb_core::Diagnostic;

use crate::{Result, codes};

const ORGANIZATION: &str = "organization";
const MAX_LENGTH: usize = 100;
pub(crate) const LOCKS: &str = ".pulumi/locks";
pub(crate) const STACKS: &str = ".pulumi/stacks";

/// A stack's name, each part of which is safe as a file name. It displays fully qualified.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackName {
    project: Option<String>,
    stack: String,
}

impl StackName {
    pub(crate) fn new(project: Option<&str>, stack: &str) -> Result<Self> {
        let project = project.map(|project| checked("project", project)).transpose()?;
        Ok(Self { project, stack: checked("stack", stack)? })
    }

    /// Reads a name for a backend that has project folders.
    pub(crate) fn parse(text: &str, current_project: Option<&str>) -> Result<Self> {
        let (organization, project, stack) = match *text.split('/').collect::<Vec<_>>() {
            [stack] => (ORGANIZATION, current_project, stack),
            [organization, stack] => (organization, current_project, stack),
            [organization, project, stack] => (organization, Some(project), stack),
            _ => return Err(invalid(format!("the stack name {text:?} has more than three parts"))),
        };
        if organization != ORGANIZATION {
            return Err(invalid(format!(
                "in the stack name {text:?}, the organization name must be 'organization'"
            )));
        }
        let project = project.ok_or_else(|| {
            invalid(format!("no Pulumi.yaml was found to say which project the stack {text:?} belongs to"))
                .remedy(
                    "run this in the project's folder, or name the stack as organization/<project>/<stack>",
                )
        })?;
        Self::new(Some(project), stack)
    }

    /// Absent in the legacy layout, which has no project folders.
    pub fn project(&self) -> Option<&str> {
        self.project.as_deref()
    }

    pub fn stack(&self) -> &str {
        &self.stack
    }

    /// The name as it is shown inside `current_project`: short if it belongs there.
    pub fn relative_to(&self, current_project: Option<&str>) -> String {
        if self.project() == current_project { self.stack.clone() } else { self.to_string() }
    }

    fn under(&self, folder: &str) -> String {
        match &self.project {
            Some(project) => format!("{folder}/{project}/{}", self.stack),
            None => format!("{folder}/{}", self.stack),
        }
    }

    /// Without the extension of its compression.
    pub(crate) fn checkpoint_key(&self) -> String {
        self.under(STACKS) + ".json"
    }

    pub(crate) fn tags_key(&self) -> String {
        self.under(STACKS) + ".pulumi-tags"
    }

    pub(crate) fn history_folder(&self) -> String {
        self.under(".pulumi/history")
    }

    pub(crate) fn backup_folder(&self) -> String {
        self.under(".pulumi/backups")
    }

    pub(crate) fn journal_folder(&self) -> String {
        self.under(".pulumi/journals")
    }

    pub(crate) fn lock_folder(&self) -> String {
        format!("{LOCKS}/{self}")
    }
}

impl fmt::Display for StackName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.project {
            Some(project) => write!(f, "{ORGANIZATION}/{project}/{}", self.stack),
            None => f.write_str(&self.stack),
        }
    }
}

fn checked(what: &str, part: &str) -> Result<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let fault = match part {
        "" => "is empty",
        "." | ".." => "stands for a folder",
        _ if part.len() > MAX_LENGTH => "is longer than 100 characters",
        _ if !part.chars().all(allowed) => {
            "may only contain letters, digits, hyphens, underscores and periods"
        }
        _ => return Ok(part.to_owned()),
    };
    Err(invalid(format!("the {what} name {part:?} {fault}")))
}

fn invalid(message: String) -> Diagnostic {
    Diagnostic::error(codes::INVALID_STACK_NAME, message)
        .remedy("use a name such as `dev` or `organization/my-project/dev`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_names_the_same_stack() {
        for text in ["dev", "organization/dev", "organization/app/dev"] {
            let name = StackName::parse(text, Some("app")).unwrap();
            assert_eq!(name.checkpoint_key(), ".pulumi/stacks/app/dev.json");
            assert_eq!(name.lock_folder(), ".pulumi/locks/organization/app/dev");
        }
    }

    #[test]
    fn no_name_leaves_the_state_folder() {
        let long = "a".repeat(101);
        for text in
            ["", ".", "..", "../x", "/etc/x", "organization/../x", "a/b/c/d", "a\\b", "a\0", "é", &long]
        {
            assert!(StackName::parse(text, Some("app")).is_err(), "{text:?}");
        }
        assert!(StackName::parse("dev", Some("../app")).is_err());
        assert!(StackName::parse("dev", None).is_err());
    }
}
