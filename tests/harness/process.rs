//! Looks at and signals processes that a test's own server started.

use std::ffi::OsStr;
use std::fs;
use std::process::{Command, Stdio};

pub use rustix::process::Signal;
use rustix::process::{Pid, Resource, Rlimit, kill_process, prlimit};

pub fn descendants(pid: u32) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = tasks
        .filter_map(|task| fs::read_to_string(task.path().join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .map(|child| child.parse().unwrap())
        .flat_map(|child| [vec![child], descendants(child)].concat())
        .collect()
}

/// The descendants whose program's name holds the text.
pub fn named(pid: u32, name: &str) -> Vec<u32> {
    descendants(pid)
        .into_iter()
        .filter(|pid| {
            is_alive(*pid)
                && fs::read_to_string(format!("/proc/{pid}/comm"))
                    .is_ok_and(|own| own.contains(name))
        })
        .collect()
}

pub fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(pid: u32, signal: Signal) {
    _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// With `Some(0)`, every write to a file fails, as on a full disk.
pub fn limit_file_size(pid: u32, bytes: Option<u64>) {
    let limit = Rlimit {
        current: bytes,
        maximum: None,
    };
    prlimit(Pid::from_raw(pid as i32), Resource::Fsize, limit).unwrap();
}

/// Resident memory in MB.
pub fn memory(pid: u32) -> f64 {
    megabytes(&format!("/proc/{pid}/status"), "VmRSS:")
}

/// The part of [`memory`] that no file backs.
pub fn anonymous_memory(pid: u32) -> f64 {
    megabytes(&format!("/proc/{pid}/status"), "RssAnon:")
}

/// As [`memory`], but a page counts once however many instances map it.
pub fn proportional_memory(pid: u32) -> f64 {
    megabytes(&format!("/proc/{pid}/smaps_rollup"), "Pss:")
}

fn megabytes(file: &str, label: &str) -> f64 {
    let text = fs::read_to_string(file).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(label));
    let kib: f64 = line.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    kib * 1024.0 / 1e6
}

/// In user and kernel mode together.
pub fn cpu_seconds(pid: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let after_name = stat.rsplit_once(") ").unwrap().1;
    let ticks = after_name.split(' ').skip(11).take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / TICKS_PER_SECOND
}

pub fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// A Chromium that no server started, for use as a remote one.
pub struct Chromium {
    pub port: u16,
    guardian: std::process::Child,
}

impl Chromium {
    pub fn start(server: &crate::Server) -> Self {
        let profile = server.root.join("remote-profile");
        let mut command = guarded("chromium");
        command.args([
            "--headless",
            "--no-sandbox",
            "--remote-debugging-port=0",
            "--no-first-run",
            "--no-startup-window",
        ]);
        command.args([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-dev-shm-usage",
            "--hide-scrollbars",
        ]);
        command
            .arg(format!("--user-data-dir={}", profile.display()))
            .env_clear()
            .envs(server.environment());
        let guardian = command.stderr(Stdio::null()).spawn().unwrap();
        let port = crate::eventually(|| {
            let written = fs::read_to_string(profile.join("DevToolsActivePort")).ok()?;
            let (port, _) = written.split_once('\n')?;
            port.parse().ok()
        });
        Self { port, guardian }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        _ = self.guardian.wait();
    }
}

/// The program ends when its stdin is closed, as it is when the test's process ends.
pub fn guarded(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(crate::tool("CHAMBERLAIN"));
    command.args(["__guard", ""]).arg(program);
    command.stdin(Stdio::piped());
    command
}

/// A program that ends with this value, or with the test's process.
pub struct Helper(std::process::Child);

impl Helper {
    /// `words` are split at spaces. It returns once the port takes connections.
    pub fn listening_on(port: u16, folder: &std::path::Path, words: &str) -> Self {
        let mut words = words.split_whitespace();
        let guardian = guarded(words.next().unwrap())
            .args(words)
            .current_dir(folder)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let helper = Self(guardian.unwrap());
        crate::until(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        helper
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

pub fn free_port() -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}
