//! A real PostgreSQL on loopback, which ends with this process. The host's unit tests use it too.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A line on stdin stops the server with that signal. The end of stdin also deletes its data.
const SUPERVISOR: &str = r#""$0" "$@" >> log 2>&1 < /dev/null &
    read -r signal; kill -"${signal:-QUIT}" $!; wait; [ -n "$signal" ] || rm -rf "$PWD""#;

pub struct Postgres {
    pub folder: PathBuf,
    pub port: u16,
    owner: Option<u32>,
    supervisor: Option<Child>,
    databases: AtomicUsize,
}

pub fn program(name: &str) -> PathBuf {
    let folder = std::env::var_os("POSTGRES").expect("POSTGRES is not set; run this through make");
    PathBuf::from(folder).canonicalize().unwrap().join(name)
}

impl Postgres {
    /// For tests that only need a database of their own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::running);
        &SHARED
    }

    pub fn running() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("chamberlain-postgres-")
            .tempdir()
            .unwrap()
            .keep();
        let owner = (folder.metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(&folder, owner, owner).unwrap();
        let mut postgres = Self {
            folder,
            port: TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap()
                .port(),
            owner,
            supervisor: None,
            databases: AtomicUsize::new(0),
        };
        let options =
            "--pgdata=data --auth=trust --username=test --encoding=UTF8 --locale=C --no-sync";
        let made = postgres
            .command(program("initdb"))
            .args(options.split(' '))
            .output()
            .unwrap();
        assert!(
            made.status.success(),
            "{}",
            String::from_utf8_lossy(&made.stderr)
        );
        postgres.start(&[]);
        postgres
    }

    /// It runs as the server's user, in its folder.
    pub fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        if let Some(owner) = self.owner {
            command.uid(owner).gid(owner);
        }
        command.current_dir(&self.folder);
        command
    }

    /// Each setting is `name=value`.
    pub fn start(&mut self, settings: &[&str]) {
        let port = self.port.to_string();
        let mut command = self.command("sh");
        command
            .args(["-c", SUPERVISOR])
            .arg(program("postgres"))
            .args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", ""])
            .args(settings.iter().map(|setting| format!("--{setting}")));
        self.supervisor = Some(command.stdin(Stdio::piped()).spawn().unwrap());
        for _ in 0..1200 {
            let mut probe = self.command(program("pg_isready"));
            if probe
                .args(["-q", "-d", &self.url_of("postgres")])
                .status()
                .unwrap()
                .success()
            {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("PostgreSQL did not start:\n{}", self.log());
    }

    /// `INT` is a clean stop, and `QUIT` a crash.
    pub fn stop(&mut self, signal: &str) {
        let mut supervisor = self.supervisor.take().unwrap();
        writeln!(supervisor.stdin.take().unwrap(), "{signal}").unwrap();
        supervisor.wait().unwrap();
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    fn url_of(&self, database: &str) -> String {
        format!(
            "postgres://test:a-password@127.0.0.1:{}/{database}",
            self.port
        )
    }

    /// Returns its URL.
    pub fn new_database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        sql(&self.url_of("postgres"), &format!("CREATE DATABASE {name}"));
        self.url_of(&name)
    }
}

/// Runs a statement on Chamberlain's tables, and returns its rows.
pub fn sql(url: &str, statement: &str) -> String {
    let output = Command::new(program("psql"))
        .args([
            "--no-psqlrc",
            "--quiet",
            "--no-align",
            "--tuples-only",
            url,
            "-c",
            statement,
        ])
        .env("PGOPTIONS", "-c search_path=chamberlain")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.supervisor.is_some() {
            self.stop("QUIT");
        }
        _ = std::fs::remove_dir_all(&self.folder);
    }
}
