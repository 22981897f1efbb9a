//! Expressions to values. A value that came from a resource is wrapped with that resource as its dependency.

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures::future::BoxFuture;
use plumb_core::guard::fields::nearest_spelling;
use plumb_core::value::{MAX_DEPTH, Reference, ReferenceId};
use plumb_core::{Diagnostic, Properties, Severity, Value};
use plumb_engine::monitor::Failure;
use sha2::{Digest, Sha256};

use super::functions::{self, Wanted};
use super::graph::Binding;
use super::marks::{Marks, measure, noun};
use super::{Run, config, located, report};
use crate::codes;
use crate::fault::Position;
use crate::source::{MAX_FILE_SIZE, read_bytes, read_text};
use crate::syntax::expr::{Expr, Form, Function};
use crate::syntax::interpolation::{Access, Part, Step};
use crate::syntax::template::{Body, Config};

/// The most bytes that all declarations together may compute.
const MAX_TOTAL_SIZE: usize = 2 << 30;

/// The evaluation of one declaration.
pub(super) struct Scope<'r, 'a> {
    pub run: &'r Run<'a>,
    spent: AtomicUsize,
}

impl<'r, 'a> Scope<'r, 'a> {
    pub(super) fn new(run: &'r Run<'a>) -> Self {
        Self { run, spent: AtomicUsize::new(0) }
    }

    /// The value of a whole property, option, variable or output.
    pub(super) async fn value(&self, expr: &'a Expr) -> Result<Value, Failure> {
        let value = self.evaluate(expr).await?;
        if measure(&value).1 >= MAX_DEPTH {
            let message = format!("this value is nested {MAX_DEPTH} levels deep");
            return Err(expr.at.error(codes::YAML_LIMIT, message, "flatten it").into());
        }
        Ok(value)
    }

    /// [`Self::value`] for a place where nothing but text is wanted of quoted config.
    pub(super) async fn text_value(&self, expr: &'a Expr) -> Result<Value, Failure> {
        let mut value = self.value(expr).await?;
        self.requote(expr, &mut value);
        Ok(value)
    }

    fn requote(&self, expr: &Expr, value: &mut Value) {
        match (&expr.form, value.unwrapped_mut()) {
            (Form::Access(access), value) if self.is_untyped_config(access) => self.run.quoted.to_text(value),
            (Form::Call(Function::Secret | Function::Unsecret, inner), value) => self.requote(inner, value),
            (Form::List(exprs), Value::Array(items)) => {
                exprs.iter().zip(items).for_each(|(expr, item)| self.requote(expr, item));
            }
            (Form::Map(pairs), Value::Object(fields)) => {
                for (key, expr) in pairs {
                    let Form::Literal(Value::String(key)) = &key.form else { continue };
                    fields.get_mut(key).into_iter().for_each(|field| self.requote(expr, field));
                }
            }
            _ => {}
        }
    }

    /// Whether this is all of a quoted value of the stack, to which no declaration gives a type.
    fn is_untyped_config(&self, Access { root, steps }: &Access) -> bool {
        let (graph, declarations) = (&self.run.graph, &self.run.loaded.template.declarations);
        let name = match graph.bind(root) {
            Some(Binding::Declared(index)) => match &declarations[index].body {
                Body::Config(Config { key, ty: None, default: None, .. }) => key.as_deref().unwrap_or(root),
                Body::Variable(_) => root,
                _ => return false,
            },
            _ => root,
        };
        steps.is_empty()
            && self.run.monitor.info().config.get(&graph.config_key(name)).is_some_and(|value| value.quoted)
    }

    pub(super) async fn optional(&self, expr: Option<&'a Expr>) -> Result<Value, Failure> {
        match expr {
            Some(expr) => self.value(expr).await,
            None => Ok(Value::Null),
        }
    }

    fn evaluate(&self, Expr { at, form }: &'a Expr) -> BoxFuture<'_, Result<Value, Failure>> {
        match form {
            Form::Literal(value) => Box::pin(async { Ok(value.clone()) }),
            Form::Access(access) => Box::pin(self.access(access, *at)),
            Form::Text(parts) => Box::pin(self.text(parts, *at)),
            Form::List(items) => Box::pin(self.list(items)),
            Form::Map(pairs) => Box::pin(self.map(pairs)),
            Form::Call(function, argument) => Box::pin(self.call(*function, argument)),
            Form::Invoke(invoke) => Box::pin(self.invoke(invoke)),
        }
    }

    /// Counts a value that was copied or computed. References could otherwise double a value on every line.
    fn charge(&self, value: Value, at: Position) -> Result<Value, Failure> {
        let (size, _) = measure(&value);
        let passes = |spent: &AtomicUsize, limit| spent.fetch_add(size, Ordering::Relaxed) + size > limit;
        let message = match (passes(&self.spent, MAX_FILE_SIZE), passes(&self.run.spent, MAX_TOTAL_SIZE)) {
            (true, _) => "this computes more than 64 MiB",
            (_, true) => "the program computes more than 2 GiB of values",
            _ => return Ok(value),
        };
        Err(at.error(codes::YAML_LIMIT, message, "pass large content as an `fn::fileAsset`").into())
    }

    fn warn(&self, warning: Diagnostic) {
        report(self.run.monitor, self.run.loaded, [warning.with_severity(Severity::Warning).into()]);
    }

    async fn list(&self, items: &'a [Expr]) -> Result<Value, Failure> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.evaluate(item).await?);
        }
        Ok(values.into())
    }

    async fn map(&self, pairs: &'a [(Expr, Expr)]) -> Result<Value, Failure> {
        let (mut fields, mut marks) = (Properties::new(), Marks::default());
        for (key, value) in pairs {
            match marks.take(self.text_value(key).await?) {
                Value::String(name) => drop(fields.insert(name, self.evaluate(value).await?)),
                Value::Unknown => drop(marks.take(self.evaluate(value).await?)),
                other => {
                    let message = format!("a key must be text, not {}", noun(&other));
                    return Err(key.at.bad_value(message, "put text before or after the `${...}`").into());
                }
            }
        }
        if marks.unknown {
            marks.take(std::mem::take(&mut fields).into());
        }
        Ok(marks.put(fields.into()))
    }

    async fn text(&self, parts: &'a [Part], at: Position) -> Result<Value, Failure> {
        let (mut text, mut marks) = (String::new(), Marks::default());
        for part in parts {
            match part {
                Part::Text(literal) => text += literal,
                Part::Access(access) => {
                    let mut value = marks.take(self.access(access, at).await?);
                    if self.is_untyped_config(access) {
                        self.run.quoted.to_text(&mut value);
                    }
                    if value.is_null() {
                        let message = format!(
                            "a `${{...}}` of `{}` is null, and puts `<nil>` into this text",
                            access.root
                        );
                        self.warn(at.bad_value(message, "check its spelling, and that it is set"));
                    }
                    if !marks.unknown {
                        text += &functions::display(&value).map_err(|found| {
                            let remedy = format!("name one of its fields, such as `${{{}.id}}`", access.root);
                            at.bad_value(format!("{found} cannot be put into text"), remedy)
                        })?;
                    }
                }
            }
        }
        Ok(marks.put(text.into()))
    }

    async fn access(&self, Access { root, steps }: &'a Access, at: Position) -> Result<Value, Failure> {
        let undeclared;
        let run = self.run;
        let (start, is_closed) = match run.graph.bind(root) {
            Some(Binding::Declared(index)) => {
                let body = &run.loaded.template.declarations[index].body;
                let is_written_out =
                    matches!(body, Body::Variable(Expr { form: Form::Literal(_) | Form::Map(_), .. }));
                (run.values[index].get(), is_written_out)
            }
            Some(Binding::Pulumi) => (Some(&run.about), true),
            Some(Binding::Config(key)) => {
                undeclared = run.monitor.info().config.get(&key).map(config::guess);
                (undeclared.as_ref(), false)
            }
            None => (None, false),
        };
        let start = start.ok_or_else(|| at.bad_value(format!("`{root}` has no value"), "declare it"))?;
        if is_closed
            && let (Value::Object(fields), Some(Step::Key(key))) = (start, steps.first())
            && !fields.contains_key(key)
        {
            return Err(at
                .not_among(format!("`{root}` has no field `{key}`"), key, fields.keys().map(String::as_str))
                .into());
        }
        self.follow(start, steps, at).await
    }

    /// Goes down from `start`, through the outputs of any resource on the way.
    async fn follow(&self, start: &Value, mut steps: &[Step], at: Position) -> Result<Value, Failure> {
        let mut marks = Marks::default();
        let mut outputs;
        let mut value = self.descend(start, &mut steps, &mut marks, at)?;
        while let (Value::Reference(reference), [Step::Key(key), rest @ ..]) = (value, steps) {
            let Reference { urn, id, .. } = (**reference).clone();
            // A component may hand out its child, and another stack a resource that is not in this state.
            if (urn.stack(), urn.project()) == (self.run.root.stack(), self.run.root.project()) {
                marks.dependencies.push(urn.clone());
            }
            let own = match (key.as_str(), id) {
                ("urn", _) => Some(urn.as_str().into()),
                ("id", ReferenceId::Known(id)) => Some(id.into()),
                ("id", ReferenceId::Unknown) => Some(Value::Unknown),
                _ => None,
            };
            steps = rest;
            if let Some(own) = own {
                let own = self.descend(&own, &mut steps, &mut marks, at)?.clone();
                return self.charge(marks.put(own), at);
            }
            outputs = self.outputs_of(&urn).await.map_err(|failure| located(failure, at))?;
            value = self.descend(outputs.get(key), &mut steps, &mut marks, at)?;
        }
        self.charge(marks.put(value.clone()), at)
    }

    /// Takes steps until there are none left, or a resource is reached.
    fn descend<'v>(
        &self,
        mut value: &'v Value,
        steps: &mut &[Step],
        marks: &mut Marks,
        at: Position,
    ) -> Result<&'v Value, Diagnostic> {
        while let Some((step, rest)) = steps.split_first() {
            value = match (marks.peel(value), step) {
                (reached @ Value::Unknown, _) | (reached @ Value::Reference(_), Step::Key(_)) => {
                    return Ok(reached);
                }
                (Value::Object(fields), Step::Key(key)) => fields.get(key).unwrap_or_else(|| {
                    if let Some(meant) =
                        nearest_spelling(key, fields.keys().map(String::as_str).filter(|_| !marks.secret))
                    {
                        self.warn(at.misspelt(format!("there is no field `{key}`, so this is null"), meant));
                    }
                    &Value::Null
                }),
                (Value::Array(items), Step::Index(index)) => items.get(*index).ok_or_else(|| {
                    at.bad_value(format!("a list of {} has no item [{index}]", items.len()), "count from 0")
                })?,
                (other, Step::Key(key)) => {
                    return Err(
                        at.bad_value(format!("{} has no field `{key}`", noun(other)), "correct the `${...}`")
                    );
                }
                (other, Step::Index(index)) => {
                    return Err(at.bad_value(
                        format!("{} has no item [{index}]", noun(other)),
                        "correct the `${...}`",
                    ));
                }
            };
            *steps = rest;
        }
        Ok(value)
    }

    async fn call(&self, function: Function, argument: &'a Expr) -> Result<Value, Failure> {
        let (at, mut marks) = (argument.at, Marks::default());
        let refused = |wanted: Wanted| {
            at.bad_value(format!("`{}` takes {wanted}", function.name()), "correct its argument")
        };
        let (expr, mut argument) = (argument, marks.take(self.evaluate(argument).await?));
        match (function, &expr.form, &mut argument) {
            (Function::Join, Form::List(exprs), Value::Array(parts)) => {
                // The second part is the list, which may itself be config.
                let written_out = exprs
                    .iter()
                    .zip(parts)
                    .enumerate()
                    .filter(|(at, (expr, _))| *at == 0 || matches!(expr.form, Form::List(_)));
                written_out.for_each(|(_, (expr, part))| self.requote(expr, part));
            }
            (Function::Join | Function::Select | Function::Length | Function::SingleOrNone, ..) => {}
            (Function::ToJson | Function::Secret | Function::Unsecret, ..) => {}
            (.., argument) => self.requote(expr, argument),
        }
        let path = || {
            Ok::<_, Diagnostic>(
                self.run.source.environment.folder().join(functions::text(&argument).map_err(refused)?),
            )
        };
        match function {
            Function::Secret => marks.secret = true,
            Function::Unsecret => marks.secret = false,
            // These are known before the resource exists, and so depend on nothing.
            Function::ResourceName | Function::ResourceType => marks.dependencies.clear(),
            _ => {}
        }
        let unreadable = |error| located(error, at);
        let result = match function {
            _ if marks.unknown => Value::Unknown,
            Function::ReadFile => read_text(&path()?).await.map_err(unreadable)?.into(),
            Function::FileBase64 => {
                BASE64_STANDARD.encode(read_bytes(&path()?).await.map_err(unreadable)?).into()
            }
            Function::FileBase64Sha256 => {
                let path = path()?;
                let bytes = fs_err::tokio::read(&path)
                    .await
                    .map_err(|error| at.bad_value(error.to_string(), "check the path"))?;
                BASE64_STANDARD.encode(Sha256::digest(bytes)).into()
            }
            Function::StackReference => {
                let [stack, output] = functions::pair(&argument, "stack, output").map_err(refused)?;
                let [stack, output] =
                    [functions::text(stack).map_err(refused)?, functions::text(output).map_err(refused)?];
                let steps = ["outputs", output].map(|key| Step::Key(key.to_owned()));
                self.follow(&self.stack_reference(stack, at).await?, &steps, at).await?
            }
            _ => functions::apply(function, &argument).map_err(refused)?,
        };
        self.charge(marks.put(result), at)
    }
}
