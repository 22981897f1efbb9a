//! PostgreSQL's table, and the ways to connect to it.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use plumb_state::codes;
use plumb_teststores::{Kind, free_port, psql};
use serde_json::json;

use crate::support::*;

/// Pulumi 3.125 has no such backend. The statements are those that its later releases send.
#[tokio::test]
async fn the_postgres_table_is_pulumis() {
    let (site, stack) = Site::new(Kind::Postgres).await;
    let table = &site.place.name;
    let columns = psql(&format!(
        "SELECT column_name, data_type, is_nullable FROM information_schema.columns WHERE table_name = '{table}' ORDER BY ordinal_position"
    ));
    assert_eq!(columns, "key|text|NO\ndata|json|NO\nupdated_at|timestamp with time zone|NO");
    let keys = psql(&format!("SELECT key FROM {table} WHERE key LIKE 'postgres/%' ORDER BY key"));
    assert_eq!(keys, "postgres/.pulumi/meta.yaml\npostgres/.pulumi/stacks/app/dev.json");
    let meta = psql(&format!("SELECT data FROM {table} WHERE key = 'postgres/.pulumi/meta.yaml'"));
    assert_eq!(meta, json!({ "data": BASE64_STANDARD.encode("version: 1\n") }).to_string());

    let lock =
        json!({ "pid": 1, "username": "ci", "hostname": "runner", "timestamp": "2024-01-01T00:00:00Z" });
    let data = json!({ "data": BASE64_STANDARD.encode(lock.to_string()) });
    psql(&format!(
        "INSERT INTO {table} (key, data) VALUES ('postgres/.pulumi/locks/organization/app/dev/1.json', '{data}')"
    ));
    assert!(failure(stack.lock(NOW).await, codes::STACK_LOCKED).notes[0].contains("ci@runner"));
}

#[tokio::test]
async fn postgres_checks_as_much_of_a_certificate_as_it_is_asked_to() {
    let site = Site::empty(Kind::Postgres);
    let authority = format!("&sslrootcert={}", psql("SHOW ssl_ca_file"));
    for (host, mode, root, works) in [
        ("127.0.0.1", "", "", true),
        ("127.0.0.1", "verify-ca", "", false),
        ("127.0.0.1", "verify-ca", &*authority, true),
        ("127.0.0.1", "verify-full", &authority, false),
        ("localhost", "verify-full", &authority, true),
    ] {
        let url = site
            .place
            .url
            .replace("127.0.0.1", host)
            .replace("sslmode=disable", &format!("sslmode={mode}{root}"));
        let outcome = site.open(&url, &[]).await;
        assert_eq!(outcome.is_ok(), works, "{host} {mode} {root}: {:?}", outcome.err());
    }
    let url = site.place.url.replace("tester:hunter2hunter2@", "");
    site.open(&url, &[("PGUSER", "tester"), ("PGPASSWORD", "hunter2hunter2")]).await.unwrap();
}

#[tokio::test]
async fn steps_that_wait_together_share_one_write() {
    let (site, stack) = Site::new(Kind::Postgres).await;
    let mut run = Run::start(&stack).await;
    let journal = run.journal.clone();
    let steps = (0..100).map(|number| {
        run.begin(&number.to_string());
        journal.sync()
    });
    futures::future::try_join_all(steps).await.unwrap();
    let segments = psql(&format!("SELECT count(*) FROM {} WHERE key LIKE '%.journal'", site.place.name));
    assert_eq!(segments, "2", "the header, and one batch");
    assert_eq!(load(&stack).await.pending.len(), 100);
}

#[tokio::test]
async fn postgres_is_reached_in_the_ways_that_libpq_knows() {
    let (site, _) = Site::new(Kind::Postgres).await;
    let (folder, port, table) = (psql("SHOW unix_socket_directories"), psql("SHOW port"), &site.place.name);
    let home = site.home.path();
    std::fs::write(
        home.join(".pgpass"),
        format!("# ours\r\nother:*:*:*:wrong\r\n*:{port}:postgres:tester:hunter2\\hunter2\r\n"),
    )
    .unwrap();
    std::fs::set_permissions(home.join(".pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    std::fs::write(
        home.join(".pg_service.conf"),
        format!("[other]\nport=1\n[state]\nhost={folder}\nport={port}\nuser=tester\n"),
    )
    .unwrap();
    let variables = [("HOME", home.to_str().unwrap())];
    for start in [
        format!("postgres://tester@/postgres?host={folder}&port={port}"),
        format!("postgresql://tester@{}:{port}/postgres?sslmode=verify-full", folder.replace('/', "%2F")),
        "postgres:///postgres?service=state".to_owned(),
        format!(
            "postgres://tester@127.0.0.1:{},127.0.0.1:{port}/postgres?target_session_attrs=primary",
            free_port()
        ),
        format!(
            "postgres://tester@127.0.0.1:{port}/postgres?sslmode=allow&statement_timeout=5s&search_path=a,+public\
             &keepalives_count=3&gssencmode=disable&client_encoding=UTF8&ssl_min_protocol_version=TLSv1.3"
        ),
    ] {
        let backend = site.open(&format!("{start}&table={table}"), &variables).await;
        assert!(names(&dev(&backend.unwrap_or_else(|error| panic!("{start}: {error}")))).await.is_empty());
    }
    let error = failure(site.open(&format!("{}&tabel=x", site.place.url), &[]).await, codes::STORE_REFUSED);
    assert!(error.message.contains("tabel"), "{error}");
}
