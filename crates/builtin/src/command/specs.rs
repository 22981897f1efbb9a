//! The `local` module of the `command` package.

use crate::spec::Type::{AnyList, Archive, AssetMap, Flag, Text, TextList, TextMap};
use crate::spec::{Field, PackageSpec, Spec};

pub(crate) const PACKAGE: PackageSpec = PackageSpec {
    name: "command",
    version: "1.2.1",
    doc: "Commands that run on the machine that deploys.",
    module_format: "(.*)",
    resources: &[&COMMAND],
    functions: &[&RUN],
};

pub(super) const COMMAND: Spec = Spec {
    token: "command:local:Command",
    doc: "Runs one command when it is created, one when its inputs change and one when it is deleted.",
    inputs: &[
        &[
            Field::optional(
                "create",
                Text,
                "The command for creation, and for changes if there is no `update`.",
            ),
            Field::optional("update", Text, "The command for a change of inputs."),
            Field::optional("delete", Text, "The command for deletion."),
            Field::optional("triggers", AnyList, "A change of any of these replaces the resource.")
                .replacing(),
        ],
        SETTINGS,
    ],
    results: RESULTS,
};

pub(super) const RUN: Spec = Spec {
    token: "command:local:run",
    doc: "Runs a command each time that the program runs, in previews too.",
    inputs: &[&[Field::required("command", Text, "The command.")], SETTINGS],
    results: RESULTS,
};

const SETTINGS: &[Field] = &[
    Field::optional("interpreter", TextList, "What the command is appended to. `/bin/sh -c` by default."),
    Field::optional("dir", Text, "The folder to run in. The program's by default."),
    Field::optional("environment", TextMap, "Variables to add to the environment."),
    Field::optional("stdin", Text, "What the command reads."),
    Field::optional(
        "logging",
        Text,
        "What to show: `stdoutAndStderr` (the default), `stdout`, `stderr` or `none`.",
    ),
    Field::optional(
        "assetPaths",
        TextList,
        "Globs for the files of `assets`. One that starts with `!` excludes.",
    ),
    Field::optional(
        "archivePaths",
        TextList,
        "Globs for the files of `archive`, written as in `assetPaths`.",
    ),
    Field::optional(
        "addPreviousOutputInEnv",
        Flag,
        "Whether the last run's output is in `PULUMI_COMMAND_STDOUT` and `PULUMI_COMMAND_STDERR`. On by default.",
    ),
];

const RESULTS: &[Field] = &[
    Field::required("stdout", Text, "What the command printed, without its last newline."),
    Field::required("stderr", Text, "What the command printed as errors, without its last newline."),
    Field::optional("assets", AssetMap, "The files that match `assetPaths`, by their path from `dir`."),
    Field::optional("archive", Archive, "The files that match `archivePaths`."),
];
