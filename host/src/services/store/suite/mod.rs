//! The set-up of the tests that every store must pass. Each test has two connections to one store, as
//! two processes would.

/// Makes each named function of [`Stores`] a test on both.
macro_rules! on_both_stores {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::services::store::suite::Stores;

            #[tokio::test]
            async fn sqlite() {
                super::$name(Stores::sqlite().await).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name(Stores::postgres().await).await;
            }
        }
    )*};
}

mod configuration;
mod deliveries;
mod hosts;
mod keys;
#[expect(unreachable_pub, reason = "it is the end-to-end tests' too")]
#[path = "../../../../../tests/harness/postgres.rs"]
mod server;
mod spending;
mod tickets;
mod users;
mod wakeups;

use super::*;
use crate::base::failure::Code;
use crate::base::secret::Secret;
use crate::rules::policy::Authority;

const LONG: Duration = Duration::from_secs(60);

struct Stores {
    ours: Arc<dyn Store>,
    theirs: Arc<dyn Store>,
    _folder: tempfile::TempDir,
}

/// An empty database, and its key.
pub(crate) struct SharedDatabase {
    url: Secret,
    folder: tempfile::TempDir,
}

impl SharedDatabase {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key"), "a".repeat(64)).unwrap();
        let url = Secret::new(server::Postgres::shared().new_database());
        Self { url, folder }
    }

    pub(crate) async fn open(&self) -> Postgres {
        Postgres::open(&self.url, Some(&self.folder.path().join("key")))
            .await
            .unwrap()
    }
}

impl Stores {
    async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        Self {
            ours: open_sqlite(&path).await.unwrap(),
            theirs: open_sqlite(&path).await.unwrap(),
            _folder: folder,
        }
    }

    async fn postgres() -> Self {
        let database = SharedDatabase::new();
        let (ours, theirs) = tokio::join!(database.open(), database.open());
        Self {
            ours: Arc::new(ours),
            theirs: Arc::new(theirs),
            _folder: database.folder,
        }
    }
}

fn key_in(space: Space, name: &str) -> Key {
    let name = name.to_owned();
    Key { space, name }
}

fn key(name: &str) -> Key {
    key_in(Space::Operator, name)
}

fn put(name: &str, bytes: usize) -> Change {
    Change::Put(key(name), vec![0; bytes])
}

fn wake(name: &str, at: u64, authority: &Authority) -> Change {
    let wakeup = Wakeup {
        at,
        host: None,
        session: None,
        on_block: false,
        action: "f.a".to_owned(),
        input: serde_json::Value::Null,
        context: WakeupContext {
            directory: None,
            project: None,
            own_directories: Vec::new(),
            authority: authority.delegation(),
        },
    };
    Change::Wake(name.to_owned(), Box::new(wakeup))
}

impl Stores {
    async fn commit_under(
        &self,
        permit: &Arc<WritePermit>,
        changes: Vec<Change>,
    ) -> Result<Committed, Code> {
        let commit = Commit {
            changes,
            user_id: None,
            quota_bytes: 2000,
            permit: permit.clone(),
        };
        let committed = self.ours.commit("f", commit).await;
        committed.map_err(|failure| failure.code)
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<Committed, Code> {
        self.commit_under(&WritePermit::new(None), changes).await
    }
}
