//! The two OpenCode lines, and one that runs by itself for a server to attach to.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::process::guarded;
use crate::{Server, tool};

const PASSWORD: &str = "standalone-password";

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Line {
    One,
    Two,
}

impl Line {
    pub fn binary(self) -> PathBuf {
        tool(if self == Self::One {
            "OPENCODE_1"
        } else {
            "OPENCODE_2"
        })
    }

    /// A prompt that makes the agent run a shell command.
    pub fn shell(self, command: &str) -> String {
        format!(
            "CALL {} {}",
            if self == Self::One { "bash" } else { "shell" },
            serde_json::json!({"command": command, "description": "test"})
        )
    }

    /// What the agent's tools call the file that they work on.
    pub fn file_parameter(self) -> &'static str {
        if self == Self::One {
            "filePath"
        } else {
            "path"
        }
    }

    /// A prompt that makes the agent write that file with its own tool.
    pub fn write(self, file: &Path) -> String {
        let input = serde_json::json!({self.file_parameter(): file, "content": "x"});
        format!("CALL write {input}")
    }

    /// A prompt that makes the agent hand `prompt` to a subagent.
    pub fn subagent(self, prompt: &str) -> String {
        let (tool, agent) = if self == Self::One {
            ("task", "subagent_type")
        } else {
            ("subagent", "agent")
        };
        format!(
            "CALL {tool} {}",
            serde_json::json!({"description": "test", "prompt": prompt, agent: "general"})
        )
    }
}

#[derive(Default)]
struct Relay {
    requests: AtomicUsize,
    events_blocked: AtomicBool,
    event_streams: Mutex<Vec<TcpStream>>,
    /// When events that tell of a turn's end came by.
    ends: Mutex<Vec<Instant>>,
    /// When each of a `DRIP`'s words last came by.
    words: Mutex<HashMap<String, Instant>>,
}

/// A real OpenCode behind a relay that counts requests and can cut the event stream.
pub struct Standalone {
    guardian: Child,
    relay: Arc<Relay>,
}

impl Standalone {
    /// Also sets the server up to attach to it.
    pub fn start(server: &mut Server) -> Self {
        let mut command = guarded(server.line.binary());
        command
            .args(["serve", "--port", "0"])
            .current_dir(&server.root);
        command
            .env_clear()
            .envs(server.environment())
            .env("OPENCODE_SERVER_PASSWORD", PASSWORD);
        let mut guardian = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(guardian.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let upstream = lines
            .find_map(|line| Some(line.split_once("listening on http://")?.1.trim().to_owned()))
            .unwrap();
        std::thread::spawn(move || lines.count());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Arc::<Relay>::default();
        server.env.insert(
            "OPENCODE_HOST".into(),
            format!("http://{}", listener.local_addr().unwrap()),
        );
        server
            .env
            .insert("OPENCODE_SERVER_PASSWORD".into(), PASSWORD.into());
        let shared = relay.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(upstream) = TcpStream::connect(&upstream) else {
                    continue;
                };
                let relay = shared.clone();
                std::thread::spawn(move || relay.forward_requests(client, upstream));
            }
        });
        Self { guardian, relay }
    }

    pub fn requests(&self) -> usize {
        self.relay.requests.load(Ordering::Relaxed)
    }

    pub fn first_end_after(&self, time: Instant) -> Instant {
        let ends = self.relay.ends.lock().unwrap();
        *ends.iter().find(|end| **end > time).unwrap()
    }

    pub fn time_of_word(&self, word: &str) -> Instant {
        self.relay.words.lock().unwrap()[word]
    }

    /// Cuts the event stream, and keeps it cut while `blocked`.
    pub fn cut_events(&self, blocked: bool) {
        self.relay.events_blocked.store(blocked, Ordering::Relaxed);
        for stream in self.relay.event_streams.lock().unwrap().drain(..) {
            _ = stream.shutdown(Shutdown::Both);
        }
    }
}

impl Relay {
    fn forward_responses(
        &self,
        mut upstream: TcpStream,
        mut client: TcpStream,
    ) -> std::io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = upstream.read(&mut buffer) {
            let chunk = String::from_utf8_lossy(&buffer[..read]);
            if [r#""status":{"type":"idle"}"#, "session.execution.succeeded"]
                .iter()
                .any(|end| chunk.contains(end))
            {
                self.ends.lock().unwrap().push(Instant::now());
            }
            for delta in chunk.split(r#""delta":""#).skip(1) {
                let words = delta
                    .split('"')
                    .next()
                    .unwrap_or_default()
                    .split_whitespace();
                self.words
                    .lock()
                    .unwrap()
                    .extend(words.map(|word| (word.to_owned(), Instant::now())));
            }
            client.write_all(&buffer[..read])?;
        }
        client.shutdown(Shutdown::Both)
    }

    fn forward_requests(
        self: Arc<Self>,
        mut client: TcpStream,
        mut upstream: TcpStream,
    ) -> std::io::Result<()> {
        client.set_nodelay(true).and(upstream.set_nodelay(true))?;
        let relay = self.clone();
        let from = upstream.try_clone()?;
        let to = client.try_clone()?;
        std::thread::spawn(move || relay.forward_responses(from, to));
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = client.read(&mut buffer) {
            let chunk = &buffer[..read];
            if starts_with_any(chunk, &["GET /", "POST /", "PATCH /", "DELETE /"]) {
                self.requests.fetch_add(1, Ordering::Relaxed);
            }
            if starts_with_any(chunk, &["GET /global/event", "GET /api/event"]) {
                if self.events_blocked.load(Ordering::Relaxed) {
                    break;
                }
                self.event_streams.lock().unwrap().push(client.try_clone()?);
            }
            upstream.write_all(chunk)?;
        }
        client
            .shutdown(Shutdown::Both)
            .and(upstream.shutdown(Shutdown::Both))
    }
}

fn starts_with_any(chunk: &[u8], prefixes: &[&str]) -> bool {
    prefixes
        .iter()
        .any(|prefix| chunk.starts_with(prefix.as_bytes()))
}

impl Drop for Standalone {
    fn drop(&mut self) {
        // Waiting closes the guardian's stdin, which ends OpenCode.
        _ = self.guardian.wait();
    }
}
