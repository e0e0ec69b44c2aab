//! One server with its own home, user folder, project and model.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::postgres::Postgres;
use crate::process::{Signal, signal};
use crate::{Line, Model, assert_has, component, merged, pause, text, tool};

pub const CONTROL: &str = "/api/openchamber/control";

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

pub struct Printed {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Printed {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

impl Printed {
    /// What it printed, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out.trim().to_owned()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, naming: &str) {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        assert_has(self.out + &self.err, naming);
    }
}

/// It takes no status for an error.
pub(crate) fn client() -> ureq::Agent {
    let configuration = ureq::Agent::config_builder().http_status_as_error(false);
    configuration.proxy(None).build().into()
}

/// Compiled components, kept beside the binary so that each test need not compile them again.
fn shared_cache(program: &Path) -> PathBuf {
    program.with_file_name("end-to-end-cache")
}

fn copy_missing(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        let is_small = entry
            .metadata()
            .is_ok_and(|metadata| metadata.len() < 10 << 20);
        let target = to.join(entry.file_name());
        if !is_small || target.exists() {
            continue;
        }
        if fs::hard_link(entry.path(), &target).is_err() {
            _ = fs::copy(entry.path(), &target);
        }
    }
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
        copy_missing(&shared_cache(&program), &home.join("cache"));
        let mut opencode = model.config();
        if line == Line::Two {
            // These would probe loopback ports that are not ours.
            opencode["plugins"] = json!(
                ["ollama", "lmstudio", "vllm"].map(|name| format!("-opencode.provider.{name}"))
            );
        }
        let mut server = Self {
            program,
            line,
            root,
            home,
            project,
            model,
            opencode,
            env: BTreeMap::new(),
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

    /// Runs SQL on a database file, which is made if it is missing. It gives the last row's values.
    pub fn sql(&self, database: &Path, statements: &str) -> String {
        let script = "import sqlite3, sys\n\
                      database, text = sqlite3.connect(sys.argv[1]), sys.argv[2]\n\
                      if text.startswith('SELECT'): print(*database.execute(text).fetchone())\n\
                      else: database.executescript(text)";
        let mut python = Command::new("python3");
        python.args(["-c", script]).arg(database).arg(statements);
        Printed::from(python.output().unwrap()).ok()
    }

    /// Holds the database's write lock, as another process would, until the result is dropped.
    pub fn lock_database(&self, database: &Path) -> impl Sized {
        let script = "import sqlite3, sys\n\
            database = sqlite3.connect(sys.argv[1])\n\
            database.execute('BEGIN IMMEDIATE')\n\
            print(flush=True)\n\
            sys.stdin.read()";
        let mut python = Command::new("python3");
        python
            .args(["-c", script])
            .arg(database)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut holder = python.spawn().unwrap();
        holder.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let stdin = holder.stdin.take();
        std::thread::spawn(move || holder.wait());
        stdin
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
        copy_missing(&self.home.join("cache"), &shared_cache(&self.program));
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

    /// The status and the JSON body. The status is 0 if the connection fails.
    pub fn http(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> (u16, Value) {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let Ok(mut response) = client().run(request.body(body).unwrap()) else {
            return (0, Value::Null);
        };
        let status = response.status().as_u16();
        let Ok(body) = response.body_mut().with_config().read_to_vec() else {
            return (0, Value::Null);
        };
        (status, serde_json::from_slice(&body).unwrap())
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.http(
            "GET",
            path,
            &[("authorization", &format!("Bearer {}", self.token()))],
            b"",
        )
    }

    pub(crate) fn body(&self, action: &str, input: Value) -> String {
        json!({"action": action, "input": input, "contextDirectory": self.project}).to_string()
    }

    pub fn call_with(&self, token: &str, action: &str, input: Value) -> (u16, Value) {
        self.http(
            "POST",
            CONTROL,
            &[("authorization", &format!("Bearer {token}"))],
            self.body(action, input).as_bytes(),
        )
    }

    pub fn call(&self, action: &str, input: Value) -> (u16, Value) {
        self.call_with(&self.token(), action, input)
    }

    #[track_caller]
    pub fn ok_with(&self, token: &str, action: &str, input: Value) -> Value {
        let (status, body) = self.call_with(token, action, input);
        assert_eq!(status, 200, "{action}: {body}");
        body
    }

    /// Makes a token. `words` are its name and its flags.
    pub fn new_token(&self, words: &str) -> String {
        self.cli(&format!("token create {words} -q")).ok()
    }

    /// The bytes of a call, for a connection of the test's own.
    pub fn raw_call(&self, action: &str, input: Value) -> String {
        self.raw_call_with(&self.token(), action, input)
    }

    pub fn raw_call_with(&self, token: &str, action: &str, input: Value) -> String {
        let body = self.body(action, input);
        format!(
            "POST {CONTROL} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {token}\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    /// Starts a call and leaves it running. Dropping the stream hangs up.
    pub fn begin(&self, action: &str, input: Value) -> TcpStream {
        let mut stream = self.connect();
        let request = self.raw_call(action, input);
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    #[track_caller]
    pub fn ok(&self, action: &str, input: Value) -> Value {
        let (status, body) = self.call(action, input);
        assert_eq!(status, 200, "{action}: {body}");
        body
    }

    #[track_caller]
    pub fn refused(&self, status: u16, naming: &str, action: &str, input: Value) -> Value {
        let (got, body) = self.call(action, input.clone());
        assert_eq!(got, status, "{action} {input}: {body}");
        assert_has(text(&body["error"]), naming);
        body
    }

    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(words)
            .env_clear()
            .envs(self.environment())
            .current_dir(&self.project)
            .stdin(Stdio::null());
        command
    }

    /// Runs the CLI with words that are split at spaces.
    pub fn cli(&self, words: &str) -> Printed {
        self.command(&words.split(' ').collect::<Vec<_>>())
            .output()
            .unwrap()
            .into()
    }

    pub fn cli_with_input(&self, words: &str, input: &str) -> Printed {
        let mut command = self.command(&words.split(' ').collect::<Vec<_>>());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// Runs the CLI on a terminal, where `typed` is typed ahead, and returns what that showed.
    pub fn cli_on_terminal(&self, words: &str, typed: &str) -> String {
        let mut script = Command::new("script");
        let command = format!("{} {words}", self.program.display());
        script.args(["--quiet", "--return", "--command", &command, "/dev/null"]);
        script
            .env_clear()
            .envs(self.environment())
            .current_dir(&self.project);
        let mut child = script
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        keyboard.write_all(typed.as_bytes()).unwrap();
        Printed::from(child.wait_with_output().unwrap()).ok()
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

    /// Starts a turn in a new session, and returns the input that names it.
    pub fn prompt(&self, prompt: &str) -> Value {
        let created = self.ok("session.create", json!({"title": "test", "prompt": prompt}));
        json!({"sessionId": created["sessionId"]})
    }

    /// Runs one turn in a new session in that directory, and returns the answer.
    #[track_caller]
    pub fn ask_in(&self, directory: &Path, prompt: &str) -> String {
        let input = json!({
            "title": "test",
            "directory": directory,
            "prompt": prompt,
            "wait": true,
            "timeout": 120,
            "lastAssistant": true,
        });
        text(&self.ok("session.create", input)["lastAssistantMessage"]["text"]).to_owned()
    }

    #[track_caller]
    pub fn ask(&self, prompt: &str) -> String {
        self.ask_in(&self.project, prompt)
    }

    /// Has a real agent call a tool, and returns the envelope that it read.
    #[track_caller]
    pub fn agent(&self, tool: &str, action: &str, parameters: Value) -> Value {
        let answer = self.ask(&format!(
            "CALL {tool} {}",
            json!({"action": action, "parameters": parameters})
        ));
        serde_json::from_str(answer.trim_start_matches("RESULT "))
            .unwrap_or_else(|_| panic!("no envelope: {answer}"))
    }

    /// What the model is sent in a new session.
    pub fn model_request(&self) -> Value {
        let marker = format!("marker {}", fastrand::u64(..));
        self.ask(&marker);
        self.model.turns_about(&marker).remove(0)
    }

    /// The definition of a tool as the model is shown it.
    pub fn tool(&self, name: &str) -> Option<Value> {
        crate::column(&self.model_request()["tools"], "function")
            .into_iter()
            .find(|tool| tool["name"] == name)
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
