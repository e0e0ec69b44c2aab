//! Runs a child so that neither it nor anything that it started outlives this process.
//!
//! A process that is killed cannot clean up. So a second copy of this program stands between: it
//! sees its stdin close, however the owner ended, and then ends the whole tree.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use tokio::net::UnixStream;

/// The first argument that makes the program a guardian.
pub(crate) const COMMAND: &str = "__guard";

/// The same, for a child that also reads from its stdout, which is a socket.
pub(crate) const DUPLEX_COMMAND: &str = "__guard-duplex";

/// How long a child has between SIGTERM and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(3);

/// This program, with that first argument.
pub(crate) fn own_command(first: &str) -> io::Result<std::process::Command> {
    // This still works after an upgrade has replaced the file.
    let own_path = if cfg!(target_os = "linux") {
        PathBuf::from("/proc/self/exe")
    } else {
        std::env::current_exe()?
    };
    let mut command = std::process::Command::new(own_path);
    command.arg0("chamberlain").arg(first);
    Ok(command)
}

/// A command whose arguments, environment and output are the child's.
/// The guardian deletes the folder `scratch` once the child has ended.
pub(crate) fn command(
    program: &Path,
    scratch: Option<&Path>,
) -> io::Result<tokio::process::Command> {
    guardian(COMMAND, program, scratch)
}

/// As [`command`]. The child's stdin and stdout are both the other end of the socket.
pub(crate) fn duplex_command(program: &Path) -> io::Result<(tokio::process::Command, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let theirs = theirs.into_std()?;
    theirs.set_nonblocking(false)?;
    let mut command = guardian(DUPLEX_COMMAND, program, None)?;
    command.stdout(OwnedFd::from(theirs));
    Ok((command, ours))
}

fn guardian(
    kind: &str,
    program: &Path,
    scratch: Option<&Path>,
) -> io::Result<tokio::process::Command> {
    let mut command = tokio::process::Command::from(own_command(kind)?);
    command
        .arg(scratch.map_or(OsStr::new(""), Path::as_os_str))
        .arg(program);
    // Its own group keeps a terminal's Ctrl-C from the child, until the server has drained.
    command.process_group(0).stdin(Stdio::piped());
    Ok(command)
}

/// Dropping it ends the child.
pub(crate) struct Guarded {
    pub(crate) guardian: tokio::process::Child,
    /// The guardian ends the child when this closes.
    stdin: Option<tokio::process::ChildStdin>,
}

impl Guarded {
    pub(crate) fn spawn(command: &mut tokio::process::Command) -> io::Result<Self> {
        let mut guardian = command.spawn()?;
        Ok(Self {
            stdin: guardian.stdin.take(),
            guardian,
        })
    }

    /// Resolves once the child and all that it started are gone. Cancel safe.
    pub(crate) async fn ended(&mut self) -> io::Result<ExitStatus> {
        self.guardian.wait().await
    }

    pub(crate) async fn stop(mut self) {
        self.stdin = None;
        _ = self.ended().await;
    }
}

/// The guardian's `main`. It exits as the child did.
pub(crate) fn run(arguments: &[OsString]) -> ExitCode {
    // OpenCode 2 runs until its stdin closes.
    run_with(arguments, Stdio::piped())
}

pub(crate) fn run_duplex(arguments: &[OsString]) -> ExitCode {
    match io::stdout().as_fd().try_clone_to_owned() {
        Ok(socket) => run_with(arguments, socket.into()),
        Err(_) => ExitCode::FAILURE,
    }
}

fn run_with(arguments: &[OsString], stdin: Stdio) -> ExitCode {
    let [scratch, program, arguments @ ..] = arguments else {
        return ExitCode::FAILURE;
    };
    let code = supervise(program, arguments, stdin).unwrap_or_else(|error| {
        eprintln!("could not run {}: {error}", program.display());
        127
    });
    if !scratch.is_empty() {
        _ = std::fs::remove_dir_all(scratch);
    }
    ExitCode::from(code)
}

fn supervise(program: &OsStr, arguments: &[OsString], stdin: Stdio) -> io::Result<u8> {
    let mut command = std::process::Command::new(program);
    command.args(arguments).stdin(stdin).process_group(0);
    #[cfg(target_os = "linux")]
    linux::adopt_orphans(&mut command)?;
    let child = command.spawn()?;
    let pid = Pid::from_child(&child);

    std::thread::spawn(move || {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        _ = kill_process(pid, Signal::TERM);
        std::thread::sleep(GRACE_PERIOD);
        _ = kill_process(pid, Signal::KILL);
    });
    // Adopted orphans are reaped on the way.
    let status = loop {
        match rustix::io::retry_on_intr(|| wait(WaitOptions::empty()))? {
            Some((ended, status)) if ended == pid => break status,
            _ => {}
        }
    };
    _ = kill_process_group(pid, Signal::KILL);
    #[cfg(target_os = "linux")]
    linux::kill_orphans();
    let signal_code = status.terminating_signal().map(|signal| 128 + signal);
    let code = status.exit_status().or(signal_code).unwrap_or(1);
    Ok(code as u8)
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;

    /// Makes the guardian adopt descendants that leave the child's group, such as agents' shells.
    #[expect(
        unsafe_code,
        reason = "only pre_exec can ask for a signal on the guardian's own death"
    )]
    pub(super) fn adopt_orphans(child: &mut std::process::Command) -> io::Result<()> {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe {
            child.pre_exec(|| {
                Ok(rustix::process::set_parent_process_death_signal(Some(
                    Signal::KILL,
                ))?)
            })
        };
        Ok(())
    }

    /// Each round orphans the next generation.
    pub(super) fn kill_orphans() {
        let list = format!("/proc/self/task/{}/children", std::process::id());
        while let Ok(children) = std::fs::read_to_string(&list) {
            if children.trim().is_empty() {
                return;
            }
            let pids = children
                .split_whitespace()
                .filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
            let killed = pids
                .filter(|pid| kill_process(*pid, Signal::KILL).is_ok())
                .count();
            if killed == 0 || wait(WaitOptions::empty()).is_err() {
                return;
            }
        }
    }
}
