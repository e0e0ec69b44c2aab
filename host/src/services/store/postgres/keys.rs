//! Each family's keys. A commit is one call of the schema's `commit_steps`.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::connection::FAILED_STEP;
use super::{Postgres, under_permit};
use crate::base::failure::{Code, Failure, Result};
use crate::services::store::{
    Change, Commit, Committed, Item, Key, KeyStore, Scan, Wakeup, to_json,
};

/// The keys of `$1` and `$2` from `$3` on and before `$4`.
const IN_RANGE: &str = "family = $1 AND space = $2 AND key >= $3 AND key < $4 \
    AND head BETWEEN substr($3, 1, 500) AND substr($4, 1, 500)";

#[async_trait]
impl KeyStore for Postgres {
    async fn get(&self, family: &str, key: Key) -> Result<Option<Vec<u8>>> {
        let query = "SELECT value FROM keys WHERE family = $1 AND space = $2 \
                     AND head = substr($3::bytea, 1, 500) AND digest = sha256($3)";
        self.value(query, &[&family, &key.space.column(), &key.name.as_bytes()])
            .await
    }

    async fn scan(&self, family: &str, scan: Scan) -> Result<Vec<Item>> {
        let query = format!(
            "SELECT key, value FROM (
                SELECT key, value, row_number() OVER page AS number,
                    sum(length(key) + length(value)) OVER page AS bytes
                FROM keys WHERE {IN_RANGE}
                WINDOW page AS (ORDER BY head, key ROWS UNBOUNDED PRECEDING)
                ORDER BY head, key LIMIT $5
            ) items WHERE number = 1 OR bytes <= $6 ORDER BY number"
        );
        let Key { space, name } = &scan.prefix;
        let past_after = scan.after.map(|after| after + "\0").unwrap_or_default();
        let first = name.max(&past_after).as_bytes();
        let max_items = i64::from(scan.max_items);
        let max_bytes = scan.max_bytes as i64;
        let rows = self
            .rows(
                &query,
                &[
                    &family,
                    &space.column(),
                    &first,
                    &end_of(name),
                    &max_items,
                    &max_bytes,
                ],
            )
            .await?;
        let items = rows.iter().map(|row| {
            Ok(Item {
                name: String::from_utf8_lossy(row.try_get(0)?).into_owned(),
                value: row.try_get(1)?,
            })
        });
        items.collect()
    }

    async fn commit(&self, family: &str, commit: Commit) -> Result<Committed> {
        let store = self.clone();
        let family = family.to_owned();
        let permit = commit.permit.clone();
        under_permit(
            permit,
            async move { store.commit_steps(&family, &commit).await },
        )
        .await
    }

    async fn measure(&self, family: &str, prefix: Key) -> Result<u64> {
        let query =
            format!("SELECT sum(32 + length(key) + length(value)) FROM keys WHERE {IN_RANGE}");
        let Key { space, name } = &prefix;
        let bytes: Option<i64> = self
            .value(
                &query,
                &[&family, &space.column(), &name.as_bytes(), &end_of(name)],
            )
            .await?;
        Ok(bytes.unwrap_or(0).unsigned_abs())
    }

    async fn stored_bytes(&self, family: &str, user_id: Option<&str>) -> Result<u64> {
        let query = "SELECT bytes FROM usage WHERE family = $1 AND user_id = $2";
        let bytes: Option<i64> = self
            .value(query, &[&family, &user_id.unwrap_or_default()])
            .await?;
        Ok(bytes.unwrap_or(0).unsigned_abs())
    }
}

/// It comes after every key that starts so, since no text holds that byte.
fn end_of(prefix: &str) -> Vec<u8> {
    [prefix.as_bytes(), &[0xff]].concat()
}

/// A change, as `commit_steps` takes it.
struct Step<'a> {
    kind: &'static str,
    /// The family and the user whose usage it counts toward.
    account: (&'a str, &'a str),
    key: Option<&'a Key>,
    name: &'a str,
    /// A key's value, or a wake-up's JSON. Without it, they are deleted.
    content: Option<std::borrow::Cow<'a, [u8]>>,
    wakeup: Option<&'a Wakeup>,
}

impl<'a> Step<'a> {
    fn of(change: &'a Change, family: &'a str, user_id: &'a str) -> Result<Self> {
        let on_key = |kind, key: &'a Key, value: Option<&'a [u8]>| Self {
            kind,
            account: (family, key.space.user_id().unwrap_or_default()),
            key: Some(key),
            name: &key.name,
            content: value.map(Into::into),
            wakeup: None,
        };
        let on_wakeup = |family, name, wakeup: Option<&'a Wakeup>| {
            let json = wakeup.map(to_json).transpose()?;
            Ok(Self {
                kind: "wakeup",
                account: (family, user_id),
                key: None,
                name,
                content: json.map(|json| json.into_bytes().into()),
                wakeup,
            })
        };
        match change {
            Change::Check(key, value) => Ok(on_key("check", key, value.as_deref())),
            Change::Put(key, value) => Ok(on_key("key", key, Some(value))),
            Change::Delete(key) => Ok(on_key("key", key, None)),
            Change::Wake(name, wakeup) => on_wakeup(family, name, Some(wakeup)),
            Change::CancelWakeup(name) => on_wakeup(family, name, None),
            Change::WakeSubscriber(subscriber, name, wakeup) => {
                on_wakeup(subscriber, name, Some(wakeup))
            }
        }
    }
}

impl Postgres {
    async fn commit_steps(&self, family: &str, commit: &Commit) -> Result<Committed> {
        let user_id = commit.user_id.as_deref().unwrap_or_default();
        let steps = commit
            .changes
            .iter()
            .map(|change| Step::of(change, family, user_id));
        let steps: Vec<Step<'_>> = steps.collect::<Result<_>>()?;
        // In order, so that no two commits wait for each other.
        let accounts = Vec::from_iter(BTreeSet::from_iter(steps.iter().map(|step| step.account)));
        let (families, users): (Vec<&str>, Vec<&str>) = accounts.iter().copied().unzip();
        let place_of =
            |step: &Step<'_>| accounts.partition_point(|other| *other <= step.account) as i32;
        let bases = steps
            .iter()
            .map(|step| step.wakeup.map_or(Ok(None), Wakeup::bases_json));

        let statement =
            "SELECT commit_steps($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)";
        let committed = self
            .execute(
                statement,
                &[
                    &family,
                    &(commit.quota_bytes as i64),
                    &commit.permit.lease().map(|lease| lease.0),
                    &families,
                    &users,
                    &column(&steps, |step| step.kind),
                    &column(&steps, place_of),
                    &column(&steps, |step| Some(step.key?.space.column())),
                    &column(&steps, |step| step.name.as_bytes()),
                    &column(&steps, |step| step.content.as_deref()),
                    &column(&steps, |step| Some(step.wakeup?.due_at())),
                    &column(&steps, |step| Some(step.wakeup?.session.is_some())),
                    &bases.collect::<Result<Vec<_>>>()?,
                    &column(&steps, |step| step.wakeup?.host.as_deref()),
                    &column(&steps, |step| {
                        step.wakeup?.context.project.as_ref()?.to_str()
                    }),
                ],
            )
            .await;
        match committed {
            Ok(()) => Ok(Committed::Yes),
            Err(failure) if failure.code == Code::TooLarge => Ok(Committed::OverQuota),
            Err(failure) => Err(changed_key(&failure, &steps).map_or(failure, Key::changed)),
        }
    }
}

fn column<'a, 'b, T>(steps: &'a [Step<'b>], cell: impl Fn(&'a Step<'b>) -> T) -> Vec<T> {
    steps.iter().map(cell).collect()
}

fn changed_key<'a>(failure: &Failure, steps: &[Step<'a>]) -> Option<&'a Key> {
    let number = failure.details.get(FAILED_STEP)?.as_u64()?;
    steps.get(number.checked_sub(1)? as usize)?.key
}
