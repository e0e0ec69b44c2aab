//! Starts one OpenCode process.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::task::JoinHandle;
use url::Url;

use super::transport::Transport;
use super::version::INSTALL;
use super::{Line, Version, plugin, redact};
use crate::base::failure::{Doing, Failure, Result};
use crate::base::secret::Secret;
use crate::base::text::one_line;
use crate::rules::checkouts::WITHOUT_HOOKS;
use crate::rules::home::{Home, replace_file};
use crate::services::guard::{self, Guarded};

const LISTEN_TIMEOUT: Duration = Duration::from_secs(120);
pub(super) const USER: &str = "opencode";

/// What one launch needs from the server.
pub(crate) struct Managed {
    pub(crate) callback_url: String,
    /// The tools that OpenCode must list before it counts as ready.
    pub(crate) tools: Vec<String>,
    /// The program that confines agents' shell commands.
    pub(crate) shell: Option<PathBuf>,
    /// What replaces the operator's own configuration of models.
    pub(crate) models: Map<String, Value>,
}

/// What `chamberlain attach` needs. It is kept in the home, so that no reply holds the password.
#[derive(Serialize, Deserialize)]
pub(crate) struct Access {
    pub(crate) binary: PathBuf,
    pub(crate) line: Line,
    pub(crate) url: Url,
    pub(crate) password: String,
}

impl Access {
    pub(crate) fn path(home: &Home) -> PathBuf {
        home.path().join("opencode-access.json")
    }

    pub(crate) async fn directory_of(&self, session: &str) -> Result<String> {
        let transport = Transport::new(
            self.url.clone(),
            USER.to_owned(),
            Some(Secret::new(&self.password)),
        )?;
        let client = self.line.client(transport);
        Ok(client.get(&session.parse()?).await?.session.directory)
    }

    pub(crate) fn environment(password: &str) -> [(&str, &str); 3] {
        [
            ("OPENCODE_SERVER_USERNAME", USER),
            ("OPENCODE_SERVER_PASSWORD", password),
            ("OPENCODE_PASSWORD", password),
        ]
    }
}

/// `$OPENCODE_BINARY`, else `opencode` on PATH.
pub(crate) fn binary() -> Result<PathBuf> {
    let name = std::env::var_os("OPENCODE_BINARY")
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| "opencode".into());
    let found = which::which(&name)
        .ok()
        .and_then(|path| std::path::absolute(path).ok());
    found.ok_or_else(|| {
        Failure::failed(format!(
            "OpenCode was not found as {}; {INSTALL}",
            name.display()
        ))
    })
}

pub(super) struct Process {
    pub(super) child: Guarded,
    stderr_tail: JoinHandle<VecDeque<String>>,
}

impl Process {
    /// Waits for the end, and says how it came. Cancel safe until the process has ended.
    pub(super) async fn ended(&mut self) -> Failure {
        let status = self
            .child
            .ended()
            .await
            .map_or_else(|error| error.to_string(), |status| status.to_string());
        let lines = tokio::time::timeout(Duration::from_secs(1), &mut self.stderr_tail)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        let said = if lines.is_empty() {
            String::new()
        } else {
            format!("; it said: {}", Vec::from(lines).join(" | "))
        };
        Failure::unavailable(format!("OpenCode ended with {status}{said}"))
    }
}

pub(super) async fn launch(
    home: &Home,
    managed: &Managed,
    token: &Secret,
) -> Result<(Process, Version, Transport)> {
    let binary = binary()?;
    let version = Version::of_binary(&binary).await?;
    if managed.shell.is_some() && version.line == Line::One {
        tracing::warn!(
            "OpenCode 1.x runs npm plugins that a project's opencode.json names, \
             which a confined shell can write; 2.x does not"
        );
    }
    let password = Secret::random();
    let mut command = command(home, &binary, version.line, managed)?;
    command
        .envs(Access::environment(password.expose()))
        .env("CHAMBERLAIN_AGENT_TOOL_TOKEN", token.expose());

    let (process, url) = spawn(&mut command).await?;

    let access = Access {
        binary,
        line: version.line,
        url: url.clone(),
        password: password.expose().to_owned(),
    };
    let saved = serde_json::to_vec(&access)
        .doing("encode the address")
        .and_then(|json| replace_file(&Access::path(home), json));
    if let Err(failure) = saved {
        tracing::warn!("`chamberlain attach` will not work: {failure}");
    }
    let transport = Transport::new(url, USER.to_owned(), Some(password))?;
    Ok((process, version, transport))
}

/// Returns once it listens.
pub(super) async fn spawn(command: &mut tokio::process::Command) -> Result<(Process, Url)> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = Guarded::spawn(command).doing("start OpenCode")?;
    let stdout = child.guardian.stdout.take();
    let stderr = child.guardian.stderr.take();
    let (stdout, stderr) = stdout
        .zip(stderr)
        .ok_or("no pipe")
        .doing("start OpenCode")?;
    let mut process = Process {
        child,
        stderr_tail: tokio::spawn(drain(stderr)),
    };
    let mut stdout = BufReader::new(stdout);
    // A request that comes before this line hangs.
    let url = match tokio::time::timeout(LISTEN_TIMEOUT, announced_url(&mut stdout)).await {
        Ok(Some(url)) => url,
        Ok(None) => return Err(process.ended().await),
        Err(_) => {
            return Err(Failure::unavailable(
                "OpenCode did not start to listen; run `opencode serve` by hand to see why",
            ));
        }
    };
    tokio::spawn(drain(stdout));
    Ok((process, url))
}

fn command(
    home: &Home,
    binary: &Path,
    line: Line,
    managed: &Managed,
) -> Result<tokio::process::Command> {
    let existing = std::env::var("OPENCODE_CONFIG_CONTENT").unwrap_or_default();
    let config = plugin::configure(
        &existing,
        line,
        &plugin::install_in(&home.agent_tool())?,
        managed.shell.as_deref(),
        &managed.models,
    )?;
    // An empty folder, so that OpenCode loads no project that nobody asked for.
    let empty = home.path().join("opencode-cwd");
    std::fs::create_dir_all(&empty).doing("make OpenCode's working directory")?;

    let mut command = guard::command(binary, None).doing("start OpenCode")?;
    command.args(["serve", "--hostname", "127.0.0.1", "--port", "0"]);
    if line == Line::Two {
        command.arg("--stdio");
    }
    command.current_dir(&empty).env("PWD", &empty);
    command
        .env("OPENCODE_CONFIG_CONTENT", config)
        .env("CHAMBERLAIN_AGENT_TOOL_URL", &managed.callback_url)
        .env_remove("CHAMBERLAIN_TOKEN")
        .env_remove("NOTIFY_SOCKET")
        .env_remove("OTEL_EXPORTER_OTLP_TRACES_HEADERS");
    if managed.shell.is_some() {
        // The shell can write a project's plugins, which OpenCode would then run unconfined.
        command
            .env("CHAMBERLAIN_SHELL_CONFINED", "1")
            .env("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
        // The same goes for hooks, in OpenCode's own git calls.
        command.envs(WITHOUT_HOOKS);
    }
    Ok(command)
}

async fn announced_url(output: &mut BufReader<impl AsyncRead + Unpin>) -> Option<Url> {
    let mut lines = output.lines();
    loop {
        let line = lines.next_line().await.ok()??;
        if let Some(url) = line
            .split([' ', '"'])
            .filter(|word| word.starts_with("http://127.0.0.1:"))
            .find_map(|word| word.parse().ok())
        {
            return Some(url);
        }
    }
}

/// Keeps a pipe from filling, and returns its last lines.
async fn drain(output: impl AsyncRead + Unpin) -> VecDeque<String> {
    let mut lines = BufReader::new(output).split(b'\n');
    let mut last = VecDeque::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = one_line(&redact::scrub_output(&String::from_utf8_lossy(&line)));
        if !line.is_empty() {
            tracing::debug!(target: "opencode", "{line}");
            last.push_back(line);
            last.drain(..last.len().saturating_sub(5));
        }
    }
    last
}
