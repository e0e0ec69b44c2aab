//! Records failed authentications. Anyone can cause one, so past a few a minute they are only
//! counted, and the count is recorded when the minute is over.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::{Attribution, Audit, Entry, Kind};
use crate::base::text::{one_line, shorten};

const WINDOW: Duration = Duration::from_secs(60);
const RECORDED_PER_WINDOW: u64 = 10;

pub(super) struct Refusals {
    began: Instant,
    count: u64,
}

impl Audit {
    /// `path` is the request's, without its query. Nothing of the token is kept.
    pub(crate) fn record_refusal(&self, peer: Option<IpAddr>, path: &str, cause: &str) {
        self.sum_up_refusals(Instant::now());
        let mut refusals = self.refusals.lock();
        let refusals = refusals.get_or_insert_with(|| Refusals {
            began: Instant::now(),
            count: 0,
        });
        refusals.count += 1;
        if refusals.count > RECORDED_PER_WINDOW {
            return;
        }
        let who = peer.map_or("unknown".to_owned(), |peer| format!("address:{peer}"));
        self.record(Entry {
            kind: Kind::Authentication,
            by: Attribution {
                route: "http".to_owned(),
                ..Attribution::only(who)
            },
            action: one_line(&shorten(path, 80)),
            outcome: cause.to_owned(),
            ..Entry::default()
        });
    }

    /// Records how many were only counted, if their minute is over by `now`.
    pub(crate) fn sum_up_refusals(&self, now: Instant) {
        let ended = self
            .refusals
            .lock()
            .take_if(|refusals| now >= refusals.began + WINDOW);
        let unrecorded = ended.map_or(0, |ended| ended.count.saturating_sub(RECORDED_PER_WINDOW));
        if unrecorded > 0 {
            self.record(Entry {
                kind: Kind::Authentication,
                by: Attribution::only("server"),
                outcome: format!("{unrecorded} more requests were refused in that minute"),
                ..Entry::default()
            });
        }
    }

    /// For a server that stops before the minute is over.
    pub(crate) fn sum_up_last_refusals(&self) {
        self.sum_up_refusals(Instant::now() + WINDOW);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flood_leaves_a_few_entries_and_its_count() {
        let folder = tempfile::tempdir().unwrap();
        let audit = Audit::open(&folder.path().join("audit.db"), None)
            .await
            .unwrap();
        for _ in 0..1000 {
            audit.record_refusal(None, "/mcp", "the token is unknown");
        }
        audit.sum_up_last_refusals();
        audit.record_refusal(None, "/later", "the token is unknown");

        let entries = audit.backlog.take();
        assert_eq!(entries.len(), 12);
        assert!(entries[10].outcome.starts_with("990 more"));
        assert_eq!(entries[11].action, "/later");
    }
}
