//! `PULUMI_HOME`: the selected stacks, which Pulumi shares, and the passphrases that Plumb made.

use std::path::{Path, PathBuf};

use plumb_core::Diagnostic;
use serde_json::{Value as Json, json};
use sha1::{Digest, Sha1};

use crate::document::Fields;
use crate::files::{self, Readers};
use crate::{Project, codes};

#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
}

impl Home {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn selected_stack(&self, project: &Project, backend: &str) -> Result<Option<String>, Diagnostic> {
        let fields = read_json(&self.workspace(project))?;
        Ok(text_of(fields.get("stacks").and_then(|stacks| stacks.get(backend)).or(fields.get("stack"))))
    }

    /// Newer Pulumi keeps a choice for each backend and older Pulumi a single one, so both are written.
    pub fn select_stack(
        &self,
        project: &Project,
        backend: &str,
        stack: Option<&str>,
    ) -> Result<(), Diagnostic> {
        edit_json(&self.workspace(project), |fields| match stack {
            Some(stack) => {
                fields.insert("stack".to_owned(), stack.into());
                section(fields, "stacks")[backend] = stack.into();
            }
            None => {
                fields.remove("stack");
                fields.get_mut("stacks").and_then(Json::as_object_mut).map(|stacks| stacks.remove(backend));
            }
        })
    }

    /// Where a passphrase that Plumb made is kept. It goes by the salt, and so follows a stack that is renamed.
    pub fn passphrase_file(&self, salt: &str) -> PathBuf {
        self.folder.join("plumb/passphrases").join(&digest(salt.as_bytes())[..16])
    }

    fn workspace(&self, project: &Project) -> PathBuf {
        let digest = digest(project.path().as_os_str().as_encoded_bytes());
        self.folder.join("workspaces").join(format!("{}-{digest}-workspace.json", project.name))
    }
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha1::digest(bytes))
}

fn text_of(value: Option<&Json>) -> Option<String> {
    value?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn section<'a>(fields: &'a mut Fields, key: &str) -> &'a mut Json {
    let section = fields.entry(key).or_insert(Json::Null);
    if !section.is_object() {
        *section = json!({});
    }
    section
}

fn read_json(path: &Path) -> Result<Fields, Diagnostic> {
    let Some(text) = files::read(path)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(Fields::new());
    };
    serde_json::from_str(plumb_base::text::without_bom(&text)).map_err(|error| {
        let message = format!("{} is not a JSON object (line {})", path.display(), error.line());
        Diagnostic::error(codes::FILE_ACCESS, message)
            .remedy("correct or delete it: it holds the selected stack, but no state")
    })
}

fn edit_json(path: &Path, change: impl FnOnce(&mut Fields)) -> Result<(), Diagnostic> {
    let mut fields = read_json(path)?;
    change(&mut fields);
    files::write(path, format!("{:#}\n", Json::Object(fields)).as_bytes(), Readers::Owner)
}
