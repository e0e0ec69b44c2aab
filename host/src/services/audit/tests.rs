//! The audit's bounds, and what it keeps through a failure.

use super::*;
use crate::services::store::suite::SharedDatabase;

async fn all_after(audit: &Audit, cursor: &mut Cursor) -> Vec<Entry> {
    audit
        .read(&Filter::default(), 0, usize::MAX, cursor)
        .await
        .unwrap()
}

#[tokio::test]
async fn calls_are_bounded_and_push_out_no_change() {
    let folder = tempfile::tempdir().unwrap();
    let database = SharedDatabase::new();
    for shared in [None, Some(&database.open().await)] {
        let audit = Audit::open(&folder.path().join("audit.db"), shared)
            .await
            .unwrap();
        audit.record(Entry {
            kind: Kind::Change,
            action: "a\0b".to_owned(),
            ..Entry::default()
        });
        for _ in 0..6 {
            (0..20_000).for_each(|_| audit.record(Entry::default()));
            audit.flush().await.unwrap();
        }
        let mut cursor = Cursor::default();
        let entries = all_after(&audit, &mut cursor).await;
        assert_eq!(entries.len(), MAX_ENTRIES_PER_KIND as usize + 1);
        assert!(entries[0].kind == Kind::Change);
        assert!(all_after(&audit, &mut cursor).await.is_empty());
    }
}

#[tokio::test]
async fn entries_outlast_a_failed_flush_and_their_process_and_a_gap_is_marked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.db");
    let audit = Audit::open(&path, None).await.unwrap();
    if let Database::Own(file) = &audit.database {
        file.0
            .lock()
            .pragma_update(None, "max_page_count", 1)
            .unwrap();
    }
    for _ in 0..backlog::MAX_QUEUED + 7 {
        audit.record(Entry::default());
    }
    assert!(audit.flush().await.is_err());
    audit.flush_or_set_aside().await.unwrap();

    let audit = Audit::open(&path, None).await.unwrap();
    audit.flush().await.unwrap();
    let entries = all_after(&audit, &mut Cursor::default()).await;
    assert_eq!(entries.len(), backlog::MAX_QUEUED + 1);
    let mark = entries
        .iter()
        .find(|entry| entry.kind == Kind::Change)
        .unwrap();
    assert!(
        mark.outcome.starts_with("7 entries were lost"),
        "{}",
        mark.outcome
    );
}
