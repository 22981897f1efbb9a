//! Calls of providers' functions, and of resources' methods.

use std::collections::BTreeMap;
use std::panic::Location;

use serde_json::Value;

use crate::context::{CallError, context};
use crate::error::{Error, Failed};
use crate::input::{Node, Traced};
use crate::options::setters;
use crate::output::Output;
use crate::package::Package;
use crate::resource::{
    Handle, ProviderResource, Resource, package_of, provider_reference, resolve_fields, source_position,
    urns_of,
};
use crate::{marks, wire};

/// The options of a call of a provider's function.
#[derive(Clone, Default)]
#[must_use]
pub struct InvokeOptions {
    parent: Option<Handle>,
    provider: Option<Handle>,
    depends_on: Vec<Handle>,
    version: Option<String>,
    plugin_download_url: Option<String>,
}

impl InvokeOptions {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    setters! { options;
        /// The resource whose provider is used, in place of the enclosing component's.
        parent(parent: impl Resource) { options.parent = Some(parent.handle()); }
        /// The provider to call.
        provider(provider: impl ProviderResource) { options.provider = Some(provider.handle()); }
        /// Puts the call off until a resource exists.
        depends_on(resource: impl Resource) { options.depends_on.push(resource.handle()); }
        /// The version of the plugin, in place of the one that the SDK was generated from.
        version(version: impl Into<String>) { options.version = Some(version.into()); }
        /// Where the plugin is downloaded from.
        plugin_download_url(url: impl Into<String>) { options.plugin_download_url = Some(url.into()); }
    }
}

/// Calls a function once its arguments are known, and the resources that it depends on exist.
#[track_caller]
pub fn function(
    package: &'static Package,
    token: &str,
    arguments: Node,
    options: &InvokeOptions,
) -> Output<Value> {
    let (token, options, location) = (token.to_owned(), options.clone(), Location::caller());
    options.provider.inspect(|provider| provider.check_serves(&token, location));
    let inherited = || options.parent.or(context().parent.get())?.provider_for(package_of(&token));
    let (provider, depends_on) = (options.provider.or_else(inherited), Handle::expand(&options.depends_on));
    Output::spawn(async move {
        let mut arguments = arguments.resolve().await?;
        arguments.dependencies.extend(urns_of(&depends_on).await?);
        let mut ready = !marks::holds(&arguments.value, marks::is_unknown);
        for resource in depends_on {
            ready &= !marks::is_unknown(&resource.state().await?.id);
        }
        let plugin =
            package.plugin(options.version.as_deref(), options.plugin_download_url.as_deref()).await?;
        let request = wire::InvokeRequest {
            token,
            args: wire::to_struct(&context().reveal(&arguments.value)),
            provider: provider_reference(provider).await?,
            version: plugin.version,
            plugin_download_url: plugin.download_url,
            package_ref: plugin.reference,
            accept_resources: true,
            source_position: Some(source_position(location)),
        };
        let result = if ready { send(request, Some(location)).await? } else { marks::unknown() };
        Ok(arguments.with(marks::secret_if(marks::holds(&arguments.value, marks::is_secret), result)))
    })
}

/// Calls a function of the engine itself.
pub(crate) async fn built_in(token: &str, arguments: Value) -> Result<Value, Failed> {
    let args = wire::to_struct(&arguments);
    send(
        wire::InvokeRequest { token: token.into(), args, accept_resources: true, ..Default::default() },
        None,
    )
    .await
}

async fn send(request: wire::InvokeRequest, location: Option<&Location<'_>>) -> Result<Value, Failed> {
    context().may_go_on()?;
    let token = request.token.clone();
    let reply = context().call::<wire::InvokeResponse>(wire::INVOKE, request).await;
    let reply = accept(reply, |reply| &reply.failures, &token, location)?;
    Ok(if reply.unknown { marks::unknown() } else { result_of(reply.result) })
}

/// Calls a method of a resource.
#[track_caller]
pub fn method(
    package: &'static Package,
    token: &'static str,
    receiver: Handle,
    mut arguments: BTreeMap<String, Node>,
) -> Output<Value> {
    let location = Location::caller();
    arguments.insert("__self__".into(), receiver.reference());
    Output::spawn(async move {
        let (arguments, arg_dependencies) = resolve_fields(&arguments).await?;
        let mut dependencies: Vec<_> = arg_dependencies.values().cloned().collect();
        let plugin = package.plugin(None, None).await?;
        let request = wire::CallRequest {
            token: token.into(),
            args: wire::to_struct(&arguments),
            arg_dependencies,
            provider: provider_reference(receiver.provider_for(package_of(token))).await?,
            version: plugin.version,
            plugin_download_url: plugin.download_url,
            package_ref: plugin.reference,
            source_position: Some(source_position(location)),
        };
        context().may_go_on()?;
        let reply = context().call::<wire::CallResponse>(wire::CALL, request).await;
        let reply = accept(reply, |reply| &reply.failures, token, Some(location))?;
        dependencies.extend(reply.dependencies.into_values());
        let value = marks::secret_if(marks::holds(&arguments, marks::is_secret), result_of(reply.result));
        Ok(Traced { value, dependencies: dependencies.into_iter().flat_map(|each| each.urns).collect() })
    })
}

/// A provider whose settings are unknown in a preview answers with nothing.
fn result_of(result: Option<prost_types::Struct>) -> Value {
    let empty = result.as_ref().is_none_or(|result| result.fields.is_empty());
    if empty && context().settings.preview { marks::unknown() } else { wire::from_struct(result) }
}

/// Fails the program, at the line of the call, unless the reply is a success.
fn accept<R>(
    reply: Result<R, CallError>,
    failures: fn(&R) -> &[wire::CheckFailure],
    token: &str,
    location: Option<&Location<'_>>,
) -> Result<R, Failed> {
    let problem = match reply {
        Ok(reply) if failures(&reply).is_empty() => return Ok(reply),
        Ok(reply) => {
            let reasons =
                failures(&reply).iter().map(|failure| format!("{}: {}", failure.property, failure.reason));
            reasons.collect::<Vec<_>>().join("; ")
        }
        Err(error) if error.is_reported() => return Err(context().note_refusal()),
        Err(error) => error.to_string(),
    };
    let message = format!("`{token}` failed: {problem}");
    Err(context().fail(Error { message, place: location.map(ToString::to_string) }))
}
