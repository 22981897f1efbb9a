//! Takes over the objects of a state that Terraform or OpenTofu wrote, under the project's Terraform providers.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use plumb_codegen::import::{self, Language};
use plumb_core::diagnostic::shell_word;
use plumb_core::guard::pairs::Pairs;
use plumb_core::snapshot::put_in_order;
use plumb_core::urn::package_of;
use plumb_core::{Diagnostic, Package, ProviderRef, Resource, Role, Snapshot, Status, Urn};
use plumb_engine::monitor::PluginChoice;
use plumb_engine::{Event, Events};
use plumb_project::KeyPath;
use plumb_project::config::{is_secret, to_text};
use plumb_terraform::codes::TERRAFORM_IMPORT;
use plumb_terraform::{ForeignObject, ResourceTypes, is_package_of, read_foreign_state};

use super::Imported;
use super::request::Item;
use crate::{Assignment, Hosts, Result, RunOptions, Stack};

/// What a run of [`Stack::prepare_terraform_import`]'s options imports.
pub struct TerraformImport {
    stack: Stack,
    imported: Imported,
    packages: Packages,
}

/// By their names.
type Packages = BTreeMap<String, (Package, ResourceTypes)>;

impl Stack {
    /// [`Self::prepare_import`] for all managed resources of `state`, the text of a state file.
    ///
    /// The project must declare their providers. An object that an earlier call has imported is left alone.
    pub async fn prepare_terraform_import(
        &self,
        state: &[u8],
        protect: bool,
        options: &mut RunOptions,
    ) -> Result<TerraformImport> {
        let objects = read_foreign_state(state)?;
        let packages = self.packages_for(&objects).await?;
        let snapshot = self.stored.read().await?.snapshot(None).await?;
        let live = snapshot.resources.iter().filter(|resource| resource.status == Status::Live);
        let mut names = Names {
            root: Urn::root_stack(self.name().stack(), self.project_name()?),
            live: live.map(|resource| (&resource.urn, &**resource)).collect(),
            taken: HashSet::new(),
        };
        let items = objects.iter().map(|object| match object.is_built_in() {
            true => Ok(None),
            false => names.item(object, &packages).map(Some),
        });
        let items = items.collect::<Result<Vec<_>>>()?;
        let urns: Vec<_> = items.iter().map(|item| Some(item.as_ref()?.urn.clone())).collect();
        let (mut listed, mut foreign) = (Vec::new(), HashMap::new());
        for (item, object) in items.into_iter().zip(objects) {
            let Some(item) = item else {
                let message = format!("{} is part of Terraform itself, and stays behind", object.address);
                let remedy = "if it runs a provisioner, write that as a `command` resource";
                self.workspace.notice(&Diagnostic::warning(TERRAFORM_IMPORT, message).remedy(remedy));
                continue;
            };
            let dependencies = object.dependencies.iter().filter_map(|at| urns[*at].clone()).collect();
            foreign.insert(item.urn.clone(), object);
            listed.push(Item { dependencies, ..item });
        }
        if listed.is_empty() {
            return Err(refusal("the state has no objects", "check the file, and Terraform's workspace"));
        }
        // Ids may be scoped, so an equal one is no proof.
        let skipped: Vec<_> =
            listed.iter().filter(|item| item.is_in_stack).filter_map(|item| item.id.clone()).collect();
        if !skipped.is_empty() {
            let message =
                format!("the stack has {} of the objects already, by type, name and id", skipped.len());
            let remedy =
                "if one of those is another object, `plumb state rename` the stack's, and import again";
            self.workspace.notice(
                &Diagnostic::warning(TERRAFORM_IMPORT, message).note(skipped.join(", ")).remedy(remedy),
            );
        }
        options.terraform_objects = foreign.into();
        let imported = self.prepare_items(dependencies_first(listed), protect, options).await?;
        Ok(TerraformImport { stack: self.clone(), imported, packages })
    }

    /// The project's packages that run the providers of `objects`.
    async fn packages_for(&self, objects: &[ForeignObject]) -> Result<Packages> {
        let project = self.project()?;
        let hosts = Hosts::new(&self.workspace, Some(project));
        let providers: BTreeSet<_> =
            objects.iter().filter(|object| !object.is_built_in()).map(|object| &object.provider).collect();
        let mut declared = Vec::new();
        for (name, spec) in project.packages.iter().filter(|(_, spec)| spec.source == plumb_terraform::PLUGIN)
        {
            declared.push(hosts.terraform.package(name, &spec.parameters).await?);
        }
        declared.retain(|package| providers.iter().any(|provider| is_package_of(package, provider)));
        let missing =
            providers.iter().filter(|own| !declared.iter().any(|package| is_package_of(package, own)));
        let commands: String = missing
            .map(|own| format!("\n  plumb package add terraform-provider {} VERSION", shell_word(own)))
            .collect();
        if !commands.is_empty() {
            let remedy = format!("add each, in the version that .terraform.lock.hcl gives:{commands}");
            return Err(refusal("the state uses providers that the project does not declare", remedy));
        }
        let workspace = self.workspace.clone();
        let events = Events::new(move |event| {
            if let Event::Diagnostic(diagnostic) = event {
                workspace.notice(&diagnostic);
            }
        });
        let mut packages = Packages::new();
        for package in declared {
            let types = hosts.terraform.resource_types(&package, &events).await?;
            packages.insert(package.name().to_owned(), (package, types));
        }
        Ok(packages)
    }
}

/// Gives the objects their places in a stack.
struct Names<'a> {
    root: Urn,
    live: HashMap<&'a Urn, &'a Resource>,
    taken: HashSet<Urn>,
}

impl Names<'_> {
    fn item(&mut self, object: &ForeignObject, packages: &Packages) -> Result<Item> {
        let mut fitting = packages.values().filter(|(package, _)| is_package_of(package, &object.provider));
        let found = fitting.find_map(|(package, types)| Some((package, types.token(&object.type_name)?)));
        let (package, token) = found.ok_or_else(|| {
            let message = format!("the project's package has no type for {}", object.address);
            refusal(
                message,
                "give it the version in .terraform.lock.hcl, and check its --include and --exclude",
            )
        })?;
        let urn = self.free_urn(object, token);
        let provider = object.provider_alias.as_ref().map(|alias| self.provider(alias, package, object));
        let plugin = PluginChoice { package: Some(package.clone()), ..PluginChoice::default() };
        Ok(Item {
            provider: provider.transpose()?,
            is_in_stack: self.live.contains_key(&urn),
            ..Item::new(urn, Some(object.address.clone()), plugin)
        })
    }

    /// The first of `name`, `name-2` and so on that no other object has. So a second run finds what the first imported.
    fn free_urn(&mut self, object: &ForeignObject, token: &str) -> Urn {
        let (mut name, mut number) = (object.name.clone(), 1);
        loop {
            let urn = Urn::from_parts(self.root.stack(), self.root.project(), token, &name);
            let is_it = |own: &&Resource| own.role == Role::Managed && object.may_have_id(own.id_str());
            if self.live.get(&urn).is_none_or(is_it) && self.taken.insert(urn.clone()) {
                return urn;
            }
            number += 1;
            name = format!("{}-{number}", object.name);
        }
    }

    /// A state has no provider's settings, and with the wrong ones an object of the same name might be found.
    fn provider(&self, alias: &str, package: &Package, object: &ForeignObject) -> Result<ProviderRef> {
        let kind = format!("{}{}", plumb_core::urn::PROVIDER_TYPE_PREFIX, package.name());
        let urn = Urn::from_parts(self.root.stack(), self.root.project(), &kind, alias);
        self.live.get(&urn).and_then(|provider| provider.as_provider_ref()).ok_or_else(|| {
            refusal(
                format!(
                    "{} has the provider `{alias}`, whose settings a state does not hold",
                    object.address
                ),
                format!("declare a {kind} named `{alias}` in the program, run `plumb up`, and import then"),
            )
        })
    }
}

/// Also drops a dependency that closes a cycle, as those of a long-lived state can.
fn dependencies_first(items: Vec<Item>) -> Vec<Item> {
    let outline = |item: &Item| {
        let dependencies = item.dependencies.clone();
        Arc::new(Resource { dependencies, ..Resource::new(item.urn.clone(), Role::Managed) })
    };
    let ordered = put_in_order(items.iter().map(outline).collect());
    let mut items: HashMap<_, _> = items.into_iter().map(|item| (item.urn.clone(), item)).collect();
    let item = |own: &Arc<Resource>| {
        Some(Item { dependencies: own.dependencies.clone(), ..items.remove(&own.urn)? })
    };
    ordered.iter().filter_map(item).collect()
}

impl TerraformImport {
    /// The code that declares the resources, and the secrets that it reads from the config. `snapshot` is that of the
    /// run's outcome.
    ///
    /// No key is chosen that has another value already.
    pub async fn code(&self, snapshot: &Snapshot, language: Language) -> Result<(String, Vec<Assignment>)> {
        let (mut resources, schemas) = (self.imported.0.imported(snapshot), self.imported.0.schemas());
        self.leave_children_to_their_resources(&mut resources);
        let (project, mut taken) = (self.stack.project_name()?, Vec::new());
        let config = self.stack.config(crate::Mode::Check).await?;
        loop {
            let (code, secrets) = import::declare_apart(&resources, &schemas, language, &taken);
            let (mut assignments, before) = (Vec::new(), taken.len());
            for (key, value) in secrets {
                let (path, value) = (KeyPath::parse(&key, project, false)?, value.to_revealed_json());
                if config.stored.get(&path).is_none() {
                    assignments.push(Assignment { path, value, secret: true });
                } else if !self.has_secret(&path, &to_text(&value)).await? {
                    taken.push(key);
                }
            }
            if taken.len() == before {
                return Ok((code, assignments));
            }
        }
    }

    async fn has_secret(&self, path: &KeyPath, text: &str) -> Result<bool> {
        let found = self.stack.config_value(path).await?;
        Ok(found.is_some_and(|(stored, revealed)| is_secret(&stored) && to_text(&revealed) == text))
    }

    /// A parent's state repeats its standalone children, such as a group's rules. In its code they would have two owners.
    fn leave_children_to_their_resources(&self, resources: &mut [Arc<Resource>]) {
        let pairs = Pairs::with(Vec::new());
        let places: HashMap<_, _> =
            resources.iter().enumerate().map(|(at, own)| (own.urn.clone(), at)).collect();
        let children: Vec<_> =
            resources.iter().filter(|own| pairs.is_child(own.urn.type_token())).cloned().collect();
        for child in children {
            for at in child.dependencies.iter().filter_map(|urn| places.get(urn)) {
                let parent = &mut resources[*at];
                for pair in pairs.mixes(parent, &parent.inputs, &child) {
                    let token = parent.urn.type_token();
                    let types = self.packages.get(package_of(token)).map(|(_, types)| types);
                    if types.is_some_and(|types| types.can_be_left_out(token, &pair.property)) {
                        Arc::make_mut(parent).inputs.remove(&pair.property);
                    } else {
                        Arc::make_mut(parent).ignore_changes.push(pair.property.clone());
                    }
                }
            }
        }
    }
}

fn refusal(message: impl Into<String>, remedy: impl Into<String>) -> Diagnostic {
    Diagnostic::error(TERRAFORM_IMPORT, message).remedy(remedy)
}
