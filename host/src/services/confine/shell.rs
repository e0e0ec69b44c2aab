//! The program that OpenCode runs in place of a shell. A command that cannot be confined does not
//! run.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

#[cfg(target_os = "linux")]
use super::linux::restrict;
use super::policy::{GIT_CONFIG, Policy, Rules};
use crate::base::failure::{Doing, Failure, Result};

/// The first argument that makes the program the confined shell.
pub(crate) const COMMAND: &str = "__shell";
pub(crate) const PROBE: &str = "--probe";

/// The plugin sets it for each command.
pub(crate) const DIRECTORY: &str = "CHAMBERLAIN_SHELL_DIRECTORY";

/// A list of what is harmless, because a key can be in a variable of any name.
const INHERITED_ENV: [&str; 12] = [
    "PATH",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "TERM",
    "USER",
    "LOGNAME",
    "NO_COLOR",
    "OPENCODE",
    "OPENCODE_SESSION_ID",
];

pub(crate) fn run(arguments: &[OsString]) -> ExitCode {
    let Err(failure) = confine_and_run(arguments) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("chamberlain: the command was not run: {failure}");
    ExitCode::from(126)
}

fn confine_and_run(arguments: &[OsString]) -> Result<()> {
    let reading = "read the shell's policy";
    let (policy_path, arguments) = arguments
        .split_first()
        .ok_or("none is named")
        .doing(reading)?;
    let json = fs::read(policy_path).doing(reading)?;
    let policy: Policy = serde_json::from_slice(&json).doing(reading)?;
    let directory = env::var_os(DIRECTORY)
        .map(PathBuf::from)
        .ok_or_else(|| Failure::denied("it belongs to no session's directory"))?;
    let directory = directory
        .canonicalize()
        .doing("find the session's directory")?;
    let rules = policy.rules(&directory)?;
    if policy.workspace_path.is_none() {
        fs::create_dir_all(&rules.temporary).doing("make the temporary folder")?;
    }
    restrict(&rules, policy.network)?;
    // A workspace's is made from within, and the command runs even if it has spoilt that.
    _ = fs::create_dir_all(&rules.temporary);
    if arguments == [PROBE] {
        return probe(&policy, &rules);
    }
    let shell = ["/bin/bash", "/bin/sh"]
        .into_iter()
        .find(|shell| Path::new(shell).exists())
        .unwrap_or("sh");
    let inherited = INHERITED_ENV
        .into_iter()
        .chain(policy.env.iter().map(String::as_str))
        .filter_map(|name| Some((name, env::var_os(name)?)));
    let mut command = Command::new(shell);
    command
        .args(arguments)
        .env_clear()
        .env("SHELL", shell)
        .env("GIT_CONFIG_GLOBAL", policy.scratch.join(GIT_CONFIG));
    command
        .env("HOME", &rules.home)
        .env("TMPDIR", &rules.temporary)
        .envs(inherited)
        .envs(policy.workspace_path.iter().map(|path| ("PATH", path)));
    Err(command.exec()).doing("start the shell")
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &Rules, _: bool) -> Result<()> {
    Err(Failure::unavailable(
        "the confined shell is available on Linux only",
    ))
}

/// Tries, from inside, what must and must not work.
fn probe(policy: &Policy, rules: &Rules) -> Result<()> {
    let parent = format!("/proc/{}/environ", std::os::unix::process::parent_id());
    let writes_temporary = fs::write(rules.temporary.join("probe"), "").is_ok();
    let reads_home = fs::read_dir(&policy.home).is_ok();
    let writes_home = fs::write(policy.home.join("probe"), "").is_ok();
    let reads_environment = fs::read(parent).is_ok();
    let opens_socket = !policy.network && std::net::UdpSocket::bind("127.0.0.1:0").is_ok();

    if !writes_temporary {
        return Err(Failure::failed("it cannot write in its temporary folder"));
    }
    if reads_home {
        return Err(Failure::failed("it can read Chamberlain's home"));
    }
    if writes_home {
        return Err(Failure::failed("it can write in Chamberlain's home"));
    }
    if reads_environment {
        return Err(Failure::failed("it can read the server's environment"));
    }
    if opens_socket {
        return Err(Failure::failed("it can open a socket"));
    }
    Ok(())
}
