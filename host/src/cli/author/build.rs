//! `component build`: runs the language's own tool. Its output goes to stderr.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::failure::{Doing, Failure, Result};
use crate::wasm_target;

const OUTPUT: &str = "build/component.wasm";

/// Returns the absolute path of the component.
pub(super) fn build(folder: &Path) -> Result<PathBuf> {
    let folder = folder
        .canonicalize()
        .map_err(|error| Failure::invalid(format!("{}: {error}", folder.display())))?;
    let has = |file: &str| folder.join(file).is_file();
    let mut command = match () {
        () if has("Cargo.toml") => return cargo(&folder),
        () if has("app.py") => {
            let mut command = tool(
                &folder,
                "componentize-py",
                "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
            )?;
            command.args([
                "--wit-path",
                "wit",
                "--world",
                "family",
                "componentize",
                "app",
                "--output",
                OUTPUT,
            ]);
            command
        }
        () if has("package.json") => {
            let mut command = tool(&folder, "jco", "npm install")?;
            command.args([
                "componentize",
                "app.js",
                "--bundle",
                "--wit",
                "wit",
                "--world-name",
                "family",
                "--out",
                OUTPUT,
                "--disable",
                "http",
                "fetch-event",
            ]);
            command
        }
        () => {
            let folder = folder.display();
            return Err(Failure::invalid(format!(
                "{folder} has no Cargo.toml, app.py or package.json; `chamberlain component new NAME` makes a component"
            )));
        }
    };
    std::fs::create_dir_all(folder.join("build")).doing("make the build folder")?;
    finish(command.stdout(std::io::stderr()))?;
    Ok(folder.join(OUTPUT))
}

/// From the folder's own environment, else from PATH.
fn tool(folder: &Path, name: &str, install: &str) -> Result<Command> {
    let local = [".venv/bin", "node_modules/.bin"]
        .into_iter()
        .map(|bin| folder.join(bin).join(name))
        .find(|path| path.is_file());
    let missing = || {
        Failure::unavailable(format!(
            "{name} is not installed; in {}, run `{install}`",
            folder.display()
        ))
    };
    let mut command = Command::new(
        local
            .or_else(|| which::which(name).ok())
            .ok_or_else(missing)?,
    );
    command
        .current_dir(folder)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit());
    Ok(command)
}

fn finish(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let output = command.output().doing(format_args!("run {name}"))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(Failure::failed(format!(
            "the build failed: {name} ended with {}",
            output.status
        )))
    }
}

fn cargo(folder: &Path) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }
    let mut command = tool(
        folder,
        "cargo",
        "rustup default stable` after installing rustup, then `rustup target add wasm32-wasip2",
    )?;
    let target =
        wasm_target::installed().ok_or_else(|| Failure::unavailable(wasm_target::MISSING))?;
    let messages = finish(target.select(command.args([
        "build",
        "--release",
        "--message-format=json-render-diagnostics",
    ])))?;
    let artifacts = messages
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let wasm = artifacts
        .flat_map(|artifact| artifact.filenames)
        .rfind(|file| {
            file.extension()
                .is_some_and(|extension| extension == "wasm")
        });
    wasm.ok_or_else(|| {
        Failure::invalid(
            "cargo built no .wasm; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
        )
    })
}
