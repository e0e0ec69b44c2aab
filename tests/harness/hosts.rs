//! Servers that share a PostgreSQL database.

use serde_json::Value;

use crate::postgres::{self, Postgres};
use crate::{Line, Server, text, until, write};

pub const DATABASE_VARIABLE: &str = "CHAMBERLAIN_DATABASE_URL";

impl Server {
    /// Running hosts of a new database. Each has its own model, and all have the first one's project.
    pub fn hosts<const N: usize>(line: Line, settings: Value) -> [Self; N] {
        Self::hosts_on(
            &Postgres::shared().new_database(),
            || Self::new(line),
            settings,
        )
    }

    pub fn hosts_on<const N: usize>(
        url: &str,
        new: impl Fn() -> Self,
        settings: Value,
    ) -> [Self; N] {
        let mut hosts = [(); N].map(|()| new());
        let project = hosts[0].project.clone();
        std::thread::scope(|scope| {
            for host in &mut hosts {
                host.project.clone_from(&project);
                host.settings(settings.clone());
                host.use_database(url);
                scope.spawn(|| host.start());
            }
        });
        hosts
    }

    pub fn use_database(&mut self, url: &str) {
        let key = self.root.join("key");
        write(&key, "5a".repeat(32));
        self.env
            .insert("CHAMBERLAIN_KEY_FILE".into(), key.display().to_string());
        self.env.insert(DATABASE_VARIABLE.into(), url.into());
    }

    pub fn shared_sql(&self, statement: &str) -> String {
        postgres::sql(&self.env[DATABASE_VARIABLE], statement)
    }

    /// Its row of `host list`. It need not be running.
    pub fn as_host(&self) -> Value {
        let listed = self.cli("host list --json").json();
        let id = std::fs::read_to_string(self.home.join("host-id")).unwrap();
        let mut hosts = listed["hosts"].as_array().unwrap().iter();
        hosts
            .find(|host| text(&host["name"]).ends_with(&id[..6]))
            .unwrap()
            .clone()
    }

    /// Runs `chamberlain host WORDS` on this host's name.
    pub fn host_command(&self, words: &str) -> crate::Printed {
        self.cli(&format!("host {words} {}", text(&self.as_host()["name"])))
    }

    pub fn until_host_is(&self, state: &str) {
        until(|| self.as_host()["state"] == state);
    }
}
