//! The diagnostic codes of backends, locks, checkpoints and secrets.

plumb_core::declare_codes! {
    /// The backend's URL or one of its settings cannot be used. Plumb keeps state at `file://`, `s3://`,
    /// `gs://`, `azblob://` and `postgres://` URLs, and in Pulumi Cloud at an `https://` one.
    INVALID_BACKEND = "invalid-backend";
    /// The place that holds the state could not be read or written. What had been recorded before is intact.
    STORE_FAILED = "store-failed";
    /// The store turned a request down: the bucket or database does not exist, or the credentials are missing,
    /// have expired, or lack a right. Plumb needs to read, write, list and delete under `.pulumi/`.
    STORE_REFUSED = "store-refused";
    /// The store accepted a conditional write that it should have refused. Plumb relies on those to keep
    /// two updates apart, so it changes nothing there. Reading and exporting still work.
    STORE_CANNOT_FENCE = "store-cannot-fence";
    /// There is no token for the service, or it was refused. A token comes from `PULUMI_ACCESS_TOKEN`, or from
    /// `plumb login` or `pulumi login`.
    NOT_LOGGED_IN = "not-logged-in";
    /// `credentials.json` or `config.json` in the Pulumi home cannot be read or written.
    LOGINS_FILE = "logins-file";
    /// The service did not answer, or failed. What it had taken before is intact.
    SERVICE_FAILED = "service-failed";
    /// The service turned a request down, for the reason that it gives.
    SERVICE_REFUSED = "service-refused";
    /// The service has something to tell its users.
    SERVICE_MESSAGE = "service-message";
    /// The stack's organization requires a policy pack that could not be run, so the update was not started.
    REQUIRED_POLICY = "required-policy";
    /// A service locks a stack only while an update runs. Somebody changed the stack after this command had read
    /// it, so that its preview or its edit no longer holds.
    STATE_CHANGED = "state-changed";
    /// A stack could not be copied from another backend, or not all of it. The source is as it was. A copy that
    /// was cut short takes no update, and `plumb stack migrate` makes it anew.
    MIGRATION = "migration";
    /// A stack is named `<stack>`, `<organization>/<stack>` or `<organization>/<project>/<stack>`. On a
    /// self-managed backend the organization is `organization`. Each part has
    /// at most 100 letters, digits, hyphens, underscores and periods.
    INVALID_STACK_NAME = "invalid-stack-name";
    /// The backend holds no stack of that name. `plumb stack ls` lists those that it holds.
    STACK_NOT_FOUND = "stack-not-found";
    /// The backend already holds a stack of that name.
    STACK_EXISTS = "stack-exists";
    /// Another process is changing the stack, or was and cannot be proved to have ended. `--lock-timeout`
    /// waits for it. `plumb cancel` breaks the lock, and keeps all that its holder had recorded.
    STACK_LOCKED = "stack-locked";
    /// This run's lock was cancelled, or expired and was taken over, so the run can write nothing more.
    LOCK_LOST = "lock-lost";
    /// A checkpoint, an export or another file of the backend is damaged. Plumb leaves it as it is.
    /// Earlier checkpoints are beside it as `.bak`, and under `.pulumi/history` and `.pulumi/backups`.
    CORRUPT_STATE = "corrupt-state";
    /// The state has a format version or a feature that this release of Plumb does not support.
    UNSUPPORTED_STATE = "unsupported-state";
    /// The stack's history has no such version. `plumb stack history` lists those that it has.
    VERSION_NOT_FOUND = "version-not-found";
    /// An unfinished run left a journal, and something that did not know of it has replaced the checkpoint
    /// since. Both are kept. `plumb cancel --set-journal-aside` goes on with the checkpoint, and writes the
    /// state that the journal describes to a file that `plumb stack diff` and `plumb stack import` read.
    JOURNAL_MISMATCH = "journal-mismatch";
    /// A journal that could not be applied was moved out of the way. Nothing was deleted.
    JOURNAL_SET_ASIDE = "journal-set-aside";
    /// An earlier run ended without saving its checkpoint. What it had recorded is now part of the state.
    RUN_RECOVERED = "run-recovered";
    /// The passphrase is not the one that the stack's secrets were encrypted with.
    WRONG_PASSPHRASE = "wrong-passphrase";
    /// A secret could not be encrypted or decrypted: it is damaged, or belongs to another key.
    BAD_SECRET = "bad-secret";
    /// The secrets provider is unknown or badly described, or its key service refused to work.
    SECRETS_PROVIDER_FAILED = "secrets-provider-failed";
}
