//! The audit of all hosts, in their database. A kind's entries are numbered in the order of their
//! commits, so a cursor skips none.

use std::borrow::Cow;

use super::{Attribution, Entry, Kind, MAX_ENTRIES_PER_KIND, Page, Wanted};
use crate::base::failure::Result;
use crate::services::store::{Postgres, storable};

/// Also drops the oldest entries beyond the bound.
pub(super) async fn append(store: &Postgres, kind: Kind, entries: &[Entry]) -> Result<()> {
    let append = "WITH counted AS (
            INSERT INTO audit_counts VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET last = audit_counts.last + $2
            RETURNING last - $2 AS before
        ), dropped AS (
            DELETE FROM audit WHERE kind = $1
            AND number BETWEEN (SELECT before - $3 FROM counted) AND (SELECT before + $2 - $3 FROM counted)
        ) INSERT INTO audit
        SELECT $1, before + place, time, call_id, who, action, digest, outcome, duration_us, actor, actor_id, route
        FROM counted, unnest($4::bigint[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
            $10::bigint[], $11::text[], $12::text[], $13::text[]) WITH ORDINALITY
            AS entry (time, call_id, who, action, digest, outcome, duration_us, actor, actor_id, route, place)";
    let numbers = |cell: fn(&Entry) -> i64| Vec::from_iter(entries.iter().map(cell));
    let texts = |cell: fn(&Entry) -> &str| Vec::from_iter(entries.iter().map(cell).map(storable));
    store
        .execute(
            append,
            &[
                &kind.as_str(),
                &(entries.len() as i64),
                &MAX_ENTRIES_PER_KIND,
                &numbers(|entry| entry.time as i64),
                &texts(|entry| &entry.call_id),
                &texts(|entry| &entry.by.who),
                &texts(|entry| &entry.action),
                &texts(|entry| &entry.digest),
                &texts(|entry| &entry.outcome),
                &numbers(|entry| entry.duration_us),
                &texts(|entry| &entry.by.actor),
                &texts(|entry| &entry.by.actor_id),
                &texts(|entry| &entry.by.route),
            ],
        )
        .await
}

pub(super) async fn newest(store: &Postgres, wanted: &Wanted) -> Result<Page> {
    let Wanted { kind, filter, .. } = wanted;
    let query = "SELECT last FROM audit_counts WHERE kind = $1";
    let last: i64 = store.value(query, &[&kind.as_str()]).await?.unwrap_or(0);
    let query =
        "SELECT time, call_id, who, action, digest, outcome, duration_us, actor, actor_id, route
        FROM audit WHERE kind = $1 AND number > $2 AND number <= $3 AND time >= $4
        AND coalesce(starts_with(action, $5), true) AND coalesce(starts_with(who, $6), true)
        AND coalesce(outcome = $7, true) AND coalesce(call_id = $8, true)
        AND coalesce(actor = $9, true) AND coalesce(starts_with(route, $10), true)
        ORDER BY number DESC LIMIT $11";
    let rows = store
        .rows(
            query,
            &[
                &kind.as_str(),
                &wanted.after,
                &last,
                &(wanted.since as i64),
                &optional(&filter.action),
                &optional(&filter.who),
                &optional(&filter.outcome),
                &optional(&filter.call),
                &optional(&filter.actor),
                &optional(&filter.route),
                &i64::try_from(wanted.limit).unwrap_or(i64::MAX),
            ],
        )
        .await?;
    let entries = rows.iter().map(|row| {
        Ok(Entry {
            kind: *kind,
            time: row.try_get::<_, i64>(0)?.unsigned_abs(),
            call_id: row.try_get(1)?,
            by: Attribution {
                who: row.try_get(2)?,
                actor: row.try_get(7)?,
                actor_id: row.try_get(8)?,
                route: row.try_get(9)?,
            },
            action: row.try_get(3)?,
            digest: row.try_get(4)?,
            outcome: row.try_get(5)?,
            duration_us: row.try_get(6)?,
        })
    });
    let entries = entries.collect::<Result<_>>()?;
    Ok(Page { entries, last })
}

fn optional(text: &Option<String>) -> Option<Cow<'_, str>> {
    text.as_deref().map(storable)
}
