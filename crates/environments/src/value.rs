//! What an environment evaluates to: JSON whose nodes may be secret or not yet known, and know their lines.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use plumb_core::path::Segment;
use plumb_core::{CollectMap, Diagnostic, SourcePosition};
use plumb_project::yaml::Position;

use crate::codes;

/// What a node counts for, beside its text.
const NODE_SIZE: usize = 32;

pub type Fields = BTreeMap<Arc<str>, Value>;

/// The place where a value is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub file: Arc<str>,
    pub at: Position,
}

impl Origin {
    pub fn position(&self) -> SourcePosition {
        self.at.in_file(&self.file)
    }
}

#[derive(Clone)]
pub enum Data {
    /// It needs a key or a provider, or an error stands in its way.
    Unknown,
    Null,
    Bool(bool),
    /// As JSON spells it, with all its digits.
    Number(Arc<str>),
    Text(Arc<str>),
    /// What a function or a provider gives that is not UTF-8. Only a file can hold it.
    Bytes(Arc<[u8]>),
    List(Arc<[Value]>),
    Map(Arc<Fields>),
}

/// What lies under a map, among the layers that it was merged over.
#[derive(Clone, Copy, PartialEq)]
enum Beneath {
    Nothing,
    /// Something else than a map, which hides all lower layers.
    Floor,
    /// It may yet add keys.
    Unknown,
}

/// Cheap to clone. Its `Debug` shows no secret.
#[derive(Clone)]
pub struct Value {
    data: Data,
    /// All that a secret list or map held when it was marked is marked too.
    secret: bool,
    pub(crate) is_final: bool,
    /// Whether its map has it from a lower layer only.
    pub(crate) is_inherited: bool,
    beneath: Beneath,
    origin: Option<Origin>,
    covered: Option<Origin>,
    size: usize,
    depth: usize,
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        let own_size = match &data {
            Data::Number(text) | Data::Text(text) => text.len(),
            Data::Bytes(bytes) => bytes.len(),
            Data::Map(fields) => fields.keys().map(|key| key.len()).sum(),
            _ => 0,
        };
        let (secret, is_final, is_inherited, origin, covered, size, depth) = Default::default();
        let beneath = Beneath::Nothing;
        let mut value = Self { data, secret, is_final, is_inherited, beneath, origin, covered, size, depth };
        value.size = value.children().fold(NODE_SIZE + own_size, |sum, child| sum.saturating_add(child.size));
        value.depth = value.children().map(|child| child.depth + 1).max().unwrap_or(0);
        value
    }
}

impl Value {
    pub fn unknown() -> Self {
        Data::Unknown.into()
    }

    pub fn text(text: impl Into<Arc<str>>) -> Self {
        Data::Text(text.into()).into()
    }

    /// Text, if they are UTF-8.
    pub(crate) fn of_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes)
            .map_or_else(|binary| Data::Bytes(binary.into_bytes().into()).into(), Self::text)
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Data::List(items.into_iter().collect()).into()
    }

    pub fn map<K: Into<Arc<str>>>(fields: impl IntoIterator<Item = (K, Self)>) -> Self {
        Data::Map(Arc::new(fields.into_iter().map(|(key, value)| (key.into(), value)).collect_map())).into()
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let Data::List(items) = &self.data { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Fields> {
        if let Data::Map(fields) = &self.data { Some(fields) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_map()?.get(key)
    }

    /// The value at this path, or the unknown one that lies on the way.
    pub fn at(&self, path: &[Segment]) -> Option<Self> {
        path.iter().try_fold(self.clone(), |value, segment| value.child(segment))
    }

    pub(crate) fn child(&self, segment: &Segment) -> Option<Self> {
        let known = match segment {
            Segment::Key(key) => self.get(key),
            Segment::Any => self.get("*"),
            Segment::Index(index) => self.as_list().and_then(|items| items.get(*index)),
        };
        known.cloned().or_else(|| self.is_open_ended().then(|| Self::unknown().or_from(self.origin.as_ref())))
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// Where the value that this one replaces, or is merged over, is written.
    pub fn covered(&self) -> Option<&Origin> {
        self.covered.as_ref()
    }

    pub fn is_secret(&self) -> bool {
        self.secret
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.data, Data::Unknown)
    }

    pub fn has_secrets(&self) -> bool {
        self.nodes().any(Self::is_secret)
    }

    pub fn has_unknowns(&self) -> bool {
        self.nodes().any(Self::is_open_ended)
    }

    pub(crate) fn is_open_ended(&self) -> bool {
        self.is_unknown() || self.beneath == Beneath::Unknown
    }

    /// The text of each secret in it, for masking.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.nodes().filter(|node| node.secret).filter_map(|node| match &node.data {
            Data::Text(text) | Data::Number(text) => Some(&**text),
            _ => None,
        })
    }

    /// This value and all in it.
    pub fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.children())))
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        self.as_list().into_iter().flatten().chain(self.as_map().into_iter().flat_map(Fields::values))
    }

    /// In bytes, with what it shares counted each time.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    /// What it is, for a message.
    pub(crate) fn kind(&self) -> &'static str {
        match self.data {
            Data::Unknown => "not known",
            Data::Null => "null",
            Data::Bool(_) => "a flag",
            Data::Number(_) => "a number",
            Data::Text(_) => "text",
            Data::Bytes(_) => "binary data",
            Data::List(_) => "a list",
            Data::Map(_) => "a map",
        }
    }

    /// An error that points at this value.
    pub(crate) fn fault(&self, message: impl Into<String>, remedy: impl Into<String>) -> Diagnostic {
        Diagnostic::error(codes::BAD_ENVIRONMENT_VALUE, message)
            .at_source(self.origin().map(Origin::position))
            .remedy(remedy)
    }

    /// Secret throughout, if `secret` says so.
    pub fn marked(self, secret: bool) -> Self {
        if secret { self.changed(&|node| node.secret = true) } else { self }
    }

    pub(crate) fn written_at(mut self, origin: Origin) -> Self {
        (self.origin, self.covered, self.is_inherited) = (Some(origin), None, false);
        self
    }

    /// With that origin for each node that has none.
    pub(crate) fn or_from(self, origin: Option<&Origin>) -> Self {
        self.changed(&|node| node.origin = node.origin.take().or(origin.cloned()))
    }

    fn changed(mut self, change: &impl Fn(&mut Self)) -> Self {
        let changed = |child: &Self| child.clone().changed(change);
        self.data = match self.data {
            Data::List(items) => Data::List(items.iter().map(changed).collect()),
            Data::Map(fields) => Data::Map(Arc::new(
                fields.iter().map(|(key, field)| (key.clone(), changed(field))).collect_map(),
            )),
            scalar => scalar,
        };
        change(&mut self);
        self
    }

    /// This value laid over `lower`: two maps merge key by key, and all else replaces.
    pub fn over(self, lower: &Self) -> Self {
        self.merged(lower, &|key, field| match lower.child(&Segment::Key(key.to_owned())) {
            Some(under) => field.clone().over(&under),
            None => field.clone(),
        })
    }

    /// [`Self::over`], for a map whose fields already lie over those of `lower`.
    pub(crate) fn beside(self, lower: &Self) -> Self {
        self.merged(lower, &|_, field| field.clone())
    }

    fn merged(mut self, lower: &Self, merge: &dyn Fn(&str, &Self) -> Self) -> Self {
        self.covered = self.covered.or_else(|| lower.origin.clone());
        let Some(own) = self.as_map().filter(|_| self.beneath == Beneath::Nothing) else { return self };
        let mut fields = lower.as_map().cloned().unwrap_or_default();
        fields.values_mut().for_each(|field| field.is_inherited = true);
        fields.extend(own.iter().map(|(key, field)| (key.clone(), merge(key, field))));
        let beneath = match lower.data {
            Data::Map(_) => lower.beneath,
            Data::Unknown => Beneath::Unknown,
            _ => Beneath::Floor,
        };
        let Self { data, size, depth, .. } = Data::Map(Arc::new(fields)).into();
        Self { data, size, depth, beneath, ..self }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.masked().to_json().fmt(f)
    }
}
