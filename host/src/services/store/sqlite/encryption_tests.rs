//! What a key changes, in the store's answers and in its files.

use std::fs;

use super::*;
use crate::base::secret::Secret;
use crate::services::store::{BoundSecret, ConfigurationStore, Edit};

const PLAIN: &str = "a-plain-secret";

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn database(&self) -> PathBuf {
        self.0.path().join("db")
    }

    fn open(&self) -> Sqlite {
        Sqlite::open_with_key(&self.database(), None).unwrap()
    }

    /// With a key of 64 such characters.
    fn open_with(&self, character: &str) -> Sqlite {
        let key_file = self.0.path().join("key");
        fs::write(&key_file, character.repeat(64)).unwrap();
        Sqlite::open_with_key(&self.database(), Some(&key_file)).unwrap()
    }

    /// Only while no store is open, since closing a file drops this process's locks on it.
    fn holds(&self, bytes: &[u8]) -> bool {
        self.0.path().read_dir().unwrap().any(|entry| {
            let contents = fs::read(entry.unwrap().path()).unwrap();
            contents.windows(bytes.len()).any(|found| found == bytes)
        })
    }
}

async fn put(store: &Sqlite, name: &str) -> Result<bool> {
    let secret = BoundSecret {
        host: "example.com".parse().unwrap(),
        value: Secret::new(PLAIN),
        in_url: false,
    };
    let edit = Edit::PutSecret("f".to_owned(), name.to_owned(), secret);
    let generation = store.generation().await?;
    store.reconfigure(generation, vec![edit]).await
}

async fn value(store: &Sqlite, name: &str) -> Result<String> {
    Ok(store.secrets("f").await?[name].value.expose().to_owned())
}

#[tokio::test]
async fn a_key_encrypts_what_is_stored_and_what_comes_later() {
    let folder = Folder::new();
    let plain = folder.open();
    put(&plain, "old").await.unwrap();
    let sealing_key = plain.sealing_key().await.unwrap();
    drop(plain);
    assert!(folder.holds(PLAIN.as_bytes()));

    let store = folder.open_with("a");
    put(&store, "new").await.unwrap();
    assert_eq!(value(&store, "old").await.unwrap(), PLAIN);
    assert_eq!(value(&store, "new").await.unwrap(), PLAIN);
    assert_eq!(store.sealing_key().await, Ok(sealing_key));
    drop(store);
    assert!(!folder.holds(PLAIN.as_bytes()));
    assert!(!folder.holds(&sealing_key));
}

#[tokio::test]
async fn without_the_right_key_only_secrets_are_out_of_reach() {
    let folder = Folder::new();
    let opened_before = folder.open();
    put(&folder.open_with("a"), "one").await.unwrap();

    for store in [opened_before, folder.open_with("b"), folder.open_with("?")] {
        for failure in [
            value(&store, "one").await.unwrap_err(),
            put(&store, "two").await.unwrap_err(),
            store.sealing_key().await.unwrap_err(),
        ] {
            assert!(
                failure
                    .to_string()
                    .contains(private_variables::KEY_VARIABLE)
            );
        }
        assert!(store.configuration().await.is_ok());
        assert_eq!(store.secret_hosts("f").await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_bad_key_file_lets_no_plain_secret_in() {
    let folder = Folder::new();
    assert!(put(&folder.open_with("?"), "one").await.is_err());
}

#[tokio::test]
async fn a_secret_cannot_be_given_another_host() {
    let folder = Folder::new();
    let store = folder.open_with("a");
    put(&store, "one").await.unwrap();
    let database = Connection::open(folder.database()).unwrap();
    let edit = "UPDATE secrets SET host = 'example.org'";
    database.execute_batch(edit).unwrap();
    let failure = value(&store, "one").await.unwrap_err();
    assert!(failure.to_string().contains("is damaged"));
}

#[tokio::test]
async fn the_copy_of_a_migration_loses_its_plain_secrets() {
    let folder = Folder::new();
    let first = Schema {
        migrations: &SCHEMA.migrations[..1],
        ..SCHEMA
    };
    let database = first.open(&folder.database()).unwrap();
    let insert = "INSERT INTO secrets VALUES ('f', 'one', 'example.com', ?, 0)";
    database.execute(insert, [PLAIN]).unwrap();
    drop(database);

    assert_eq!(value(&folder.open_with("a"), "one").await.unwrap(), PLAIN);
    assert!(copies::kept_at(&folder.database(), 1).exists());
    assert!(!folder.holds(PLAIN.as_bytes()));
}
