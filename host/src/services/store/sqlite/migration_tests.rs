//! What an older or newer release has stored.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::rules::policy::{Authority, Mandate, ProjectLimit};
use crate::services::store::{ConfigurationStore, Key, KeyStore, SessionStore, Space, WakeupStore};

const SCHEMA_1_ROWS: &str = r#"
    INSERT INTO tokens VALUES ('ci',
        '{"name":"ci","sha256":"ab","createdAt":1,"projects":["/a"],"actions":["actions=a.*"]}');
    INSERT INTO lineage VALUES ('ses_2', 'ses_1', 2);
    INSERT INTO keys VALUES ('f', 'key', x'00ff');
    INSERT INTO wakeups (family, name, due_at, watches_session, wakeup) VALUES
        ('f', 'limited', 1, 0, '{"at":1,"session":null,"on_block":false,"action":"f.a",
            "input":{"text":"\"é\""},"context":{"directory":"/a","project":"/a",
            "own_directories":["/a"],"projects":["/a"],"origin":"ses_2"}}'),
        ('f', 'free', 2, 0, '{"at":2,"session":null,"on_block":false,"action":"f.a","input":{},
            "context":{"directory":null,"project":null,"own_directories":[],"projects":null,
            "origin":null}}'),
        ('f', 'damaged', 3, 0, '{');
"#;

fn migrated(folder: &Path) -> Sqlite {
    let path = folder.join("db");
    let first = Schema {
        migrations: &SCHEMA.migrations[..1],
        ..SCHEMA
    };
    let database = first.open(&path).unwrap();
    database.execute_batch(SCHEMA_1_ROWS).unwrap();
    Sqlite::open(&path).unwrap()
}

#[tokio::test]
async fn tokens_keys_and_lineage_of_schema_1_become_the_operators() {
    let folder = tempfile::tempdir().unwrap();
    let store = migrated(folder.path());

    let token = store.configuration().await.unwrap().tokens.remove(0);
    assert_eq!(token.identity.id.len(), 16);
    assert_eq!(token.reach.projects, ProjectLimit::to(vec!["/a".into()]));
    assert_eq!(token.reach.actions.patterns(), Some(vec!["a.*"]));
    assert!(!token.is_bound && token.expires_at.is_none());

    let key = Key {
        space: Space::Operator,
        name: "key".to_owned(),
    };
    assert_eq!(store.get("f", key).await, Ok(Some(vec![0, 255])));

    let record = store.session("ses_2").await.unwrap().unwrap();
    assert_eq!(record.owner, Mandate::OPERATOR);
    assert_eq!(json!(record.lineage), json!({"root": "ses_1", "depth": 2}));
}

#[tokio::test]
async fn a_wakeup_of_schema_1_keeps_its_projects_and_its_origin() {
    let folder = tempfile::tempdir().unwrap();
    let store = migrated(folder.path());
    let due = store.due_wakeups("f", "host", 9).await.unwrap().pending;

    let limited = store.wakeup(due[0].id).await.unwrap().unwrap();
    let agent = Authority::of_agent(Mandate::OPERATOR, "ses_2").delegation();
    let expected = agent.within(&ProjectLimit::to(vec!["/a".into()]));
    assert_eq!(limited.context.authority, expected);
    assert_eq!(limited.input, json!({"text": "\"é\""}));

    let free = store.wakeup(due[1].id).await.unwrap().unwrap();
    assert_eq!(free.context.authority, Authority::of_home().delegation());
    assert!(store.wakeup(due[2].id).await.is_err());
}

#[tokio::test]
async fn the_migrated_usage_returns_to_zero() {
    let folder = tempfile::tempdir().unwrap();
    let store = migrated(folder.path());
    let emptied = store
        .write(|database| Ok(database.execute_batch("DELETE FROM keys; DELETE FROM wakeups")?));
    emptied.await.unwrap();
    assert_eq!(store.stored_bytes("f", None).await, Ok(0));
}

#[test]
fn a_migration_keeps_a_private_copy_of_what_it_migrates() {
    let folder = tempfile::tempdir().unwrap();
    drop(migrated(folder.path()));
    let copy = folder.path().join("db.schema-1");
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let query = "SELECT root, user_version, journal_mode \
                 FROM lineage, pragma_user_version, pragma_journal_mode";
    let database = Connection::open(copy).unwrap();
    let found = database.query_row(query, [], |row| <(String, u32, String)>::try_from(row));
    assert_eq!(found.unwrap(), ("ses_1".to_owned(), 1, "wal".to_owned()));
}

#[test]
fn a_newer_schema_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    let database = SCHEMA.open(&path).unwrap();
    database.pragma_update(None, "user_version", 99).unwrap();
    let failure = Sqlite::open(&path).err().unwrap();
    assert!(failure.to_string().contains("schema version 99"));
}

#[test]
fn a_database_that_was_cut_to_nothing_is_not_taken_for_a_new_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("db");
    drop(Sqlite::open(&path).unwrap());
    std::fs::write(&path, "").unwrap();
    let failure = Sqlite::open(&path).err().unwrap();
    assert_eq!(failure.reason(), Some(Reason::DatabaseDamaged));
    assert!(failure.to_string().contains("restore it from a backup"));
}
