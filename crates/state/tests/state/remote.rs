//! What is particular to each remote store: its URL, its credentials and its layout.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_state::codes;
use plumb_teststores::{Fault, Kind, Place, azure_sas, free_port};

use crate::support::*;

#[tokio::test]
async fn a_store_that_ignores_conditions_is_read_but_not_changed() {
    for (condition, ignored) in
        [("ifGenerationMatch=0", "ifGenerationMatcX=0"), ("ifGenerationMatch=1", "ifGenerationMatcX=1")]
    {
        let (site, stack) = Site::new(Kind::Gcs).await;
        site.proxy().set(Fault::Rewrite(condition, ignored));
        failure(stack.lock(NOW).await, codes::STORE_CANNOT_FENCE);
        assert!(names(&stack).await.is_empty() && !stack.is_locked().await.unwrap());
    }
}

#[tokio::test]
async fn wrong_credentials_and_missing_buckets_are_named_without_a_password() {
    let wrong_key = BASE64_STANDARD.encode("hunter2-wrong");
    for (kind, from, to, variables) in [
        (Kind::S3, "", "", &[("AWS_SECRET_ACCESS_KEY", "hunter2-wrong")][..]),
        (Kind::S3, "://state", "://absent", &[]),
        (Kind::Gcs, "://state", "://absent", &[]),
        (Kind::Azure, "://state", "://absent", &[]),
        (Kind::Azure, "", "", &[("AZURE_STORAGE_KEY", &wrong_key)]),
        (
            Kind::Azure,
            "",
            "",
            &[("AZURE_STORAGE_KEY", ""), ("AZURE_STORAGE_SAS_TOKEN", "sv=2019-12-12&sig=hunter2")],
        ),
        (Kind::Postgres, "hunter2@", "hunter2-wrong@", &[]),
        (Kind::Postgres, "/postgres?", "/absent?", &[]),
    ] {
        let site = Site::empty(kind);
        let error = site.open(&site.place.url.replacen(from, to, 1), variables).await.err().unwrap();
        assert_eq!(error.code, codes::STORE_REFUSED, "{kind:?}: {error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_wrong_url_is_refused_by_name_and_without_a_password() {
    let site = Site::empty(Kind::S3);
    let closed = format!("postgres://me:hunter2@127.0.0.1:{}/db", free_port());
    for (url, reason) in [
        (format!("{}&colour=red", site.place.url), "\"colour\" is not supported"),
        (format!("{}&anonymous=perhaps", site.place.url), "neither true nor false"),
        (format!("{closed}?table=a;b"), "only letters"),
        (format!("{closed}?require_auth=scram-sha-256"), "`require_auth` is not supported"),
        (format!("{}&prefix=../other/", site.place.url), "`..`"),
        (format!("{}&prefix=a/&prefix=b/", site.place.url), "two values"),
        ("file://.?colour=red".into(), "\"colour\" is not supported"),
        (closed.replace("hunter2", "hun/hunter2"), "not a URL"),
        (closed.replace("hunter2", "hunter2#x"), "not a URL"),
        (closed.replace("postgres", "mysql"), "not a kind of backend"),
        (closed, "refused"),
        ("azblob://state".into(), "AZURE_STORAGE_ACCOUNT"),
        ("file:///no/such/folder".into(), "No such file"),
    ] {
        let error = site.open(&url, &[]).await.err().unwrap();
        assert!(
            error.message.contains(reason) && !format!("{error:?}").contains("hunter2"),
            "{url}: {error}"
        );
    }
}

#[tokio::test]
async fn azure_takes_a_signature_and_a_connection_string() {
    let (site, stack) = Site::new(Kind::Azure).await;
    let (account, key) =
        (&site.place.variables["AZURE_STORAGE_ACCOUNT"], &site.place.variables["AZURE_STORAGE_KEY"]);
    let connection = format!(
        "AccountName={account};AccountKey={key};BlobEndpoint=http://127.0.0.1:{}/{account};",
        site.proxy().port
    );
    let no_key = ("AZURE_STORAGE_KEY", "");
    let signed = site.stack(&[no_key, ("AZURE_STORAGE_SAS_TOKEN", &azure_sas())]).await;
    let bare_url = site.place.url.split('?').next().unwrap();
    let connected = site
        .open(
            bare_url,
            &[no_key, ("AZURE_STORAGE_ACCOUNT", ""), ("AZURE_STORAGE_CONNECTION_STRING", &connection)],
        )
        .await;
    for (name, stack) in [("a", signed), ("b", dev(&connected.unwrap()))] {
        let mut run = Run::start(&stack).await;
        run.create(name).await.unwrap();
        run.finish().await.unwrap();
    }
    assert_eq!(names(&stack).await, ["a", "b"]);
}

/// Pulumi's storage library puts the option before the URL's path, and adds no slash.
#[tokio::test]
async fn a_prefix_leads_to_another_backend_in_every_store() {
    for kind in [Kind::File, Kind::S3, Kind::Gcs, Kind::Azure, Kind::Postgres] {
        let (site, outer) = Site::new(kind).await;
        save(&outer, snapshot_of([thing("outer")])).await;
        let (url, name) = (&site.place.url, &site.place.name);
        let prefixed = format!("{url}{}prefix=Équipe+{name}/a-", if url.contains('?') { '&' } else { '?' });
        let inner = dev(&site.open(&prefixed, &[]).await.unwrap());
        failure(inner.read().await, codes::STACK_NOT_FOUND);
        inner.create(Some(&provider())).await.unwrap();
        let mut run = Run::start(&inner).await;
        run.create("inner").await.unwrap();
        run.finish().await.unwrap();
        assert_eq!([names(&outer).await, names(&inner).await], [["outer"], ["inner"]], "{kind:?}");
        match kind {
            Kind::File => {
                assert!(site.place.folder.path().join(format!("Équipe {name}/a-.pulumi/meta.yaml")).exists())
            }
            Kind::Postgres => {}
            _ => {
                let by_path = url.replacen(name, &format!("%C3%89quipe%20{name}/a-{name}"), 1);
                assert_eq!(
                    names(&dev(&site.open(&by_path, &[]).await.unwrap())).await,
                    ["inner"],
                    "{kind:?}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_folder_is_made_on_request_with_the_mode_that_is_asked_for() {
    use std::os::unix::fs::MetadataExt;
    let site = Site::empty(Kind::File);
    let url = format!("{}/new?create_dir=1&dir_file_mode=0700&no_tmp_dir=1", site.place.url);
    dev(&site.open(&url, &[]).await.unwrap()).create(Some(&provider())).await.unwrap();
    let stacks = site.place.folder.path().join("new/.pulumi/stacks");
    assert_eq!(stacks.metadata().unwrap().mode() & 0o777, 0o700);
}

/// Requests that are sent together can only be counted apart, and never the reverse, so the least count is the true one.
#[tokio::test]
async fn a_short_update_waits_for_eight_round_trips_and_a_read_for_three() {
    let place = Place::with_latency(Kind::S3, Duration::from_millis(200));
    let site = Site { place, home: tempfile::tempdir().unwrap() };
    site.stack(&[]).await.create(Some(&provider())).await.unwrap();
    let (trips, mut counts) = (|| site.proxy().round_trips(), Vec::new());
    while counts.len() < 3 && counts.last() != Some(&[4, 4, 3]) {
        let start = trips();
        let session = site.stack(&[]).await.lock(NOW).await.unwrap();
        let to_lock = trips() - start;
        // The journal's header is written while the program starts.
        let mut run = Run::within(session).await;
        let result = run.begin(&format!("thing{start}"));
        run.journal.sync().await.unwrap();
        let start = trips();
        run.record(result);
        run.journal.sync().await.unwrap();
        run.finish().await.unwrap();
        let (to_finish, start) = (trips() - start, trips());
        site.stack(&[]).await.read().await.unwrap();
        counts.push([to_lock, to_finish, trips() - start]);
    }
    assert_eq!(counts.last(), Some(&[4, 4, 3]), "{counts:?}");
}

/// As `pulumi cancel` does it, which leaves no seal on the journal.
#[tokio::test]
async fn a_run_whose_lock_is_deleted_stops_at_its_next_step() {
    let (site, stack) = Site::new(Kind::Postgres).await;
    let mut run = Run::start(&stack).await;
    run.create("a").await.unwrap();
    site.proxy().set(Fault::Rewrite(".plumb.json", ".plumb.gone"));
    failure(run.create("b").await, codes::LOCK_LOST);
    failure(run.finish().await, codes::LOCK_LOST);
    assert_eq!(names(&stack).await, ["a"]);
}
