//! Resources and functions.

use serde_json::json;

use super::Generator;
use super::syntax::{Field, FieldNames, RESERVED_ON_RESOURCES, RESERVED_PARAMETERS, docstring};
use super::types::{Annotations, Side, getter};
use crate::model::{Doc, Function, Item, Resource, Returns, Role};
use crate::names::{quote, snake};

const OPTIONS: &str = "opts: _t.Optional[pulumi.ResourceOptions] = None";

/// A description followed by those of the parameters.
fn with_parameters(doc: &Doc, fields: &[Field<'_>]) -> Doc {
    let described = fields.iter().filter(|(_, property)| !property.doc.text.is_empty());
    let lines: String =
        described.map(|(name, property)| format!("\n:param {name}: {}", property.doc.text)).collect();
    Doc { text: format!("{}\n{lines}", doc.text).trim().to_owned(), deprecation: doc.deprecation.clone() }
}

/// The dict that a function or a method sends.
fn arguments(annotations: &Annotations<'_>, fields: &[Field<'_>]) -> String {
    let entries: String = fields
        .iter()
        .map(|field| format!("{}: {}, ", quote(&field.1.key), annotations.value(field)))
        .collect();
    format!("_utilities.present({{{entries}}})")
}

impl Generator<'_> {
    pub(super) fn resource(&mut self, annotations: &Annotations<'_>, resource: &Resource, name: &str) {
        let item = &resource.item;
        let scope = &mut self.namespace(item).scope;
        let (file, args) = (
            scope.claim(snake(name).trim_start_matches('_')),
            scope.claim_family(name, "Init", &["Args"]) + "Args",
        );
        let mut names = FieldNames::reserving(RESERVED_ON_RESOURCES);
        let (inputs, outputs) = (names.of(&resource.inputs), names.of(&resource.outputs));
        let doc = Doc { text: format!("The arguments of a {name}."), deprecation: None };
        self.add(item, &file, &args, &annotations.input_class(&args, &doc, &inputs));

        let base = match resource.role {
            Role::Provider => "ProviderResource",
            Role::Custom => "CustomResource",
            Role::Component => "ComponentResource",
        };
        let mut out = format!("\n\nclass {name}(pulumi.{base}):{}\n", docstring(&item.doc, "    "));
        out += &overloads(annotations, resource, &args, &inputs);
        out += &self.constructor(resource, (name, &args), &inputs, &outputs);
        if resource.role == Role::Custom {
            put!(
                out,
                "\n    @_builtins.staticmethod\n    def get(resource_name: _builtins.str, id: pulumi.Input[_builtins.str], {OPTIONS}) -> {name}:"
            );
            put!(out, "        \"\"\"Reads an object that the stack does not manage.\"\"\"");
            put!(
                out,
                "        return {name}(resource_name, opts=pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(id=id)))  # type: ignore[call-overload, unused-ignore]"
            );
        }
        outputs.iter().for_each(|field| {
            out += &getter(field, &format!("pulumi.Output[{}]", annotations.output(field.1)))
        });
        for method in &resource.methods {
            let fields = FieldNames::reserving(RESERVED_PARAMETERS).of(&method.inputs);
            let (result, class) =
                self.result(annotations, item, &file, method, &format!("{name}{}", method.item.name));
            let (name, doc) =
                (names.scope.claim(&snake(&method.item.name)), with_parameters(&method.item.doc, &fields));
            let parameters = annotations.parameters(&fields, Side::Given, "        ");
            put!(
                out,
                "\n    def {name}(\n        __self__,\n{parameters}    ) -> pulumi.Output[{result}]:{}",
                docstring(&doc, "        ")
            );
            put!(
                out,
                "        return _utilities.call({}, {}, __self__, {class})",
                quote(&method.item.token),
                arguments(annotations, &fields)
            );
        }
        self.add(item, &file, name, &out);
    }

    fn constructor(
        &self,
        resource: &Resource,
        (name, args): (&str, &str),
        inputs: &[Field<'_>],
        outputs: &[Field<'_>],
    ) -> String {
        let mut out = String::from(
            "\n    def __init__(__self__, resource_name: _builtins.str, *args: _t.Any, **kwargs: _t.Any) -> None:\n",
        );
        put!(
            out,
            "        props, opts = _utilities.resource_arguments(\n            {args}, f\"{name} {{resource_name!r}}\", args, kwargs,"
        );
        put!(out, "            outputs={},", json!(Vec::from_iter(outputs.iter().map(|(name, _)| name))));
        let lists = [
            (
                "secret_inputs",
                json!(Vec::from_iter(inputs.iter().filter(|(_, input)| input.secret).map(|(name, _)| name))),
            ),
            ("secret_outputs", json!(resource.secret_outputs())),
            ("replace_on_changes", json!(resource.replace_on_changes())),
            ("aliases", json!(resource.aliases)),
        ];
        lists
            .iter()
            .filter(|(_, list)| *list != json!([]))
            .for_each(|(key, list)| put!(out, "            {key}={list},"));
        let token =
            quote(if resource.role == Role::Provider { &self.package.name } else { &resource.item.token });
        let remote = if resource.role == Role::Component { "remote=True, " } else { "" };
        put!(
            out,
            "        )\n        super().__init__({token}, resource_name, props, opts, {remote}package_ref=_utilities.package_ref())"
        );
        out
    }

    pub(super) fn function(&mut self, annotations: &Annotations<'_>, function: &Function) {
        let item = &function.item;
        let name = self.namespace(item).scope.claim_family(&snake(&item.name), "_", &["", "_output"]);
        // Importing a file of the function's own name would replace the function with it.
        let file = format!("_call_{name}");
        let fields = FieldNames::reserving(RESERVED_PARAMETERS).of(&function.inputs);
        let (result, class) = self.result(annotations, item, &file, function, &item.name);
        let doc = docstring(&with_parameters(&item.doc, &fields), "    ");
        for (suffix, side, result) in
            [("", Side::Plain, result.clone()), ("_output", Side::Given, format!("pulumi.Output[{result}]"))]
        {
            let mut out =
                format!("\n\ndef {name}{suffix}(\n{}", annotations.parameters(&fields, side, "    "));
            put!(out, "    opts: _t.Optional[pulumi.InvokeOptions] = None,\n) -> {result}:{doc}");
            put!(
                out,
                "    return _utilities.invoke{suffix}({}, {}, opts, {class})",
                quote(&item.token),
                arguments(annotations, &fields)
            );
            self.add(item, &file, &format!("{name}{suffix}"), &out);
        }
    }

    /// The annotation of a function's result, and the class that the utilities are to make of it.
    fn result(
        &mut self,
        annotations: &Annotations<'_>,
        owner: &Item,
        file: &str,
        function: &Function,
        stem: &str,
    ) -> (String, String) {
        match &function.returns {
            // It comes back as the provider sent it, so only a scalar is what its type says.
            Returns::Single(of) => {
                (super::types::scalar(of).unwrap_or("_t.Any").to_owned(), "None".to_owned())
            }
            Returns::Object(outputs) => {
                let name = self.namespace(owner).scope.claim_family(stem, "Function", &["Result"]) + "Result";
                self.add(owner, file, &name, &annotations.output_class(&name, &Doc::default(), outputs));
                (name.clone(), name)
            }
        }
    }
}

/// The constructor's two forms: with keywords, and with an object of arguments.
fn overloads(annotations: &Annotations<'_>, resource: &Resource, args: &str, inputs: &[Field<'_>]) -> String {
    let start =
        "\n    @_t.overload\n    def __init__(\n        __self__,\n        resource_name: _builtins.str,\n";
    let star = if inputs.is_empty() { "" } else { "        *,\n" };
    let doc = docstring(&with_parameters(&Doc::default(), inputs), "        ");
    let mut out = format!(
        "{start}        {OPTIONS},\n{star}{}",
        annotations.parameters(inputs, Side::Given, "        ")
    );
    put!(out, "    ) -> None:{doc}\n        ...");
    let is_required = resource.inputs.iter().any(|input| input.must_be_given());
    let args = if is_required { args.to_owned() } else { format!("_t.Optional[{args}] = None") };
    put!(out, "{start}        args: {args},\n        {OPTIONS},\n    ) -> None: ...");
    out
}
