//! Asks the OpenCode program itself, with no server. What it prints can hold secrets, so only file
//! names, key names and model names are passed on.

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use super::{Line, Version, binary};
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::text::{listed, one_line};

/// A first run can wait 70 s for npm.
const TIMEOUT: Duration = Duration::from_secs(120);

/// What OpenCode reads in a directory.
pub(super) const CONFIGURATION: [&str; 3] = ["opencode.json", "opencode.jsonc", ".opencode"];

pub(crate) fn has_configuration(directory: &Path) -> bool {
    CONFIGURATION
        .iter()
        .any(|name| directory.join(name).exists())
}

pub(crate) struct Program {
    pub(crate) path: PathBuf,
    pub(crate) version: Version,
}

impl Program {
    pub(crate) async fn find() -> Result<Self> {
        let path = binary()?;
        let version = Version::of_binary(&path).await?;
        Ok(Self { path, version })
    }

    /// The global configuration and the directory's.
    pub(crate) async fn check_configuration(&self, directory: &Path) -> Result<()> {
        let output = self.run(directory, &["debug", "config"]).await?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let problem = match self.version.line {
            Line::One if output.status.success() => return Ok(()),
            Line::One => refused_file(&complaint).unwrap_or("a file".to_owned()),
            // It goes on without whatever it cannot read, deny rules included.
            Line::Two => match ignored_files(&complaint) {
                files if files.is_empty() => return Ok(()),
                files => listed(files),
            },
        };
        let cause = format!("OpenCode cannot use all of {}", one_line(&problem));
        let fix = match self.version.line {
            Line::One => "`opencode debug config` says why",
            Line::Two => "`opencode debug config --standalone --print-logs` says why",
        };
        Err(Failure::invalid(cause).with_fix(fix))
    }

    /// As `provider/model`.
    pub(crate) async fn models(&self, directory: &Path) -> Result<Vec<String>> {
        let output = self.run(directory, &["models"]).await?;
        if !output.status.success() {
            return Err(Failure::failed(format!(
                "`opencode models` ended with {}",
                output.status
            )));
        }
        let printed = String::from_utf8_lossy(&output.stdout);
        Ok(printed.lines().map(|line| line.trim().to_owned()).collect())
    }

    async fn run(&self, directory: &Path, words: &[&str]) -> Result<Output> {
        let mut command = tokio::process::Command::new(&self.path);
        command
            .args(words)
            .current_dir(directory)
            .env("PWD", directory)
            .env("NO_COLOR", "1")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        // Without it, 2.x starts its shared background service.
        if self.version.line == Line::Two {
            command.args(["--standalone", "--print-logs"]);
        }
        tokio::time::timeout(TIMEOUT, command.output())
            .await
            .map_err(|_| Code::Timeout.because("OpenCode did not answer in two minutes"))?
            .doing("run OpenCode")
    }
}

/// 1.x names the file in its first line, and may then quote all of it.
fn refused_file(complaint: &str) -> Option<String> {
    let (_, rest) = complaint.lines().find_map(|line| line.split_once(" at "))?;
    Some(rest.split(" is not valid").next()?.trim().to_owned())
}

/// From the warnings in the log of 2.x.
fn ignored_files(log: &str) -> std::collections::BTreeSet<String> {
    let warnings = log.lines().filter(|line| {
        line.contains("configuration normalization diagnostic") && line.contains("malformed")
    });
    warnings.filter_map(source_of).collect()
}

fn source_of(warning: &str) -> Option<String> {
    let (_, value) = warning.split_once(" source=")?;
    let source = match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(' ').next(),
    };
    source.map(str::to_owned)
}
