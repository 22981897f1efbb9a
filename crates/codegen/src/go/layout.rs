//! What each member of a package is called in Go, and how a type is written. The names are those of Pulumi's SDKs.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Item, Module, Named, Package, Property, Returns, Shape, Type};
use crate::names::{Scope, pascal};

const OF_OBJECT: [&str; 12] = [
    "",
    "Args",
    "Input",
    "PtrInput",
    "Output",
    "PtrOutput",
    "Array",
    "ArrayInput",
    "ArrayOutput",
    "Map",
    "MapInput",
    "MapOutput",
];
const OF_FUNCTION: [&str; 6] = ["", "Args", "Output", "OutputArgs", "Result", "ResultOutput"];
/// What the SDK's own structs bring to those that embed them, and the methods that generated ones have.
const MEMBERS: &[&str] =
    &["ApplyT ApplyTWithContext CustomResourceState Elem ElementType GetProvider ID IsInputOf \
    OutputState ProviderResourceState PulumiResourceName PulumiResourceType ResourceState URN"];

pub struct Layout<'a> {
    pub package: &'a Package,
    pub types: Vec<String>,
    pub resources: Vec<ResourceNames>,
    pub functions: Vec<String>,
    /// The names that are taken in each module.
    pub scopes: BTreeMap<&'a Module, Scope>,
    /// Go allows no cycle of imports, so a type that would close one goes untyped.
    imports: BTreeMap<&'a Module, BTreeSet<&'a Module>>,
    /// The objects that stand in an `Array` or a `Map` somewhere.
    pub collected: BTreeSet<(usize, &'static str)>,
}

pub struct ResourceNames {
    pub own: String,
    pub new: String,
    pub get: String,
    /// Of each method, the start of the names of its types.
    pub methods: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Base {
    /// Its plain type, and its name in the SDK.
    Scalar(&'static str, &'static str),
    Asset(&'static str),
    Object(usize),
    Any,
}

pub struct GoType {
    pub base: Base,
    /// `Array` or `Map`, from the inside out.
    pub layers: Vec<&'static str>,
}

pub fn exported(name: &str) -> String {
    pascal(name).replacen('_', "X", 1)
}

/// Each property that a tag can name, with its field, and the scope that holds those.
pub fn fields(properties: &[Property]) -> (Vec<(String, &Property)>, Scope) {
    let mut scope = Scope::reserving(MEMBERS);
    let usable = properties.iter().filter(|property| !property.key.is_empty());
    (usable.map(|property| (scope.claim(&exported(&property.key)), property)).collect(), scope)
}

impl<'a> Layout<'a> {
    pub fn new(package: &'a Package) -> Self {
        let mut scopes = BTreeMap::<_, Scope>::new();
        let mut claim = |item: &'a Item, name: &str, second_choice: &str, suffixes: &[&str]| {
            scopes.entry(&item.module).or_default().claim_family(name, second_choice, suffixes)
        };
        let resources = package.resources.iter().map(|resource| {
            let item = &resource.item;
            let own = claim(item, &exported(&item.name), "Resource", &["", "Args", "State"]);
            let [new, get] = ["New", "Get"].map(|verb| claim(item, &format!("{verb}{own}"), "_", &[""]));
            let methods =
                resource.methods.iter().map(|method| format!("{own}{}", exported(&method.item.name)));
            let methods = methods.map(|stem| claim(item, &stem, "Method", &OF_FUNCTION[1..])).collect();
            ResourceNames { own, new, get, methods }
        });
        let resources: Vec<_> = resources.collect();
        let getters: BTreeSet<_> = package
            .resources
            .iter()
            .zip(&resources)
            .map(|(own, names)| (&own.item.module, &names.get))
            .collect();
        let functions = package.functions.iter().map(|function| {
            let name = exported(&function.item.name);
            let is_taken = getters.contains(&(&function.item.module, &name));
            let name = if is_taken { name.replacen("Get", "Lookup", 1) } else { name };
            claim(&function.item, &name, "Function", &OF_FUNCTION)
        });
        let functions = functions.collect();
        let types = package
            .types
            .iter()
            .map(|named| claim(&named.item, &exported(&named.item.name), "Type", &OF_OBJECT));
        let types = types.collect();
        let (imports, collected) = Default::default();
        let mut layout = Self { package, types, resources, functions, scopes, imports, collected };
        layout.follow_references();
        layout
    }

    fn follow_references(&mut self) {
        let package = self.package;
        let mut uses: Vec<(&Module, &[Property])> = Vec::new();
        uses.extend(package.types.iter().map(|named| (&named.item.module, named.properties())));
        let mut functions: Vec<_> =
            package.functions.iter().map(|function| (&function.item.module, function)).collect();
        for resource in &package.resources {
            let module = &resource.item.module;
            uses.extend([(module, &*resource.inputs), (module, &resource.outputs)]);
            functions.extend(resource.methods.iter().map(|method| (module, method)));
        }
        for (module, function) in functions {
            uses.push((module, &function.inputs));
            if let Returns::Object(outputs) = &function.returns {
                uses.push((module, outputs));
            }
        }
        for (from, property) in
            uses.into_iter().flat_map(|(from, all)| all.iter().map(move |one| (from, one)))
        {
            property.of.walk(&mut |part| {
                if let Type::Named(index) = part {
                    let to = &package.types[*index].item.module;
                    if !self.sees(from, to) && !self.reaches(to, from) {
                        self.imports.entry(from).or_default().insert(to);
                    }
                }
            });
            if let GoType { base: Base::Object(index), layers } = self.of(&property.of, from) {
                self.collected.extend(layers.first().map(|layer| (index, *layer)));
            }
        }
    }

    fn sees(&self, from: &Module, to: &Module) -> bool {
        from == to || self.imports.get(from).is_some_and(|imports| imports.contains(to))
    }

    fn reaches(&self, from: &'a Module, to: &Module) -> bool {
        let (mut seen, mut left) = (BTreeSet::new(), vec![from]);
        while let Some(module) = left.pop() {
            if seen.insert(module) {
                left.extend(self.imports.get(module).into_iter().flatten());
            }
        }
        seen.contains(to)
    }

    /// A type as the module `from` sees it.
    pub fn of(&self, ty: &Type, from: &Module) -> GoType {
        let base = match ty {
            Type::String => Base::Scalar("string", "String"),
            Type::Integer => Base::Scalar("int", "Int"),
            Type::Number => Base::Scalar("float64", "Float64"),
            Type::Boolean => Base::Scalar("bool", "Bool"),
            Type::Asset => Base::Asset("AssetOrArchive"),
            Type::Archive => Base::Asset("Archive"),
            Type::Named(index) => match &self.package.types[*index] {
                Named { shape: Shape::Enum(of, _), .. } => return self.of(of, from),
                named if self.sees(from, &named.item.module) => Base::Object(*index),
                _ => Base::Any,
            },
            Type::List(inner) | Type::Map(inner) => {
                let mut inner = self.of(inner, from);
                // The SDK has types for three layers.
                if inner.layers.len() == if matches!(inner.base, Base::Object(_)) { 1 } else { 3 } {
                    inner = GoType { base: Base::Any, layers: Vec::new() };
                }
                inner.layers.push(if matches!(ty, Type::List(_)) { "Array" } else { "Map" });
                return inner;
            }
            Type::Any | Type::Resource(_) | Type::Union(_) => Base::Any,
        };
        GoType { base, layers: Vec::new() }
    }
}

impl GoType {
    /// Whether an absent value needs a pointer.
    fn points(&self, required: bool) -> bool {
        !required && self.layers.is_empty() && matches!(self.base, Base::Scalar(..) | Base::Object(_))
    }

    /// `object` names an object's type.
    pub fn plain(&self, required: bool, object: impl FnOnce(usize) -> String) -> String {
        let layers =
            self.layers.iter().rev().map(|layer| if *layer == "Array" { "[]" } else { "map[string]" });
        let base = match self.base {
            Base::Scalar(plain, _) => plain.to_owned(),
            Base::Asset(name) => format!("pulumi.{name}"),
            Base::Object(index) => object(index),
            Base::Any => "any".to_owned(),
        };
        format!("{}{}{base}", if self.points(required) { "*" } else { "" }, layers.collect::<String>())
    }

    /// What comes before `Input` or `Output` in the name of such a type.
    pub fn stem(&self, required: bool, object: impl FnOnce(usize) -> String) -> String {
        let base = match self.base {
            Base::Scalar(_, name) | Base::Asset(name) => format!("pulumi.{name}"),
            Base::Object(index) => object(index),
            Base::Any => format!("pulumi.{}", if self.layers.is_empty() { "Any" } else { "" }),
        };
        format!("{base}{}{}", self.layers.concat(), if self.points(required) { "Ptr" } else { "" })
    }
}
