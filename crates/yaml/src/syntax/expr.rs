//! Expressions: literals, references, lists, maps and `fn::` calls.

use plumb_core::guard::fields::nearest_spelling;
use plumb_core::package::parse_version;
use plumb_core::urn::{PROVIDER_TYPE_PREFIX, package_of};
use plumb_core::{Diagnostic, Package, Severity, Value};

use super::interpolation::{self, Access, Part};
use super::record::{Record, fixed_text};
use super::tree::{Content, Entry, Node};
use crate::codes;
use crate::fault::Position;

pub(crate) struct Expr {
    pub at: Position,
    pub form: Form,
}

pub(crate) enum Form {
    /// Also a list or a map that holds only literals.
    Literal(Value),
    Access(Access),
    Text(Vec<Part>),
    List(Box<[Expr]>),
    Map(Box<[(Expr, Expr)]>),
    Call(Function, Box<Expr>),
    Invoke(Box<Invoke>),
}

/// A call of a provider's function.
pub(crate) struct Invoke {
    pub token: Token,
    pub arguments: Option<Expr>,
    /// The one field of the result that is wanted.
    pub returns: Option<String>,
    pub provider: Option<Expr>,
    pub parent: Option<Expr>,
    pub depends_on: Option<Expr>,
}

/// A type or a function as it is written, perhaps in short form.
pub(crate) struct Token {
    pub text: String,
    pub at: Position,
    /// The plugin, if an option gives its version or address.
    pub pinned: Option<Box<Package>>,
}

macro_rules! functions {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Function { $($variant),* }

        impl Function {
            const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

functions! {
    AssetArchive = "fn::assetArchive",
    FileArchive = "fn::fileArchive",
    FileAsset = "fn::fileAsset",
    FileBase64 = "fn::filebase64",
    FileBase64Sha256 = "fn::filebase64sha256",
    FromBase64 = "fn::fromBase64",
    Join = "fn::join",
    Length = "fn::length",
    ReadFile = "fn::readFile",
    RemoteArchive = "fn::remoteArchive",
    RemoteAsset = "fn::remoteAsset",
    ResourceName = "fn::pulumiResourceName",
    ResourceType = "fn::pulumiResourceType",
    Secret = "fn::secret",
    Select = "fn::select",
    Sha1 = "fn::sha1",
    SingleOrNone = "fn::singleOrNone",
    Split = "fn::split",
    StackReference = "fn::stackReference",
    StringAsset = "fn::stringAsset",
    ToBase64 = "fn::toBase64",
    ToJson = "fn::toJSON",
    Unsecret = "fn::unsecret",
}

const INVOKE: &str = "fn::invoke";

impl Expr {
    pub(super) fn read(node: &Node, warnings: &mut Vec<Diagnostic>) -> Result<Self, Diagnostic> {
        let form = match &node.content {
            Content::Scalar { text, .. } => match node.as_non_text() {
                Some(value) => Form::Literal(value),
                None => return Self::text(text, node.at),
            },
            Content::List(items) => {
                list(items.iter().map(|item| Self::read(item, warnings)).collect::<Result<_, _>>()?)
            }
            Content::Map(entries) => match call(entries, warnings)? {
                Some(call) => call,
                None => {
                    let pair = |entry: &Entry| {
                        Ok((Self::text(&entry.key, entry.key_at)?, Self::read(&entry.value, warnings)?))
                    };
                    map(entries.iter().map(pair).collect::<Result<_, Diagnostic>>()?)
                }
            },
        };
        Ok(Self { at: node.at, form })
    }

    fn text(text: &str, at: Position) -> Result<Self, Diagnostic> {
        let form = match <[Part; 1]>::try_from(interpolation::parse(text, at)?) {
            Ok([Part::Text(text)]) => Form::Literal(text.into()),
            Ok([Part::Access(access)]) => Form::Access(access),
            Err(parts) => Form::Text(parts),
        };
        Ok(Self { at, form })
    }

    fn is_literal(&self) -> bool {
        matches!(self.form, Form::Literal(_))
    }

    fn into_literal(self) -> Value {
        if let Form::Literal(value) = self.form { value } else { Value::Null }
    }

    /// Shows `visit` each reference and each invoke inside this expression.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(Use<'a>)) {
        match &self.form {
            Form::Literal(_) => {}
            Form::Access(access) => visit(Use::Access(access, self.at)),
            Form::Text(parts) => {
                for part in parts {
                    if let Part::Access(access) = part {
                        visit(Use::Access(access, self.at));
                    }
                }
            }
            Form::List(items) => items.iter().for_each(|item| item.walk(visit)),
            Form::Map(pairs) => {
                pairs.iter().flat_map(|(key, value)| [key, value]).for_each(|part| part.walk(visit))
            }
            Form::Call(_, argument) => argument.walk(visit),
            Form::Invoke(invoke) => {
                visit(Use::Function { token: &invoke.token, has_provider: invoke.provider.is_some() });
                let parts = [&invoke.arguments, &invoke.provider, &invoke.parent, &invoke.depends_on];
                parts.into_iter().flatten().for_each(|part| part.walk(visit));
            }
        }
    }
}

/// Something outside itself that a declaration needs.
#[derive(Clone, Copy)]
pub(crate) enum Use<'a> {
    Access(&'a Access, Position),
    Type { token: &'a Token, has_provider: bool },
    Function { token: &'a Token, has_provider: bool },
}

fn list(items: Vec<Expr>) -> Form {
    if items.iter().all(Expr::is_literal) {
        return Form::Literal(Value::Array(items.into_iter().map(Expr::into_literal).collect()));
    }
    Form::List(items.into())
}

fn map(pairs: Vec<(Expr, Expr)>) -> Form {
    if pairs.iter().all(|(key, value)| key.is_literal() && value.is_literal()) {
        let field = |(key, value): (Expr, Expr)| {
            Some((key.into_literal().as_str()?.to_owned(), value.into_literal()))
        };
        return Form::Literal(Value::Object(pairs.into_iter().filter_map(field).collect()));
    }
    Form::Map(pairs.into())
}

/// The call that a map stands for, if it is one.
fn call(entries: &[Entry], warnings: &mut Vec<Diagnostic>) -> Result<Option<Form>, Diagnostic> {
    let is_call = |entry: &&Entry| entry.key.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("fn::"));
    let Some(Entry { key, key_at, value }) = entries.iter().find(is_call) else { return Ok(None) };
    let function = Function::ALL.iter().find(|function| function.name().eq_ignore_ascii_case(key));
    let is_invoke = key.eq_ignore_ascii_case(INVOKE);
    if function.is_none() && !is_invoke && !is_token(&key[4..]) {
        return not_a_function(key, *key_at, warnings).map(|()| None);
    }
    if entries.len() > 1 {
        let remedy = "indent its arguments under it, and move the other keys out";
        return Err(key_at.malformed(format!("`{key}` must be the only key of its map"), remedy));
    }
    Ok(Some(match function {
        Some(function) => Form::Call(*function, Box::new(Expr::read(value, warnings)?)),
        None if is_invoke => Form::Invoke(Box::new(invoke(value, warnings)?)),
        None => Form::Invoke(Box::new(Invoke {
            token: Token { text: key[4..].to_owned(), at: *key_at, pinned: None },
            arguments: Some(Expr::read(value, warnings)?),
            returns: None,
            provider: None,
            parent: None,
            depends_on: None,
        })),
    }))
}

/// Other languages' templates have keys such as `Fn::Sub`, so those pass as data.
fn not_a_function(key: &str, at: Position, warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
    let names = Function::ALL.iter().map(|function| function.name()).chain([INVOKE]);
    if !key.starts_with("fn::") {
        return Ok(());
    }
    if let Some(meant) = nearest_spelling(key, names.clone()) {
        return Err(at.misspelt(format!("there is no function `{key}`"), meant));
    }
    let message = format!("there is no function `{key}`, so this stays a map with that key");
    warnings.push(at.not_among(message, key, names).with_severity(Severity::Warning));
    Ok(())
}

fn invoke(node: &Node, warnings: &mut Vec<Diagnostic>) -> Result<Invoke, Diagnostic> {
    const OPTIONS: [&str; 5] = ["dependsOn", "parent", "provider", "version", "pluginDownloadURL"];
    let record =
        Record::with_keys(node, "an invoke", &["function", "arguments", "options", "return"], warnings)?;
    let options =
        record.get("options").map(|node| Record::with_keys(node, "an invoke's options", &OPTIONS, warnings));
    let options = options.transpose()?;
    let mut option = |key| options.as_ref().map_or(Ok(None), |options| options.expr(key, warnings));
    Ok(Invoke {
        provider: option("provider")?,
        parent: option("parent")?,
        depends_on: option("dependsOn")?,
        token: Token::read(record.require("function")?, "function", options.as_ref())?,
        arguments: record.expr("arguments", warnings)?,
        returns: record.text("return")?,
    })
}

fn is_token(text: &str) -> bool {
    (2..=3).contains(&text.split(':').count()) && !text.split(':').any(str::is_empty)
}

impl Token {
    pub(super) fn read(node: &Node, key: &str, options: Option<&Record>) -> Result<Self, Diagnostic> {
        let mut token = Self { text: fixed_text(node, key)?, at: node.at, pinned: None };
        if !is_token(&token.text) {
            let remedy = "write it as `package:Name` or `package:module:Name`";
            return Err(node.at.error(
                codes::UNKNOWN_YAML_NAME,
                format!("`{}` is not a {key}", token.text),
                remedy,
            ));
        }
        let Some(options) = options else { return Ok(token) };
        let version = |node: &Node| {
            let version = parse_version(&fixed_text(node, "version")?);
            version.ok_or_else(|| node.at.malformed("this is not a version", "write one such as 4.16.0"))
        };
        let (version, download_url) =
            (options.get("version").map(version).transpose()?, options.text("pluginDownloadURL")?);
        if version.is_some() || download_url.is_some() {
            token.pinned =
                Some(Box::new(Package { version, download_url, ..Package::named(token.package()) }));
        }
        Ok(token)
    }

    /// The package that this is a provider for.
    pub(crate) fn provided_package(&self) -> Option<&str> {
        self.text.strip_prefix(PROVIDER_TYPE_PREFIX)
    }

    /// The package whose plugin serves this token.
    pub(crate) fn package(&self) -> &str {
        self.provided_package().unwrap_or_else(|| package_of(&self.text))
    }
}
