//! What the published SDKs call a type or a property.

use heck::ToSnakeCase;

use super::Language;
use crate::names::{is_among, snake};
use crate::python::KEYWORDS;

pub fn python_name(key: &str) -> String {
    let name = snake(key);
    if is_among(&name, &[KEYWORDS]) { name + "_" } else { name }
}

/// `aws.s3.Bucket` for `aws:s3/bucket:Bucket`, and `kubernetes.networking.v1.Ingress` for an API group's kind.
pub fn class_of(token: &str, language: Language) -> String {
    let mut parts = token.splitn(3, ':');
    let [package, module, class] = [(); 3].map(|()| parts.next().unwrap_or_default());
    if package == "kubernetes" && !has_classes(module.split('/').next().unwrap_or_default()) {
        return "kubernetes.apiextensions.CustomResource".into();
    }
    let mut modules: Vec<&str> = module.split('/').filter_map(|part| part.split('.').next()).collect();
    if modules.len() > 1 && modules.last().is_some_and(|file| file.eq_ignore_ascii_case(class)) {
        modules.pop();
    }
    modules.retain(|module| *module != "index" && !module.is_empty());
    let spell = |module: &&str| match module.to_lowercase() {
        keyword if language == Language::Python && is_among(&keyword, &[KEYWORDS]) => keyword + "_.",
        module => module + ".",
    };
    format!("{}.{}{class}", package.to_snake_case(), modules.iter().map(spell).collect::<String>())
}

/// Whether the Kubernetes SDKs have a class for each kind of this API group.
fn has_classes(group: &str) -> bool {
    let short = group.strip_suffix(".k8s.io").unwrap_or(group);
    !short.contains('.') || matches!(short, "helm.sh" | "rbac.authorization" | "flowcontrol.apiserver")
}
