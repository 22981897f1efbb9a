//! `postgres://user:password@host/database?table=name`: Pulumi's one table of keys and base64 files.

mod connection;
mod parameters;
mod tls;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use plumb_cloud::Attempt;
use tokio::sync::Mutex;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use self::connection::{Connector, causes};
use super::remote::Remote;
use super::{Condition, HICCUP, Listed, Object, Store, Version};
use crate::location::Location;
use crate::{Result, Settings};

/// How large an answer may be, for the time that it is waited for.
const LARGEST_READ: u64 = 10_000_000;
/// The slowest transfer that is waited for.
const BYTES_PER_SECOND: u64 = 50_000;

pub(super) struct Postgres {
    connector: Connector,
    /// Requests share one connection. It is made anew after any failure.
    client: Mutex<Option<Arc<Client>>>,
    /// A plain identifier, and so safe in a statement.
    table: String,
    remote: Remote,
}

impl Postgres {
    pub fn new(mut location: Location, settings: &Settings) -> Attempt<Self> {
        let table = location.take("table").unwrap_or_else(|| "pulumi_state".into());
        if !table.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            || table.starts_with(|c: char| c.is_ascii_digit())
        {
            return Err(
                "a table's name has only letters, digits and underscores, and starts with no digit".into()
            );
        }
        let remote = Remote::new(&mut location, settings)?;
        Ok(Self {
            connector: Connector::new(location, &settings.environment)?,
            client: Mutex::default(),
            table,
            remote,
        })
    }

    /// Makes the table as Pulumi does, unless it is there: a user who only reads may not create.
    pub async fn prepare(self) -> Result<Self> {
        let table = &self.table;
        let statement = format!(
            "DO $$ BEGIN IF to_regclass('{table}') IS NULL THEN
               PERFORM pg_advisory_xact_lock(hashtext('{table}'));
               CREATE TABLE IF NOT EXISTS {table} (
                 key TEXT PRIMARY KEY, data JSON NOT NULL, updated_at TIMESTAMP WITH TIME ZONE NOT NULL DEFAULT now());
               CREATE INDEX IF NOT EXISTS {table}_key_prefix_idx ON {table} (key text_pattern_ops);
             END IF; END $$"
        );
        self.query("open", "", 0, &statement, &[]).await?;
        Ok(self)
    }

    /// One round trip, and one transaction.
    async fn query(
        &self,
        verb: &str,
        key: &str,
        size: u64,
        statement: &str,
        texts: &[&str],
    ) -> Result<Vec<Row>> {
        let values: Vec<_> = texts.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT)).collect();
        let run = async {
            let mut shared = self.client.lock().await;
            let client = match shared.clone().filter(|client| !client.is_closed()) {
                Some(client) => client,
                None => shared.insert(Arc::new(self.connector.connect().await?)).clone(),
            };
            drop(shared);
            client.query_typed(statement, &values).await
        };
        let limit = self.remote.patience + Duration::from_secs(size / BYTES_PER_SECOND);
        let silence =
            |_| self.remote.failed(verb, key, format!("no answer came within {} s", limit.as_secs()));
        let answer = tokio::time::timeout(limit, run).await.map_err(silence).and_then(|answer| {
            answer.map_err(|error| match error.code().map(|state| &state.code()[..2]) {
                // The classes of a failed login, a missing database or schema, and a lack of rights.
                Some("28" | "3D" | "3F" | "42") => self.remote.refused(verb, key, causes(&error)),
                _ => self.remote.failed(verb, key, causes(&error)),
            })
        });
        if answer.is_err() {
            *self.client.lock().await = None;
        }
        answer
    }

    /// A connection may have been cut while it lay idle, and a read is safe to ask again.
    async fn select(&self, verb: &str, key: &str, size: u64, statement: &str) -> Result<Vec<Row>> {
        let full_key = self.remote.key(key);
        let texts = [full_key.as_str()];
        (self as &dyn Store).patiently(HICCUP, || self.query(verb, key, size, statement, &texts)).await
    }

    fn column<'a, T: tokio_postgres::types::FromSql<'a>>(
        &self,
        key: &str,
        row: &'a Row,
        index: usize,
    ) -> Result<T> {
        row.try_get(index).map_err(|error| self.remote.refused("read", key, causes(&error)))
    }

    fn modified(&self, key: &str, row: &Row, index: usize) -> Result<Timestamp> {
        Ok(self.column::<SystemTime>(key, row, index)?.try_into().unwrap_or_default())
    }
}

/// A row's version is `xmin`, the id of the transaction that wrote it. Pulumi's writes change it too.
#[async_trait]
impl Store for Postgres {
    fn locate(&self, key: &str) -> String {
        self.remote.locate(key)
    }

    fn server(&self) -> &str {
        &self.table
    }

    async fn get(&self, key: &str) -> Result<Option<Object>> {
        let statement =
            format!("SELECT data->>'data', xmin::text, updated_at FROM {} WHERE key = $1", self.table);
        let size = if key.starts_with(crate::name::LOCKS) { 0 } else { LARGEST_READ };
        let rows = self.select("read", key, size, &statement).await?;
        let Some(row) = rows.first() else { return Ok(None) };
        let bytes = BASE64_STANDARD.decode(self.column::<&str>(key, row, 0)?);
        Ok(Some(Object {
            bytes: bytes.map_err(|cause| crate::checkpoint::corrupt(&self.locate(key), cause))?.into(),
            version: Version(self.column(key, row, 1)?),
            modified: self.modified(key, row, 2)?,
        }))
    }

    async fn put(&self, key: &str, bytes: Bytes, condition: Condition<'_>) -> Result<Option<Version>> {
        let (table, full_key) = (&self.table, self.remote.key(key));
        let data = format!(r#"{{"data":"{}"}}"#, BASE64_STANDARD.encode(&bytes));
        let insert = format!("INSERT INTO {table} (key, data) VALUES ($1, $2::json) ON CONFLICT (key) DO");
        let set = "SET data = $2::json, updated_at = now()";
        let (statement, version) = match condition {
            Condition::Always => (format!("{insert} UPDATE {set}"), None),
            Condition::Absent => (format!("{insert} NOTHING"), None),
            Condition::Unchanged(Version(version)) => {
                (format!("UPDATE {table} {set} WHERE key = $1 AND xmin::text = $3"), Some(version.as_str()))
            }
        };
        let texts: Vec<_> = [full_key.as_str(), &data].into_iter().chain(version).collect();
        let rows = self
            .query("write", key, data.len() as u64, &(statement + " RETURNING xmin::text"), &texts)
            .await?;
        rows.first().map(|row| self.column(key, row, 0).map(Version)).transpose()
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let statement = format!("DELETE FROM {} WHERE key = $1", self.table);
        self.query("delete", key, 0, &statement, &[&self.remote.key(key)]).await.map(drop)
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>> {
        // The keys that start with `folder/`, as a range of the prefix index: `0` is the character after `/`.
        // The size is asked first so that no large file is unpacked only to learn that it is not empty.
        let statement = format!(
            "SELECT substr(key, length($1) + 2),
                    CASE WHEN pg_column_size(data) < 64 THEN data->>'data' = '' ELSE false END,
                    updated_at, xmin::text
             FROM {} WHERE key ~>=~ ($1 || '/') AND key ~<~ ($1 || '0')",
            self.table
        );
        let rows = self.select("list", folder, 0, &statement).await?;
        let entry = |row| {
            let (name, is_empty) = (self.column(folder, row, 0)?, self.column(folder, row, 1)?);
            Ok(Listed {
                name,
                is_empty,
                version: Version(self.column(folder, row, 3)?),
                modified: self.modified(folder, row, 2)?,
            })
        };
        rows.iter().map(entry).collect()
    }
}
