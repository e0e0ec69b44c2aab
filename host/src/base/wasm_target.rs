//! Finds the Rust target that builds components. The build script includes this file too.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

pub(crate) const MISSING: &str =
    "Rust has no WebAssembly target; install it with `rustup target add wasm32-wasip2`";

pub(crate) struct Target {
    pub(crate) triple: &'static str,
    /// A target that makes plain modules needs the linker that wraps them as components.
    linker: Option<&'static str>,
}

const TARGETS: [Target; 2] = [
    Target {
        triple: "wasm32-wasip2",
        linker: None,
    },
    Target {
        triple: "wasm32-unknown-unknown",
        linker: Some("wasm-component-ld"),
    },
];

pub(crate) fn installed() -> Option<Target> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    TARGETS
        .into_iter()
        .find(|target| is_installed(&rustc, target.triple))
}

fn is_installed(rustc: &OsStr, triple: &str) -> bool {
    let output = Command::new(rustc)
        .args(["--print", "target-libdir", "--target", triple])
        .output();
    let Ok(output) = output else {
        return false;
    };
    let library_folder = String::from_utf8_lossy(&output.stdout);
    Path::new(library_folder.trim()).is_dir()
}

impl Target {
    /// Makes a `cargo build` build for this target.
    pub(crate) fn select<'a>(&self, cargo: &'a mut Command) -> &'a mut Command {
        cargo.args(["--target", self.triple]);
        if let Some(linker) = self.linker {
            let triple = self.triple;
            cargo.arg(format!("--config=target.{triple}.linker=\"{linker}\""));
        }
        cargo
    }
}
