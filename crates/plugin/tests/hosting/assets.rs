//! Asset and archive hashes, against those that Pulumi itself computes.

use std::process::Command;

use plumb_plugin::codes;
use plumb_testkit::tools;
use serde_json::Value as Json;

use crate::harness::{App, assert_says};

/// Names on each side of every limit of a tar header.
const PROGRAM: &str = "
    import os, shutil
    from pulumi import AssetArchive, FileArchive, FileAsset, RemoteAsset, StringAsset
    names = ['a', 'é/ü.txt', 'n' * 100, 'n' * 101, 'p' * 155 + '/' + 'n' * 100, 'p' * 156 + '/n', 'p' * 99 + '/' + 'n' * 101]
    names += ['é' + 'n' * size for size in range(86, 94)] + ['d/' * 130 + 'n']
    if not os.path.exists('site.zip'):
        os.symlink('a.txt', 'site/link')
        os.symlink('a', 'site/folder-link')
        for kind in ['zip', 'gztar']: shutil.make_archive('site', kind, 'site/a')
    pulumi.export('all', {
        'text': StringAsset('text'), 'file': FileAsset('site/a.txt'), 'uri': RemoteAsset('file://' + os.path.abspath('site/a.txt')),
        'folder': FileArchive('site'), 'zip': FileArchive('site.zip'), 'empty': AssetArchive({}),
        'nested': AssetArchive({'.': FileArchive('site'), 'a.txt': StringAsset('hidden'), 'z': FileArchive('site.zip'), 't/': FileArchive('site.tar.gz')}),
        **{f'name{index}': AssetArchive({name: StringAsset('x' * 512)}) for index, name in enumerate(names)},
    })";

#[tokio::test]
async fn hashes_are_those_that_pulumi_computes() {
    let mut app = App::python(PROGRAM);
    app.write("Pulumi.yaml", "name: app\nruntime: python");
    for file in ["a.txt", "a/b.txt", "a/c/d", "a-b", ".pulumi/skipped", ".hidden"] {
        app.write(&format!("site/{file}"), file);
    }
    let pulumi = |arguments: &[&str]| {
        let path = [tools("python").join("bin"), tools("pulumi").join("bin")];
        let output = Command::new(tools("pulumi").join("bin/pulumi"))
            .args(arguments)
            .current_dir(app.path(""))
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("PULUMI_HOME", app.path("../home"))
            .env("PULUMI_BACKEND_URL", format!("file://{}", app.path("").display()))
            .envs(
                ["CONFIG_PASSPHRASE", "SKIP_UPDATE_CHECK", "DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"]
                    .map(|name| (format!("PULUMI_{name}"), "1")),
            )
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    };
    pulumi(&["stack", "init", "dev"]);
    pulumi(&["up", "--yes", "--skip-preview"]);
    let theirs: Json = serde_json::from_slice(&pulumi(&["stack", "output", "all", "--json"])).unwrap();
    app.up().await.ok();
    let ours = &app.outputs()["all"];
    assert_eq!(theirs.as_object().unwrap().len(), 23);
    for (key, expected) in theirs.as_object().unwrap() {
        assert_eq!(ours[key]["hash"].as_str(), Some(expected["hash"].as_str().unwrap()), "{key}");
    }
    assert_eq!(ours["nested"], theirs["nested"]);
}

#[tokio::test]
async fn a_missing_file_is_named() {
    let run = App::python("thing('a', value=pulumi.FileAsset('gone.txt'))").up().await;
    assert_says(run.error(codes::ASSET_UNREADABLE), "gone.txt");
}
