//! Each family's keys. The schema's triggers keep its usage in step with them.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension};

use super::{Sqlite, begin, commit_under, wakeups};
use crate::base::failure::Result;
use crate::services::store::{Change, Commit, Committed, Item, Key, KeyStore, Scan};

#[async_trait]
impl KeyStore for Sqlite {
    async fn get(&self, family: &str, key: Key) -> Result<Option<Vec<u8>>> {
        let family = family.to_owned();
        self.read(move |database| value_of(database, &family, &key))
            .await
    }

    async fn scan(&self, family: &str, scan: Scan) -> Result<Vec<Item>> {
        let family = family.to_owned();
        self.read(move |database| page(database, &family, &scan))
            .await
    }

    async fn commit(&self, family: &str, commit: Commit) -> Result<Committed> {
        let family = family.to_owned();
        self.with_writer(move |database| {
            let transaction = begin(database)?;
            let user_id = commit.user_id.as_deref().unwrap_or_default();
            let own_before = usage(&transaction, &family, user_id)?;
            let shared_before = usage(&transaction, &family, "")?;
            for change in &commit.changes {
                apply(&transaction, &family, user_id, change)?;
            }
            for (account, before) in [(user_id, own_before), ("", shared_before)] {
                if usage(&transaction, &family, account)? > before.max(commit.quota_bytes) {
                    return Ok(Committed::OverQuota);
                }
            }
            commit_under(&commit.permit, transaction)?;
            Ok(Committed::Yes)
        })
        .await
    }

    async fn measure(&self, family: &str, prefix: Key) -> Result<u64> {
        let family = family.to_owned();
        self.read(move |database| {
            // No text holds the byte 0xff, so that end comes after every key with the prefix.
            let mut query = database.prepare_cached(
                "SELECT coalesce(sum(32 + octet_length(key) + length(value)), 0) FROM keys \
                 WHERE family = ?1 AND space = ?2 AND key >= ?3 AND key < ?3 || x'ff'",
            )?;
            let range = (family, prefix.space.column(), &prefix.name);
            let bytes: i64 = query.query_row(range, |row| row.get(0))?;
            Ok(bytes.unsigned_abs())
        })
        .await
    }

    async fn stored_bytes(&self, family: &str, user_id: Option<&str>) -> Result<u64> {
        let user_id = user_id.unwrap_or_default().to_owned();
        let family = family.to_owned();
        self.read(move |database| usage(database, &family, &user_id))
            .await
    }
}

fn page(database: &Connection, family: &str, scan: &Scan) -> Result<Vec<Item>> {
    let prefix = scan.prefix.name.as_str();
    let after = scan.after.as_deref();
    let mut query = database.prepare_cached(
        "SELECT key, value FROM keys WHERE family = ? AND space = ? AND key >= ? ORDER BY key",
    )?;
    let first = prefix.max(after.unwrap_or_default());
    let mut rows = query.query((family, scan.prefix.space.column(), first))?;
    let mut items = Vec::new();
    let mut bytes = 0;
    while let Some(row) = rows.next()? {
        let item = Item {
            name: row.get(0)?,
            value: row.get(1)?,
        };
        if Some(item.name.as_str()) == after {
            continue;
        }
        bytes += item.name.len() + item.value.len();
        let is_too_large = bytes > scan.max_bytes && !items.is_empty();
        if items.len() >= scan.max_items as usize || is_too_large || !item.name.starts_with(prefix)
        {
            break;
        }
        items.push(item);
    }
    Ok(items)
}

fn apply(database: &Connection, family: &str, user_id: &str, change: &Change) -> Result<()> {
    match change {
        Change::Check(key, expected) => {
            if value_of(database, family, key)? != *expected {
                return Err(key.changed());
            }
        }
        Change::Put(key, value) => {
            delete(database, family, key)?;
            database
                .prepare_cached("INSERT INTO keys VALUES (?, ?, ?, ?)")?
                .execute((family, key.space.column(), &key.name, value))?;
        }
        Change::Delete(key) => delete(database, family, key)?,
        Change::Wake(name, wakeup) => wakeups::set(database, family, user_id, name, wakeup)?,
        Change::CancelWakeup(name) => wakeups::cancel(database, family, name)?,
        Change::WakeSubscriber(subscriber, name, wakeup) => {
            wakeups::set(database, subscriber, user_id, name, wakeup)?;
        }
    }
    Ok(())
}

fn delete(database: &Connection, family: &str, key: &Key) -> Result<()> {
    database
        .prepare_cached("DELETE FROM keys WHERE family = ? AND space = ? AND key = ?")?
        .execute((family, key.space.column(), &key.name))?;
    Ok(())
}

fn value_of(database: &Connection, family: &str, key: &Key) -> Result<Option<Vec<u8>>> {
    let mut query = database
        .prepare_cached("SELECT value FROM keys WHERE family = ? AND space = ? AND key = ?")?;
    let wanted = (family, key.space.column(), &key.name);
    Ok(query.query_row(wanted, |row| row.get(0)).optional()?)
}

fn usage(database: &Connection, family: &str, user_id: &str) -> Result<u64> {
    let mut query =
        database.prepare_cached("SELECT bytes FROM usage WHERE family = ? AND user = ?")?;
    let bytes: Option<i64> = query
        .query_row([family, user_id], |row| row.get(0))
        .optional()?;
    Ok(bytes.unwrap_or(0).unsigned_abs())
}
