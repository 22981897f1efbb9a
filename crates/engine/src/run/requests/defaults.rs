//! Which plugin serves a request, and the default providers that the engine makes from the stack's config.

use futures::FutureExt;
use futures::future::BoxFuture;
use plumb_core::urn::PROVIDER_TYPE_PREFIX;
use plumb_core::{Diagnostic, Package, Properties, ProviderRef, Value, codes};

use super::Requests;
use crate::monitor::{Kind, PluginChoice, Registered, Registration};
use crate::run::config::DISABLED_DEFAULTS;
use crate::run::{Done, Stop};

impl Requests {
    /// The plugin for `name`: as the request says, else as the provider's inputs say, else as the program's SDK does.
    pub(super) async fn package_for(
        &self,
        name: &str,
        choice: &PluginChoice,
        inputs: &Properties,
    ) -> Package {
        if let Some(package) = &choice.package {
            return Package { extension: None, ..package.clone() };
        }
        let mut package = Package::load(name, inputs);
        package.version = choice.version.clone().or(package.version);
        package.download_url = choice.download_url.clone().or(package.download_url);
        package.checksums.extend(choice.checksums.clone());
        if let Some(program) = self.program.as_ref().filter(|_| package.version.is_none() && name != "pulumi")
            && let Some(required) = program.required_package(name).await
        {
            return Package {
                download_url: package.download_url.or(required.download_url.clone()),
                ..required
            };
        }
        package
    }

    /// The given provider, or the default one for the package of `token`, which is registered on first use.
    /// Boxed, because registering a provider comes back through here.
    pub(super) fn choose_provider<'a>(
        &'a self,
        token: &'a str,
        given: Option<ProviderRef>,
        choice: &'a PluginChoice,
    ) -> BoxFuture<'a, Done<ProviderRef>> {
        if let Some(given) = given {
            return std::future::ready(Ok(given)).boxed();
        }
        async move {
            let name = choice.provider_package(token);
            if self.steps.config.forbids_default_provider(name) {
                let message =
                    format!("the default provider for `{name}` is disabled by `{DISABLED_DEFAULTS}`");
                let remedy = format!("give {token} an explicit `provider` option");
                return Err(Diagnostic::error(codes::DEFAULT_PROVIDER_DISABLED, message)
                    .remedy(remedy)
                    .into());
            }
            let package = self.package_for(name, choice, &Properties::new()).await;
            let key = (package.name().to_owned(), package.default_provider_name());
            self.default_providers
                .get(key, async { Box::pin(self.register_default_provider(package)).await })
                .await
        }
        .boxed()
    }

    async fn register_default_provider(&self, package: Package) -> Done<ProviderRef> {
        let kind = format!("{PROVIDER_TYPE_PREFIX}{}", package.name());
        let mut registration = Registration::new(Kind::Custom, kind, package.default_provider_name());
        for (key, value) in &self.steps.config.info.config {
            if let Some((_, key)) = key.split_once(':').filter(|(namespace, _)| *namespace == package.name())
            {
                let text = Value::from(value.text.as_str());
                registration
                    .inputs
                    .insert(key.to_owned(), if value.secret { Value::secret(text) } else { text });
            }
        }
        registration.options.plugin.package = Some(package);
        // Many resources may be waiting for this one, and its failure is one error.
        let Registered { urn, id, .. } = self.register_resource(registration).await.map_err(|stop| {
            self.steps.progress.fail(stop);
            Stop::Told
        })?;
        Ok(ProviderRef { urn, id: id.as_deref().unwrap_or(plumb_core::value::UNKNOWN_STRING).into() })
    }
}
