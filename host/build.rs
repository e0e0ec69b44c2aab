//! Compiles the built-in components, and embeds them and the files that `component new` copies.

use std::error::Error;
use std::fmt::Write;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

#[path = "src/base/wasm_target.rs"]
mod wasm_target;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BUILT_INS: [&str; 14] = [
    "project",
    "model",
    "session",
    "schedule",
    "browser",
    "memory",
    "worktree",
    "workspace",
    "notify",
    "connector",
    "client",
    "skill",
    "learning",
    "job",
];

/// What in the checkout goes into the binary through this script.
const SOURCES: [&str; 7] = [
    "Cargo.toml",
    "Cargo.lock",
    "actions",
    "sdk",
    "wit",
    "plugin-template",
    "console",
];

/// What cargo sets for this script, and what must not reach the nested build.
const HOST_ONLY_ENV: [&str; 4] = [
    "CARGO_ENCODED_RUSTFLAGS",
    "RUSTFLAGS",
    "RUSTC_WORKSPACE_WRAPPER",
    "CARGO_BUILD_TARGET",
];

/// What building or testing a template in place leaves behind.
const BUILD_ARTIFACTS: [&str; 7] = [
    "target",
    "node_modules",
    "__pycache__",
    "build",
    "bindings",
    "Cargo.lock",
    "package-lock.json",
];

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let workspace = workspace(&out)?;
    // Beside the profiles' folders, so that check, test and release builds share it.
    let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("guests");
    let built_ins_code = built_ins(&workspace, &target_dir, &out)?;
    fs::write(out.join("built_ins.rs"), built_ins_code)?;
    let templates_code = templates(&workspace.join("plugin-template"))?;
    fs::write(out.join("templates.rs"), templates_code)?;
    fs::write(
        out.join("console.rs"),
        console(&workspace.join("console"), &out)?,
    )?;
    Ok(())
}

/// The checkout, or the copy of it that a packaged crate carries.
fn workspace(out: &Path) -> Result<PathBuf> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    if package.join("../actions/describe").is_dir() {
        for source in SOURCES {
            println!("cargo::rerun-if-changed=../{source}");
        }
        return Ok(package.join("..").canonicalize()?);
    }
    let unpacked = out.join("workspace");
    fs::create_dir_all(&unpacked)?;
    run(Command::new("tar")
        .arg("-xf")
        .arg(package.join("workspace.tar"))
        .arg("-C")
        .arg(&unpacked))?;
    Ok(unpacked)
}

fn cargo(verb: &str, workspace: &Path, target_dir: &Path) -> Result<Command> {
    let mut command = Command::new(env::var("CARGO")?);
    command
        .current_dir(workspace)
        .args([verb, "--locked", "--quiet", "--target-dir"])
        .arg(target_dir);
    for name in HOST_ONLY_ENV {
        command.env_remove(name);
    }
    Ok(command)
}

fn built_ins(workspace: &Path, target_dir: &Path, out: &Path) -> Result<String> {
    let target = wasm_target::installed().ok_or(wasm_target::MISSING)?;
    let packages = BUILT_INS.map(|name| format!("--package=action-{name}"));
    let mut build = cargo("build", workspace, target_dir)?;
    build.args(["--profile", "guest"]).args(packages);
    run(target.select(&mut build))?;

    let mut describe = cargo("run", workspace, target_dir)?;
    describe
        .args(["--package", "describe", "--"])
        .args(BUILT_INS);
    let manifests = run(&mut describe)?;

    let mut code = String::from("[");
    for (name, manifest) in BUILT_INS.iter().zip(manifests.lines()) {
        let wasm =
            fs::read(target_dir.join(format!("{}/guest/action_{name}.wasm", target.triple)))?;
        let digest = hex::encode(Sha256::digest(&wasm));
        let copy = out.join(format!("{name}.wasm"));
        fs::write(&copy, wasm)?;
        writeln!(
            code,
            "BuiltIn {{ wasm: include_bytes!({copy:?}), digest: {digest:?}, \
             manifest: {manifest:?} }},"
        )?;
    }
    Ok(code + "]")
}

fn is_source(name: &str) -> bool {
    !BUILD_ARTIFACTS.contains(&name) && (!name.starts_with('.') || name == ".gitignore")
}

fn templates(folder: &Path) -> Result<String> {
    let mut code = String::from("&[");
    let walk = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    for entry in walk.filter_entry(|entry| is_source(&entry.file_name().to_string_lossy())) {
        let entry = entry?;
        if entry.file_type().is_file() {
            writeln!(
                code,
                "({:?}, {:?}),",
                entry.path().strip_prefix(folder)?,
                fs::read_to_string(entry.path())?
            )?;
        }
    }
    Ok(code + "]")
}

/// `make console` has bundled the files, so this only compresses them.
fn console(folder: &Path, out: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    let mut assets = String::new();
    for entry in WalkDir::new(folder.join("dist"))
        .min_depth(1)
        .sort_by_file_name()
    {
        let entry = entry?;
        let path = entry.path();
        let name = entry.file_name().to_string_lossy();
        let bytes = fs::read(path)?;
        hasher.update(name.as_bytes());
        hasher.update(&bytes);
        let gzipped = out.join(format!("{name}.gz"));
        let mut encoder = GzEncoder::new(fs::File::create(&gzipped)?, Compression::best());
        encoder.write_all(&bytes)?;
        encoder.finish()?;
        writeln!(assets, "({name:?}, include_bytes!({gzipped:?})),")?;
    }
    let version = &hex::encode(hasher.finalize())[..12];
    let page = fs::read_to_string(folder.join("index.html"))?
        .replace("\"./", &format!("\"/assets/{version}/"));
    Ok(format!(
        "Console {{ version: {version:?}, page: {page:?}, assets: &[{assets}] }}"
    ))
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{:?} ended with {}", command.get_program(), output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
