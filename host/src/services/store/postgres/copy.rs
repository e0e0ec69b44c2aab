//! Copies a home's SQLite data into an empty database. It is one transaction, which commits only
//! after every row has been read back and compared.

use std::pin::pin;

use futures::TryStreamExt;
use sha2::{Digest, Sha256};
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::own_secrets::OPERATOR_TOKEN;
use super::{Postgres, Report, storable};
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::secret;
use crate::rules::home::Home;
use crate::services::store::{Configuration, to_json};

/// A table of the database, and the query that gives its rows from SQLite.
struct Table {
    name: &'static str,
    columns: &'static str,
    source: &'static str,
}

const fn table(name: &'static str, columns: &'static str, source: &'static str) -> Table {
    Table {
        name,
        columns,
        source,
    }
}

/// In a source, `own_host` holds the id of the home's host, which has its sessions and folders.
const TABLES: [Table; 20] = [
    table("own_secrets", "name, value", "SELECT 'sealing key', value FROM sealing_key"),
    table("components", "family, installation", "SELECT * FROM components"),
    table("secrets", "family, name, host, value, in_url", "SELECT * FROM secrets"),
    table("tokens", "name, token", "SELECT * FROM tokens"),
    table("users", "id, name, record", "SELECT * FROM users"),
    table("placements", "user_id, host, placed_at", "SELECT id, host, 0 FROM users, own_host"),
    table("hooks", "id, name, project, hook", "SELECT id, name, hook ->> 'project', hook FROM hooks"),
    table("connectors", "name, connector", "SELECT * FROM connectors"),
    table("keys", "family, space, key, value", "SELECT family, space, CAST(key AS BLOB), value FROM keys"),
    table(
        "wakeups",
        "id, family, user_id, name, due_at, watches_session, attempts, rests_on, host, project, wakeup",
        "SELECT id, family, user, CAST(name AS BLOB), due_at, watches_session, attempts, rests_on,
            iif(watches_session
                OR wakeup ->> '$.context.directory' != coalesce(wakeup ->> '$.context.project', ''), host, NULL),
            wakeup ->> '$.context.project', wakeup FROM wakeups, own_host",
    ),
    table("usage", "family, user_id, bytes", "SELECT * FROM usage"),
    table(
        "deliveries",
        "id, hook, sender_id, digest, event, received_at, state, due_at, attempts, outcome, body",
        "SELECT id, hook, sender_id, digest, event, received_at, iif(state = 'running', 'interrupted', state),
            due_at, attempts, outcome, body FROM deliveries",
    ),
    table("sessions", "id, record", "SELECT * FROM sessions"),
    table("deletions", "session", "SELECT * FROM deletions"),
    table("user_sessions", "id, user_id, project, updated_at, is_archived, session", "SELECT * FROM user_sessions"),
    table(
        "steps",
        "id, session, top, place, label, model, at, input, output, reasoning, cache_read, cache_write, cost",
        "SELECT * FROM steps",
    ),
    table("relayed", "user_id, day, model, requests, input, output, cost", "SELECT * FROM relayed"),
    table("tickets", "digest, owner, expires_at, sealed", "SELECT * FROM tickets ORDER BY rowid"),
    table(
        "audit",
        "kind, number, time, call_id, who, action, digest, outcome, duration_us, actor, actor_id, route",
        "SELECT * FROM audit.entries",
    ),
    table("audit_counts", "kind, last", "SELECT kind, max(number) FROM audit.entries GROUP BY kind"),
];

const HAS_DATA: &str = "SELECT FROM generation WHERE value > 0
    UNION ALL (SELECT FROM usage LIMIT 1)
    UNION ALL SELECT FROM hosts WHERE expires_at > now_ms()";

const FINISH: &str = "UPDATE generation SET value = 1;
    SELECT setval(pg_get_serial_sequence('wakeups', 'id'), max(id)) FROM wakeups;
    SELECT setval(pg_get_serial_sequence('deliveries', 'id'), max(id)) FROM deliveries;
    ANALYZE keys, wakeups, deliveries, steps, user_sessions, audit";

/// How many rows each table has got.
pub(crate) type Copied = Vec<(&'static str, u64)>;

type Cell = Box<dyn ToSql + Sync>;

/// It is the same for the same rows, in any order.
#[derive(PartialEq, Default)]
struct Checksum {
    rows: u64,
    sum: u128,
}

impl Checksum {
    fn add(&mut self, cells: &[Cell]) {
        let digest = Sha256::digest(format!("{cells:?}"));
        let number = digest
            .iter()
            .fold(0, |number, byte| number << 8 | u128::from(*byte));
        self.rows += 1;
        self.sum = self.sum.wrapping_add(number);
    }
}

impl Postgres {
    /// The home's databases must be up to date, encrypted with this store's key, and not in use.
    /// This blocks at times, so it is for a command and not for the server.
    pub(crate) async fn copy_from(
        &self,
        home: &Home,
        configuration: &Configuration,
        host: &Report,
    ) -> Result<Copied> {
        let host_id = home.host_id()?;
        let source = rusqlite::Connection::open(home.database())?;
        source.execute("ATTACH ? AS audit", [home.audit().to_string_lossy()])?;
        source.execute(
            "CREATE TEMPORARY TABLE own_host AS SELECT ? AS host",
            [&host_id],
        )?;

        let transaction = self.pool.transaction().await?;
        let target = transaction.unlimited()?;
        let begin = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; \
                     LOCK generation, hosts, usage";
        target.batch_execute(begin).await?;
        if !target.query(HAS_DATA, &[]).await?.is_empty() {
            return Err(Code::Conflict
                .because("that database holds Chamberlain's data already, or a host runs on it")
                .with_fix("name an empty one"));
        }
        let names = TABLES.map(|table| table.name).join(", ");
        target
            .batch_execute(&format!("TRUNCATE hosts, component_files, {names}"))
            .await?;
        let join = "INSERT INTO hosts (id, process, expires_at, is_serving, runtimes, projects, report) \
                    VALUES ($1, '', 0, false, 0, '{}', $2)";
        target.execute(join, &[&host_id, &to_json(host)?]).await?;

        let mut copied = Copied::new();
        for table in &TABLES {
            copied.push((table.name, table.copy(&source, target).await?));
        }
        copied.push((
            "component_files",
            copy_files(home, configuration, target).await?,
        ));
        let token = self
            .cipher
            .encrypt(OPERATOR_TOKEN, home.token()?.expose().as_bytes())?;
        target
            .execute(
                "INSERT INTO own_secrets VALUES ($1, $2)",
                &[&OPERATOR_TOKEN, &token],
            )
            .await?;
        target.batch_execute(FINISH).await?;
        transaction.commit().await?;
        Ok(copied)
    }
}

impl Table {
    async fn copy(&self, source: &rusqlite::Connection, target: &Client) -> Result<u64> {
        let Self { name, columns, .. } = self;
        let read_back = target
            .prepare(&format!("SELECT {columns} FROM {name}"))
            .await?;
        let types: Vec<Type> = read_back
            .columns()
            .iter()
            .map(|column| column.type_().clone())
            .collect();

        let mut sent = Checksum::default();
        let sink = target
            .copy_in(&format!("COPY {name} ({columns}) FROM STDIN BINARY"))
            .await?;
        let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
        let mut query = source.prepare(self.source)?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let cells = types
                .iter()
                .enumerate()
                .map(|(index, kind)| sqlite_cell(row, index, kind));
            let cells: Vec<Cell> = cells.collect::<Result<_>>()?;
            sent.add(&cells);
            writer.as_mut().write_raw(cells).await?;
        }
        writer.finish().await?;

        let mut stored = Checksum::default();
        let mut rows = pin!(target.query_raw(&read_back, Vec::<Cell>::new()).await?);
        while let Some(row) = rows.try_next().await? {
            let cells = types
                .iter()
                .enumerate()
                .map(|(index, kind)| postgres_cell(&row, index, kind));
            stored.add(&cells.collect::<Result<Vec<_>>>()?);
        }
        if stored != sent {
            return Err(differs(name));
        }
        Ok(sent.rows)
    }
}

async fn copy_files(home: &Home, configuration: &Configuration, target: &Client) -> Result<u64> {
    let digests = configuration.file_digests();
    for digest in &digests {
        let path = home.component(digest);
        let wasm = std::fs::read(&path).doing(format_args!("read {}", path.display()))?;
        let add = "INSERT INTO component_files VALUES ($1, now_ms(), $2) RETURNING encode(sha256(wasm), 'hex')";
        let stored: String = target.query_one(add, &[digest, &wasm]).await?.try_get(0)?;
        if stored != secret::digest(&wasm) {
            return Err(differs("component_files"));
        }
    }
    Ok(digests.len() as u64)
}

fn differs(table: &str) -> Failure {
    Failure::failed(format!(
        "the table {table} differs from its source after the copy"
    ))
    .with_fix("nothing was kept there, and the home is as it was")
}

fn sqlite_cell(row: &rusqlite::Row<'_>, index: usize, kind: &Type) -> Result<Cell> {
    Ok(match *kind {
        Type::BOOL => Box::new(row.get::<_, Option<bool>>(index)?),
        Type::INT8 => Box::new(row.get::<_, Option<i64>>(index)?),
        Type::FLOAT8 => Box::new(row.get::<_, Option<f64>>(index)?),
        Type::BYTEA => Box::new(row.get::<_, Option<Vec<u8>>>(index)?),
        _ => {
            let text: Option<String> = row.get(index)?;
            Box::new(text.map(|text| storable(&text).into_owned()))
        }
    })
}

fn postgres_cell(row: &Row, index: usize, kind: &Type) -> Result<Cell> {
    Ok(match *kind {
        Type::BOOL => Box::new(row.try_get::<_, Option<bool>>(index)?),
        Type::INT8 => Box::new(row.try_get::<_, Option<i64>>(index)?),
        Type::FLOAT8 => Box::new(row.try_get::<_, Option<f64>>(index)?),
        Type::BYTEA => Box::new(row.try_get::<_, Option<Vec<u8>>>(index)?),
        _ => Box::new(row.try_get::<_, Option<String>>(index)?),
    })
}
