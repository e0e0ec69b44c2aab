//! One server with its own home, user folder, project and model.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::postgres::Postgres;
use crate::process::{Signal, signal};
use crate::{Line, Model, Printed, compile_cache, component, merged, pause, tool};

/// Names a file that takes the place of OpenCode's own catalog of models. `make test` sets it.
pub const CATALOG_VARIABLE: &str = "OPENCODE_MODELS_PATH";

pub struct Server {
    /// The `chamberlain` that it runs, until the start.
    pub program: PathBuf,
    pub line: Line,
    pub root: PathBuf,
    pub home: PathBuf,
    /// A git repository, and the one project unless the settings say otherwise.
    pub project: PathBuf,
    pub model: Model,
    /// OpenCode's configuration, until the start.
    pub opencode: Value,
    pub env: BTreeMap<String, String>,
    /// Shell commands that run just before the server, such as `ulimit`.
    pub prelude: &'static str,
    /// Further arguments of `serve`.
    pub arguments: Vec<String>,
    pub url: String,
    process: Option<Child>,
}

impl Server {
    /// Not started yet. With `STORE=postgres`, its store is a new PostgreSQL database.
    pub fn new(line: Line) -> Self {
        let root = tempfile::Builder::new()
            .prefix("chamberlain-test-")
            .tempdir()
            .unwrap()
            .keep()
            .canonicalize()
            .unwrap();
        let model = Model::start();
        let home = root.join("home");
        let project = root.join("app");
        fs::create_dir(root.join("user")).unwrap();
        let program = tool("CHAMBERLAIN");
        compile_cache::lend(&program, &home);
        let mut opencode = model.config();
        if line == Line::Two {
            // These would probe loopback ports that are not ours.
            opencode["plugins"] = json!(
                ["ollama", "lmstudio", "vllm"].map(|name| format!("-opencode.provider.{name}"))
            );
        }
        let catalog =
            std::env::var(CATALOG_VARIABLE).map(|path| (CATALOG_VARIABLE.to_owned(), path));
        let mut server = Self {
            program,
            line,
            root,
            home,
            project,
            model,
            opencode,
            env: BTreeMap::from_iter(catalog),
            prelude: ":",
            arguments: Vec::new(),
            url: String::new(),
            process: None,
        };
        server.repository("app");
        server.settings(json!({}));
        if std::env::var("STORE").is_ok_and(|store| store == "postgres") {
            server.use_database(&Postgres::shared().new_database());
        }
        server
    }

    pub fn running(line: Line) -> Self {
        Self::new(line).started()
    }

    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    pub fn repository(&self, name: &str) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(&path).unwrap();
        fs::write(path.join("README.md"), "one\ntwo\nthree\n").unwrap();
        for step in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", name]] {
            self.git(&path, step);
        }
        path
    }

    pub fn git(&self, folder: &Path, words: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(folder)
            .env_clear()
            .envs(self.environment())
            .args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        Printed::from(git.args(words).output().unwrap()).ok()
    }

    /// Writes `settings.json`: the project, and these.
    pub fn settings(&self, more: Value) {
        let settings = merged(&json!({"projects": [{"path": self.project}]}), more);
        fs::write(self.home.join("settings.json"), settings.to_string()).unwrap();
    }

    pub fn environment(&self) -> BTreeMap<String, String> {
        let path = |path: PathBuf| path.to_string_lossy().into_owned();
        let own = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", path(self.root.join("user"))),
            ("CHAMBERLAIN_HOME", path(self.home.clone())),
            ("OPENCODE_BINARY", path(self.line.binary())),
            ("OPENCODE_CONFIG_CONTENT", self.opencode.to_string()),
            ("npm_config_offline", "true".to_owned()),
        ];
        let offline = [
            "AUTOUPDATE",
            "MODELS_FETCH",
            "FREE_MODELS",
            "DEFAULT_PLUGINS",
            "LSP_DOWNLOAD",
            "SHARE",
        ]
        .map(|name| (format!("OPENCODE_DISABLE_{name}"), "1".to_owned()));
        own.map(|(name, value)| (name.to_owned(), value))
            .into_iter()
            .chain(offline)
            .chain(std::env::vars().filter(|(name, _)| name.starts_with("BUN_JSC_")))
            .chain(self.env.clone())
            .collect()
    }

    /// Returns once it listens, which may be before it is ready.
    pub fn launch(&mut self) {
        _ = fs::remove_file(self.home.join("address"));
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.root.join("server.log"))
            .unwrap();
        let mut command = Command::new("sh");
        command
            .args([
                "-c",
                &format!("{}; exec \"$0\" serve --port 0 \"$@\"", self.prelude),
            ])
            .arg(&self.program)
            .args(&self.arguments);
        command
            .env_clear()
            .envs(self.environment())
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log);
        self.process = Some(command.spawn().unwrap());
        self.url = self.await_while_running(1, |server| {
            fs::read_to_string(server.home.join("address")).ok()
        });
    }

    pub fn start(&mut self) {
        self.launch();
        self.await_while_running(50, |server| (server.get("/health").0 == 200).then_some(()));
        compile_cache::keep(&self.program, &self.home);
    }

    fn await_while_running<T>(&mut self, poll_ms: u64, read: impl Fn(&Self) -> Option<T>) -> T {
        for _ in 0..180_000 / poll_ms {
            assert!(
                self.process.as_mut().unwrap().try_wait().unwrap().is_none(),
                "the server has ended:\n{}",
                self.log()
            );
            if let Some(value) = read(self) {
                return value;
            }
            pause(poll_ms);
        }
        panic!("the server did not start:\n{}", self.log());
    }

    /// For a server in a static, which is never dropped.
    /// It ends, and its folder goes, with this process.
    pub fn tie_to_this_process(&self) {
        let script = "read -r _; kill \"$0\"; \
            while [ -e \"$1/home/opencode-access.json\" ]; do sleep 0.1; done; \
            sleep 1; rm -rf \"$1\"";
        let mut watcher = Command::new("sh");
        watcher
            .args(["-c", script, &self.pid().to_string()])
            .arg(&self.root)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        std::mem::forget(watcher.spawn().unwrap());
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    /// True if it exited with 0.
    pub fn stop(&mut self, how: Signal) -> bool {
        let Some(mut process) = self.process.take() else {
            return true;
        };
        if process.try_wait().unwrap().is_none() {
            signal(process.id(), how);
        }
        process.wait().unwrap().success()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.root.join("server.log")).unwrap_or_default()
    }

    pub fn token(&self) -> String {
        fs::read_to_string(self.home.join("token"))
            .unwrap()
            .trim()
            .to_owned()
    }

    /// A copy of the rogue component whose version is these two characters.
    pub fn rogue(&self, variant: &str) -> String {
        let mut wasm = fs::read(component("rogue")).unwrap();
        let path = self.root.join(format!("rogue-{variant}.wasm"));
        let marker = wasm
            .windows(16)
            .position(|bytes| bytes == b"rogue-variant:v1")
            .unwrap();
        wasm[marker + 14..marker + 16].copy_from_slice(variant.as_bytes());
        fs::write(&path, wasm).unwrap();
        path.to_string_lossy().into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop(Signal::TERM);
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(25)..];
            eprintln!("The server's log ends with:\n{}", tail.join("\n"));
        }
        _ = fs::remove_dir_all(&self.root);
    }
}
