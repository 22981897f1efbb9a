//! The commands of Pulumi 3.260, as its source declares them.

/// A command's path, its aliases and its flags. The first row has the flags of all commands. `=` marks a flag that takes
/// a value, and `=?` one that may. Of a command that only drives Pulumi's hosted service, the name alone is listed.
#[rustfmt::skip]
pub const COMMANDS: &[(&str, &str, &str)] = &[
    ("", "", "--cwd/-C= --emoji/-e --fully-qualify-stack-names/-Q --disable-integrity-checking --logflow \
        --logtostderr --non-interactive --tracing= --otel-traces= --profiling= --memprofilerate= --verbose/-v= \
        --color= --tracing-header="),
    ("new", "create setup", "--config/-c= --config-path --description/-d= --dir= --force/-f --generate-only/-g \
        --name/-n= --offline/-o --stack/-s= --yes/-y --secrets-provider= --list-templates/-l --ai= --language= \
        --template-mode/-t --runtime-options= --remote-stack-config"),
    ("config", "", "--show-secrets --open --json/-j --stack/-s= --config-file="),
    ("config get", "", "--json/-j --open --path"),
    ("config remove", "rm delete", "--path"),
    ("config remove-all", "rm-all delete-all", "--path"),
    ("config set", "", "--path --plaintext --secret --type= --raw"),
    ("config set-all", "", "--path --plaintext= --secret= --json="),
    ("config refresh", "", "--force/-f"),
    ("config copy", "cp", "--path --dest/-d="),
    ("config env", "", ""),
    ("config env init", "", "--env= --show-secrets --keep-config --yes/-y"),
    ("config env add", "", "--show-secrets --yes/-y"),
    ("config env remove", "rm delete", "--show-secrets --yes/-y"),
    ("config env list", "ls", "--output= --json/-j"),
    ("stack", "", "--stack/-s= --show-ids/-i --show-urns/-u --show-secrets --show-name --output="),
    ("stack export", "", "--stack/-s= --file= --version= --show-secrets"),
    ("stack graph", "", "--stack/-s= --ignore-parent-edges --ignore-dependency-edges --dependency-edge-color= \
        --parent-edge-color= --short-node-name --dot-fragment="),
    ("stack import", "", "--stack/-s= --force/-f --file="),
    ("stack new", "init create setup", "--stack/-s= --secrets-provider= --copy-config-from= --no-select --teams= \
        --remote-config --yes/-y"),
    ("stack list", "ls", "--all/-a --organization/-o= --project/-p= --tag/-t= --output= --json/-j"),
    ("stack output", "", "--json/-j --shell --stack/-s= --show-secrets"),
    ("stack remove", "rm delete", "--force/-f --yes/-y --stack/-s= --preserve-config --remove-backups"),
    ("stack select", "", "--stack/-s= --create/-c --secrets-provider="),
    ("stack tag", "", "--stack/-s="),
    ("stack tag get", "", ""),
    ("stack tag list", "ls", "--output= --json/-j"),
    ("stack tag remove", "rm delete", ""),
    ("stack tag set", "", ""),
    ("stack rename", "", "--stack/-s="),
    ("stack change-secrets-provider", "", "--stack/-s="),
    ("stack history", "hist", "--stack/-s= --show-secrets --full-dates --page-size= --page= --output= --json/-j"),
    ("stack history events", "", ""),
    ("stack unselect", "", ""),
    ("stack get", "", "--stack/-s= --show-ids/-i --show-urns/-u --show-secrets --show-name --output="),
    ("stack drift", "", ""),
    ("stack schedule", "", ""),
    ("stack webhook", "", ""),
    ("stack migrate", "", "--target= --secrets-provider= --yes/-y --force/-f"),
    ("console", "", ""),
    ("import", "", "--properties= --file/-f= --out/-o= --generate-code --debug/-d --message/-m= --stack/-s= \
        --config-file= --diff --parallel/-p= --preview-only --skip-preview --json/-j --output= \
        --suppress-outputs --urns --suppress-progress --suppress-permalink=? --yes/-y --protect --from= \
        --generate-resources= --skip-plugin-pre-install --event-log= --exec-kind= --exec-agent= --parent= \
        --provider="),
    ("refresh", "", "--run-program --skip-config-validation --debug/-d --expect-no-changes --stack/-s= \
        --config-file= --config/-c= --config-path --message/-m= --target/-t= --exclude/-x= --diff --json/-j \
        --output= --parallel/-p= --preview-only --show-replacement-steps --show-sames --urns --skip-preview/-f \
        --suppress-outputs --suppress-progress --suppress-permalink=? --yes/-y --target-dependents \
        --exclude-dependents --skip-pending-creates --clear-pending-creates --import-pending-creates= \
        --skip-plugin-pre-install --neo --copilot --event-log= --exec-kind= --exec-agent= --client= \
        --override-env= --remote"),
    ("state", "", ""),
    ("state remove", "rm delete", "--stack/-s= --force --yes/-y --all --target-dependents"),
    ("state get", "", "--stack/-s= --show-secrets --output="),
    ("state edit", "update modify", "--stack="),
    ("state move", "mv", "--source= --dest= --yes/-y --include-parents"),
    ("state protect", "", "--stack/-s= --all --yes/-y"),
    ("state rename", "", "--stack/-s= --yes/-y"),
    ("state repair", "", "--stack/-s= --yes/-y"),
    ("state taint", "", "--stack/-s= --yes/-y"),
    ("state upgrade", "", "--yes/-y"),
    ("state unprotect", "", "--stack/-s= --all --yes/-y"),
    ("state untaint", "", "--stack/-s= --all --yes/-y"),
    ("install", "", "--parallel= --reinstall --no-plugins --no-dependencies --use-language-version-tools"),
    ("up", "update", "--debug/-d --expect-no-changes --stack/-s= --config-file= --config/-c= --config-path \
        --secrets-provider= --client= --message/-m= --target/-t= --exclude= --replace= --target-replace= \
        --target-dependents --exclude-dependents --policy-pack= --policy-pack-config= --diff --json/-j \
        --parallel/-p= --refresh/-r=? --run-program --skip-config-validation --show-config \
        --show-policy-remediations --show-replacement-steps --show-sames --show-secrets --show-reads --urns \
        --skip-preview/-f --suppress-outputs --suppress-progress --show-full-output --suppress-permalink=? \
        --yes/-y --continue-on-error --ignore-protect --attach-debugger=? --plan= --strict \
        --skip-plugin-pre-install --neo --neo-task-on-failure --copilot --event-log= --exec-kind= --exec-agent= \
        --output= --override-env= --remote <template>"),
    ("destroy", "down dn", "--run-program --skip-config-validation --debug/-d --remove --stack/-s= \
        --config-file= --config/-c= --config-path --message/-m= --target/-t= --exclude/-x= --target-dependents \
        --exclude-protected --ignore-protect --diff --json/-j --output= --parallel/-p= --preview-only \
        --refresh/-r=? --show-config --show-replacement-steps --show-sames --urns --skip-preview/-f \
        --suppress-outputs --show-full-output --suppress-progress --suppress-permalink=? --continue-on-error \
        --yes/-y --skip-plugin-pre-install --neo --copilot --event-log= --exec-kind= --exec-agent= --client= \
        --override-env= --remote"),
    ("preview", "pre", "--debug/-d --expect-no-changes --stack/-s= --config-file= --config/-c= --config-path \
        --save-plan= --show-secrets --import-file= --client= --message/-m= --target/-t= --exclude/-x= --replace= \
        --target-replace= --target-dependents --exclude-dependents --policy-pack= --policy-pack-config= --diff \
        --json/-j --output= --parallel/-p= --refresh/-r=? --run-program --skip-config-validation --show-config \
        --show-policy-remediations --show-replacement-steps --show-sames --show-reads --urns --suppress-outputs \
        --show-full-output --suppress-progress --suppress-permalink=? --attach-debugger=? \
        --skip-plugin-pre-install --ignore-protect --neo --neo-task-on-failure --copilot --event-log= \
        --exec-kind= --exec-agent= --override-env= --remote"),
    ("cancel", "", "--yes/-y --stack/-s="),
    ("login", "", "--cloud-url/-c= --default-org= --local/-l --insecure --interactive --oidc-token= --oidc-org= \
        --oidc-team= --oidc-user= --oidc-expiration="),
    ("logout", "", "--all --cloud-url/-c= --local/-l"),
    ("whoami", "", "--verbose/-v --output= --json/-j"),
    ("org", "", ""),
    ("org set-default", "", ""),
    ("org get-default", "", ""),
    ("org search", "", ""),
    ("org webhook", "", ""),
    ("org role", "", ""),
    ("org member", "", ""),
    ("org audit-log", "", ""),
    ("org usage", "", ""),
    ("project", "", ""),
    ("project list", "ls", "--organization/-o= --output= --json/-j"),
    ("project new", "create setup", "--config/-c= --config-path --description/-d= --dir= --force/-f \
        --generate-only/-g --name/-n= --offline/-o --stack/-s= --yes/-y --secrets-provider= --list-templates/-l \
        --ai= --language= --template-mode/-t --runtime-options= --remote-stack-config"),
    ("deployment", "", ""),
    ("api", "", ""),
    ("insights", "", ""),
    ("do", "", "--dry-run --show-secrets --output= --stateless --package="),
    ("policy", "", ""),
    ("policy analyze", "", "--stack/-s= --file= --diff --json/-j --policy-pack= --policy-pack-config="),
    ("policy disable", "", ""),
    ("policy enable", "", ""),
    ("policy group", "", ""),
    ("policy install", "", ""),
    ("policy list", "ls", ""),
    ("policy new", "create setup", "--dir= --force/-f --generate-only/-g --offline/-o --runtime-options="),
    ("policy publish", "", ""),
    ("policy remove", "rm delete", ""),
    ("policy validate-config", "", ""),
    ("policy compliance", "", ""),
    ("policy issue", "", ""),
    ("plugin", "", ""),
    ("plugin install", "", "--server= --exact --file/-f= --reinstall --checksum= --parallel="),
    ("plugin list", "ls", "--project/-p --output= --json/-j"),
    ("plugin remove", "rm delete", "--all/-a --yes/-y"),
    ("plugin run", "", "--kind="),
    ("schema", "", ""),
    ("schema check", "", "--allow-dangling-references --server= --extension="),
    ("package", "", ""),
    ("package get-schema", "", "--server= --extension="),
    ("package get-mapping", "", "--out/-o= --server="),
    ("package gen-sdk", "", "--language= --out/-o= --overlays= --version= --local --server= --extension="),
    ("package publish-sdk", "", "--path="),
    ("package pack-sdk", "", ""),
    ("package add", "", "--language= --server= --extension="),
    ("package publish", "", ""),
    ("package remove", "rm delete", ""),
    ("package info", "", "--module/-m= --resource/-r= --function/-f= --server= --extension="),
    ("package new", "create setup", "--description/-d= --dir= --force/-f --generate-only/-g --name/-n= \
        --offline/-o --yes/-y"),
    ("version", "", ""),
    ("about", "", "--stack/-s= --transitive/-t --output= --json/-j"),
    ("about env", "", ""),
    ("gen-completion", "completion", ""),
    ("gen-markdown", "", ""),
    ("convert", "", "--language= --from= --out= --generate-only --mappings= --strict --name="),
    ("watch", "", "--path= --debug/-d --stack/-s= --config-file= --config/-c= --config-path --secrets-provider= \
        --message/-m= --policy-pack= --policy-pack-config= --parallel/-p= --refresh/-r --show-config \
        --show-replacement-steps --show-sames --urns --skip-plugin-pre-install --exec-kind="),
    ("logs", "", "--stack/-s= --config-file= --json/-j --follow/-f --since= --resource/-r="),
    ("logs decrypt", "", "--latest"),
    ("logs list", "ls", "--output="),
    ("logs remove", "rm delete", "--before= --all --yes/-y"),
    ("logs share", "", ""),
    ("template", "", ""),
    ("view-trace", "", "--port="),
    ("convert-trace", "", "--granularity/-g= --otel --ignore-log-spans"),
    ("replay-events", "", "--preview/-p --debug/-d --diff --json/-j --show-config --show-replacement-steps \
        --show-sames --show-reads --suppress-outputs --suppress-progress --delay= --period="),
    ("events", "", ""),
    ("events filter", "", "--changes-only"),
    ("generate-cli-spec", "", "--overrides="),
    ("neo", "", ""),
    ("env", "esc", "--env="),
    ("env init", "new", "--file/-f="),
    ("env clone", "", "--preserve-history --preserve-access --preserve-env-tags --preserve-rev-tags"),
    ("env edit", "update modify", "--editor= --file/-f= --show-secrets --draft="),
    ("env get", "", "--definition --value= --show-secrets"),
    ("env diff", "", "--format/-f= --show-secrets --path="),
    ("env set", "", "--secret --plaintext --string --draft= --file/-f="),
    ("env version", "", ""),
    ("env list", "ls", "--organization/-o= --project/-p= --output="),
    ("env tag", "", ""),
    ("env settings", "", ""),
    ("env provider", "", ""),
    ("env remove", "rm delete", "--yes/-y"),
    ("env open", "", "--lifetime/-l= --format/-f= --draft="),
    ("env open-request", "", ""),
    ("env referrer", "", ""),
    ("env rotate", "", ""),
    ("env run", "", "--lifetime/-l= --draft= --interactive/-i"),
    ("env webhook", "", ""),
    ("env schedule", "", ""),
];
