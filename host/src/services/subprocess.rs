//! Runs a program to its end, within a time limit, and reads a bounded part of what it printed.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use crate::base::failure::{Code, Doing, Result, blocking};
use crate::base::text::shorten;
use crate::services::opencode::without_urls;

/// Long enough for a checkout with its hook, or for a fetch.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Only a hook prints more.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// What the program printed, or what it complained of.
pub(crate) type Printed = Result<String, String>;

/// A failure calls the program `name`.
///
/// The output goes to files: a pipe would stay open for as long as a hook's background job runs.
pub(crate) async fn run(name: &str, command: &mut Command, input: Stdio) -> Result<Printed> {
    let running = format!("run {name}");
    let (stdout, stderr) = blocking(|| Ok((output_file()?, output_file()?))).await?;
    command
        .stdin(input)
        .stdout(stdout.try_clone().doing(&running)?)
        .stderr(stderr.try_clone().doing(&running)?)
        .kill_on_drop(true);
    let status = tokio::time::timeout(TIMEOUT, command.status())
        .await
        .map_err(|_| Code::Timeout.because(format!("{name} did not finish in two minutes")))?
        .doing(&running)?;

    let output = if status.success() { stdout } else { stderr };
    let text = blocking(|| read_output(output).doing("read a program's output")).await?;
    if status.success() {
        return Ok(Ok(text));
    }
    // A remote's URL may hold a password.
    Ok(Err(without_urls(&shorten(&text, 1000))))
}

fn output_file() -> Result<File> {
    tempfile::tempfile().doing("make a file for a program's output")
}

fn read_output(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
