//! Resources, functions, arguments and objects. Every method is generic or inline, so that the compiler makes
//! machine code only for those that a program calls.

use super::layout::{FunctionName, Names, Unit, Units};
use super::syntax::{RESERVED_FIELDS, RESERVED_OUTPUTS, RESERVED_SETTERS, escape, method_name, write_doc};
use super::types::Side;
use crate::model::{Doc, Function, Item, Named, Package, Property, Resource, Returns, Role, Shape};
use crate::names::Scope;

/// Writes one item into its unit.
pub struct Writer<'a> {
    pub package: &'a Package,
    pub names: &'a mut Names,
    pub unit: &'a mut Unit,
    pub item: &'a Item,
}

fn about(text: String) -> Doc {
    Doc { text, deprecation: None }
}

impl<'a> Writer<'a> {
    pub fn new(package: &'a Package, names: &'a mut Names, units: &'a mut Units, item: &'a Item) -> Self {
        Self { package, names, unit: units.of(item), item }
    }

    /// Starts a declaration. Naming a type may declare a union, so that must not happen until this one ends.
    pub fn start(&mut self, doc: &Doc) -> &mut String {
        self.unit.code.push('\n');
        write_doc(&mut self.unit.code, "", doc);
        &mut self.unit.code
    }

    pub fn resource(&mut self, resource: &Resource, name: &str) {
        self.arguments(name, &resource.inputs, &about(format!("The arguments of a [`{name}`].")));
        let (mut scope, mut body) = (Scope::reserving(RESERVED_OUTPUTS), String::new());
        if resource.role != Role::Component {
            scope.claim("id");
        }
        for output in &resource.outputs {
            let (method, of) =
                (method_name(&mut scope, &output.key), self.output_type(&output.of, output.required));
            write_doc(&mut body, "    ", &output.doc);
            put!(
                body,
                "    #[inline] pub fn {method}(&self) -> plumb::Output<{of}> {{ self.0.property({:?}).cast() }}",
                output.key
            );
        }
        for method in &resource.methods {
            let wanted = format!("{name}{}", method.item.name);
            let stem = self.names.scope(self.item).claim_family(&wanted, "Method", &["Args", "Result"]);
            let call = format!(
                "__sdk::method(crate::PACKAGE, {:?}, self.0, __sdk::Fields::of(args.into_node()))",
                method.item.token
            );
            let (result, call) = self.signature(method, &stem, call);
            write_doc(&mut body, "    ", &method.item.doc);
            let method = method_name(&mut scope, &method.item.name);
            put!(
                body,
                "    #[track_caller]\n    pub fn {method}(&self, args: impl plumb::Input<{stem}Args>) -> {result} {{ {call} }}"
            );
        }

        let out = self.start(&resource.item.doc);
        put!(
            out,
            "#[derive(Clone, Copy)]\npub struct {name}(plumb::Handle);\nplumb::resource!({name}({name}Args));"
        );
        if resource.role != Role::Component {
            put!(out, "plumb::custom_resource!({name});");
        }
        if resource.role == Role::Provider {
            put!(out, "impl plumb::ProviderResource for {name} {{}}");
        }
        put!(out, "impl {name} {{\n    const TYPE: __sdk::ResourceType<'static> = __sdk::ResourceType {{");
        put!(out, "        package: crate::PACKAGE,\n        token: {:?},", resource.item.token);
        put!(
            out,
            "        kind: __sdk::Kind::{},",
            if resource.role == Role::Component { "Remote" } else { "Custom" }
        );
        put!(out, "        secret_outputs: &{:?},", resource.secret_outputs());
        put!(out, "        replace_on_changes: &{:?},", resource.replace_on_changes());
        put!(out, "        aliases: &{:?},\n    }};\n{body}}}", resource.aliases);
        self.unit.announced.extend([name.to_owned(), format!("{name}Args")]);
    }

    pub fn function(&mut self, function: &Function, FunctionName { function: name, stem }: &FunctionName) {
        let call = format!(
            "__sdk::function(crate::PACKAGE, {:?}, args.into_node(), options.borrow())",
            function.item.token
        );
        let (result, call) = self.signature(function, stem, call);
        let (short, arguments) = (escape(name), format!("args: impl plumb::Input<{stem}Args>"));
        let out = self.start(&function.item.doc);
        put!(out, "#[track_caller]\npub fn {short}({arguments}) -> {result} {{");
        put!(out, "    {name}_with_options(args, plumb::InvokeOptions::new())\n}}");
        put!(out, "\n/// As [`{short}`], with options.\n#[track_caller]");
        put!(
            out,
            "pub fn {name}_with_options({arguments}, options: impl ::core::borrow::Borrow<plumb::InvokeOptions>) -> {result} {{"
        );
        put!(out, "    {call}\n}}");
        self.unit.announced.extend([short, format!("{name}_with_options"), format!("{stem}Args")]);
    }

    /// Declares what a function takes and gives. Returns its result's type, and `call` made to have that type.
    fn signature(&mut self, function: &Function, stem: &str, call: String) -> (String, String) {
        self.arguments(stem, &function.inputs, &about("The arguments of the function of this name.".into()));
        match &function.returns {
            Returns::Object(outputs) => {
                let name = format!("{stem}Result");
                self.object(&name, outputs, &about("What the function of this name returns.".into()), false);
                (format!("plumb::Output<{name}>"), format!("{call}.cast()"))
            }
            Returns::Single(of) => (
                format!("plumb::Output<{}>", self.output_type(of, true)),
                format!("__sdk::single({call}).cast()"),
            ),
        }
    }

    pub fn named(&mut self, named: &Named, name: &str) {
        match &named.shape {
            Shape::Enum(of, variants) => self.enumeration(name, of, variants),
            Shape::Object(properties) => {
                if named.is_input {
                    self.arguments(name, properties, &named.item.doc);
                }
                if named.is_output {
                    self.object(name, properties, &named.item.doc, named.is_input);
                }
            }
        }
    }

    fn object(&mut self, name: &str, properties: &[Property], doc: &Doc, is_input_too: bool) {
        let (mut scope, mut body) = (Scope::reserving(RESERVED_FIELDS), String::new());
        for property in properties {
            let (method, of) =
                (method_name(&mut scope, &property.key), self.output_type(&property.of, property.required));
            write_doc(&mut body, "    ", &property.doc);
            put!(
                body,
                "    #[track_caller] pub fn {method}(&self) -> _S::Field<{of}> {{ self.0.field({:?}) }}",
                property.key
            );
        }
        let out = self.start(doc);
        put!(out, "#[derive(Clone, Debug)]\npub struct {name}<_S = plumb::Known>(_S);");
        put!(
            out,
            "plumb::object!({name}{});",
            if is_input_too { format!(" => {name}Args") } else { String::new() }
        );
        put!(out, "impl<_S: plumb::Source> {name}<_S> {{\n{body}}}");
    }

    /// A builder with one type parameter for each required field, which its setter turns from `Unset` to `Set`.
    fn arguments(&mut self, stem: &str, properties: &[Property], doc: &Doc) {
        let name = format!("{stem}Args");
        let count = properties.iter().filter(|property| property.must_be_given()).count();
        let parameters: Vec<_> = (0..count).map(|index| format!("_R{index}")).collect();
        let (mut scope, mut body, mut bounds) =
            (Scope::reserving(RESERVED_SETTERS), String::new(), Vec::new());
        for property in properties.iter().filter(|property| property.constant().is_none()) {
            let (setter, of) =
                (method_name(&mut scope, &property.key), self.type_name(&property.of, Side::Input));
            let mut result = "Self".to_owned();
            if property.must_be_given() {
                let mut after = parameters.clone();
                after[bounds.len()] = "plumb::Set".into();
                result = format!("{name}<{}>", after.join(", "));
                bounds.push(format!("_R{}: __required::{setter}", bounds.len()));
                self.unit.required.insert(setter.clone());
            }
            write_doc(&mut body, "    ", &property.doc);
            let fields = format!("self.0.{}({:?}, value.into_node())", set_for(property), property.key);
            put!(
                body,
                "    pub fn {setter}(self, value: impl plumb::Input<{of}>) -> {result} {{ {name}({fields}, __Marks) }}"
            );
        }
        let presets: String = properties.iter().filter_map(|property| self.preset(property)).collect();

        let (generics, unset) = (parameters.join(", "), vec!["plumb::Unset"; count].join(", "));
        let defaults = parameters
            .iter()
            .map(|parameter| format!("{parameter} = plumb::Set"))
            .collect::<Vec<_>>()
            .join(", ");
        let out = self.start(doc);
        put!(
            out,
            "#[derive(Clone)]\n#[must_use]\npub struct {name}<{defaults}>(__sdk::Fields, __Marks<({generics})>);"
        );
        put!(
            out,
            "plumb::accept!([{}] {name}<{generics}> => {name}, plumb::Value; |this| this.0.into_node());",
            bounds.join(", ")
        );
        put!(out, "impl {name}<{unset}> {{\n    /// Arguments with nothing set but the schema's defaults.");
        put!(
            out,
            "    #[inline] pub fn new() -> Self {{ Self(__sdk::Fields::new(){presets}, __Marks) }}\n}}"
        );
        put!(out, "impl<{generics}> {name}<{generics}> {{\n{body}}}");
    }

    fn preset(&self, property: &Property) -> Option<String> {
        let preset = property.preset.as_ref()?;
        let (is_text, json) = (self.package.is_text(&property.of), preset.value.to_string());
        Some(format!(
            ".{}({:?}, __sdk::default(&{:?}, {is_text}, {json:?}))",
            set_for(property),
            property.key,
            preset.variables
        ))
    }
}

fn set_for(property: &Property) -> &'static str {
    if property.secret { "set_secret" } else { "set" }
}
