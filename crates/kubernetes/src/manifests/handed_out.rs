//! Objects that an SDK is given as plain data and registers itself. On the way they lose their secret marks, and
//! the last digits of large integers. The check of each puts both back.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use plumb_core::guard::{Guard, Level, hidden};
use plumb_core::{Diagnostic, Properties, Urn, Value, codes};
use plumb_engine::provider::ProviderResult;
use serde_json::Value as Json;

use super::secrecy::{self, Manifest};
use crate::helm::components::V3Chart;
use crate::rules::names::{Id, Kind};
use crate::rules::state;
use crate::session::Session;

/// An object's kind and name. Its namespace may be filled in later.
type Key = (Kind, String);

fn key(object: &Json) -> Key {
    (Kind::of(object), Id::of(object).name)
}

struct Rendered {
    chart: V3Chart,
    objects: Vec<Json>,
    keys: HashSet<Key>,
    /// The values with the marks that they had when their secrets were last followed.
    traced: tokio::sync::Mutex<Value>,
}

impl Rendered {
    /// Where the SDK does not say which `values` are secret, any text may be, unless an object is named after it.
    fn mark_possible_secrets(&self, session: &Session, values: &mut Value) {
        let mut marked = values.clone();
        marked.rewrite(&mut |value| {
if matches!(value, Value::String(text) if !self.keys.iter().any(|(_, name)| name.contains(&**text))) {
*value = Value::secret(std::mem::take(value));
}
});
        if secrecy::disguised(&marked) == secrecy::disguised(values) {
            return;
        }
        let outcome = if session.hidden_inputs == Level::On {
            "so all their text counts as secret"
        } else {
            "so one that the program makes is stored in the clear"
        };
        let message = format!("this SDK does not say which values of a v3 chart are secret, {outcome}");
        let warning = Diagnostic::warning(codes::HIDDEN_INPUTS, message).remedy("move to `helm.v4.Chart`");
        Guard::HiddenInputs
            .grade(session.hidden_inputs, warning)
            .into_iter()
            .for_each(|warning| session.report_once(warning));
        if session.hidden_inputs == Level::On {
            *values = marked;
        }
    }
}

#[derive(Default)]
pub struct HandedOut {
    charts: Mutex<Vec<Arc<Rendered>>>,
    /// What the charts have made of secrets.
    derived: Mutex<HashSet<String>>,
    integers: Mutex<HashMap<Key, Properties>>,
}

impl HandedOut {
    pub fn add_objects(&self, objects: &[Json]) {
        for object in objects {
            let large = secrecy::large_integers(object);
            if !large.is_empty() {
                self.integers.lock().entry(key(object)).or_default().extend(large);
            }
        }
    }

    pub fn add_chart(&self, chart: V3Chart, objects: Vec<Json>) {
        let (keys, traced) = (objects.iter().map(key).collect(), chart.values.clone().into());
        self.charts.lock().push(Arc::new(Rendered { chart, objects, keys, traced }));
    }

    /// Puts back what the checked `inputs` of the resource have lost, if it comes from a chart or a manifest.
    pub async fn restore(&self, session: &Session, urn: &Urn, inputs: &mut Properties) -> ProviderResult<()> {
        let parents = || urn.qualified_type().rsplit('$').skip(1);
        if !parents().any(|parent| parent.starts_with("kubernetes:")) {
            return Ok(());
        }
        let key = key(&state::revealed(inputs));
        if parents().any(|parent| parent == hidden::CHART) {
            self.follow_secrets(session, urn, &key).await?;
        }
        let derived = self.derived.lock();
        let is_secret = |text: &str| derived.contains(text) || session.events.holds_secret(text);
        for (name, value) in inputs.iter_mut().filter(|(name, _)| !name.starts_with("__")) {
            match (name.as_str(), value) {
                ("apiVersion" | "kind", _) => {}
                ("metadata", Value::Object(metadata)) => (metadata.iter_mut())
                    .filter(|(name, _)| !matches!(name.as_str(), "name" | "namespace"))
                    .for_each(|(_, value)| secrecy::mark_where(value, &is_secret)),
                (_, value) => secrecy::mark_where(value, &is_secret),
            }
        }
        if let Some(large) = self.integers.lock().get(&key).cloned() {
            let has_secrets = inputs.values().any(Value::contains_secret);
            let large = if has_secrets { Value::secret(large) } else { large.into() };
            inputs.entry(state::INTEGERS.into()).or_insert(large);
        }
        Ok(())
    }

    /// The run may learn of a secret among a chart's values only from the chart's own registration. That can come
    /// after the rendering, but comes before any of its objects.
    async fn follow_secrets(&self, session: &Session, urn: &Urn, key: &Key) -> ProviderResult<()> {
        let is_shown = session.monitor().is_some_and(|monitor| monitor.knows_chart_inputs(urn));
        let mut charts = self.charts.lock().clone();
        // A transformation may have renamed the object, which could then be any chart's.
        if charts.iter().any(|rendered| rendered.keys.contains(key)) {
            charts.retain(|rendered| rendered.keys.contains(key));
        }
        for rendered in charts {
            let mut traced = rendered.traced.lock().await;
            let mut values = traced.clone();
            secrecy::mark_known(&session.events, &mut values);
            if !is_shown {
                rendered.mark_possible_secrets(session, &mut values);
            }
            if values != *traced {
                let manifests =
                    rendered.chart.trace(session, values.clone(), rendered.objects.clone()).await?;
                self.derived.lock().extend(manifests.iter().flat_map(Manifest::secret_texts));
                *traced = values;
            }
        }
        Ok(())
    }
}
