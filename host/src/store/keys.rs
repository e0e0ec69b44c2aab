//! Each family's own keys. No family sees another's, and a commit applies all its changes or none.

use rusqlite::{Connection, OptionalExtension, params};

use super::{Store, Wakeup, wakeups};
use crate::contract::storage::Item;
use crate::failure::{Code, Failure, Result};

/// One step of a transaction.
pub(crate) enum Change {
    Check(String, Option<Vec<u8>>),
    Put(Item),
    Delete(String),
    Wake(String, Box<Wakeup>),
    CancelWakeup(String),
}

impl Store {
    pub(crate) fn get(&self, family: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.read(|database| value_of(database, family, key))
    }

    /// A page of at most `limit` items, which ends early rather than pass `bytes`.
    pub(crate) fn scan(
        &self,
        family: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
        bytes: usize,
    ) -> Result<Vec<Item>> {
        self.read(|database| {
            let mut query = database.prepare_cached(
                "SELECT key, value FROM keys WHERE family = ? AND key >= ? ORDER BY key",
            )?;
            let mut rows = query.query([family, prefix.max(after.unwrap_or_default())])?;
            let mut items = Vec::new();
            let mut size = 0;
            while let Some(row) = rows.next()? {
                let item = Item {
                    key: row.get(0)?,
                    value: row.get(1)?,
                };
                if Some(item.key.as_str()) == after {
                    continue;
                }
                size += item.key.len() + item.value.len();
                let is_full = items.len() >= limit as usize || (size > bytes && !items.is_empty());
                if is_full || !item.key.starts_with(prefix) {
                    break;
                }
                items.push(item);
            }
            Ok(items)
        })
    }

    /// Applies all changes or none. Over its quota, a family can still commit what does not grow
    /// it.
    pub(crate) fn commit(
        &self,
        family: &str,
        changes: &[Change],
        quota: usize,
        over_quota: impl FnOnce() -> Failure,
    ) -> Result<()> {
        self.write(|database| {
            let before = usage(database, family)?;
            for change in changes {
                apply(database, family, change)?;
            }
            if usage(database, family)? > before.max(quota as i64) {
                return Err(over_quota());
            }
            Ok(())
        })
    }

    /// What the keys with this prefix add to the family's usage.
    pub(crate) fn measure(&self, family: &str, prefix: &str) -> Result<u64> {
        let end = format!("{prefix}{}", char::MAX);
        self.read(|database| {
            let mut query = database.prepare_cached(
                "SELECT coalesce(sum(32 + octet_length(key) + length(value)), 0) FROM keys \
                 WHERE family = ? AND key >= ? AND key < ?",
            )?;
            let bytes: i64 = query.query_row([family, prefix, &end], |row| row.get(0))?;
            Ok(bytes.unsigned_abs())
        })
    }

    pub(crate) fn stored_bytes(&self, family: &str) -> Result<i64> {
        self.read(|database| usage(database, family))
    }
}

fn apply(database: &Connection, family: &str, change: &Change) -> Result<()> {
    match change {
        Change::Check(key, expected) => {
            if value_of(database, family, key)? != *expected {
                return Err(Code::Conflict.because(format!("the key {key} has changed")));
            }
        }
        Change::Put(Item { key, value }) => {
            delete(database, family, key)?;
            database
                .prepare_cached("INSERT INTO keys VALUES (?, ?, ?)")?
                .execute(params![family, key, value])?;
        }
        Change::Delete(key) => delete(database, family, key)?,
        Change::Wake(name, wakeup) => wakeups::set(database, family, name, wakeup)?,
        Change::CancelWakeup(name) => wakeups::cancel(database, family, name)?,
    }
    Ok(())
}

fn delete(database: &Connection, family: &str, key: &str) -> Result<()> {
    database
        .prepare_cached("DELETE FROM keys WHERE family = ? AND key = ?")?
        .execute([family, key])?;
    Ok(())
}

fn value_of(database: &Connection, family: &str, key: &str) -> Result<Option<Vec<u8>>> {
    let mut query =
        database.prepare_cached("SELECT value FROM keys WHERE family = ? AND key = ?")?;
    Ok(query
        .query_row([family, key], |row| row.get(0))
        .optional()?)
}

fn usage(database: &Connection, family: &str) -> Result<i64> {
    let mut query = database.prepare_cached("SELECT bytes FROM usage WHERE family = ?")?;
    Ok(query
        .query_row([family], |row| row.get(0))
        .optional()?
        .unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(key: &str, bytes: usize) -> Change {
        Change::Put(Item {
            key: key.into(),
            value: vec![0; bytes],
        })
    }

    fn with_store(test: impl FnOnce(&Store, &dyn Fn(&[Change], usize) -> Result<(), Code>)) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("db")).unwrap();
        test(&store, &|changes, quota| {
            store
                .commit("f", changes, quota, || Code::TooLarge.because(""))
                .map_err(|failure| failure.code)
        });
    }

    #[test]
    fn a_failed_check_or_a_full_quota_writes_nothing() {
        with_store(|store, commit| {
            assert_eq!(
                commit(&[put("a", 1), Change::Check("b".into(), Some(vec![]))], 999),
                Err(Code::Conflict)
            );
            assert_eq!(
                commit(&[put("a", 1), put("b", 999)], 999),
                Err(Code::TooLarge)
            );
            assert_eq!(store.get("f", "a"), Ok(None));
            assert_eq!(store.stored_bytes("f"), Ok(0));
        });
    }

    #[test]
    fn a_family_over_its_quota_can_shrink() {
        with_store(|store, commit| {
            assert_eq!(commit(&[put("a", 500)], 999), Ok(()));
            assert_eq!(commit(&[put("a", 400)], 100), Ok(()));
            assert_eq!(store.stored_bytes("f"), Ok(433));
        });
    }

    #[test]
    fn a_scan_pages_within_its_prefix_and_family() {
        with_store(|store, commit| {
            commit(
                &["a", "b/1", "b/2", "b/3", "c"].map(|key| put(key, 10)),
                999,
            )
            .unwrap();
            let keys = |family, after, bytes| {
                let items = store.scan(family, "b/", after, 9, bytes).unwrap();
                Vec::from_iter(items.into_iter().map(|item| item.key))
            };
            assert_eq!(keys("f", Some("b/1"), 999), ["b/2", "b/3"]);
            assert_eq!(keys("f", None, 1), ["b/1"]);
            assert!(keys("other", None, 999).is_empty());
        });
    }
}
