//! The policy packs that are built in.

use plumb_core::CollectMap;

use super::Template;

const NODE_MANIFEST: &str = r#"{
  "name": "${PROJECT}",
  "version": "0.0.1",
  "private": true,
  "main": "index.ts",
  "dependencies": { "@pulumi/policy": "^1.13", "@pulumi/pulumi": "^3" },
  "devDependencies": { "@types/node": "^20", "typescript": "^5" }
}
"#;
const TYPESCRIPT: [(&str, &str); 5] = [
    (Template::POLICY_PACK, "runtime: nodejs\n"),
    ("index.ts", include_str!("../../templates/policy/index.ts.txt")),
    ("package.json", NODE_MANIFEST),
    (
        "tsconfig.json",
        "{ \"compilerOptions\": { \"strict\": true, \"target\": \"es2020\", \"module\": \"commonjs\" } }\n",
    ),
    (".gitignore", "/node_modules/\n"),
];
const PYTHON: [(&str, &str); 4] = [
    (Template::POLICY_PACK, "version: 0.0.1\nruntime:\n  name: python\n  options:\n    virtualenv: venv\n"),
    ("__main__.py", include_str!("../../templates/policy/main.py.txt")),
    ("requirements.txt", "pulumi>=3,<4\npulumi-policy>=1.13,<2\n"),
    (".gitignore", "/venv/\n__pycache__/\n"),
];

impl Template {
    /// A policy pack with one rule, in `typescript` or `python`.
    pub fn policy_pack(language: &str) -> Option<Self> {
        let files = match language {
            "typescript" | "nodejs" => &TYPESCRIPT[..],
            "python" => &PYTHON[..],
            _ => return None,
        };
        let files = files.iter().map(|(path, text)| (path.into(), (text.as_bytes().to_vec(), None)));
        Some(Self { manifest: Self::POLICY_PACK, files: files.collect_map() })
    }
}
