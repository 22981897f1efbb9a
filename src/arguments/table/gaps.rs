//! What Plumb does about each command, flag and variable of Pulumi's that it has no code for.

use std::fmt;

use self::Support::{Met, Refused, Warned, Works};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Works,
    /// Plumb does what is asked in any case. The text says how.
    Met(&'static str),
    /// It would only change how a run looks or how fast it is, so the command goes on. The text says what to do instead.
    Warned(&'static str),
    /// The text says what to do instead.
    Refused(&'static str),
}

impl fmt::Display for Support {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Works => write!(formatter, "As in Pulumi"),
            Met(how) => write!(formatter, "Not needed: {how}"),
            Warned(remedy) => write!(formatter, "A warning, and no effect: {remedy}"),
            Refused(remedy) => write!(formatter, "Refused: {remedy}"),
        }
    }
}

pub const HOSTED: &str = "run Pulumi for this: it belongs to Pulumi's hosted service";
const SHARED: &str = "run Pulumi for this: it shares the state and the plugins";
const LOGS: &str = "pass -v, which logs to standard error what Plumb does and waits for";
const DEBUGGER: &str = "start the debugger from the program, or through the runtime's options";

/// Commands, with commas between them, and what to do instead.
#[rustfmt::skip]
pub const COMMANDS: &[(&str, &str)] = &[
    ("api, console, deployment, insights, neo, template, stack drift, stack schedule, stack webhook, stack history events, \
      org search, org webhook, org role, org member, org audit-log, org usage, package publish, package remove, logs share, \
      policy disable, policy enable, policy group, policy install, policy list, policy publish, policy remove, \
      policy validate-config, policy compliance, policy issue, env settings, env provider, env open-request, env referrer, \
      env rotate, env webhook, env schedule, env version, env tag", HOSTED),
    ("convert, do, plugin run, package get-mapping, package new, package pack-sdk, package publish-sdk, schema", SHARED),
    ("env clone, env diff, env edit", "work on the environment's file, or run `plumb env set`; for one in Pulumi Cloud, run Pulumi"),
    ("config env init", "run `plumb env init NAME`, set its values with `plumb env set`, and run `plumb config env add NAME`"),
    ("policy analyze", "run `plumb preview --policy-pack FOLDER`"),
    ("logs", "use the cloud's own tools for a resource's logs, and -v for Plumb's"),
    ("view-trace, convert-trace", LOGS),
    ("replay-events, events", "run `plumb preview --json`, or Pulumi on the event log"),
    ("gen-markdown, generate-cli-spec", "read docs/command-reference.md, or run `plumb help COMMAND`"),
];

/// The commands, or none for all that have such a flag; the flags; and what happens. The first that fits counts.
#[rustfmt::skip]
pub const FLAGS: &[(&str, &str, Support)] = &[
    ("", "--logtostderr", Met("logs always go to standard error")),
    ("", "--suppress-permalink", Met("no link is printed")),
    ("", "--skip-plugin-pre-install", Met("a plugin is installed when it is first needed")),
    ("", "--suppress-progress", Met("no progress dots are printed")),
    ("", "--show-policy-remediations", Met("remediations are always listed")),
    ("", "--show-reads", Met("a read is listed when it finds something new")),
    ("stack history", "--full-dates", Met("dates are always full")),
    ("new, project new", "--template-mode", Met("a project always comes from a template")),
    ("", "--emoji", Warned("leave it out")),
    ("", "--logflow --tracing --tracing-header --otel-traces --profiling --memprofilerate", Warned(LOGS)),
    ("", "--neo --copilot --neo-task-on-failure", Warned("run `plumb explain CODE` on an error")),
    ("", "--show-config", Warned("run `plumb config`")),
    ("", "--show-replacement-steps --show-full-output", Warned("pass --diff, or --json for every step and value")),
    ("", "--skip-pending-creates", Warned("leave it out: a pending create is settled only with proof")),
    ("install, plugin install", "--parallel", Warned("leave it out")),
    ("config env add, config env remove", "--show-secrets", Warned("run `plumb config --show-secrets` afterwards")),
    ("login", "--interactive", Warned("name the backend: `plumb login URL`")),
    ("", "--override-env", Refused("change the stack's imports with `plumb config env add` and `rm`, or pass --config-file")),
    ("env", "--env", Refused("give the environment's name as the first argument")),
    ("env open, env run", "--lifetime", Refused("leave it out, and set the duration in the environment's login")),
    ("package add", "--language", Refused("run it in the project, or run `plumb package gen-sdk --language`")),
    ("package gen-sdk", "--version", Refused("write the version after the source, as in `NAME@1.2.3`, or into the schema")),
    ("", "--disable-integrity-checking", Refused("mend the state with `plumb state repair` or `plumb state edit`")),
    ("", "--attach-debugger", Refused(DEBUGGER)),
    ("", "--remote --remote-config --remote-stack-config --teams --ai --draft", Refused(HOSTED)),
    ("up", "<template>", Refused("run `plumb new TEMPLATE`, then `plumb up`")),
    ("up", "--strict", Refused("run `plumb preview --save-plan FILE`, then `plumb up --plan FILE`")),
    ("", "--use-language-version-tools", Refused("put the version that you want first on the PATH")),
    ("about", "--transitive", Refused("ask the language's package manager, as with `npm ls --all`")),
    ("import", "--generate-resources", Refused("leave it out, and write the code with --out")),
    ("package gen-sdk", "--overlays", Refused("copy the files into the SDK afterwards")),
    ("stack graph", "--short-node-name", Met("nodes always bear short names")),
];

/// The commands that run the engine.
const RUNS: &str = "up, preview, refresh, destroy, import, watch";
const NEW: &str = "new, project new, policy new";

/// The commands that heed them, or none for all; the variables, without `PULUMI_`; and what happens.
#[rustfmt::skip]
pub const VARIABLES: &[(&str, &str, Support)] = &[
    ("", "HOME CREDENTIALS_PATH BACKEND_URL API ACCESS_TOKEN DEFAULT_ORGANIZATION STACK SKIP_CONFIRMATIONS \
          CONFIG_PASSPHRASE CONFIG_PASSPHRASE_FILE CLOUD_SECRET_OVERRIDE PARALLEL CONTINUE_ON_ERROR RUN_PROGRAM \
          ENABLE_STREAMING_JSON_PREVIEW IGNORE_AMBIENT_PLUGINS DISABLE_AUTOMATIC_PLUGIN_ACQUISITION \
          PLUGIN_DOWNLOAD_URL_OVERRIDES DEBUG_PROVIDERS PREFER_YARN PYTHON_CMD DISABLE_JOURNALING DIY_BACKEND_GZIP DIY_BACKEND_ZSTD \
          DIY_BACKEND_LEGACY_LAYOUT DIY_BACKEND_RETAIN_CHECKPOINTS DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS \
          SELF_MANAGED_STATE_GZIP SELF_MANAGED_STATE_ZSTD SELF_MANAGED_STATE_LEGACY_LAYOUT RETAIN_CHECKPOINTS \
          DISABLE_CHECKPOINT_BACKUPS DISABLE_CI_DETECTION", Works),
    ("", "CI_SYSTEM CI_BRANCH_NAME CI_BUILD_ID CI_BUILD_NUMBER CI_BUILD_TYPE CI_BUILD_URL CI_PULL_REQUEST_SHA PR_NUMBER \
          COMMIT_MESSAGE GIT_COMMIT_MESSAGE GIT_HEAD GIT_HEAD_NAME GIT_AUTHOR GIT_AUTHOR_EMAIL GIT_COMMITTER \
          GIT_COMMITTER_EMAIL VCS_REPO_KIND VCS_REPO_NAME VCS_REPO_OWNER VCS_REPO_ROOT", Works),
    ("", "ERROR_OUTPUT_STRING ERROR_ON_DEPENDENCY_CYCLES AUTOMATION_API_SKIP_VERSION_CHECK", Met("the program's SDK reads them")),
    ("", "EXPERIMENTAL", Met("no command is held back")),
    ("", "SKIP_UPDATE_CHECK", Met("Plumb never looks for a newer release")),
    ("", "SUPPRESS_NEO_LINK SUPPRESS_COPILOT_LINK", Met("no such link is printed")),
    ("", "DIY_BACKEND_NO_LEGACY_WARNING SELF_MANAGED_STATE_NO_LEGACY_WARNING DIY_BACKEND_IGNORE_DEPRECATION_ERROR", Met("the legacy layout works, with no warning")),
    ("", "SKIP_CHECKPOINTS", Met("the checkpoint is written once, at the end of a run")),
    ("", "PARALLEL_DIFF PARALLEL_ANALYZE DIY_BACKEND_PARALLEL", Met("that work is always done in parallel")),
    ("", "FALLBACK_TO_STATE_SECRETS_MANAGER", Met("the state's key serves when the config file names none")),
    ("", "DISABLE_REGISTRY_RESOLVE", Met("Pulumi's registry is never asked")),
    ("", "LOG_ROTATION_MAX_AGE_DAYS LOG_ROTATION_MAX_TOTAL_MB", Met("no log files are written")),
    (RUNS, "DEV DEBUG_COMMANDS DEBUG_GRPC TRACING_HEADER TRACING_NO_PAYLOADS TRACING_MEMSTATS_POLL_INTERVAL \
            LOG_OTLP_ENDPOINT OTEL_EXPORTER_OTLP_ENDPOINT", Warned(LOGS)),
    (RUNS, "NEO COPILOT NEO_SUMMARY_MODEL NEO_SUMMARY_MAXLEN COPILOT_SUMMARY_MODEL COPILOT_SUMMARY_MAXLEN AGENT_MODEL \
            EPHEMERAL_AGENT_ACCOUNT DISABLE_SECRET_CACHE JOURNALING_BATCH_SIZE JOURNALING_BATCH_PERIOD \
            OPTIMIZED_CHECKPOINT_PATCH GOROUTINE_PANIC_RECOVERY GO_USE_RUN DISABLE_VALIDATION CONSOLE_DOMAIN", Warned("unset it")),
    (RUNS, "DEBUG_LANGUAGES", Refused(DEBUGGER)),
    (RUNS, "ENABLE_LEGACY_DIFF ENABLE_LEGACY_REFRESH_DIFF DISABLE_PROVIDER_PREVIEW LEGACY_PROVIDER_PREVIEW DISABLE_RESOURCE_REFERENCES \
            DISABLE_OUTPUT_VALUES DISABLE_REFRESH_BEFORE_UPDATE ENABLE_LEGACY_PLUGIN_SEARCH LANGUAGE_NODEJS_RUN_PATH",
        Refused("unset it, and check with `plumb preview` that the stack can do without")),
    ("login", "CREDENTIAL_STORE", Warned("set PULUMI_ACCESS_TOKEN, to keep a token off the disk")),
    (NEW, "TEMPLATE_PATH TEMPLATE_GIT_REPOSITORY TEMPLATE_BRANCH POLICY_TEMPLATE_PATH POLICY_TEMPLATE_GIT_REPOSITORY \
           POLICY_TEMPLATE_BRANCH PACKAGE_TEMPLATE_PATH PACKAGE_TEMPLATE_GIT_REPOSITORY PACKAGE_TEMPLATE_BRANCH",
        Warned("name the template by its folder or its git URL")),
    (NEW, "GITSSH_PASSPHRASE", Warned("add the key to ssh-agent")),
];
