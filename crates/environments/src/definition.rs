//! An environment as it is written: its imports, and its values as expressions.

use std::collections::BTreeMap;
use std::sync::Arc;

use plumb_core::Diagnostic;
use plumb_core::guard::fields::nearest_spelling;
use plumb_project::yaml::{Content, Digits, Entry, Node, Position, Scalar};
use plumb_project::{Document, Encryption};

use crate::codes;
use crate::functions::Function;
use crate::template::{self, Part};
use crate::value::{Origin, Value};

pub(crate) const SECRET: &str = "fn::secret";
pub(crate) const CIPHERTEXT: &str = "ciphertext";
/// The provider that a `fn::rotate` is opened with. It gives back the state.
pub const ROTATED: &str = "rotated";
/// The first parts of references that lead elsewhere than into `values`.
pub(crate) const RESERVED: [&str; 3] = ["imports", "context", "environments"];
const KEYS: [&str; 3] = ["imports", "values", "description"];
const ENCRYPTION_KEYS: [&str; 3] = ["secretsprovider", "encryptionsalt", "encryptedkey"];

pub struct Definition {
    /// The `environment:` of a stack or a project has none.
    pub name: Option<String>,
    pub encryption: Encryption,
    pub(crate) file: Arc<str>,
    pub(crate) imports: Vec<Import>,
    pub(crate) values: Expr,
    /// How many ids its expressions have.
    pub(crate) expressions: usize,
    /// What is wrong in it. Each faulty expression evaluates to an unknown, so that all faults are told at once.
    pub faults: Vec<Diagnostic>,
}

pub(crate) struct Import {
    pub name: String,
    pub at: Position,
    pub merge: bool,
}

pub(crate) struct Expr {
    pub id: usize,
    pub at: Position,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Literal(Value),
    Template(Vec<Part>),
    List(Vec<Expr>),
    Map(BTreeMap<Arc<str>, Expr>),
    Ciphertext(String),
    Open { provider: String, inputs: Box<Expr> },
    Call(Function, Vec<Expr>),
}

impl Definition {
    /// That of an environment's own file.
    pub fn of_file(name: &str, document: &Document) -> Result<Self, Diagnostic> {
        let known = [KEYS, ENCRYPTION_KEYS].concat();
        let mut definition = Reader::read(document, &[], &known);
        (definition.name, definition.encryption) = (Some(name.to_owned()), Encryption::read(document)?);
        Ok(definition)
    }

    /// The `environment:` of a project's or a stack's file: a list of names, or a whole definition.
    pub fn of_block(document: &Document) -> Option<Self> {
        let is_empty = |node: &&Node| node.is_null() || node.as_list().is_some_and(<[_]>::is_empty);
        let block = document.node(&["environment"]).filter(|node| !is_empty(node));
        block.map(|_| Reader::read(document, &["environment"], &KEYS))
    }

    pub(crate) fn origin(&self, at: Position) -> Origin {
        Origin { file: self.file.clone(), at }
    }
}

struct Reader {
    file: Arc<str>,
    expressions: usize,
    faults: Vec<Diagnostic>,
}

type Read<T> = Result<T, Diagnostic>;

impl Reader {
    fn read(document: &Document, place: &[&str], known: &[&str]) -> Definition {
        let faults = document.strays(place, known).map(|(stray, _)| stray).collect();
        let mut reader = Self { file: document.file().into(), expressions: 0, faults };
        let root = document.node(place);
        let part = |key| root?.get(key).filter(|node| !node.is_null());
        let names = root.filter(|root| root.as_map().is_none()).or(part("imports"));
        let imports = names.map(|names| reader.imports(names)).unwrap_or_default();
        let values = reader.values(part("values"), root.map_or(Position::START, |root| root.at));
        let Self { file, expressions, faults } = reader;
        Definition {
            name: None,
            encryption: Encryption::default(),
            file,
            imports,
            values,
            expressions,
            faults,
        }
    }

    fn fault(&self, at: Position, message: impl Into<String>, remedy: impl Into<String>) -> Diagnostic {
        Diagnostic::error(codes::INVALID_ENVIRONMENT, message)
            .at_source(at.in_file(&self.file))
            .remedy(remedy)
    }

    /// Notes a fault, and goes on.
    fn kept<T>(&mut self, result: Read<T>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }

    fn imports(&mut self, node: &Node) -> Vec<Import> {
        let wrong =
            || self.fault(node.at, "this must be a list of environments", "write it as `- name` lines");
        let items = node.as_list().ok_or_else(wrong);
        self.kept(items).unwrap_or_default().iter().filter_map(|item| self.kept(self.import(item))).collect()
    }

    fn import(&self, node: &Node) -> Read<Import> {
        let import = match (node.as_text().filter(|_| !node.is_null()), node.as_map()) {
            (Some(name), _) => Some((name, true)),
            (_, Some([Entry { key, value, .. }])) => match value.as_map() {
                Some([]) => Some((&**key, true)),
                Some([option]) if &*option.key == "merge" => match option.value.as_scalar() {
                    Some(Scalar::Bool(merge)) => Some((&**key, merge)),
                    _ => None,
                },
                _ => None,
            },
            _ => None,
        };
        let wrong = || self.fault(node.at, "this is no import", "write `name`, or `name: {merge: false}`");
        import.map(|(name, merge)| Import { name: name.to_owned(), at: node.at, merge }).ok_or_else(wrong)
    }

    fn values(&mut self, node: Option<&Node>, at: Position) -> Expr {
        let wrong = |at| self.fault(at, "`values` must be a map", "write it as `key: value` lines");
        let entries = node.map_or(Ok(&[][..]), |node| node.as_map().ok_or_else(|| wrong(node.at)));
        let mut fields = BTreeMap::new();
        for Entry { key, key_at, value } in self.kept(entries).unwrap_or_default() {
            if RESERVED.contains(&&**key) || key.starts_with("fn::") {
                let message = format!("`{key}` cannot stand directly under `values`");
                self.faults.push(self.fault(*key_at, message, "put it under a key of another name"));
            } else {
                fields.insert(key.clone(), self.expr(value));
            }
        }
        self.numbered(node.map_or(at, |node| node.at), Kind::Map(fields))
    }

    fn numbered(&mut self, at: Position, kind: Kind) -> Expr {
        self.expressions += 1;
        Expr { id: self.expressions - 1, at, kind }
    }

    fn expr(&mut self, node: &Node) -> Expr {
        let kind = match &node.content {
            Content::Scalar { text, .. } => self.scalar(node, text),
            Content::List(items) => Ok(Kind::List(items.iter().map(|item| self.expr(item)).collect())),
            Content::Map(entries) => self.map(entries),
        };
        let kind = self.kept(kind).unwrap_or_else(|| Kind::Literal(Value::unknown()));
        self.numbered(node.at, kind)
    }

    fn scalar(&self, node: &Node, text: &str) -> Read<Kind> {
        node.check_digits(Digits::All).map_err(|unclear| unclear.into_diagnostic(&self.file))?;
        Ok(match node.as_scalar().and_then(Scalar::to_json) {
            Some(json) => Kind::Literal((&json).into()),
            None => Kind::Template(self.parts(text, node.at)?),
        })
    }

    fn parts(&self, text: &str, at: Position) -> Read<Vec<Part>> {
        let remedy = r#"write a reference like `${a.b[0]["c.d"]}`, and `$$` for a dollar sign"#;
        template::parse(text).map_err(|reason| self.fault(at, reason, remedy))
    }

    /// Text that may hold no reference.
    fn literal(&self, text: Option<&str>, at: Position, what: &str) -> Read<String> {
        match text.map(|text| self.parts(text, at)).transpose()?.as_deref() {
            Some([Part::Text(text)]) => Ok(text.clone()),
            _ => {
                Err(self.fault(at, format!("{what} must be plain text"), "quote it, and write `$$` for `$`"))
            }
        }
    }

    fn map(&mut self, entries: &[Entry]) -> Read<Kind> {
        match (entries.iter().find(|entry| entry.key.to_lowercase().starts_with("fn::")), entries) {
            (Some(call), [_]) => return self.call(call),
            (Some(call), _) => {
                let message = format!("`{}` must be the only key of its map", call.key);
                return Err(self.fault(call.key_at, message, "put the call under a key of its own"));
            }
            (None, _) => {}
        }
        let mut fields = BTreeMap::new();
        for entry in entries {
            let key = self.kept(self.literal(Some(&entry.key), entry.key_at, "a key"));
            fields.extend(key.map(|key| (key.into(), self.expr(&entry.value))));
        }
        Ok(Kind::Map(fields))
    }

    fn call(&mut self, Entry { key, key_at, value }: &Entry) -> Read<Kind> {
        let (name, provider) = match key.splitn(3, "::").collect::<Vec<_>>()[..] {
            ["fn", name @ ("open" | "rotate"), provider] => (name, Some(provider)),
            _ => (key.strip_prefix("fn::").unwrap_or_default(), None),
        };
        let open = |provider: String, inputs| Ok(Kind::Open { provider, inputs: Box::new(inputs) });
        match (name, provider) {
            ("secret", _) => self.secret(value),
            ("open", Some(provider)) => open(provider.to_owned(), self.expr(value)),
            ("open", None) => {
                let [provider, inputs] = self.named(key, value, ["provider", "inputs"], &[])?;
                open(self.literal(provider.as_text(), provider.at, "a provider's name")?, self.expr(inputs))
            }
            // Its inputs serve only the rotation, which is the service's business.
            ("rotate", _) => {
                self.named(key, value, ["inputs"], &["provider", "state"])?;
                let state = match value.get("state") {
                    Some(state) => self.expr(state),
                    None => self.numbered(value.at, Kind::Map(BTreeMap::new())),
                };
                open(ROTATED.to_owned(), state)
            }
            _ => {
                let function = Function::named(name).ok_or_else(|| self.no_function(key, name, *key_at))?;
                let arguments = self.arguments(function, key, value)?;
                Ok(Kind::Call(function, arguments.into_iter().map(|node| self.expr(node)).collect()))
            }
        }
    }

    fn no_function(&self, key: &str, name: &str, at: Position) -> Diagnostic {
        let names = Function::ALL.map(|(name, _)| name).into_iter().chain(["secret", "open"]);
        let remedy = match nearest_spelling(name, names.clone()) {
            Some(meant) => format!("did you mean `fn::{meant}`?"),
            None => format!("choose from {}", names.collect::<Vec<_>>().join(", ")),
        };
        self.fault(at, format!("there is no function `{key}`"), remedy)
    }

    fn arguments<'n>(&self, function: Function, key: &str, node: &'n Node) -> Read<Vec<&'n Node>> {
        match (function, node.as_list()) {
            (Function::Join | Function::Split, Some(pair @ [_, _])) => Ok(pair.iter().collect()),
            (Function::Join | Function::Split, _) => {
                Err(self.fault(node.at, format!("`{key}` takes two values"), "write `[separator, value]`"))
            }
            (Function::Validate, _) => Ok(self.named(key, node, ["schema", "value"], &[])?.into()),
            _ => Ok(vec![node]),
        }
    }

    fn named<'n, const N: usize>(
        &self,
        key: &str,
        node: &'n Node,
        needed: [&str; N],
        optional: &[&str],
    ) -> Read<[&'n Node; N]> {
        let is_known = |entry: &Entry| needed.contains(&&*entry.key) || optional.contains(&&*entry.key);
        let found: Vec<_> = needed.iter().filter_map(|name| node.get(name)).collect();
        let has_no_others = node.as_map().is_some_and(|entries| entries.iter().all(is_known));
        found.try_into().ok().filter(|_| has_no_others).ok_or_else(|| {
            let message = format!("`{key}` takes a map with `{}`", needed.join("` and `"));
            self.fault(node.at, message, "add what is missing, and remove other keys")
        })
    }

    fn secret(&mut self, node: &Node) -> Read<Kind> {
        if let Some([Entry { key, value, .. }]) = node.as_map()
            && let (CIPHERTEXT, Some(ciphertext)) = (&**key, value.as_text())
        {
            return Ok(Kind::Ciphertext(ciphertext.to_owned()));
        }
        let text =
            self.literal(node.as_text().filter(|_| node.as_scalar().is_none()), node.at, "a secret")?;
        let warning = Diagnostic::warning(codes::PLAINTEXT_SECRET, "this secret is stored in the clear");
        self.faults.push(
            warning.at_source(node.at.in_file(&self.file)).remedy("store it with `plumb env set --secret`"),
        );
        Ok(Kind::Literal(Value::text(text).marked(true)))
    }
}
