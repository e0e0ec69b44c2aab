//! The command line, run in a server's environment and project.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Printed, Server};

impl Server {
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

    /// Installs the component with all that it asks for.
    #[track_caller]
    pub fn install(&self, file: impl AsRef<Path>) {
        let words = format!("component add {} --yes", file.as_ref().display());
        self.cli(&words).ok();
    }

    #[track_caller]
    pub fn install_rogue(&self, variant: &str) {
        self.install(self.rogue(variant));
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
}
