//! `fn::invoke`: calls of providers' functions.

use plumb_core::value::ReferenceId;
use plumb_core::{Properties, ProviderRef, Value};
use plumb_engine::monitor::{Failure, Invocation};
use plumb_engine::provider::Traced;

use super::evaluate::Scope;
use super::located;
use super::marks::{Marks, noun};
use super::options::Given;
use super::shapes::drop_nulls;
use crate::syntax::expr::{Expr, Invoke};

impl<'a> Scope<'_, 'a> {
    /// As in Pulumi, the whole result is secret if any part of it, or of the arguments, is.
    pub(super) async fn invoke(&self, invoke: &'a Invoke) -> Result<Value, Failure> {
        let (at, mut marks) = (invoke.token.at, Marks::default());
        let mut arguments = self.optional(invoke.arguments.as_ref()).await?;
        marks.take(arguments.clone());
        arguments.lower_outputs(&mut Vec::new());
        if let Some(given) = self.given("dependsOn", invoke.depends_on.as_ref()).await? {
            for dependency in given.resources()? {
                marks.unknown |= dependency.id == ReferenceId::Unknown;
                marks.dependencies.push(dependency.urn.clone());
            }
        }
        if marks.unknown {
            return Ok(marks.put(Value::Unknown));
        }
        let resolved = self.run.catalog.function(&invoke.token);
        let invocation = Invocation {
            token: resolved.token.clone(),
            arguments: Traced { values: fields(&arguments, invoke)?, ..Traced::default() },
            provider: self.provider_for(invoke).await?,
            parent: None,
            depends_on: marks.dependencies.clone(),
            plugin: resolved.plugin.clone(),
            source: Some(at.in_file(&self.run.loaded.file)),
        };
        let result = self.run.monitor.invoke(invocation).await.map_err(|failure| located(failure, at))?;
        let result = match (marks.take(result.map_or(Value::Unknown, Value::Object)), &invoke.returns) {
            (Value::Object(mut fields), Some(name)) => fields.remove(name).ok_or_else(|| {
                let message = format!("the result of `{}` has no `{name}`", invoke.token.text);
                at.not_among(message, name, fields.keys().map(String::as_str))
            })?,
            (Value::Object(fields), None) if resolved.returns_bare_value => {
                fields.into_values().next().unwrap_or_default()
            }
            (whole, _) => whole,
        };
        Ok(marks.put(result))
    }

    async fn given(&self, name: &'static str, expr: Option<&'a Expr>) -> Result<Option<Given>, Failure> {
        let Some(expr) = expr else { return Ok(None) };
        Ok(Some(Given::new(name, expr.at, self.value(expr).await?)))
    }

    async fn provider_for(&self, invoke: &'a Invoke) -> Result<Option<ProviderRef>, Failure> {
        if let Some(given) = self.given("provider", invoke.provider.as_ref()).await? {
            return Ok(Some(given.provider()?));
        }
        let given = self.given("parent", invoke.parent.as_ref()).await?;
        let parent =
            given.as_ref().map(Given::resource).transpose()?.map_or(&self.run.root, |parent| &parent.urn);
        let inherited = self.providers_of(parent).remove(invoke.token.package());
        Ok(self.default_provider(&invoke.token).or(inherited))
    }
}

fn fields(arguments: &Value, invoke: &Invoke) -> Result<Properties, Failure> {
    let mut fields = match arguments.unwrapped() {
        Value::Object(fields) => fields.clone(),
        Value::Null => Properties::new(),
        other => {
            let message = format!("the arguments must be a map, not {}", noun(other));
            return Err(invoke.token.at.bad_value(message, "write them as `name: value` lines").into());
        }
    };
    drop_nulls(&mut fields);
    if arguments.is_secret() {
        fields.values_mut().for_each(|field| *field = Value::secret(std::mem::take(field)));
    }
    Ok(fields)
}
