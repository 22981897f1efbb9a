//! The workspaces of package managers, which install all their members at once.

use std::path::{Path, PathBuf};

use glob::Pattern;
use serde_json::Value as Json;

/// How many folders `**` stands for at most.
const DEEPEST: usize = 3;

/// The patterns of the members that `folder` lists, if it is the root of a workspace. `!` starts one that excludes.
fn patterns(folder: &Path, runtime: &str) -> Option<Vec<String>> {
    let read = |file: &str| plumb_base::text::read(folder.join(file)).ok();
    let list = |json: &Json| serde_json::from_value::<Vec<String>>(json.clone()).ok();
    match runtime {
        "nodejs" | "bun" => {
            if let Some(text) = read("pnpm-workspace.yaml") {
                return list(&plumb_project::yaml::to_json(&text).ok()?["packages"]);
            }
            let manifest: Json = serde_json::from_str(&read("package.json")?).ok()?;
            list(&manifest["workspaces"]).or_else(|| list(&manifest["workspaces"]["packages"]))
        }
        "python" => {
            let manifest: Json = toml::from_str(&read("pyproject.toml")?).ok()?;
            let workspace = &manifest["tool"]["uv"]["workspace"];
            let excluded =
                list(&workspace["exclude"]).into_iter().flatten().map(|pattern| format!("!{pattern}"));
            Some(list(&workspace["members"])?.into_iter().chain(excluded).collect())
        }
        _ => None,
    }
}

/// The root and the members of the workspace that `folder` belongs to. Empty if there is none.
pub fn around(folder: &Path, runtime: &str) -> Vec<PathBuf> {
    let found = folder.ancestors().find_map(|root| Some((root, patterns(root, runtime)?)));
    let Some((root, patterns)) = found else { return Vec::new() };
    let whole = |pattern: &str| {
        format!(
            "{}/{}",
            Pattern::escape(&root.to_string_lossy()),
            pattern.trim_start_matches("./").trim_end_matches('/')
        )
    };
    let excluded: Vec<_> =
        patterns.iter().filter_map(|pattern| Pattern::new(&whole(pattern.strip_prefix('!')?)).ok()).collect();
    let is_member = |member: &PathBuf| {
        let is_installed =
            member.strip_prefix(root).is_ok_and(|path| path.iter().any(|part| part == "node_modules"));
        member.is_dir() && !is_installed && !excluded.iter().any(|pattern| pattern.matches_path(member))
    };
    // Unbounded, `**` would lead through every installed package, and round the links between members.
    let expand = |pattern: &String| {
        let depths = (1..=DEEPEST).take(if pattern.contains("**") { DEEPEST } else { 1 });
        depths.map(|depth| whole(&pattern.replacen("**", &vec!["*"; depth].join("/"), 1))).collect::<Vec<_>>()
    };
    let included = patterns.iter().filter(|pattern| !pattern.starts_with('!')).flat_map(expand);
    let members = included.flat_map(|pattern| glob::glob(&pattern).into_iter().flatten().flatten());
    let members: Vec<_> = members.filter(is_member).chain([root.to_owned()]).collect();
    let own = folder
        .ancestors()
        .find(|own| ["package.json", "pyproject.toml"].iter().any(|file| own.join(file).exists()));
    if members.iter().any(|member| Some(member.as_path()) == own) { members } else { Vec::new() }
}
