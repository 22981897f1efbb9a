//! Environments: in the repository's files, or in Pulumi Cloud when that is the backend.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use plumb_core::value::json::Cipher;
use plumb_core::{Diagnostic, Properties, PropertyPath};
use plumb_environments::{
    Definition, EnvironmentFile, Host, Library, Mode, Name, Opened, Opener, Value, codes,
};
use plumb_project::{Document, Encryption, Project, StackFile, files};
use plumb_state::{EnvironmentText, Key, NamedEnvironment, Service, service_url};
use serde_json::{Value as Json, json};

use crate::{Result, Stack, Workspace, errors, keys, variables};

/// The environments that a workspace can see.
pub struct Environments {
    workspace: Workspace,
    library: Library,
}

impl Workspace {
    /// Those around the project, or around the folder if there is none.
    pub fn environments(&self) -> Result<Environments> {
        let library = Library::around(self.find_project()?.map_or(self.folder(), Project::root));
        Ok(Environments { workspace: self.clone(), library })
    }
}

impl Environments {
    /// Pulumi Cloud and the user's organization there. No other backend is opened for this.
    async fn service(&self) -> Result<Option<(&Service, &str)>> {
        if service_url(&self.workspace.backend_url()?).is_none() {
            return Ok(None);
        }
        let backend = self.workspace.backend().await?;
        Ok(backend.service().map(|service| (service, backend.default_organization())))
    }

    /// The environment of that name in Pulumi Cloud, if that is the backend.
    async fn hosted<'a>(&'a self, name: &'a Name) -> Result<Option<NamedEnvironment<'a>>> {
        Ok(self.service().await?.map(|(service, own)| {
            let organization = name.organization.as_deref().unwrap_or(own);
            service.environment([organization, &name.project, &name.name], name.version.as_deref())
        }))
    }

    fn opener(&self) -> Opener<'_> {
        Opener { library: &self.library, environment: self.workspace.environment(), host: self }
    }

    fn told(&self, opened: Opened) -> Value {
        opened.warnings.iter().for_each(|warning| self.workspace.notice(warning));
        opened.value
    }

    /// The values of one environment.
    pub async fn open(&self, name: &Name, mode: Mode) -> Result<Value> {
        let Some((service, own)) = self.service().await? else {
            return Ok(self.told(self.opener().open_named(name, mode).await?));
        };
        if let Some(hosted) = self.hosted(name).await?.filter(|_| mode == Mode::Open) {
            return Ok(Value::from_service(&hosted.open().await?));
        }
        let import = name.version.iter().fold(name.in_full(), |name, version| format!("{name}@{version}"));
        open_in_service(service, name.organization.as_deref().unwrap_or(own), &json!([import]), mode).await
    }

    /// All of them. Each has either an organization or a file.
    pub async fn list(&self) -> Result<Vec<(Name, Option<PathBuf>)>> {
        let Some((service, _)) = self.service().await? else {
            return Ok(self.library.list().into_iter().map(|(name, path)| (name, Some(path))).collect());
        };
        let mut names = service.list_environments().await?;
        names.sort();
        let listed = |[organization, project, name]: [String; 3]| {
            (Name { organization: Some(organization), project, name, version: None }, None)
        };
        Ok(names.into_iter().map(listed).collect())
    }

    /// What its own definition says at `path`.
    pub async fn definition(
        &self,
        name: &Name,
        path: &PropertyPath,
        show_secrets: bool,
    ) -> Result<Option<Json>> {
        if let Some(hosted) = self.hosted(name).await? {
            return Ok(as_file(name, &hosted.read(show_secrets).await?.text)?.get(path, show_secrets));
        }
        let mut file = self.file(name).await?;
        if show_secrets {
            self.decrypt(&mut file).await?;
        }
        Ok(file.get(path, show_secrets))
    }

    /// Changes its definition, and loses no change that somebody else makes meanwhile. New secrets are encrypted.
    pub async fn edit(
        &self,
        name: &Name,
        change: impl FnOnce(&mut EnvironmentFile) -> Result<()>,
    ) -> Result<()> {
        let Some(hosted) = self.hosted(name).await? else {
            let mut file = self.file(name).await?;
            change(&mut file)?;
            return self.save(&mut file).await;
        };
        let EnvironmentText { text, tag } = hosted.read(false).await?;
        let mut file = as_file(name, &text)?;
        change(&mut file)?;
        hosted.write(EnvironmentText { text: file.to_text()?, tag }).await
    }

    /// The file of one, for [`Self::change_key`].
    pub async fn file(&self, name: &Name) -> Result<EnvironmentFile> {
        if self.service().await?.is_some() {
            return Err(has_the_services_key());
        }
        EnvironmentFile::load(&self.library.find(name)?)
    }

    /// Makes one with that definition, and gives its file if it has one. Without a secrets provider, a file gets a key
    /// with its first secret.
    pub async fn create(
        &self,
        name: &Name,
        definition: &str,
        secrets_provider: Option<&str>,
    ) -> Result<Option<PathBuf>> {
        if let Some(hosted) = self.hosted(name).await? {
            if secrets_provider.is_some() || as_file(name, definition)?.encryption != Encryption::default() {
                return Err(has_the_services_key());
            }
            hosted.create().await?;
            let text = plumb_base::text::without_bom(definition).to_owned();
            let written = hosted.write(EnvironmentText { text, tag: None }).await;
            // An empty one would stand in the way of the next attempt.
            if written.is_err() {
                let _ = hosted.remove().await;
            }
            return written.map(|()| None);
        }
        if let Some(path) = self.library.look_up(name)? {
            let message = format!("the environment `{name}` exists already, in {}", path.display());
            return Err(errors::usage(message, "change it with `plumb env set`, or choose another name"));
        }
        let mut file = EnvironmentFile::new(Document::parse(&self.library.place_for(name)?, definition)?)?;
        match secrets_provider {
            Some(provider) => self.change_key(&mut file, self.new_key(provider).await?).await?,
            None => self.save(&mut file).await?,
        }
        Ok(Some(file.path().to_owned()))
    }

    /// Encrypts the secrets that are in the clear, and writes the file.
    async fn save(&self, file: &mut EnvironmentFile) -> Result<()> {
        if file.needs_encrypting() {
            if keys::named_by(&file.encryption).is_none() {
                let key = self.new_key(file.encryption.provider.as_deref().unwrap_or_default()).await?;
                return self.change_key(file, key).await;
            }
            file.encrypt(&*self.unlock(&file.encryption).await?)?;
        }
        file.save()
    }

    async fn decrypt(&self, file: &mut EnvironmentFile) -> Result<()> {
        if keys::named_by(&file.encryption).is_none() {
            return Ok(());
        }
        let key = self.unlock(&file.encryption).await?;
        file.decrypt(&*key)
    }

    /// A new key from that secrets provider.
    pub async fn new_key(&self, provider: &str) -> Result<Arc<Key>> {
        keys::new_key(&self.workspace, self.workspace.environment_keys(), Some(provider)).await
    }

    /// Writes the file with its secrets under `new`.
    pub async fn change_key(&self, file: &mut EnvironmentFile, new: Arc<Key>) -> Result<()> {
        self.decrypt(file).await?;
        file.encryption = keys::describe(new.provider());
        file.encrypt(&Local(new))?;
        file.save()
    }

    /// Deletes it.
    pub async fn remove(&self, name: &Name) -> Result<()> {
        match self.hosted(name).await? {
            Some(hosted) => hosted.remove().await,
            None => files::remove(&self.library.find(name)?),
        }
    }
}

/// A definition that the service keeps.
fn as_file(name: &Name, text: &str) -> Result<EnvironmentFile> {
    EnvironmentFile::new(Document::parse(Path::new(&format!("{}.yaml", name.in_full())), text)?)
}

fn has_the_services_key() -> Diagnostic {
    errors::usage(
        "Pulumi Cloud keeps the key of each of its environments",
        "choose a key only for one in a file",
    )
}

/// `block` is what `environment:` holds.
async fn open_in_service(service: &Service, organization: &str, block: &Json, mode: Mode) -> Result<Value> {
    let definition = if block.is_array() { &json!({ "imports": block }) } else { block };
    Ok(Value::from_service(&match mode {
        Mode::Open => service.open_environment(organization, definition).await?,
        _ => service.check_environment(organization, definition, mode == Mode::Reveal).await?,
    }))
}

#[async_trait]
impl Host for Environments {
    async fn unlock(&self, encryption: &Encryption) -> Result<Arc<dyn Cipher>> {
        let provider = keys::named_by(encryption).ok_or_else(|| {
            Diagnostic::error(
                codes::INVALID_ENVIRONMENT,
                "the environment's file names only a part of its key",
            )
            .remedy("restore its `encryptedkey` or `encryptionsalt` from version control")
        })?;
        let keyring = &self.workspace.environment_keys().keyring;
        let key = keyring.unlock(&provider).await.map_err(|error| match encryption.salt {
            Some(_) => {
                Diagnostic::error(error.code, "the environment's passphrase is not set, or is incorrect")
                    .note(error.message.clone())
                    .remedy(format!(
                        "set {} or {}",
                        variables::ENV_PASSPHRASE,
                        variables::ENV_PASSPHRASE_FILE
                    ))
            }
            None => error,
        })?;
        Ok(Arc::new(Local(key)))
    }

    async fn stack_outputs(&self, name: &str) -> Result<Properties> {
        let backend = self.workspace.backend().await?;
        let stack = self.workspace.stack(&qualified(name, backend.default_organization())).await?;
        stack.stored.read().await?.outputs(Some(self.workspace.keyring())).await
    }
}

/// `pulumi-stacks` writes `project/stack`, which everywhere else would be `organization/stack`.
fn qualified(name: &str, organization: &str) -> String {
    if name.matches('/').count() == 1 { format!("{organization}/{name}") } else { name.to_owned() }
}

/// A key that needs no service, as all those of files are.
struct Local(Arc<Key>);

impl Local {
    fn cipher(&self) -> Result<&impl Cipher> {
        self.0
            .local()
            .ok_or_else(|| errors::unsupported("a key of Pulumi Cloud in a file", "use a passphrase"))
    }
}

impl Cipher for Local {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        self.cipher()?.encrypt(plaintext)
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        self.cipher()?.decrypt(ciphertext)
    }
}

impl Stack {
    /// The project's `environment:` and the stack's, where they have one.
    fn environment_blocks<'a>(&'a self, file: &'a StackFile) -> Result<Vec<(&'a Document, Arc<Definition>)>> {
        let documents = self.find_project()?.map(Project::document).into_iter().chain([file.document()]);
        Ok(documents.filter_map(|own| Some((own, Definition::of_block(own)?.into()))).collect())
    }

    /// The stack's environment over the project's, if either has one.
    pub(crate) async fn open_environment(&self, file: &StackFile, mode: Mode) -> Result<Option<Value>> {
        let (documents, layers): (Vec<_>, Vec<_>) = self.environment_blocks(file)?.into_iter().unzip();
        if layers.is_empty() {
            return Ok(None);
        }
        let environments = self.workspace.environments()?;
        let Some(service) = self.stored.backend().service() else {
            return Ok(Some(environments.told(environments.opener().open(&layers, mode).await?)));
        };
        let mut merged = None::<Value>;
        for document in documents {
            document.check_digits(&["environment"])?;
            let opened =
                open_in_service(service, self.name().organization(), &document.fields["environment"], mode);
            let value = opened.await.map_err(|error| error.at_source(document.position(&["environment"])))?;
            merged = Some(merged.iter().fold(value, Value::over));
        }
        Ok(merged)
    }

    /// The full names of the stacks whose outputs its environment reads. This needs no key, and calls no provider.
    ///
    /// Pulumi Cloud does not tell them.
    pub async fn stacks_read_by_environment(&self) -> Result<BTreeSet<String>> {
        let backend = self.stored.backend();
        let Some(file) = self.find_file()?.filter(|_| backend.service().is_none()) else {
            return Ok(BTreeSet::new());
        };
        let layers: Vec<_> = self.environment_blocks(&file)?.into_iter().map(|(_, layer)| layer).collect();
        let opened = self.workspace.environments()?.opener().open(&layers, Mode::Check).await?;
        let parse = |name: &String| {
            backend.parse_name(&qualified(name, self.name().organization()), self.name().project())
        };
        opened.stacks.iter().map(|name| Ok(parse(name)?.to_string())).collect()
    }

    /// Lays these environments over those that the stack imports. Nothing is saved unless all can be found.
    pub async fn add_environments(&self, names: &[String]) -> Result<()> {
        let mut file = self.file()?;
        names.iter().try_for_each(|name| file.add_import(name))?;
        let draft = StackFile::parse(file.path(), &file.to_text()?, self.project_name()?)?;
        self.open_environment(&draft, Mode::Check).await.map_err(|error| unplaced(error, file.path()))?;
        file.save()
    }
}

/// An error without its place, if that is in a draft of the file at `path`.
fn unplaced(mut error: Diagnostic, path: &Path) -> Diagnostic {
    error.source.take_if(|place| Path::new(&place.file) == path);
    error
}
