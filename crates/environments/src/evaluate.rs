//! From definitions to a value. It does no I/O: all that lies outside comes from [`Sources`].

use std::collections::HashMap;
use std::sync::Arc;

use plumb_core::guard::fields::nearest_spelling;
use plumb_core::path::Segment;
use plumb_core::{Diagnostic, PropertyPath};
use plumb_project::yaml::Position;

use crate::codes;
use crate::definition::{Definition, Expr, Kind};
use crate::functions::{refuse_bytes, text_size};
use crate::template::Part;
use crate::value::{Origin, Value};

/// How deep values, references and imports may lead, all together.
const MAX_DEPTH: usize = 150;
/// The most that references, functions and merges may make, in bytes.
const MAX_WORK: usize = 512 << 20;
/// After this many errors no more are kept, since each may cost a pass over all names.
const MAX_ERRORS: usize = 50;

/// What an evaluation needs from outside. An answer that is not at hand is [`Value::unknown`].
pub trait Sources {
    fn definition(&mut self, name: &str) -> Result<Arc<Definition>, Diagnostic>;
    fn decrypt(&mut self, owner: &Definition, ciphertext: &str) -> Result<Value, Diagnostic>;
    /// The result of the `fn::open` at `call`. Its inputs may hold unknowns.
    fn open(&mut self, call: &Origin, provider: &str, inputs: &Value) -> Result<Value, Diagnostic>;
}

pub struct Evaluation {
    /// A map. Each error has left an unknown in it.
    pub value: Value,
    pub diagnostics: Vec<Diagnostic>,
}

/// Evaluates each of `layers` by itself, and lays the later over the earlier. `context` is what `${context}` starts with.
pub fn evaluate(layers: &[Arc<Definition>], context: &Value, sources: &mut dyn Sources) -> Evaluation {
    let (evaluated, diagnostics) = (HashMap::new(), Vec::new());
    let mut evaluator = Evaluator { sources, context, evaluated, diagnostics, errors: 0, depth: 0, work: 0 };
    let values = layers.iter().map(|layer| evaluator.environment(layer, None));
    let value = values.reduce(|lower, upper| upper.over(&lower)).unwrap_or_else(|| Value::map::<&str>([]));
    Evaluation { value, diagnostics: evaluator.diagnostics }
}

struct Evaluator<'a> {
    sources: &'a mut dyn Sources,
    context: &'a Value,
    /// Each environment is evaluated once, however often it is imported.
    evaluated: HashMap<String, Slot>,
    diagnostics: Vec<Diagnostic>,
    errors: usize,
    depth: usize,
    work: usize,
}

#[derive(Clone)]
enum Slot {
    Waiting,
    Begun,
    Done(Value),
}

/// One environment that is being evaluated.
struct Scope<'d> {
    definition: &'d Definition,
    /// The outermost environment with a name.
    root: Option<&'d str>,
    /// Its imports, merged.
    base: Option<Value>,
    /// Its imports, by name.
    imports: Value,
    slots: Vec<Slot>,
}

impl Scope<'_> {
    fn fault(&self, at: Position, message: impl Into<String>, remedy: impl Into<String>) -> Diagnostic {
        Diagnostic::error(codes::BAD_ENVIRONMENT_VALUE, message)
            .at_source(at.in_file(&self.definition.file))
            .remedy(remedy)
    }
}

impl Evaluator<'_> {
    fn report(&mut self, diagnostic: Diagnostic) {
        if self.errors < MAX_ERRORS {
            self.errors += usize::from(diagnostic.is_error());
            self.diagnostics.push(diagnostic);
        }
    }

    /// The value, or an unknown in the place of an error, so that the evaluation goes on to find the others.
    fn settled(&mut self, result: Result<Value, Diagnostic>, origin: &Origin) -> Value {
        result.unwrap_or_else(|mut error| {
            error.source.get_or_insert_with(|| origin.position());
            self.report(error);
            Value::unknown()
        })
    }

    /// Counts `size` bytes against the limit.
    fn spend(&mut self, size: usize) -> Result<(), Diagnostic> {
        self.work = self.work.saturating_add(size);
        let message = || format!("the values grow to more than {} MiB here", MAX_WORK >> 20);
        if self.work <= MAX_WORK { Ok(()) } else { Err(limit(message(), "repeat large values less often")) }
    }

    fn nested(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<Value, Diagnostic>,
    ) -> Result<Value, Diagnostic> {
        self.depth += 1;
        let value = (self.depth <= MAX_DEPTH).then(|| work(self)).transpose();
        self.depth -= 1;
        let message =
            || format!("values, references and imports lead more than {MAX_DEPTH} levels deep here");
        value?.filter(|value| value.depth() <= MAX_DEPTH).ok_or_else(|| limit(message(), "flatten them"))
    }

    fn environment(&mut self, definition: &Definition, root: Option<&str>) -> Value {
        definition.faults.iter().for_each(|fault| self.report(fault.clone()));
        self.evaluated.extend(definition.name.clone().map(|name| (name, Slot::Begun)));
        let root = root.or(definition.name.as_deref());
        let (mut base, mut imports) = (None::<Value>, Vec::new());
        for import in &definition.imports {
            let value = self.import(&import.name, root).and_then(|value| {
                self.spend(value.size() + base.as_ref().and_then(Value::as_map).map_or(0, |own| own.len()))?;
                Ok(value)
            });
            let value = self.settled(value, &definition.origin(import.at));
            if import.merge {
                base = Some(base.map_or(value.clone(), |base| value.clone().over(&base)));
            }
            imports.push((import.name.as_str(), value));
        }
        let slots = vec![Slot::Waiting; definition.expressions];
        let mut scope = Scope { definition, root, base: base.clone(), imports: Value::map(imports), slots };
        let value = self.expr(&mut scope, &definition.values, base.as_ref());
        self.evaluated.extend(definition.name.clone().map(|name| (name, Slot::Done(value.clone()))));
        value
    }

    fn import(&mut self, name: &str, root: Option<&str>) -> Result<Value, Diagnostic> {
        let definition = self.sources.definition(name)?;
        match definition.name.as_ref().and_then(|name| self.evaluated.get(name)) {
            Some(Slot::Done(value)) => Ok(value.clone()),
            Some(_) => {
                Err(Diagnostic::error(codes::BAD_ENVIRONMENT_VALUE, format!("`{name}` imports itself"))
                    .remedy("move what both need into a third environment"))
            }
            None => self.nested(|own| Ok(own.environment(&definition, root))),
        }
    }

    /// The value of `expr`, over `base`, which is what the imports hold at its place.
    fn expr(&mut self, scope: &mut Scope, expr: &Expr, base: Option<&Value>) -> Value {
        let origin = scope.definition.origin(expr.at);
        match std::mem::replace(&mut scope.slots[expr.id], Slot::Begun) {
            Slot::Waiting => {}
            Slot::Begun => {
                let circle =
                    scope.fault(expr.at, "this value refers to itself", "break the circle of references");
                return self.settled(Err(circle), &origin);
            }
            Slot::Done(value) => {
                scope.slots[expr.id] = Slot::Done(value.clone());
                return value;
            }
        }
        let value = match base {
            Some(base) if base.is_final => {
                let warning = Diagnostic::warning(codes::FINAL_VALUE, "this cannot replace a final value");
                let place = base.origin().map(|own| format!(", or the `fn::final` at {}", own.position()));
                self.report(
                    warning
                        .at_source(origin.position())
                        .remedy(format!("remove it{}", place.unwrap_or_default())),
                );
                base.clone()
            }
            _ => {
                let value = self.nested(|own| own.compute(scope, expr, base));
                let value = self.settled(value, &origin).written_at(origin);
                match (base, &expr.kind) {
                    (None, _) => value,
                    (Some(base), Kind::Map(_)) => value.beside(base),
                    (Some(base), _) => value.over(base),
                }
            }
        };
        scope.slots[expr.id] = Slot::Done(value.clone());
        value
    }

    fn compute(&mut self, scope: &mut Scope, expr: &Expr, base: Option<&Value>) -> Result<Value, Diagnostic> {
        let origin = scope.definition.origin(expr.at);
        let made = match &expr.kind {
            Kind::Literal(value) => return Ok(value.clone()),
            Kind::Template(parts) => return self.template(scope, parts, expr.at),
            Kind::List(items) => {
                return Ok(Value::list(items.iter().map(|item| self.expr(scope, item, None))));
            }
            Kind::Map(fields) => {
                let under = |key: &str| base?.child(&Segment::Key(key.to_owned()));
                let fields =
                    fields.iter().map(|(key, own)| (key.clone(), self.expr(scope, own, under(key).as_ref())));
                return Ok(Value::map(fields));
            }
            Kind::Ciphertext(ciphertext) => {
                let plaintext = self.sources.decrypt(scope.definition, ciphertext);
                self.settled(plaintext, &origin).marked(true)
            }
            Kind::Open { provider, inputs } => {
                let inputs = self.expr(scope, inputs, None);
                self.sources.open(&origin, provider, &inputs)?
            }
            Kind::Call(function, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|own| self.expr(scope, own, None)).collect();
                self.spend(function.growth(&arguments))?;
                function.apply(&arguments).unwrap_or_else(|faults| {
                    faults.into_iter().for_each(|fault| self.report(fault));
                    Value::unknown()
                })
            }
        };
        self.spend(made.size())?;
        Ok(made.or_from(Some(&origin)))
    }

    fn template(&mut self, scope: &mut Scope, parts: &[Part], at: Position) -> Result<Value, Diagnostic> {
        if let [Part::Reference(path)] = parts {
            return self.reference(scope, path, at);
        }
        let (mut text, mut secret, mut unknown) = (String::new(), false, false);
        for part in parts {
            match part {
                Part::Text(own) => text.push_str(own),
                Part::Reference(path) => {
                    let value = self.reference(scope, path, at);
                    let value = self.settled(value, &scope.definition.origin(at));
                    self.spend(text_size(&value))?;
                    refuse_bytes(&value)?;
                    secret |= value.has_secrets();
                    unknown |= value.has_unknowns();
                    text.push_str(&value.interpolated());
                }
            }
        }
        Ok(if unknown { Value::unknown() } else { Value::text(text) }.marked(secret))
    }

    fn reference(&mut self, scope: &mut Scope, path: &[Segment], at: Position) -> Result<Value, Diagnostic> {
        let (mut value, start) = match path {
            [Segment::Key(root), ..] if root == "imports" => (scope.imports.clone(), 1),
            [Segment::Key(root), ..] if root == "context" => (self.context_of(scope), 1),
            [Segment::Key(root), Segment::Key(project), Segment::Key(name), ..] if root == "environments" => {
                (self.import(&format!("{project}/{name}"), scope.root)?, 3)
            }
            _ => self.written(scope, path),
        };
        for (length, segment) in path.iter().enumerate().skip(start) {
            value = value.child(segment).ok_or_else(|| self.missing(scope, &value, &path[..=length], at))?;
        }
        self.spend(value.size())?;
        Ok(value)
    }

    /// Follows `path` as far as this environment writes it out, so that siblings may refer to each other.
    /// Gives the value there, and how many steps led to it.
    fn written(&mut self, scope: &mut Scope, path: &[Segment]) -> (Value, usize) {
        let (mut expr, mut base) = (&scope.definition.values, scope.base.clone());
        for (steps, segment) in path.iter().enumerate() {
            let next = match (&expr.kind, segment) {
                _ if base.as_ref().is_some_and(|base| base.is_final) => None,
                (Kind::List(items), Segment::Index(index)) => items.get(*index).map(|item| (item, None)),
                (Kind::Map(fields), Segment::Key(key)) => match (fields.get(key.as_str()), &base) {
                    (Some(field), _) => Some((field, base.as_ref().and_then(|base| base.child(segment)))),
                    (None, Some(base)) if base.child(segment).is_some() => return (base.clone(), steps),
                    // Only the keys matter, for the error.
                    (None, _) => {
                        let keys = fields
                            .keys()
                            .chain(base.iter().filter_map(Value::as_map).flat_map(|own| own.keys()));
                        let keys = keys.filter(|_| self.errors < MAX_ERRORS);
                        return (Value::map(keys.map(|key| (key.clone(), Value::unknown()))), steps);
                    }
                },
                (Kind::Map(_), _) => return (Value::map::<&str>([]), steps),
                (Kind::List(_), _) => return (Value::list([]), steps),
                _ => None,
            };
            match next {
                Some(next) => (expr, base) = next,
                None => return (self.expr(scope, expr, base.as_ref()), steps),
            }
        }
        (self.expr(scope, expr, base.as_ref()), path.len())
    }

    fn context_of(&self, scope: &Scope) -> Value {
        let named = |name: Option<&str>| Value::map([("name", Value::text(name.unwrap_or("<yaml>")))]);
        let current = named(scope.definition.name.as_deref());
        Value::map([("currentEnvironment", current), ("rootEnvironment", named(scope.root))])
            .over(self.context)
    }

    /// The error for a path whose last step leads out of `holder`.
    fn missing(&self, scope: &Scope, holder: &Value, path: &[Segment], at: Position) -> Diagnostic {
        // The keys of a secret are secret too.
        let keys = holder.as_map().filter(|_| !holder.is_secret() && self.errors < MAX_ERRORS);
        let meant = match path.last() {
            Some(Segment::Key(key)) => {
                keys.and_then(|own| nearest_spelling(key, own.keys().map(|own| &**own)))
            }
            _ => None,
        };
        let remedy = match (meant, path.split_last()) {
            (Some(meant), _) => format!("did you mean `{meant}`?"),
            (None, Some((_, way @ [_, ..]))) => {
                format!("check the path: `{}` is {}, without that", PropertyPath(way.to_vec()), holder.kind())
            }
            (None, _) => {
                "define it, or import an environment that does; write `$$` for a dollar sign".to_owned()
            }
        };
        scope.fault(at, format!("there is no value `{}`", PropertyPath(path.to_vec())), remedy)
    }
}

fn limit(message: String, remedy: &str) -> Diagnostic {
    Diagnostic::error(codes::BAD_ENVIRONMENT_VALUE, message).remedy(remedy)
}
