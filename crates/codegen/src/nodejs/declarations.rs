//! The `.d.ts` files.

use serde_json::Value;

use super::tables::base_class;
use super::{Names, folder};
use crate::model::{Doc, Function, Package, Property, Resource, Returns, Role, Type, Variant};
use crate::names::{Scope, camel, is_among, pascal, quote};

/// What the classes of `@pulumi/pulumi` have, which an output or a method must not replace.
const INHERITED: &[&str] =
    &["constructor getData getProvider initialize registerOutputs __proto__ __pulumiType"];

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Input,
    /// An input that takes no outputs.
    Plain,
    /// An input of a look-up, of which none is required.
    State,
    Output,
}

pub fn visible_outputs(resource: &Resource) -> impl Iterator<Item = &Property> {
    resource.outputs.iter().filter(|output| !is_among(&output.key, INHERITED))
}

pub fn method_names(resource: &Resource) -> Vec<String> {
    let mut scope = Scope::reserving(INHERITED);
    let properties = resource.inputs.iter().chain(&resource.outputs).map(|property| property.key.as_str());
    properties.chain(["id", "urn"]).for_each(|key| _ = scope.claim(key));
    resource.methods.iter().map(|method| scope.claim(&camel(&method.item.name))).collect()
}

fn key_of(property: &Property) -> String {
    if camel(&property.key) == property.key { property.key.clone() } else { quote(&property.key) }
}

fn write_doc(out: &mut String, indent: &str, doc: &Doc) {
    let deprecation = doc.deprecation.iter().map(|message| format!("\n@deprecated {message}"));
    let text = deprecation.fold(doc.text.clone(), |text, line| text + &line).replace("*/", "*&#47;");
    if !text.is_empty() {
        put!(out, "{indent}/**");
        text.trim_start().lines().for_each(|line| put!(out, "{indent} * {line}"));
        put!(out, "{indent} */");
    }
}

fn optional_mark(inputs: &[Property]) -> &'static str {
    if inputs.iter().any(Property::must_be_given) { "" } else { "?" }
}

/// Writes into one file.
pub struct Declarations<'a> {
    pub package: &'a Package,
    pub names: &'a Names,
    pub root: String,
    pub out: &'a mut String,
}

impl Declarations<'_> {
    fn type_name(&self, of: &Type, side: Side) -> String {
        let member = |of| match side {
            Side::Input | Side::State => format!("pulumi.Input<{}>", self.type_name(of, side)),
            Side::Plain | Side::Output => self.type_name(of, side),
        };
        let import = |tree: &str, module: &[String], name: &str| {
            format!("import(\"{}{tree}{}index\").{name}", self.root, folder(module))
        };
        match of {
            Type::String => "string".into(),
            Type::Integer | Type::Number => "number".into(),
            Type::Boolean => "boolean".into(),
            Type::Any => "any".into(),
            Type::Asset => "(pulumi.asset.Asset | pulumi.asset.Archive)".into(),
            Type::Archive => "pulumi.asset.Archive".into(),
            Type::List(item) => format!("{}[]", member(item)),
            Type::Map(value) => format!("{{ [key: string]: {} }}", member(value)),
            Type::Resource(index) => {
                import("", &self.package.resources[*index].item.module, &self.names.resources[*index])
            }
            Type::Union(members) => {
                format!("({})", Vec::from_iter(members.iter().map(|of| self.type_name(of, side))).join(" | "))
            }
            Type::Named(index) => {
                let (named, name) = (&self.package.types[*index], &self.names.types[*index]);
                match side {
                    _ if named.is_enum() => import("", &named.item.module, name),
                    Side::Output => import("types/output/", &named.item.module, name),
                    _ if named.is_input => import("types/input/", &named.item.module, &format!("{name}Args")),
                    _ => "any".into(),
                }
            }
        }
    }

    fn value_type(&self, property: &Property, side: Side) -> String {
        let literal = property.constant().filter(|value| !value.is_array() && !value.is_object());
        literal.map_or_else(|| self.type_name(&property.of, side), Value::to_string)
    }

    /// The braces of an interface, with its fields.
    fn body(&self, properties: &[Property], side: Side, indent: &str) -> String {
        let (mut out, inner) = (String::from("{\n"), format!("{indent}    "));
        for property in properties {
            let side = if property.plain && side == Side::Input { Side::Plain } else { side };
            let required = if side == Side::Output {
                property.required
            } else {
                property.must_be_given() && side != Side::State
            };
            let (mark, absent) = if required { ("", "") } else { ("?", " | undefined") };
            let (key, of) = (key_of(property), self.value_type(property, side));
            write_doc(&mut out, &inner, &property.doc);
            match side {
                Side::Input | Side::State => put!(out, "{inner}{key}{mark}: pulumi.Input<{of}{absent}>;"),
                Side::Plain | Side::Output => put!(out, "{inner}{key}{mark}: {of};"),
            }
        }
        out + indent + "}"
    }

    pub fn interface(&mut self, name: &str, doc: &Doc, properties: &[Property], side: Side) {
        let body = self.body(properties, side, "");
        self.out.push('\n');
        write_doc(self.out, "", doc);
        put!(self.out, "export interface {name} {body}");
    }

    pub fn resource(&mut self, resource: &Resource, name: &str) {
        let base = base_class(resource.role);
        let options = if resource.role == Role::Provider {
            "pulumi.ResourceOptions".to_owned()
        } else {
            format!("pulumi.{base}Options")
        };
        let mut out = String::from("\n");
        write_doc(&mut out, "", &resource.item.doc);
        put!(out, "export declare class {name} extends pulumi.{base} {{");
        put!(
            out,
            "    constructor(name: string, args{}: {name}Args, opts?: {options});",
            optional_mark(&resource.inputs)
        );
        put!(out, "    static isInstance(value: any): value is {name};");
        if resource.role == Role::Custom {
            put!(out, "    /** Reads an object that the stack does not manage. */");
            put!(
                out,
                "    static get(name: string, id: pulumi.Input<pulumi.ID>, state?: {name}State, opts?: {options}): {name};"
            );
            self.interface(
                &format!("{name}State"),
                &Doc::default(),
                &without_docs(&resource.outputs),
                Side::State,
            );
        }
        for output in visible_outputs(resource) {
            write_doc(&mut out, "    ", &output.doc);
            let absent = if output.required { "" } else { " | undefined" };
            put!(
                out,
                "    readonly {}: pulumi.Output<{}{absent}>;",
                key_of(output),
                self.value_type(output, Side::Output)
            );
        }
        for (method, name) in resource.methods.iter().zip(method_names(resource)) {
            let result = match &method.returns {
                Returns::Object(outputs) => self.body(outputs, Side::Output, "    "),
                Returns::Single(of) => self.type_name(of, Side::Output),
            };
            let (mark, arguments) =
                (optional_mark(&method.inputs), self.body(&method.inputs, Side::Input, "    "));
            write_doc(&mut out, "    ", &method.item.doc);
            put!(out, "    {name}(args{mark}: {arguments}): pulumi.Output<{result}>;");
        }
        put!(self.out, "{out}}}");
        self.interface(&format!("{name}Args"), &Doc::default(), &resource.inputs, Side::Input);
    }

    pub fn function(&mut self, function: &Function, name: &str, stem: &str) {
        let none = Doc::default();
        self.interface(&format!("{stem}Args"), &none, &function.inputs, Side::Plain);
        self.interface(&format!("{stem}OutputArgs"), &none, &function.inputs, Side::Input);
        match &function.returns {
            Returns::Object(outputs) => {
                self.interface(&format!("{stem}Result"), &none, outputs, Side::Output)
            }
            Returns::Single(of) => {
                let of = self.type_name(of, Side::Output);
                put!(self.out, "export type {stem}Result = {of};");
            }
        }
        let mark = optional_mark(&function.inputs);
        for (suffix, wrapper) in [("", "Promise"), ("Output", "pulumi.Output")] {
            write_doc(self.out, "", &function.item.doc);
            let parameters = format!("args{mark}: {stem}{suffix}Args, opts?: pulumi.Invoke{suffix}Options");
            put!(self.out, "export declare function {name}{suffix}({parameters}): {wrapper}<{stem}Result>;");
        }
    }

    /// Returns the object that the declaration describes.
    pub fn enumeration(&mut self, name: &str, doc: &Doc, variants: &[Variant]) -> Value {
        let (mut scope, mut values) = (Scope::default(), serde_json::Map::new());
        put!(self.out, "\nexport declare const {name}: {{");
        for variant in variants {
            let key = scope.claim(&pascal(&variant.name));
            write_doc(self.out, "    ", &variant.doc);
            put!(self.out, "    readonly {key}: {};", variant.value);
            values.insert(key, variant.value.clone());
        }
        put!(self.out, "}};");
        write_doc(self.out, "", doc);
        put!(self.out, "export type {name} = (typeof {name})[keyof typeof {name}];");
        values.into()
    }

    pub fn setting(&mut self, setting: &Property) {
        let mut names_a_type = false;
        setting.of.walk(&mut |part| names_a_type |= matches!(part, Type::Named(_)));
        let of = if names_a_type { "any".to_owned() } else { self.type_name(&setting.of, Side::Output) };
        write_doc(self.out, "", &setting.doc);
        put!(self.out, "export declare const {}: {of} | undefined;", setting.key);
    }
}

fn without_docs(properties: &[Property]) -> Vec<Property> {
    properties.iter().map(|property| Property { doc: Doc::default(), ..property.clone() }).collect()
}
