//! The names of stacks, and the keys that they have in Pulumi's layout.

use std::fmt;

use plumb_core::Diagnostic;

use crate::{Result, codes};

/// The only organization of a self-managed backend.
pub(crate) const ORGANIZATION: &str = "organization";
const MAX_LENGTH: usize = 100;
pub(crate) const JOURNALS: &str = ".pulumi/journals";
pub(crate) const LOCKS: &str = ".pulumi/locks";
pub(crate) const STACKS: &str = ".pulumi/stacks";

/// A stack's name, each part of which is safe as a file name and in a URL. It displays fully qualified.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackName {
    organization: String,
    project: Option<String>,
    stack: String,
}

impl StackName {
    pub(crate) fn new(organization: &str, project: Option<&str>, stack: &str) -> Result<Self> {
        let project = project.map(|project| checked("project", project)).transpose()?;
        Ok(Self {
            organization: checked("organization", organization)?,
            project,
            stack: checked("stack", stack)?,
        })
    }

    /// Reads a name for a backend that knows projects.
    pub(crate) fn parse(
        text: &str,
        default_organization: &str,
        current_project: Option<&str>,
    ) -> Result<Self> {
        let (organization, project, stack) = match *text.split('/').collect::<Vec<_>>() {
            [stack] => (default_organization, current_project, stack),
            [organization, stack] => (organization, current_project, stack),
            [organization, project, stack] => (organization, Some(project), stack),
            _ => return Err(invalid(format!("the stack name {text:?} has more than three parts"))),
        };
        let project = project.ok_or_else(|| {
            invalid(format!("no Pulumi.yaml was found to say which project the stack {text:?} belongs to"))
                .remedy(format!(
                    "run this in the project's folder, or name the stack as {organization}/<project>/<stack>"
                ))
        })?;
        Self::new(organization, Some(project), stack)
    }

    /// On a self-managed backend, this is `organization`.
    pub fn organization(&self) -> &str {
        &self.organization
    }

    /// Absent in the legacy layout, which has no project folders.
    pub fn project(&self) -> Option<&str> {
        self.project.as_deref()
    }

    pub fn stack(&self) -> &str {
        &self.stack
    }

    /// The name without its project, and without an organization that is only a word.
    pub(crate) fn in_its_project(&self) -> String {
        format!("{}/{}", self.organization, self.stack).trim_start_matches("organization/").to_owned()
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
        self.under(JOURNALS)
    }

    pub(crate) fn lock_folder(&self) -> String {
        format!("{LOCKS}/{self}")
    }
}

impl fmt::Display for StackName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.project {
            Some(project) => write!(f, "{}/{project}/{}", self.organization, self.stack),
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

pub(crate) fn invalid(message: String) -> Diagnostic {
    Diagnostic::error(codes::INVALID_STACK_NAME, message)
        .remedy("use a name such as `dev` or `organization/my-project/dev`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_names_the_same_stack() {
        for text in ["dev", "organization/dev", "organization/app/dev"] {
            let name = StackName::parse(text, ORGANIZATION, Some("app")).unwrap();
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
            assert!(StackName::parse(text, ORGANIZATION, Some("app")).is_err(), "{text:?}");
        }
        assert!(StackName::parse("dev", ORGANIZATION, Some("../app")).is_err());
        assert!(StackName::parse("dev", ORGANIZATION, None).is_err());
    }
}
