//! Types in signatures, enums and unions.

use super::items::Writer;
use super::layout::unit_of;
use super::syntax::{escape, write_doc};
use crate::model::{Item, Type, Variant};
use crate::names::{Scope, pascal};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Input,
    Output,
}

const INTEGERS: &[&str] = &["i32", "i64", "u16", "u32", "usize"];
/// A union with more members is named after its first few.
const MEMBERS_IN_NAME: usize = 3;

impl Writer<'_> {
    pub fn type_name(&mut self, of: &Type, side: Side) -> String {
        match of {
            Type::String => "String".into(),
            Type::Integer => "i64".into(),
            Type::Number => "f64".into(),
            Type::Boolean => "bool".into(),
            Type::Any => "plumb::Value".into(),
            Type::Asset => "plumb::Asset".into(),
            Type::Archive => "plumb::Archive".into(),
            Type::List(item) => format!("Vec<{}>", self.type_name(item, side)),
            Type::Map(value) => format!("plumb::Map<{}>", self.type_name(value, side)),
            Type::Named(index) => {
                let named = &self.package.types[*index];
                let suffix = if side == Side::Input && !named.is_enum() { "Args" } else { "" };
                self.path_to(&named.item) + &self.names.types[*index] + suffix
            }
            Type::Resource(index) => {
                self.path_to(&self.package.resources[*index].item) + &self.names.resources[*index]
            }
            Type::Union(members) => {
                self.unit.unions.get(members).cloned().unwrap_or_else(|| self.union(members))
            }
        }
    }

    /// The type of a value that is read. Collections and untyped values can say "absent" themselves.
    pub fn output_type(&mut self, of: &Type, required: bool) -> String {
        let name = self.type_name(of, Side::Output);
        if required || matches!(of, Type::List(_) | Type::Map(_) | Type::Any) {
            name
        } else {
            format!("Option<{name}>")
        }
    }

    /// What precedes the name of another item here.
    fn path_to(&mut self, other: &Item) -> String {
        if (&other.module, &other.group) == (&self.item.module, &self.item.group) {
            return String::new();
        }
        self.unit.uses.insert(unit_of(other));
        other.module.iter().fold("crate::".to_owned(), |path, name| path + &escape(name) + "::")
    }

    pub fn enumeration(&mut self, name: &str, of: &Type, variants: &[Variant]) {
        let (mut scope, mut values) = (Scope::reserving(&["Self Unlisted"]), Vec::new());
        let underlying = self.type_name(of, Side::Input);
        let out = self.start(&self.item.doc);
        put!(out, "#[derive(Clone, Debug, PartialEq)]\npub enum {name} {{");
        for Variant { name, value, doc } in variants {
            let name = scope.claim(&pascal(name));
            write_doc(out, "    ", doc);
            put!(out, "    {name},");
            values.push(match (of, value.as_str()) {
                (_, Some(text)) => format!("{name} = {text:?}"),
                (Type::Boolean, _) => format!("{name} = {value}"),
                _ => format!("{name} = {value}_{underlying}"),
            });
        }
        put!(out, "    /// A value that the schema does not list.\n    Unlisted(plumb::Value),\n}}");
        put!(out, "plumb::enumeration!({name}: {underlying}; {});", values.join(", "));
    }

    /// Declares the enum that a union is read as. As an input it takes each member's own values too.
    fn union(&mut self, members: &[Type]) -> String {
        let mut scope = Scope::default();
        let variants: Vec<_> = members.iter().map(|member| scope.claim(&self.label(member))).collect();
        let mut wanted = variants[..variants.len().min(MEMBERS_IN_NAME)].join("Or");
        wanted += if variants.len() > MEMBERS_IN_NAME { "OrOther" } else { "" };
        let name = self.names.scope(self.item).claim_family(&wanted, "Union", &[""]);
        self.unit.unions.insert(members.to_vec(), name.clone());

        let mut out = format!("\n/// A value of one of these types.\n#[derive(Clone)]\npub enum {name} {{\n");
        let mut tests = Vec::new();
        for (variant, member) in variants.iter().zip(members) {
            put!(out, "    {variant}({}),", self.type_name(member, Side::Output));
            let properties =
                if let Type::Named(index) = member { self.package.types[*index].properties() } else { &[] };
            let constants =
                properties.iter().filter_map(|each| Some((&each.key, each.constant()?.to_string())));
            tests.push(format!("{variant} if &{:?}", Vec::from_iter(constants)));
        }
        put!(out, "}}\nplumb::union!({name}: {});", tests.join(", "));
        put!(
            out,
            "plumb::accept!([] {name} => {name}; |this| plumb::Input::<plumb::Value>::into_node(this));"
        );
        for (index, member) in members.iter().enumerate() {
            let wanted = self.type_name(member, Side::Input);
            for given in self.given_for(member, &members[..index]) {
                put!(
                    out,
                    "plumb::accept!({given} => {name}; |this| plumb::Input::<{wanted}>::into_node(this));"
                );
            }
        }
        self.unit.code += &out;
        name
    }

    /// The generics and types that stand for a member, apart from those that an earlier member has taken.
    fn given_for(&mut self, member: &Type, earlier: &[Type]) -> Vec<String> {
        let plain = |types: &[&str]| types.iter().map(|given| format!("[] {given}")).collect();
        match member {
            Type::String => plain(&["String", "&String", "&str"]),
            Type::Integer => plain(INTEGERS),
            Type::Number if earlier.contains(&Type::Integer) => plain(&["f64"]),
            Type::Number => plain(&[INTEGERS, &["f64"]].concat()),
            Type::List(_) if matches!(earlier.last(), Some(Type::List(_))) => Vec::new(),
            Type::Map(_) if matches!(earlier.last(), Some(Type::Map(_))) => Vec::new(),
            Type::List(item) => {
                let item = self.type_name(item, Side::Input);
                let bound = format!("_U: plumb::Input<{item}>");
                vec![
                    format!("[{bound}] Vec<_U>"),
                    format!("[{bound}, const _N: usize] [_U; _N]"),
                    format!("[] plumb::Mixed<Vec<{item}>>"),
                ]
            }
            Type::Map(value) => {
                let value = self.type_name(value, Side::Input);
                vec![
                    format!("[_U: plumb::Input<{value}>] plumb::Map<_U>"),
                    format!("[] plumb::Mixed<plumb::Map<{value}>>"),
                ]
            }
            _ => plain(&[&self.type_name(member, Side::Input)]),
        }
    }

    fn label(&self, of: &Type) -> String {
        match of {
            Type::Named(index) => self.names.types[*index].clone(),
            Type::Resource(index) => self.names.resources[*index].clone(),
            Type::String => "String".into(),
            Type::Integer => "Integer".into(),
            Type::Number => "Number".into(),
            Type::Boolean => "Boolean".into(),
            Type::Asset => "Asset".into(),
            Type::Archive => "Archive".into(),
            Type::List(_) => "List".into(),
            Type::Map(_) => "Map".into(),
            Type::Any | Type::Union(_) => "Value".into(),
        }
    }
}
