//! `component build`: runs the language's own tool. Its output goes to stderr.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::base::failure::{Doing, Failure, Result};
use crate::base::wasm_target;

const OUTPUT: &str = "build/component.wasm";

/// Returns the absolute path of the component.
pub(super) fn build(folder: &Path) -> Result<PathBuf> {
    let folder = folder
        .canonicalize()
        .map_err(|error| Failure::invalid(format!("{}: {error}", folder.display())))?;
    let has = |file: &str| folder.join(file).is_file();
    if has("Cargo.toml") {
        return build_rust(&folder);
    }
    let mut command = if has("app.py") {
        python_command(&folder)?
    } else if has("package.json") {
        js_command(&folder)?
    } else {
        let folder = folder.display();
        return Err(Failure::invalid(format!(
            "{folder} has no Cargo.toml, app.py or package.json; \
             `chamberlain component new NAME` makes a component"
        )));
    };
    std::fs::create_dir_all(folder.join("build")).doing("make the build folder")?;
    run_tool(command.stdout(std::io::stderr()))?;
    Ok(folder.join(OUTPUT))
}

fn python_command(folder: &Path) -> Result<Command> {
    let install = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt";
    let mut command = tool(folder, "componentize-py", install)?;
    command
        .args(["--wit-path", "wit", "--world", "family"])
        .args(["componentize", "app", "--output", OUTPUT]);
    Ok(command)
}

fn js_command(folder: &Path) -> Result<Command> {
    let mut command = tool(folder, "jco", "npm install")?;
    command
        .args(["componentize", "app.js", "--bundle"])
        .args(["--wit", "wit", "--world-name", "family"])
        .args(["--out", OUTPUT])
        .args(["--disable", "http", "fetch-event"]);
    Ok(command)
}

/// From the folder's own environment, else from PATH.
fn tool(folder: &Path, name: &str, install: &str) -> Result<Command> {
    let local = [".venv/bin", "node_modules/.bin"]
        .into_iter()
        .map(|bin| folder.join(bin).join(name))
        .find(|path| path.is_file());
    let Some(program) = local.or_else(|| which::which(name).ok()) else {
        return Err(Failure::unavailable(format!(
            "{name} is not installed; in {}, run `{install}`",
            folder.display()
        )));
    };
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit());
    Ok(command)
}

fn run_tool(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let output = command.output().doing(format_args!("run {name}"))?;
    if !output.status.success() {
        return Err(Failure::failed(format!(
            "the build failed: {name} ended with {}",
            output.status
        )));
    }
    Ok(output.stdout)
}

fn build_rust(folder: &Path) -> Result<PathBuf> {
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
    command.args([
        "build",
        "--release",
        "--message-format=json-render-diagnostics",
    ]);
    let messages = run_tool(target.select(&mut command))?;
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
