//! The declarations of one Go file.

use std::collections::BTreeSet;

use serde_json::json;

use super::layout::{Base, Layout, ResourceNames, exported, fields};
use crate::model::{Doc, Function, Module, Property, Resource, Returns, Role, Type, Variant};
use crate::names::{Scope, quote};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Plain,
    Input,
    Output,
}

pub struct File<'a> {
    layout: &'a Layout<'a>,
    module: &'a Module,
    pub imports: BTreeSet<&'a Module>,
    pub text: String,
}

/// What a file calls a module that it imports.
pub fn alias(module: &Module) -> String {
    format!("sdk_{}", module.join("_"))
}

fn comment(doc: &Doc, indent: &str) -> String {
    let deprecation = doc.deprecation.iter().map(|message| format!("Deprecated: {message}"));
    let paragraphs: Vec<_> =
        [doc.text.clone()].into_iter().chain(deprecation).filter(|text| !text.is_empty()).collect();
    paragraphs
        .join("\n\n")
        .lines()
        .map(|line| format!("{}\n", format!("{indent}// {line}").trim_end()))
        .collect()
}

fn texts(texts: &[impl AsRef<str>]) -> String {
    format!("[]string{{{}}}", texts.iter().map(|text| quote(text.as_ref())).collect::<Vec<_>>().join(", "))
}

impl<'a> File<'a> {
    pub fn new(layout: &'a Layout<'a>, module: &'a Module) -> Self {
        Self { layout, module, imports: BTreeSet::new(), text: String::new() }
    }

    fn type_name(&mut self, of: &Type, required: bool, side: Side) -> String {
        let (layout, ty) = (self.layout, self.layout.of(of, self.module));
        let object = |index: usize| match &layout.package.types[index].item.module {
            module if module == self.module => layout.types[index].clone(),
            module => {
                self.imports.insert(module);
                format!("{}.{}", alias(module), layout.types[index])
            }
        };
        match side {
            Side::Plain => ty.plain(required, object),
            Side::Input if ty.base == Base::Any => "any".to_owned(),
            Side::Input => ty.stem(required, object) + "Input",
            Side::Output => ty.stem(required, object) + "Output",
        }
    }

    fn tag(&self, property: &Property, side: Side) -> String {
        let preset = property.preset.as_deref();
        let mut rules = json!({
            "required": property.required && side == Side::Input,
            "secret": property.secret && side == Side::Input,
            "constant": property.constant().is_some(),
            "text": preset.is_some_and(|preset| !preset.variables.is_empty()) && self.layout.package.is_text(&property.of),
            "variables": preset.map(|preset| &preset.variables).filter(|variables| !variables.is_empty()),
        });
        rules
            .as_object_mut()
            .into_iter()
            .for_each(|rules| rules.retain(|_, rule| !rule.is_null() && *rule != false));
        preset
            .filter(|preset| !preset.value.is_null())
            .inspect(|preset| rules["default"] = preset.value.clone());
        let mut tag = format!("pulumi:{}", quote(&property.key));
        if side != Side::Output && rules != json!({}) {
            tag += &format!(" plumb:{}", quote(&rules.to_string()));
        }
        if tag.contains('`') { quote(&tag) } else { format!("`{tag}`") }
    }

    /// Returns the names that its fields have taken.
    fn structure(&mut self, name: &str, embedded: &str, properties: &[Property], side: Side) -> Scope {
        put!(self.text, "type {name} struct {{{embedded}");
        let (fields, scope) = fields(properties);
        for (field, property) in fields {
            let form = if side == Side::Input && property.plain { Side::Plain } else { side };
            let required = if side == Side::Input { property.must_be_given() } else { property.required };
            let (ty, tag) = (self.type_name(&property.of, required, form), self.tag(property, side));
            put!(self.text, "{}\t{field} {ty} {tag}", comment(&property.doc, "\t"));
        }
        put!(self.text, "}}\n");
        scope
    }

    /// Makes `name` an input of the object `of`, whose element is `element`.
    fn input_of(&mut self, name: &str, element: &str, of: &str) {
        put!(self.text, "func ({name}) ElementType() reflect.Type {{ return reflect.TypeFor[{element}]() }}");
        put!(self.text, "func ({name}) IsInputOf({of}) {{}}\n");
    }

    /// The output of an object, or of a pointer to one.
    fn output(&mut self, object: &str, properties: &[Property], is_pointer: bool) {
        let (name, star) =
            if is_pointer { (format!("{object}PtrOutput"), "*") } else { (format!("{object}Output"), "") };
        put!(self.text, "type {name} struct{{ *pulumi.OutputState }}\n");
        self.input_of(&name, &format!("{star}{object}"), object);
        put!(self.text, "func init() {{ pulumi.RegisterOutputType({name}{{}}) }}\n");
        let mut getters =
            Vec::from_iter(is_pointer.then(|| ("Elem".to_owned(), String::new(), format!("{object}Output"))));
        for (field, property) in fields(properties).0 {
            let ty = self.type_name(&property.of, property.required && !is_pointer, Side::Output);
            getters.push((field.clone(), field, ty));
        }
        for (getter, field, ty) in getters {
            put!(
                self.text,
                "func (o {name}) {getter}() {ty} {{ return support.Field[{ty}](o, {field:?}) }}\n"
            );
        }
    }

    pub fn object(&mut self, index: usize) {
        let (named, name) = (&self.layout.package.types[index], &self.layout.types[index]);
        self.text += &comment(&named.item.doc, "");
        self.structure(name, "", named.properties(), Side::Plain);
        if named.is_input {
            self.structure(&format!("{name}Args"), "", named.properties(), Side::Input);
            self.input_of(&format!("{name}Args"), name, name);
            put!(self.text, "type {name}Input = support.Input[{name}]\ntype {name}PtrInput = {name}Input\n");
        }
        if named.is_output {
            [false, true]
                .into_iter()
                .for_each(|is_pointer| self.output(name, named.properties(), is_pointer));
        }
        for (layer, plain) in [("Array", "[]"), ("Map", "map[string]")] {
            let is_collected = self.layout.collected.contains(&(index, layer));
            if is_collected && named.is_input {
                put!(self.text, "type {name}{layer} = support.{layer}[{name}]");
                put!(self.text, "type {name}{layer}Input = support.Input[{plain}{name}]\n");
            }
            if is_collected && named.is_output {
                put!(self.text, "type {name}{layer}Output = support.{layer}Output[{name}, {name}Output]\n");
                put!(self.text, "func init() {{ pulumi.RegisterOutputType({name}{layer}Output{{}}) }}\n");
            }
        }
    }

    /// An enum is another name for its scalar, so that a value which the schema lacks can be given too.
    pub fn enumeration(&mut self, index: usize, of: &Type, variants: &[Variant], scope: &mut Scope) {
        let (name, scalar) =
            (&self.layout.types[index], self.layout.of(of, self.module).stem(true, |_| String::new()));
        self.text += &comment(&self.layout.package.types[index].item.doc, "");
        put!(
            self.text,
            "type {name} = {scalar}\ntype {name}Array = {scalar}Array\ntype {name}Map = {scalar}Map\n"
        );
        for Variant { name: variant, value, doc } in variants {
            let constant = scope.claim(&format!("{name}{}", exported(variant)));
            put!(self.text, "{}const {constant} = {name}({value})\n", comment(doc, ""));
        }
    }

    pub fn resource(&mut self, resource: &Resource, names: &ResourceNames) {
        let ResourceNames { own, new, get, methods } = names;
        let state = match resource.role {
            Role::Provider => "ProviderResourceState",
            Role::Custom => "CustomResourceState",
            Role::Component => "ResourceState",
        };
        self.text += &comment(&resource.item.doc, "");
        let mut members =
            self.structure(own, &format!("\n\tpulumi.{state}\n"), &resource.outputs, Side::Output);
        self.structure(&format!("{own}Args"), "", &resource.inputs, Side::Input);
        put!(
            self.text,
            "var kindOf{own} = support.Kind{{Token: {}, IsComponent: {}, Aliases: {}, SecretOutputs: {}, ReplaceOnChanges: {}}}\n",
            quote(&resource.item.token),
            resource.role == Role::Component,
            texts(&resource.aliases),
            texts(&resource.secret_outputs()),
            texts(&resource.replace_on_changes()),
        );
        let (start, end) =
            ("ctx *pulumi.Context, name string", format!("opts ...pulumi.ResourceOption) (*{own}, error)"));
        put!(self.text, "// {new} declares a {own}.\nfunc {new}({start}, args *{own}Args, {end} {{");
        put!(self.text, "\treturn support.Register(ctx, kindOf{own}, name, args, new({own}), opts)\n}}\n");
        if resource.role == Role::Custom {
            put!(
                self.text,
                "type {own}State struct{{}}\n\n// {get} reads a {own} that the stack does not manage."
            );
            put!(self.text, "func {get}({start}, id pulumi.IDInput, _ *{own}State, {end} {{");
            put!(self.text, "\treturn support.Read(ctx, kindOf{own}, name, id, new({own}), opts)\n}}\n");
        }
        for (method, stem) in resource.methods.iter().zip(methods) {
            self.structure(&format!("{stem}Args"), "", &method.inputs, Side::Input);
            let call =
                |output: &str| format!("support.Call[{output}](ctx, {}, args, r)", quote(&method.item.token));
            let (output, body) = match self.result(stem, method) {
                Some(result) => (format!("{result}Output"), call(&format!("{result}Output"))),
                None => (
                    "pulumi.AnyOutput".to_owned(),
                    format!("support.OnlyOutput({})", call("pulumi.MapOutput")),
                ),
            };
            let name = members.claim(&exported(&method.item.name));
            self.text += &comment(&method.item.doc, "");
            put!(
                self.text,
                "func (r *{own}) {name}(ctx *pulumi.Context, args *{stem}Args) ({output}, error) {{"
            );
            put!(self.text, "\treturn {body}\n}}\n");
        }
    }

    /// Declares the type of a result that is an object, and names it.
    fn result(&mut self, stem: &str, function: &Function) -> Option<String> {
        let Returns::Object(outputs) = &function.returns else { return None };
        let name = format!("{stem}Result");
        self.structure(&name, "", outputs, Side::Plain);
        self.output(&name, outputs, false);
        Some(name)
    }

    pub fn function(&mut self, function: &Function, name: &str) {
        // As in Pulumi's SDKs, a function that takes nothing has no argument for it.
        let has_inputs = !function.inputs.is_empty();
        let given = |suffix: &str, star: &str, value: &str| match has_inputs {
            true => (format!("args {star}{name}{suffix}, "), value.to_owned()),
            false => (String::new(), "&struct{}{}".to_owned()),
        };
        if has_inputs {
            self.structure(&format!("{name}Args"), "", &function.inputs, Side::Plain);
            self.structure(&format!("{name}OutputArgs"), "", &function.inputs, Side::Input);
        }
        let (token, options) = (quote(&function.item.token), "opts ...pulumi.InvokeOption");
        let (plain, args) = given("Args", "*", "args");
        let (parameter, later) = given("OutputArgs", "", "&args");
        let invoke = |result: &str| format!("support.Invoke[{result}](ctx, {token}, {args}, opts)");
        let invoke_later =
            |output: &str| format!("support.InvokeOutput[{output}](ctx, {token}, {later}, opts)");
        let (result, body, output, later_body) = match (self.result(name, function), &function.returns) {
            (None, Returns::Single(of)) => {
                let result = self.type_name(of, true, Side::Plain);
                let body = format!("support.Only({})", invoke(&format!("map[string]{result}")));
                let later = format!(
                    "output, _ := support.OnlyOutput({}, nil)\n\treturn output",
                    invoke_later("pulumi.MapOutput")
                );
                (result, body, "pulumi.AnyOutput".to_owned(), later)
            }
            _ => {
                let (result, output) = (format!("{name}Result"), format!("{name}ResultOutput"));
                let later = format!("return {}", invoke_later(&output));
                (format!("*{result}"), invoke(&result), output, later)
            }
        };
        self.text += &comment(&function.item.doc, "");
        put!(
            self.text,
            "func {name}(ctx *pulumi.Context, {plain}{options}) ({result}, error) {{\n\treturn {body}\n}}\n"
        );
        put!(self.text, "// {name}Output is {name} for arguments that may not be known yet.");
        put!(
            self.text,
            "func {name}Output(ctx *pulumi.Context, {parameter}{options}) {output} {{\n\t{later_body}\n}}\n"
        );
    }
}
