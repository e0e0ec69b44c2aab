//! `component build`: runs the language's own tool. Its output goes to stderr.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::scaffold::Language;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::wasm_target;

const OUTPUT: &str = "build/component.wasm";

/// Returns the absolute path of the component.
pub(super) fn build(folder: &Path) -> Result<PathBuf> {
    let folder = folder
        .canonicalize()
        .map_err(|error| Failure::invalid(format!("{}: {error}", folder.display())))?;
    let mut command = match Language::of(&folder)? {
        Language::Rust => return build_rust(&folder),
        Language::Python if folder.join("build.py").is_file() => python_script(&folder)?,
        Language::Js | Language::Ts if folder.join("build.js").is_file() => js_script(&folder)?,
        // Release 1.0.0 made folders without a build script.
        Language::Python => python_command(&folder)?,
        Language::Js | Language::Ts => js_command(&folder)?,
    };
    std::fs::create_dir_all(folder.join("build")).doing("make the build folder")?;
    run_aloud(&mut command)?;
    Ok(folder.join(OUTPUT))
}

fn python_script(folder: &Path) -> Result<Command> {
    let python = folder.join(".venv/bin/python");
    if !python.exists() {
        let mut command = tool(folder, "python3", "`apt install python3-venv`")?;
        run_aloud(command.args(["-m", "venv", ".venv"]))?;
    }
    let mut install = command_in(folder, &python);
    install.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
    ]);
    install.args(["--requirement", "requirements.txt"]);
    install_packages(folder, "requirements.txt", ".venv", &mut install)?;
    let mut command = command_in(folder, &python);
    command.arg("build.py");
    Ok(command)
}

fn js_script(folder: &Path) -> Result<Command> {
    let mut install = tool(folder, "npm", "`apt install npm`")?;
    install.args(["install", "--no-audit", "--no-fund"]);
    install_packages(folder, "package.json", "node_modules", &mut install)?;
    let mut command = tool(folder, "node", "`apt install nodejs`")?;
    command.arg("build.js");
    Ok(command)
}

/// Runs `install` unless it has succeeded for the list as that is now.
fn install_packages(
    folder: &Path,
    list: &str,
    packages: &str,
    install: &mut Command,
) -> Result<()> {
    let wanted = std::fs::read(folder.join(list)).doing(format_args!("read {list}"))?;
    let stamp = folder.join(packages).join(".installed-for");
    if std::fs::read(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    eprintln!("Installing what {list} names into {packages}.");
    run_aloud(install)?;
    std::fs::write(stamp, wanted).doing("note what is installed")
}

fn python_command(folder: &Path) -> Result<Command> {
    let install = "`python3 -m venv .venv && .venv/bin/pip install -r requirements.txt`";
    let mut command = tool(folder, "componentize-py", install)?;
    let environment = folder.join(".venv");
    if environment.is_dir() {
        command.env("VIRTUAL_ENV", environment);
    }
    command
        .args(["--wit-path", "wit", "--world", "family"])
        .args(["componentize", "app", "--output", OUTPUT]);
    Ok(command)
}

fn js_command(folder: &Path) -> Result<Command> {
    let mut command = tool(folder, "jco", "`npm install`")?;
    command
        .args(["componentize", "app.js", "--bundle"])
        .args(["--wit", "wit", "--world-name", "family"])
        .args(["--out", OUTPUT])
        .args(["--disable", "http", "fetch-event"]);
    Ok(command)
}

/// From the folder's own environment, else from PATH. `install` says what to run if it is missing.
fn tool(folder: &Path, name: &str, install: &str) -> Result<Command> {
    let local = [".venv/bin", "node_modules/.bin"]
        .into_iter()
        .map(|bin| folder.join(bin).join(name))
        .find(|path| path.is_file());
    let Some(program) = local.or_else(|| which::which(name).ok()) else {
        return Err(Failure::unavailable(format!(
            "{name} is not installed; in {}, run {install}",
            folder.display()
        )));
    };
    Ok(command_in(folder, &program))
}

fn command_in(folder: &Path, program: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit());
    command
}

/// Stdout is kept for the component's path.
fn run_aloud(command: &mut Command) -> Result<()> {
    run_tool(command.stdout(std::io::stderr())).map(drop)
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
        "`rustup default stable` after installing rustup, then `rustup target add wasm32-wasip2`",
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
