//! Annotations, and the classes of objects and enums.

use super::syntax::{Field, FieldNames, RESERVED_FIELDS, boolean, docstring};
use super::{Generator, Names, dotted};
use crate::model::{Doc, Item, Package, Property, Shape, Type, Variant};
use crate::names::{Scope, quote, snake};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// What a caller may give: outputs, and dicts in place of classes.
    Given,
    /// As `Given`, with no outputs.
    Plain,
    /// An input's getter. The `pulumi` package reads it to translate keys, and cannot see through unions.
    Held,
    Output,
}

pub fn scalar(of: &Type) -> Option<&'static str> {
    match of {
        Type::String => Some("_builtins.str"),
        Type::Integer => Some("_builtins.int"),
        Type::Number => Some("_builtins.float"),
        Type::Boolean => Some("_builtins.bool"),
        _ => None,
    }
}

pub struct Annotations<'a> {
    pub package: &'a Package,
    pub names: &'a Names,
}

impl Annotations<'_> {
    pub fn of(&self, of: &Type, side: Side) -> String {
        let bare = self.bare(of, side);
        if matches!(side, Side::Given | Side::Held) && bare != "_t.Any" {
            format!("pulumi.Input[{bare}]")
        } else {
            bare
        }
    }

    fn bare(&self, of: &Type, side: Side) -> String {
        match of {
            Type::Asset if side == Side::Output => "_t.Any".into(),
            Type::Asset => "_t.Union[pulumi.Asset, pulumi.Archive]".into(),
            Type::Archive => "pulumi.Archive".into(),
            Type::List(item) => format!("_t.Sequence[{}]", self.of(item, side)),
            Type::Map(value) => format!("_t.Mapping[_builtins.str, {}]", self.of(value, side)),
            Type::Resource(index) => format!(
                "_root{}.{}",
                dotted(&self.package.resources[*index].item.module),
                self.names.resources[*index]
            ),
            Type::Union(members) if matches!(side, Side::Given | Side::Plain) => {
                format!(
                    "_t.Union[{}]",
                    Vec::from_iter(members.iter().map(|member| self.bare(member, side))).join(", ")
                )
            }
            Type::Named(index) => {
                let named = &self.package.types[*index];
                let stem = self.stem(*index);
                match side {
                    _ if named.is_enum() => stem,
                    Side::Output => {
                        format!("_root{}.outputs.{}", dotted(&named.item.module), self.names.outputs[*index])
                    }
                    Side::Held => format!("{stem}Args"),
                    Side::Given | Side::Plain => format!("_t.Union[{stem}Args, {stem}ArgsDict]"),
                }
            }
            _ => scalar(of).unwrap_or("_t.Any").into(),
        }
    }

    fn stem(&self, index: usize) -> String {
        format!("_root{}.{}", dotted(&self.package.types[index].item.module), self.names.types[index])
    }

    fn optional(&self, property: &Property, side: Side, required: bool) -> String {
        let of =
            self.of(&property.of, if property.plain && side == Side::Given { Side::Plain } else { side });
        if required { of } else { format!("_t.Optional[{of}]") }
    }

    pub fn output(&self, property: &Property) -> String {
        self.optional(property, Side::Output, property.required)
    }

    /// Parameters, one a line, with the required ones first.
    pub fn parameters(&self, fields: &[Field<'_>], side: Side, indent: &str) -> String {
        let mut out = String::new();
        for required in [true, false] {
            for (name, property) in fields.iter().filter(|(_, property)| property.must_be_given() == required)
            {
                put!(
                    out,
                    "{indent}{name}: {}{},",
                    self.optional(property, side, required),
                    if required { "" } else { " = None" }
                );
            }
        }
        out
    }

    /// What is sent for a parameter: its default if it has none, and classes in place of dicts.
    pub fn value(&self, (name, property): &Field<'_>) -> String {
        if let Some(preset) = &property.preset {
            let (variables, json) = (serde_json::json!(preset.variables), quote(&preset.value.to_string()));
            let given = if preset.is_constant { "None" } else { name };
            return format!(
                "_utilities.preset({given}, {variables}, {}, {json})",
                boolean(self.package.is_text(&property.of))
            );
        }
        match if let Type::List(item) = &property.of { item } else { &property.of } {
            Type::Named(index) if !self.package.types[*index].is_enum() => {
                format!("_utilities.as_args({}Args, {name})", self.stem(*index))
            }
            _ => name.clone(),
        }
    }

    pub fn input_class(&self, name: &str, doc: &Doc, fields: &[Field<'_>]) -> String {
        let mut out = format!("\n\n@pulumi.input_type\nclass {name}:{}\n", docstring(doc, "    "));
        let star = if fields.is_empty() { "" } else { "        *,\n" };
        put!(
            out,
            "    def __init__(\n        __self__,\n{star}{}    ) -> None:",
            self.parameters(fields, Side::Given, "        ")
        );
        fields.iter().for_each(|field| {
            put!(out, "        pulumi.set(__self__, \"{}\", {})", field.0, self.value(field))
        });
        out += if fields.is_empty() { "        pass\n" } else { "" };
        for field @ (name, property) in fields {
            let of = self.optional(property, Side::Held, property.must_be_given());
            out += &getter(field, &of);
            put!(
                out,
                "\n    @{name}.setter\n    def {name}(self, value: {of}) -> None:\n        pulumi.set(self, \"{name}\", value)"
            );
        }
        out
    }

    fn input_dict(&self, name: &str, fields: &[Field<'_>]) -> String {
        let mut out = format!("\n\nclass {name}(_te.TypedDict):\n");
        for (name, property) in fields {
            let of = self.optional(property, Side::Given, property.must_be_given());
            let of = if property.must_be_given() { of } else { format!("_te.NotRequired[{of}]") };
            put!(out, "    {name}: {of}{}", docstring(&property.doc, "    "));
        }
        out + if fields.is_empty() { "    pass\n" } else { "" }
    }

    pub fn output_class(&self, name: &str, doc: &Doc, properties: &[Property]) -> String {
        let fields = FieldNames::reserving(RESERVED_FIELDS).of(properties);
        let mut out = format!(
            "\n\n@pulumi.output_type\nclass {name}(_builtins.dict[_builtins.str, _t.Any]):{}\n",
            docstring(doc, "    ")
        );
        let parameters: String = fields.iter().map(|(name, _)| format!(", {name}: _t.Any = None")).collect();
        put!(out, "    def __init__(__self__{parameters}) -> None:");
        let values: String = fields.iter().map(|(name, _)| format!("\"{name}\": {name}, ")).collect();
        put!(out, "        _builtins.dict.__init__(__self__, _utilities.present({{{values}}}))");
        fields.iter().for_each(|field| out += &getter(field, &self.output(field.1)));
        out
    }
}

/// mypy takes `MYPY` for true, while Python and other checkers see the exact class.
fn loose_for_mypy(name: &str, exact: &str) -> String {
    let exact = exact.trim().replace('\n', "\n    ");
    format!(
        "\n\nif not MYPY:\n    {exact}\nelif _t.TYPE_CHECKING:\n    {name}: _te.TypeAlias = _t.Mapping[_builtins.str, _t.Any]\n"
    )
}

pub fn getter((name, property): &Field<'_>, of: &str) -> String {
    let (key, doc) = (quote(&property.key), docstring(&property.doc, "        "));
    format!(
        "\n    @_builtins.property\n    @pulumi.getter(name={key})\n    def {name}(self) -> {of}:{doc}\n        \
         return pulumi.get(self, \"{name}\")\n"
    )
}

fn enumeration(name: &str, doc: &Doc, of: &Type, variants: &[Variant]) -> String {
    // Python has no subclasses of `bool`.
    let base =
        scalar(of).filter(|_| *of != Type::Boolean).map(|base| format!("{base}, ")).unwrap_or_default();
    let mut out = format!("\n\nclass {name}({base}_enum.Enum):{}\n", docstring(doc, "    "));
    let mut scope = Scope::default();
    for Variant { name, value, doc } in variants {
        // A member's name may not both start and end with an underscore.
        let words: Vec<_> =
            snake(name).split('_').filter(|word| !word.is_empty()).map(str::to_uppercase).collect();
        let digit = if words[0].starts_with(|first: char| first.is_ascii_digit()) { "VALUE_" } else { "" };
        let literal = value.as_bool().map_or_else(|| value.to_string(), |flag| boolean(flag).to_owned());
        put!(
            out,
            "    {} = {literal}{}",
            scope.claim(&format!("{digit}{}", words.join("_"))),
            docstring(doc, "    ")
        );
    }
    out + if variants.is_empty() { "    pass\n" } else { "" }
}

/// The file of an item's kind, of which a split root module has one for each group.
fn shared_file(kind: &str, item: &Item) -> String {
    item.group.as_ref().map_or(format!("_{kind}"), |group| format!("_{kind}_{group}"))
}

impl Generator<'_> {
    pub(super) fn named(&mut self, annotations: &Annotations<'_>, index: usize, is_bulky: bool) {
        let (named, stem) = (&self.package.types[index], &annotations.names.types[index]);
        let (item, properties) = (&named.item, named.properties());
        if let Shape::Enum(of, variants) = &named.shape {
            return self.add(
                item,
                &shared_file("enums", item),
                stem,
                &enumeration(stem, &item.doc, of, variants),
            );
        }
        if named.is_input {
            let (file, fields) =
                (shared_file("inputs", item), FieldNames::reserving(RESERVED_FIELDS).of(properties));
            let (class, dict) = (format!("{stem}Args"), format!("{stem}ArgsDict"));
            let exact = annotations.input_dict(&dict, &fields);
            self.add(item, &file, &dict, &if is_bulky { loose_for_mypy(&dict, &exact) } else { exact });
            self.add(item, &file, &class, &annotations.input_class(&class, &item.doc, &fields));
        }
        if named.is_output {
            let (file, name) = (shared_file("outputs", item), &annotations.names.outputs[index]);
            *self.file(item, &file) += &annotations.output_class(name, &item.doc, properties);
            self.namespace(item).outputs.insert(name.clone(), file);
        }
    }

    /// Adds a member of a module to one of its files.
    pub(super) fn add(&mut self, item: &Item, file: &str, name: &str, code: &str) {
        *self.file(item, file) += code;
        self.namespace(item).members.insert(name.to_owned(), file.to_owned());
    }
}
