use plumb_testkit::tools;
use serde_json::json;

use super::workshop;
use crate::harness::App;

const SCHEMA: &str = "# Saved on Windows\r\nname: tiny\r\nresources:\r\n  tiny:index:Café:\r\n    inputProperties:\r\n      no: { type: string }\r\n";

#[test]
fn a_schema_comes_from_any_kind_of_source() {
    let mut app = workshop();
    app.install_lab();
    app.write("tiny.yaml", &format!("\u{feff}{SCHEMA}"));
    let binary =
        "plugins/registry.terraform.io/hashicorp/time/0.14.0/linux_amd64/terraform-provider-time_v0.14.0";
    let binary = tools("terraform").join(binary);
    for (source, name) in [
        (&["random"][..], "random"),
        (&["lab"], "lab"),
        (&["../bin/pulumi-resource-lab"], "lab"),
        (&["../bin"], "lab"),
        (&["tiny.yaml"], "tiny"),
        (&["terraform-provider", "registry.terraform.io/hashicorp/tls", "4.3.0"], "tls"),
        (&[binary.to_str().unwrap()], "time"),
    ] {
        assert_eq!(app.json(&[&["package", "get-schema"], source].concat())["name"], name);
    }
    let schema = app.json(&["package", "get-schema", "./tiny.yaml"]);
    assert_eq!(
        schema["resources"]["tiny:index:Café"]["inputProperties"],
        json!({ "no": { "type": "string" } })
    );
}

#[test]
fn a_bad_source_is_refused_and_nothing_is_written() {
    let app = App::empty();
    app.write("broken.json", "{\"name\": ");
    for (source, expected) in [
        (&["gone.json"][..], "gone.json"),
        (&["broken.json"], "the schema cannot be used"),
        (&["absent"], "plumb plugin install"),
        (&["aws@newest"], "`newest` is not a version"),
        (&["random", "more"], "takes no parameters"),
        (&["hashicorp/aws"], "write `terraform-provider` before it"),
        (&["kubernetes"], "kubeconfig"),
    ] {
        app.fails(&[&["package", "gen-sdk"], source].concat()).says(expected);
    }
    assert!(!app.dir().join("sdk").exists());
}

#[test]
fn gen_sdk_writes_a_folder_for_each_language_with_no_path_out_of_it() {
    let app = App::empty();
    app.ok(&["package", "gen-sdk", "random", "--language", "rust", "--out", "out"]);
    assert!(app.read("out/rust/Cargo.toml").contains("plumb-sdk = { path = \"plumb-sdk\" }"));
    assert!(!app.read("out/rust/plumb-sdk/Cargo.toml").contains("workspace"));
    assert!(!app.dir().join("out/python").exists());
    app.ok(&["package", "gen-sdk", "random", "--out", "out"]).says("out/python").says("out/nodejs");
}

#[test]
fn add_keeps_the_projects_files_as_they_were_written() {
    let app = App::new("# Ours\nname: app\nruntime: nodejs\n");
    app.write("package.json", "{\n    \"name\": \"app\",\n    \"main\": \"index.ts\"\n}\n");
    app.write("deep/tiny.yaml", SCHEMA);
    app.ok(&["-C", "deep", "package", "add", "tiny.yaml", "--no-install"])
        .says("import * as tiny from \"@pulumi/tiny\"");
    assert_eq!(
        app.read("Pulumi.yaml"),
        "# Ours\nname: app\nruntime: nodejs\npackages:\n  tiny: \"./deep/tiny.yaml\"\n"
    );
    let expected = "{\n    \"name\": \"app\",\n    \"main\": \"index.ts\",\n    \"dependencies\": {\n        \"@pulumi/tiny\": \"file:sdks/tiny\"\n    }\n}\n";
    assert_eq!(app.read("package.json"), expected);
}

#[test]
fn install_makes_sdks_again_and_leaves_those_of_pulumi_alone() {
    let app = App::new(
        "name: app\nruntime: nodejs\npackages:\n  random: random\n  theirs: example.com/theirs@1.0.0\n",
    );
    app.write("sdks/theirs/index.ts", "theirs");
    super::silence(&app, "npm");
    app.ok(&["install"]);
    assert!(app.read("sdks/random/index.d.ts").contains("class RandomPet"));
    assert_eq!(app.dir().join("sdks/theirs").read_dir().unwrap().count(), 1);
}

#[test]
fn a_python_program_deploys_through_a_terraform_provider() {
    let mut app = workshop();
    app.add_to_path(&tools("python").join("bin"));
    app.write("Pulumi.yaml", "name: app\nruntime: python\n");
    app.write("requirements.txt", "pulumi\r\nrequests");
    for _ in 0..2 {
        app.ok(&[
            "package",
            "add",
            "--no-install",
            "terraform-provider",
            "registry.terraform.io/hashicorp/local",
        ]);
    }
    assert_eq!(app.read("requirements.txt"), "pulumi\r\nrequests\r\n./sdks/local\r\n");

    app.set_env("PYTHONPATH", app.dir().join("sdks/local"));
    let program = "import pulumi, pulumi_local as local\n\
        note = local.File('note', filename='note.txt', content='hello', file_permission='0600')\n\
        pulumi.export('read', local.get_file_output(note.id.apply(lambda _: 'note.txt')).content_base64)\n";
    app.write("__main__.py", program);
    app.ok(&["stack", "init", "dev"]);
    app.ok(&["up", "--yes"]);
    assert_eq!((app.read("note.txt"), app.outputs()), ("hello".into(), json!({ "read": "aGVsbG8=" })));
}

#[test]
fn a_yaml_program_uses_a_package_from_a_repository() {
    let mut app = App::new("name: app\nruntime: yaml\n");
    app.write("../acme/kit.git/PulumiPlugin.yaml", "name: kit\nruntime: yaml");
    app.write("../acme/kit.git/box.yaml", "components: {Box: {outputs: {word: hello}}}");
    let history = "cd ../acme/kit.git && git init -q && git add . && \
        git -c user.name=a -c user.email=a@example.test commit -qm first && git tag v1.2.0";
    app.spawn(app.command("sh", &["-c", history])).wait().succeeded();
    app.set_env("GIT_CONFIG_COUNT", "1");
    app.set_env("GIT_CONFIG_KEY_0", format!("url.file://{}/.insteadOf", app.root().display()));
    app.set_env("GIT_CONFIG_VALUE_0", "https://example.test/");
    app.set_env("GIT_ALLOW_PROTOCOL", "file");
    app.unset_env("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION");
    app.ok(&["package", "add", "example.test/acme/kit"]);
    let project = app.read("Pulumi.yaml");
    assert!(project.contains("example.test/acme/kit@1.2.0"), "{project}");

    std::fs::remove_dir_all(app.root().join("home/.pulumi/plugins")).unwrap();
    app.write(
        "Pulumi.yaml",
        &format!("{project}resources: {{box: {{type: kit:Box}}}}\noutputs: {{word: '${{box.word}}'}}"),
    );
    app.up();
    assert_eq!(app.outputs(), json!({ "word": "hello" }));
}

#[test]
fn add_gives_a_go_program_an_sdk() {
    let app = App::new("name: app\nruntime: go\n");
    app.install_script("go", "echo \"$@\" > asked");
    app.ok(&["package", "add", "random", "--no-install"])
        .says("import \"example.com/pulumi-random/sdk/go/random\"");
    assert!(app.read("asked").ends_with("-replace=example.com/pulumi-random/sdk/go/random=./sdks/random\n"));
    assert!(app.read("sdks/random/go.mod").contains("module example.com/pulumi-random/sdk/go/random"));
}

#[test]
fn install_generates_the_sdks_of_the_whole_workspace_before_its_package_manager_runs() {
    let node = ("nodejs", "package.json", "npm");
    for ((runtime, manifest, manager), file, text) in [
        (node, "package.json", r#"{"workspaces": ["app", "more/**", "!more/left"]}"#),
        (node, "pnpm-workspace.yaml", "packages: ['./app/', 'more/*', '!more/left']"),
        (
            ("{name: python, options: {toolchain: uv}}", "pyproject.toml", "uv"),
            "pyproject.toml",
            "[tool.uv.workspace]\nmembers = ['app', 'more/*']\nexclude = ['more/left']",
        ),
    ] {
        let app = App::empty();
        app.write(&format!("../{file}"), text);
        for member in ["app", "more/other", "more/left"] {
            app.write(
                &format!("../{member}/Pulumi.yaml"),
                &format!("name: app\nruntime: {runtime}\npackages: {{random: random}}"),
            );
            app.write(&format!("../{member}/{manifest}"), "");
        }
        app.install_script(manager, "ls -d sdks/* ../more/*/sdks/* > seen");
        app.ok(&["install", "--no-plugins"]);
        assert_eq!(app.read("seen"), "../more/other/sdks/random\nsdks/random\n", "{file}");
    }
}

#[test]
#[ignore = "downloads five package managers, and the SDK with each"]
fn a_fresh_clone_of_a_workspace_installs_with_one_command() {
    for (manager, set) in [
        ("npm", "node-managers"),
        ("pnpm", "node-managers"),
        ("yarn", "node-managers"),
        ("yarn", "yarn-modern"),
        ("bun", "node-managers"),
        ("uv", "python-toolchains"),
    ] {
        let mut app = App::empty();
        // Package managers have their settings and caches in the real home.
        std::env::vars()
            .filter(|(name, _)| !name.starts_with("PULUMI_"))
            .for_each(|(name, value)| app.set_env(&name, value));
        app.add_to_path(&tools(set).join(if manager == "uv" { "bin" } else { "node_modules/.bin" }));
        // Yarn 1 would give each generated SDK the newest Pulumi, which may need a newer Node.
        let root = r#"{"name": "root", "private": true, "workspaces": ["app", "other"], "resolutions": {"@pulumi/pulumi": "3.248.0"}}"#;
        app.write("../package.json", root);
        app.write("../pnpm-workspace.yaml", "packages: [app, other]");
        app.write("../pyproject.toml", "[tool.uv.workspace]\nmembers = ['app', 'other']");
        let runtime = match manager {
            "uv" => "{name: python, options: {toolchain: uv}}".to_owned(),
            "bun" => manager.to_owned(),
            _ => format!("{{name: nodejs, options: {{packagemanager: {manager}, typescript: false}}}}"),
        };
        for (member, package) in [("app", "random"), ("other", "command")] {
            let write = |file: &str, text: &str| app.write(&format!("../{member}/{file}"), text);
            write(
                "Pulumi.yaml",
                &format!("name: {member}\nruntime: {runtime}\npackages: {{{package}: {package}}}"),
            );
            let dependencies = json!({ "@pulumi/pulumi": "3.248.0", format!("@pulumi/{package}"): format!("file:sdks/{package}") });
            write(
                "package.json",
                &json!({ "name": member, "version": "1.0.0", "dependencies": dependencies }).to_string(),
            );
            write(
                "pyproject.toml",
                &format!(
                    "[project]\nname = '{member}'\nversion = '1'\nrequires-python = '>=3.10'\ndependencies = ['pulumi', 'pulumi-{package}']\n\
                 [tool.uv.sources]\npulumi-{package} = {{ path = 'sdks/{package}' }}"
                ),
            );
        }
        app.write(
            "index.js",
            "exports.length = new (require('@pulumi/random').RandomPet)('pet', { length: 3 }).length;",
        );
        app.write("__main__.py", "import pulumi, pulumi_random\npulumi.export('length', pulumi_random.RandomPet('pet', length=3).length)");
        app.ok(&["install"]);
        app.ok(&["stack", "init", "dev"]);
        app.up();
        assert_eq!(app.outputs(), json!({ "length": 3 }), "{manager} of {set}");
    }
}

#[test]
fn an_import_into_a_go_project_prints_the_types_of_the_sdk() {
    let app = App::new("name: app\nruntime: {name: go, options: {binary: unbuilt}}\n");
    app.ok(&["import", "random:index/randomString:RandomString", "word", "abc", "--yes"])
        .says("random.NewRandomString(ctx, \"word\", &random.RandomStringArgs{");
}
