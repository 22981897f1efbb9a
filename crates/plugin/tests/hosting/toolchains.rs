//! Runtimes and package managers that take large downloads.

use plumb_core::codes::LOG;
use plumb_engine::Operation;
use plumb_plugin::codes;
use plumb_testkit::tools;
use serde_json::json;

use crate::harness::{App, assert_says, recorder};

fn put_on_path(app: &mut App, folder: &std::path::Path) {
    let path = format!("{}:{}", folder.display(), app.environment.get("PATH").unwrap());
    app.set("PATH", path);
}

async fn install(app: &App) {
    let (events, seen) = recorder();
    let installed = app.host().install_dependencies(&events).await;
    installed.unwrap_or_else(|error| panic!("{error}: {:#?}", seen.lock()));
}

fn java_program(app: &App, body: &str) {
    let source = format!(
        r#"package app;
        import com.pulumi.*; import com.pulumi.resources.*;
        public class App {{
            static CustomResource thing(String name) {{
                return new CustomResource("probe:index:Thing", name, ResourceArgs.Empty, CustomResourceOptions.Empty) {{}};
            }}
            public static void main(String[] arguments) {{ Pulumi.run(ctx -> {{ {body} }}); }}
        }}"#
    );
    app.write("src/main/java/app/App.java", &source);
}

async fn java_goes_through_its_life(mut app: App) -> App {
    app.configure("app:name", "a", false);
    java_program(&app, r#"ctx.export("id", thing(ctx.config().require("name")).id());"#);
    install(&app).await;
    let run = app.up().await.ok();
    assert_eq!(app.outputs(), json!({ "id": "a" }));
    // The SDK's logging library says that it has no logger. The build tool must say nothing.
    assert!(run.printed().iter().all(|line| line.starts_with("SLF4J")), "{:?}", run.printed());
    java_program(&app, r#"throw new IllegalStateException("no good");"#);
    assert_says(app.up().await.error(LOG), "no good");
    java_program(&app, "System.exit(0);");
    assert_says(app.up().await.error(codes::PROGRAM_FAILED), "before it had run to its end");
    java_program(&app, "missing();");
    assert_says(app.up().await.error(codes::BUILD_FAILED), "cannot find symbol");
    assert!(app.find("a").is_some());
    app
}

#[tokio::test]
#[ignore = "needs a JDK and Maven on the PATH, and downloads the SDK"]
async fn java_runs_from_maven_and_from_a_jar() {
    let app = App::new(json!("java"), "python");
    app.write(
        "pom.xml",
        "<project><modelVersion>4.0.0</modelVersion><groupId>app</groupId><artifactId>app</artifactId><version>1</version>
        <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
        <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding><exec.mainClass>app.App</exec.mainClass></properties>
        <dependencies><dependency><groupId>com.pulumi</groupId><artifactId>pulumi</artifactId><version>1.36.1</version></dependency></dependencies>
        </project>",
    );
    let mut app = java_goes_through_its_life(app).await;

    java_program(&app, r#"ctx.export("id", thing("b").id());"#);
    let pack = r#"mvn -q compile dependency:copy-dependencies &&
        (echo Main-Class: app.App; echo Class-Path: .; ls target/dependency/* | sed 's/^/  /') | sed '2s/$/ /' > manifest &&
        jar cfm app.jar manifest -C target/classes ."#;
    let packed = app.environment.in_folder(app.path("")).command("sh").args(["-c", pack]).status().await;
    assert!(packed.unwrap().success());
    app.project.runtime.options.insert("binary".into(), "app.jar".into());
    app.up().await.ok();
    assert!(app.find("a").is_none() && app.find("b").is_some());
}

#[tokio::test]
#[ignore = "downloads Gradle, a JDK and the SDK"]
async fn java_runs_from_a_project_inside_a_gradle_build() {
    let mut app = App::new(json!("java"), "python");
    put_on_path(&mut app, &tools("gradle").join("bin"));
    app.write("../settings.gradle", "rootProject.name = 'root'\ninclude 'app'");
    app.write("../gradle.properties", "org.gradle.daemon=false");
    app.write(
        "build.gradle",
        "plugins { id 'application' }\nrepositories { mavenLocal(); mavenCentral() }\n\
         dependencies { implementation 'com.pulumi:pulumi:1.36.1' }\napplication { mainClass = 'app.App' }",
    );
    java_goes_through_its_life(app).await;
}

/// Pulumi's packages for .NET are not used: the program makes the two requests that a run needs by itself.
#[tokio::test]
#[ignore = "downloads the .NET SDK"]
async fn dotnet_runs_from_a_project_and_from_a_library() {
    let mut app = App::new(json!("dotnet"), "python");
    put_on_path(&mut app, &tools("dotnet").join("lib/dotnet"));
    app.set("DOTNET_CLI_TELEMETRY_OPTOUT", "1");
    app.set("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    app.set("DOTNET_CLI_HOME", app.path("../home"));
    app.write("nuget.config", "<configuration><packageSources><clear/></packageSources></configuration>");
    app.write(
        "app.csproj",
        r#"<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType><UseAppHost>false</UseAppHost>
        <TargetFramework>net8.0</TargetFramework><ImplicitUsings>enable</ImplicitUsings></PropertyGroup></Project>"#,
    );
    app.write("Program.cs", "Missing();");
    assert_says(app.up().await.error(codes::BUILD_FAILED), "'Missing' does not exist");

    app.write("Program.cs", include_str!("Program.cs"));
    app.configure("app:size", "3", false);
    assert_eq!(app.up().await.ok().printed(), [r#"false {"app:size":"3"}"#]);
    app.project.runtime.options.insert("binary".into(), "bin/Debug/net8.0/app.dll".into());
    app.configure("app:fail", "yes", false);
    assert_eq!(app.up().await.error(LOG).message, "no good");
}

#[tokio::test]
#[ignore = "downloads four package managers, and the SDK with each"]
async fn each_package_manager_installs_a_workspace_whose_member_then_runs() {
    for (manager, set, runtime) in [
        ("pnpm", "node-managers", "nodejs"),
        ("yarn", "node-managers", "nodejs"),
        ("yarn", "yarn-modern", "nodejs"),
        ("bun", "node-managers", "bun"),
    ] {
        let mut app =
            App::new(json!({ "name": runtime, "options": { "packagemanager": manager } }), "python");
        put_on_path(&mut app, &tools(set).join("node_modules/.bin"));
        app.write(
            "../package.json",
            r#"{"name": "root", "private": true, "workspaces": ["app", "library"]}"#,
        );
        app.write("../pnpm-workspace.yaml", "packages: [app, library]");
        app.write("../library/package.json", r#"{"name": "library", "version": "1.0.0"}"#);
        app.write("../library/index.js", "exports.name = 'a';");
        let library = if set == "node-managers" && manager == "yarn" { "1.0.0" } else { "workspace:*" };
        let dependencies = json!({ "@pulumi/pulumi": "3.248.0", "library": library });
        app.write(
            "package.json",
            &json!({ "name": "app", "version": "1.0.0", "dependencies": dependencies }).to_string(),
        );
        let source = r#"
            declare const require: any;
            const pulumi = require("@pulumi/pulumi");
            export const id: unknown = new pulumi.CustomResource("probe:index:Thing", require("library").name, {}).id;"#;
        app.write("index.ts", source);
        install(&app).await;
        assert_eq!(app.path("../.pnp.cjs").exists(), set == "yarn-modern");
        app.up().await.ok();
        assert_eq!(app.outputs()["id"], "a", "{manager} of {set}");

        app.write(
            "index.ts",
            &source.replace("export const", "pulumi.output(new Promise(() => {})).apply(() => 1); const"),
        );
        assert!(!app.up().await.succeeded, "{manager} of {set}");
        app.run(Operation::Destroy, false).await.ok();
    }
}

#[tokio::test]
#[ignore = "installs uv, Poetry and the SDK five times"]
async fn each_python_toolchain_installs_and_runs() {
    let manifest = "[project]\nname = 'app'\nversion = '1.0'\nrequires-python = '>=3.10,<4'\n\
        dependencies = ['pulumi']\n[tool.poetry]\npackage-mode = false";
    let (requirements, project) =
        (("requirements.txt", "# The SDK\r\npulumi>=3 # any\r\n"), ("pyproject.toml", manifest));
    let workspace = ("../pyproject.toml", "[tool.uv.workspace]\nmembers = ['app']");
    for (options, files, virtualenv) in [
        (json!({ "virtualenv": ".venv" }), &[requirements][..], "app/.venv"),
        (json!({ "toolchain": "uv" }), &[project], "app/.venv"),
        (json!({ "toolchain": "uv" }), &[project, workspace], ".venv"),
        (json!({ "toolchain": "poetry" }), &[project], "app/.venv"),
        (json!({ "toolchain": "poetry" }), &[requirements], "app/.venv"),
    ] {
        let mut app = App::new(json!({ "name": "python", "options": options }), "python-toolchains");
        app.set("POETRY_VIRTUALENVS_IN_PROJECT", "true");
        files.iter().for_each(|(file, text)| app.write(file, text));
        app.program("import sys; pulumi.export('prefix', sys.prefix)");
        install(&app).await;
        app.up().await.ok();
        assert_eq!(app.outputs()["prefix"], json!(app.project.root.with_file_name(virtualenv)));
    }
}
