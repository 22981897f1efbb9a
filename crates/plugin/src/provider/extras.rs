//! What some providers do beside serving their own types: views, and extension packages.

use std::sync::Arc;

use plumb_core::Urn;
use plumb_core::package::Parameterization;
use plumb_engine::provider::{Effect, ProviderResult};
use plumb_engine::view::ViewSource;
use plumb_engine::{Provider, ProviderError};
use plumb_proto as pb;

use super::PluginProvider;
use super::launch::as_parameters;
use crate::wire::value::Encoder;

impl PluginProvider {
    pub(super) fn old_views(&self, owner: &Urn, id: &str, encoder: Encoder) -> Vec<pb::View> {
        let views = self.monitor().views_of(owner, id).into_iter();
        let encoded = views.map(|view| pb::View {
            r#type: view.urn.type_token().to_owned(),
            name: view.urn.name().to_owned(),
            inputs: encoder.properties(&view.inputs),
            outputs: encoder.properties(&view.outputs),
        });
        encoded.collect()
    }

    /// Gives `call` the address and the token with which the plugin can report views, and passes those on.
    pub(super) async fn with_views<F: Future>(
        &self,
        owner: &Urn,
        source: ViewSource,
        call: impl FnOnce(String, String) -> F,
    ) -> F::Output {
        let server = &self.connection.server;
        let token = server.views.token();
        let outcome = call(server.address.clone(), token.text.clone()).await;
        let steps = token.into_steps();
        if !steps.is_empty() {
            self.monitor().report_views(owner, source, steps);
        }
        outcome
    }

    pub(super) async fn add_extension(&self, extension: &Arc<Parameterization>) -> ProviderResult<()> {
        let mut added = self.extensions.lock().await;
        if added.contains(extension) {
            return Ok(());
        }
        // Afterwards, the plugin may answer with the extension's.
        self.schema().await;
        let served = self.connection.parameterize(as_parameters(extension)).await.map_err(|error| {
            let note = format!("while adding the extension package `{}` to its provider", extension.name);
            ProviderError { effect: Effect::None, diagnostic: error.diagnostic.note(note) }
        })?;
        if served.subpackage_name != extension.name {
            return Err(ProviderError::refused(format!(
                "the provider was given the extension package `{}`, and answers with `{}`",
                extension.name, served.subpackage_name
            )));
        }
        added.push(extension.clone());
        Ok(())
    }
}
